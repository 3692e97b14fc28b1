"""Finds the tests that only confinement stops, so that none drops out as an old failure."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from greenloop.core.edits import Patch
from greenloop.core.findings import TESTS, Finding
from greenloop.proof.checks import Checks
from greenloop.proof.old_failures import changes_packages
from greenloop.runner.ids import covers, needs_whole_suite
from greenloop.runner.messages import Job, Touched
from greenloop.runner.results import TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.swaps import body_edit
from greenloop.workspace.syntax import keys_of
from greenloop.workspace.text import source_of

SKIPPED = "skipped"
_SIGNS = {
    "allow_network": r"Connect|Network is|gaierror|resol(ve|ution)|URLError|\bsocket\b|refused",
    "allow_paths": r"Read-only file|readonly|PermissionError|not permitted|FileNotFound",
}


@dataclass(frozen=True)
class ConfinedTest:
    test: str
    setting: str  # The one that would let it run, as far as its failure shows that.
    touched: Touched | None  # What it ran unconfined; None if that is not known.

    def is_affected_by(self, patch: Patch) -> bool:
        if self.touched is None or self.touched.opaque:
            return True
        for change in patch.changes:
            if change.path in self.touched.reads or changes_packages(change):
                return True
            if change.path.endswith(".py") and change.before is not None:
                edit = body_edit(change.path, source_of(change.before), source_of(change.after))
                if edit is None:
                    return True
                keys = {key for name in edit.changed for key in keys_of(change.path, name)}
                if not keys.isdisjoint(self.touched.functions):
                    return True
        return False

    def __str__(self) -> str:
        return (
            f"{self.test} is stopped by the confinement, so it cannot judge a change. "
            f"Open what it needs with {self.setting}, in your own settings."
        )


class ConfinedTestFinder:
    """Only the user's own code is ever run unconfined, and each test at most once."""

    def __init__(self, checks: Checks) -> None:
        self._checks, self._launch = checks, checks.runner.environment.launch
        self._known: dict[str, ConfinedTest | None] = {}

    def likely_setting(self, failure: Finding) -> str | None:
        """The setting that a failure points to. This is a hint only: running the test decides."""
        if not self._launch.confined:
            return None
        text = f"{failure.code} {failure.message} {failure.output}"
        values = " ".join(frame.values for frame in failure.frames)
        for name in os.environ.keys() - self._launch.env.keys():
            if re.search(rf"\b{re.escape(name)}\b", text + values):
                return "allow_env"
        return next((name for name, sign in _SIGNS.items() if re.search(sign, text)), None)

    async def among(self, failures: Sequence[Finding]) -> list[ConfinedTest]:
        """`failures` are what the confined tests give without any patch."""
        if not self._launch.confined:
            return []
        new = [failure for failure in failures if failure.id not in self._known]
        if asked := [failure for failure in new if not self._ends_so_unconfined(failure)]:
            await self._find_out(asked)
        return [found for failure in failures if (found := self._known.get(failure.id))]

    def _ends_so_unconfined(self, failure: Finding) -> bool:
        known = self._checks.known.run if self._checks.known else TestRun()
        if failure.id in known.failures:
            return known.failures[failure.id].code == failure.code
        return failure.code == SKIPPED and known.status(failure.id) == "skipped"

    async def _find_out(self, failures: Sequence[Finding]) -> None:
        checks, names = self._checks, [failure.id for failure in failures]
        checks.say("Finding out whether the confinement is why tests fail")
        job = Job() if any(map(needs_whole_suite, names)) else Job().among_all(names)
        runner = await Runner.open(checks.setup, checks.base, for_patches=False)
        try:
            free = await runner.run(checks.base, replace(job, record=True, terse=True))
        finally:
            await runner.close()
        differing = [each for each in failures if _ending(each.id, free) not in (each.code, None)]
        # A test that fails only after its neighbours passes alone, confined or not.
        confined = await checks.runner.run(checks.base, job) if differing else free
        self._known |= dict.fromkeys(names)
        for failure in differing:
            if _ending(failure.id, confined) != _ending(failure.id, free):
                setting = self.likely_setting(failure) or "allow_network, allow_paths or allow_env"
                touched = _touched_by(failure.id, free)
                self._known[failure.id] = ConfinedTest(failure.id, setting, touched)


def skipped(name: str) -> Finding:
    return Finding(source=TESTS, id=name, kind="test", code=SKIPPED, message="")


def _touched_by(name: str, run: TestRun) -> Touched | None:
    """None if a test failed, and so may have stopped short of what it depends on."""
    results = [result for test, result in run.results.items() if covers(name, test)]
    if not results or any(each.status == "failed" for each in results):
        return None
    return sum((each.touched or Touched(opaque=True) for each in results), run.imports)


def _ending(name: str, run: TestRun) -> str | None:
    """How a test or a file ends: by its exception, or as "passed"; None if it does not run."""
    if name in run.results:
        failure = run.failures.get(name)
        return failure.code if failure else "passed" if run.status(name) == "passed" else None
    for finding in run.errors.values():
        if finding.id == name:
            return finding.code
    ran = [*run.passed, *run.failures]
    scope = "" if name == TESTS else name.removesuffix("conftest.py").rstrip("/")
    return "passed" if any(covers(scope or ".", test) for test in ran) else None
