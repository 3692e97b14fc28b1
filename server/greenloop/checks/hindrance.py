"""Finds the tests that only confinement stops, so that none drops out as an old failure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from greenloop.checks.lab import Lab
from greenloop.checks.messages import Job, Touched
from greenloop.checks.outline import body_edit, keys_of, source_of
from greenloop.checks.suite import Suite, covers
from greenloop.core.edits import Patch
from greenloop.core.findings import Finding

_SIGNS = {
    "allow_network": r"Connect|Network is|gaierror|resol(ve|ution)|URLError|\bsocket\b|refused",
    "allow_paths": r"Read-only file|readonly|PermissionError|not permitted|FileNotFound",
}


@dataclass(frozen=True)
class Hindrance:
    test: str
    setting: str  # the one that would open the way, as far as the failure shows it
    touched: Touched | None  # what it ran unconfined; None if that is not known

    def bears_on(self, patch: Patch) -> bool:
        """Whether the patch could change this test's result."""
        if self.touched is None or self.touched.opaque:
            return True
        for change in patch.changes:
            if change.path in self.touched.reads:
                return True
            if change.path.endswith(".py") and change.before is not None:
                edit = body_edit(change.path, source_of(change.before), source_of(change.after))
                keys = [keys_of(change.path, name) for name in edit.changed] if edit else None
                if keys is None or any(set(pair) & set(self.touched.functions) for pair in keys):
                    return True
        return False

    def __str__(self) -> str:
        return (
            f"{self.test} is stopped by the confinement, so it cannot judge a change. "
            f"Open what it needs with {self.setting}, in your own settings."
        )


class Hindrances:
    """Only the user's own code is ever run unconfined, and each test at most once."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._known: dict[str, Hindrance | None] = {}

    def setting_for(self, failure: Finding) -> str | None:
        """The setting that a failure's own words point to."""
        frames = " ".join(frame.values for frame in failure.frames)
        text = f"{failure.code} {failure.message} {failure.output}"
        if any(re.search(rf"\b{re.escape(name)}\b", text + frames) for name in self._lab.withheld):
            return "allow_env"
        return next((name for name, sign in _SIGNS.items() if re.search(sign, text)), None)

    async def among(self, failures: Sequence[Finding]) -> list[Hindrance]:
        """`failures` are what the confined tests give without any patch."""
        lab = self._lab
        if not lab.launch.confined:
            return []
        on_save = lab.knowledge.ledger.failures if lab.knowledge else {}
        asked = [
            failure
            for failure in failures
            if failure.id not in self._known
            and (failure.id not in on_save or on_save[failure.id].code != failure.code)
        ]
        if asked:
            await self._ask(asked)
        return [found for failure in failures if (found := self._known.get(failure.id))]

    async def _ask(self, failures: Sequence[Finding]) -> None:
        lab, names = self._lab, [failure.id for failure in failures]
        lab.say("Finding out whether the confinement is why tests fail")
        # Where a conftest or pytest itself fails, there is no test to name.
        whole = any("::" not in n and (not n.endswith(".py") or "conftest" in n) for n in names)
        job = Job() if whole else Job().only(names)
        free = await lab.test_unconfined(job.model_copy(update={"record": True, "terse": True}))
        differing = [each for each in failures if _way(each.id, free) not in (each.code, None)]
        # A test that fails only after its neighbours passes alone, confined or not.
        caged = await lab.test(lab.base, job) if differing else free
        self._known |= dict.fromkeys(names)
        for failure in differing:
            if _way(failure.id, caged) != _way(failure.id, free):
                setting = self.setting_for(failure) or "allow_network, allow_paths or allow_env"
                result = free.results.get(failure.id)
                own = result.touched if result and result.status == "passed" else None
                ran = own and own.model_copy(
                    update={
                        "functions": (*own.functions, *free.imports.functions),
                        "reads": (*own.reads, *free.imports.reads),
                    }
                )
                self._known[failure.id] = Hindrance(failure.id, setting, ran)


def _way(name: str, suite: Suite) -> str | None:
    """How a test or a file ends: by its exception, or as "passed"; None if it does not run."""
    for finding in suite.findings:
        if finding.id == name:
            return finding.code
    ran = suite.passed if name in suite.results else [*suite.passed, *suite.failures]
    scope = name.removesuffix("conftest.py").rstrip("/") if name != "pytest" else ""
    return "passed" if any(covers(scope or ".", test) for test in ran) else None
