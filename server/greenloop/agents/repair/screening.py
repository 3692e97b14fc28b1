"""Tries edits against a few tests, many times a second."""

import functools
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from greenloop.core.access import Denials
from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.runner.ids import Tests, covers, family, file_of, needs_whole_suite
from greenloop.runner.lines import recorder_of_lines, with_whole_statements
from greenloop.runner.messages import Touched
from greenloop.runner.requests import FOOTPRINTS, Detail, SomeTests, WarmUp
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.snapshot import Snapshot

CANDIDATE_MEMORY = 2**30
_HASTY_SECONDS, _PATIENT_SECONDS = 0.1, 2.0  # These come on top of a test's usual time.


@dataclass(frozen=True)
class TestedFiles:
    """The files without any patch, once the baseline has been taken."""

    snapshot: Snapshot
    tests: TestRun
    is_source: Callable[[str], bool]
    runner: Runner
    store: ResultStore
    withdraw_grants: Callable[[], None]  # This must be called before any edit of ours is run.


@dataclass(frozen=True)
class Screening:
    passed: frozenset[str] = frozenset()
    cut_off: bool = False  # A test was stopped for its time or its memory.


class Screener:
    """Only a filter: whatever passes here is run again in a fresh process before it counts."""

    def __init__(self, files: TestedFiles) -> None:
        self._runner, self._base, self._before = files.runner, files.snapshot, files.tests
        self._settings = files.runner.environment.launch.settings
        self._imports = Touched()  # What the warm process ran while it collected.
        self._warming: WarmUp | None = None  # What it was started with.
        self._recent_seconds: dict[str, float] = {}  # What a test has taken here, with set-up.
        self._entered: set[str] = set()  # The functions that the failing tests run.
        self._in_company: set[str] = set()  # Classes and files whose tests need the earlier ones.
        self.withdraw_grants = files.withdraw_grants

    async def warm_up(self, tests: Tests) -> None:
        """Collects these tests' files, once. In a monorepo, only the first one's subproject is."""
        launch_for = self._runner.environment.launch_for
        own = [test for test in tests if launch_for(test) is launch_for(tests[0])]
        files = list(dict.fromkeys(map(file_of, own)))
        await self._warm_up(WarmUp(files=files, recorder=FOOTPRINTS, is_for_trials=True))

    async def _warm_up(self, request: WarmUp) -> None:
        await self._runner.sync(self._base, clean=True)
        if collection := await self._runner.warm_up(self._base, request):
            self._imports = collection.imports
        self._warming = request if collection else None

    def keep_in_company(self, tests: Tests) -> None:
        """From now on, these and their siblings run after the passing tests that precede them."""
        self._in_company.update(map(_group_of, tests))

    def _with_company(self, tests: Tests) -> Tests:
        ordered: list[str] = []
        for test in tests:
            if (group := _group_of(test)) in self._in_company and test in self._before.failures:
                earlier = itertools.takewhile(test.__ne__, self._before.results)
                siblings = (each for each in earlier if _group_of(each) == group)
                ordered += (each for each in siblings if self._before.status(each) == "passed")
            ordered.append(test)
        return list(dict.fromkeys(ordered))

    async def trace(
        self, tests: Tests, files: tuple[str, ...] | None, supervision: Supervision
    ) -> TestRun:
        """Runs the tests in order on the unchanged files, and records their lines.

        With `files`, it looks only at the functions there that the tests before these have run.
        """
        runner, base, request = self._runner, self._base, _in_order(self._with_company(tests))
        if files is None:  # Probes go on the lines of a few functions, so those are found first.
            first = await runner.run(base, request, Strategy.WARM, supervision, clean=False)
            touched = (each.touched for each in first.results.values() if each.touched)
            self._entered = {name for each in touched for name in each.functions}
            costly = {name: t for t, each in first.results.items() for name in each.fixtures}
            if costly and self._warming:  # Or each candidate would pay for them.
                await self._warm_up(replace(self._warming, fixtures=costly))
        names = (name for name in self._entered if files is None or file_of(name) in files)
        request = replace(request, recorder=recorder_of_lines(base, names))
        run = await runner.run(base, request, Strategy.WARM, supervision, clean=False)
        run = with_whole_statements(run, base).under_ids_of(self._before)
        if run.strategy is not Strategy.WARM:
            return run
        return replace(run, imports=self._imports + run.imports)

    async def denied_to_trials(self, tests: Tests) -> Denials:
        """What these tests need of the user's grants, if none of them can do without."""
        environment = self._runner.environment
        if environment.granted is environment.ungranted:
            return {}
        self.withdraw_grants()
        request = _in_order(["."] if any(map(needs_whole_suite, tests)) else tests)
        run = await self._runner.run(self._base, request, Strategy.WARM, clean=False)
        return {} if run.findings else run.denied

    async def screen(self, tests: Tests, edits: Sequence[Edit], hasty: bool = False) -> Screening:
        """Runs the tests or files in order, up to the first failure.

        In haste a test gets little time, and what ran at import may be left as it was.
        """
        self.withdraw_grants()
        whole = any(map(needs_whole_suite, tests))
        request = _in_order(["."] if whole else self._with_company(tests))
        try:
            # With no fork to take the blow, a candidate that crashes ends the warm process.
            if self._warming and not self._runner.is_warm_for(self._base):
                await self._warm_up(self._warming)
            run = await self._run(self._base.with_edits(edits), request, hasty)
        except GreenloopError:  # pytest started without the edit, so this is the edit's doing.
            return Screening()
        if whole:
            return Screening(frozenset(() if run.findings or run.denied else tests))
        passed = frozenset(name for name in tests if _passes(name, run))
        return Screening(passed, any(each.kind == "timeout" for each in run.findings))

    async def _run(self, files: Snapshot, request: SomeTests, hasty: bool) -> TestRun:
        strategy = Strategy.APPROXIMATE if hasty else Strategy.WARM
        supervision = Supervision(
            stop_when=lambda run: bool(run.findings),
            time_limit=functools.partial(self._time_limit, hasty),
            memory_limit=min(CANDIDATE_MEMORY, self._settings.test_memory * 2**20),
        )
        began = time.monotonic()
        run = await self._runner.run(files, request, strategy, supervision, clean=False)
        run = run.under_ids_of(self._before)
        is_typical = run.strategy is strategy and all(f.kind == "test" for f in run.findings)
        if is_typical and len(request.tests) == 1:
            test, took = request.tests[0], time.monotonic() - began
            self._recent_seconds[test] = 0.7 * self._recent_seconds.get(test, took) + 0.3 * took
        return run

    def _time_limit(self, hasty: bool, test: str) -> float:
        """A candidate that loops is cut off by the test's own history, not by the setting."""
        result, failure = self._before.results.get(test), self._before.failures.get(test)
        hung = failure is not None and failure.kind == "timeout"
        at_first = 0 if hung or result is None else result.seconds
        usual = max(at_first, self._recent_seconds.get(test, 0))
        if hasty and (hung or test in self._recent_seconds):
            return _HASTY_SECONDS + 3 * usual
        # Alone, a test pays for the shared fixtures that others paid for in the whole run.
        return _PATIENT_SECONDS + 5 * usual + self._longest_setup

    @functools.cached_property
    def _longest_setup(self) -> float:
        results = self._before.results
        return min(max((results[test].seconds for test in self._before.passed), default=0), 10)


def _group_of(test: str) -> str:
    return family(test).rpartition("::")[0]


def _in_order(tests: Tests) -> SomeTests:
    return SomeTests(tests, len(tests), recorder=FOOTPRINTS, detail=Detail.BRIEF).alone()


def _passes(name: str, run: TestRun) -> bool:
    if name in run.results:
        return run.status(name) == "passed"
    fails = any(covers(name, finding.id) for finding in run.findings)
    return not fails and any(covers(name, test) for test in run.passed)
