"""Tries edits against a few tests, many times a second."""

import asyncio
import contextlib
import functools
import itertools
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace

from greenloop.config import Settings
from greenloop.core.access import Denials
from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.impact.dependency_map import DependencyMap
from greenloop.runner.ids import Tests, covers, family, needs_whole_suite
from greenloop.runner.inputs import is_a_variable
from greenloop.runner.launch import Launch, may_fork
from greenloop.runner.messages import Job, Touched
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.runner.supervisor import CannotSwap, Supervision
from greenloop.runner.swaps import body_edit
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, source_of

CANDIDATE_MEMORY = 2**30
_HASTY_SECONDS, _PATIENT_SECONDS = 0.1, 2.0  # These come on top of a test's usual time.
_MOST_AT_ONCE = 4
# This is how a test fails when another has taken its port or its temporary file.
_COLLISIONS = ("OSError", "FileExistsError", "FileNotFoundError", "OperationalError")


@dataclass(frozen=True)
class TestedFiles:
    """The files without any patch, once the baseline has been taken."""

    snapshot: Snapshot
    tests: TestRun
    is_source: Callable[[str], bool]
    recorded: DependencyMap  # It is empty unless the checks on save know these very files.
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
        self._warming: Job | None = None  # What it was started with.
        self._recent_seconds: dict[str, float] = {}  # What a test has taken here, with set-up.
        self._in_memory: set[str] = set()  # Tests that open no file and start no process.
        self._shortened: dict[str, Edit] = {}
        self._in_company: set[str] = set()  # Classes and files whose tests need the earlier ones.
        self.withdraw_grants = files.withdraw_grants
        self._width = _width(self._settings, files.runner.environment.ungranted[0])
        self._slots, self._lock = asyncio.Semaphore(self._width), asyncio.Lock()

    async def warm_up(self, tests: Tests) -> None:
        """Collects these tests' files, once. In a monorepo, only the first one's subproject is."""
        launch_for = self._runner.environment.launch_for
        own = [test for test in tests if launch_for(test) is launch_for(tests[0])]
        await self._warm_up(Job(takes_turns=True).only(own))

    async def _warm_up(self, job: Job) -> None:
        await self._runner.sync(self._base, clean=True)
        if collection := await self._runner.warm_up(self._base, job):
            self._imports = collection.imports
        self._warming = job if self._runner.is_warm_for(self._base, job) else None

    async def _stay_warm(self) -> None:
        """With no fork to take the blow, a candidate that crashes ends the warm process."""
        if self._warming and not self._runner.is_warm_for(self._base, self._warming):
            async with self._alone():
                if self._warming:
                    await self._warm_up(self._warming)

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
        """Runs the tests in order on the unchanged files, and records their lines in `files`."""
        job = replace(_tracing(self._with_company(tests)), trace_files=files)
        run = await self._runner.run(self._base, job, Strategy.WARM, supervision, clean=False)
        run = run.under_ids_of(self._before)
        if run.strategy is not Strategy.WARM:
            return run
        self._in_memory.update(t for t in run.results if _is_in_memory(run.results[t].touched))
        return replace(run, imports=self._imports + run.imports)

    async def trace_rewritten(
        self, tests: Tests, path: str, source: str, supervision: Supervision
    ) -> TestRun:
        """As `trace`, with other bodies for a file's functions. It needs the warm process."""
        if edit := await self._rewritten(path, source):
            self.withdraw_grants()
            await self._stay_warm()
            with contextlib.suppress(CannotSwap):
                snapshot = self._base.with_edits([edit])
                job = _tracing(tests)
                return await self._runner.run(snapshot, job, Strategy.IN_MEMORY, supervision)
        return TestRun()

    async def shorten(self, tests: Tests, path: str, source: str) -> None:
        """In haste, these tests first run as this source has them, and whole only if they pass."""
        edit = await self._rewritten(path, source)
        if edit and source != source_of(self._base.read(path)):
            self._shortened |= dict.fromkeys(tests, edit)

    async def _rewritten(self, path: str, source: str) -> Edit | None:
        """This parses in a thread, so that the runner finds the answer cached."""
        old = self._base.read(path) or b""
        if await asyncio.to_thread(body_edit, path, source_of(old), source) is None:
            return None
        return Edit(path=path, content=decode(old, path).encode(source, path))

    async def denied_to_trials(self, tests: Tests) -> Denials:
        """What these tests need of the user's grants, if none of them can do without."""
        environment = self._runner.environment
        if environment.granted is environment.ungranted:
            return {}
        self.withdraw_grants()
        job = Job(terse=True)
        job = job if any(map(needs_whole_suite, tests)) else job.only(tests)
        run = await self._runner.run(self._base, job, Strategy.WARM, clean=False)
        return {} if run.findings else run.denied

    async def screen(self, tests: Tests, edits: Sequence[Edit], hasty: bool = False) -> Screening:
        """Runs the tests or files in order, up to the first failure.

        In haste a test gets little time, and what ran at import may be left as it was.
        """
        self.withdraw_grants()
        whole = any(map(needs_whole_suite, tests))
        ordered = self._with_company(tests)
        job = Job(terse=True) if whole else Job(terse=True, first=len(ordered)).only(ordered)
        try:
            run = await self._run(edits, job, hasty)
        except GreenloopError:  # pytest started without the edit, so this is the edit's doing.
            return Screening()
        if whole:
            return Screening(frozenset(() if run.findings or run.denied else tests))
        passed = frozenset(name for name in tests if _passes(name, run))
        return Screening(passed, any(each.kind == "timeout" for each in run.findings))

    async def _run(self, edits: Sequence[Edit], job: Job, hasty: bool) -> TestRun:
        await self._stay_warm()
        snapshot = self._base.with_edits(edits)
        if hasty and self._needs_no_files(job, edits):
            async with self._slots:
                with contextlib.suppress(CannotSwap):
                    run = await self._run_in_memory(snapshot, job)
                    if not any(each.code in _COLLISIONS for each in run.findings):
                        return run
        async with self._alone():
            strategy = Strategy.APPROXIMATE if hasty else Strategy.WARM
            return await self._timed(snapshot, job, strategy, hasty)

    def _needs_no_files(self, job: Job, edits: Sequence[Edit]) -> bool:
        """Whether the edits can live in a fork's memory alone, so that others may run beside it."""
        are_loaded = all(f"{edit.path}::<module>" in self._imports.functions for edit in edits)
        return job.tests is not None and self._in_memory.issuperset(job.tests) and are_loaded

    async def _run_in_memory(self, snapshot: Snapshot, job: Job) -> TestRun:
        shortened = self._shortened.get(job.tests[0]) if job.tests and len(job.tests) == 1 else None
        if shortened is None:
            return await self._timed(snapshot, job, Strategy.IN_MEMORY, hasty=True)
        with contextlib.suppress(CannotSwap):
            short = snapshot.with_edits([shortened])
            run = await self._timed(short, job, Strategy.IN_MEMORY, hasty=True)
            if run.findings:
                return run
        return await self._timed(snapshot, job, Strategy.IN_MEMORY, hasty=False)

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._lock, contextlib.AsyncExitStack() as slots:
            for _ in range(self._width):
                await slots.enter_async_context(self._slots)
            yield

    async def _timed(self, files: Snapshot, job: Job, strategy: Strategy, hasty: bool) -> TestRun:
        supervision = Supervision(
            stop_when=lambda run: bool(run.findings),
            time_limit=functools.partial(self._time_limit, hasty),
            memory_limit=min(CANDIDATE_MEMORY, self._settings.test_memory * 2**20),
        )
        began = time.monotonic()
        run = await self._runner.run(files, job, strategy, supervision, clean=False)
        run = run.under_ids_of(self._before)
        is_typical = run.strategy is strategy and all(f.kind == "test" for f in run.findings)
        if is_typical and job.tests and len(job.tests) == 1:
            test, took = job.tests[0], time.monotonic() - began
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


def _tracing(tests: Tests) -> Job:
    return Job(record=True, trace=True, terse=True, first=len(tests)).only(tests)


def _passes(name: str, run: TestRun) -> bool:
    if name in run.results:
        return run.status(name) == "passed"
    fails = any(covers(name, finding.id) for finding in run.findings)
    return not fails and any(covers(name, test) for test in run.passed)


def _width(settings: Settings, launch: Launch) -> int:
    """Tests run side by side only where they cannot reach a database, or anything else shared."""
    if launch.is_isolated and may_fork(settings):
        return min(os.cpu_count() or 1, _MOST_AT_ONCE)
    return 1


def _is_in_memory(touched: Touched | None) -> bool:
    if touched is None or touched.opaque or not all(map(is_a_variable, touched.reads)):
        return False
    return not any(name.endswith("::<module>") for name in touched.functions)
