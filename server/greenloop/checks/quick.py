"""Tries edits against a few tests, many times a second where forking allows."""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from greenloop.checks.confinement import confinement
from greenloop.checks.driver import CannotSwap, Policy, Source, Sources, drive
from greenloop.checks.lab import Lab
from greenloop.checks.messages import Job, Swap, Touched
from greenloop.checks.outline import body_edit, source_of
from greenloop.checks.standby import Standby
from greenloop.checks.suite import Suite, covers, file_of, unstartable
from greenloop.checks.warm import Warm, warmed
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.protocols import Glance
from greenloop.workspace.snapshot import Snapshot

CANDIDATE_MEMORY = 2**30
_HASTY_SECONDS, _PATIENT_SECONDS = 0.1, 2.0  # on top of what the test's history calls for
_MOST_LANES = 4
# How a test fails when another has taken its port or its temporary file. It then runs alone.
_COLLISIONS = ("OSError", "FileExistsError", "FileNotFoundError", "OperationalError")


class QuickTests:
    """Only a filter: whatever passes here is run again in a fresh process before it counts."""

    def __init__(self, lab: Lab, before: Suite) -> None:
        self._lab, self._before = lab, before
        self._resources = contextlib.AsyncExitStack()
        self._warm: Warm | None = None
        # In a monorepo, only the subproject with the first failure has processes kept ready.
        self._part = lab.launch.part_for(next((each.id for each in before.findings), ""))
        self._standby = Standby(self._part, () if lab.launch.parts else before.libraries)
        self._collected: set[str] = set()
        self._spent: dict[str, float] = {}  # what a test has lately taken here, with set-up
        self._in_memory: set[str] = set()  # tests seen to open no file and start no process
        self._abridged: dict[str, Swap] = {}
        self._width = _width(lab.launch.settings)
        self._lanes, self._turn = asyncio.Semaphore(self._width), asyncio.Lock()

    async def close(self) -> None:
        await self._standby.close()
        await self._resources.aclose()

    async def warm_up(self, tests: Sequence[str]) -> None:
        """Collects these tests' files, once. Any other test is run the slower way."""
        await self._lab.hold(self._lab.base)
        files = {file_of(test) for test in tests if self._lab.launch.part_for(test) is self._part}
        held = warmed(self._part, self._lab.base, Job(files=tuple(files)))
        self._warm = await self._resources.enter_async_context(held)
        self._collected = set(self._warm.collected.tests if self._warm else ())

    def _warm_for(self, tests: Sequence[str] | None) -> Warm | None:
        holds = tests is not None and self._collected.issuperset(tests)
        return self._warm if holds and self._warm and self._warm.link.alive else None

    async def _drive(self, source: Source, job: Job, policy: Policy) -> Suite:
        return await drive(Sources({self._part.folder: source}), job, self._lab.launch, policy)

    async def run(self, snapshot: Snapshot, tests: Sequence[str]) -> Suite:
        """Runs all of these tests in pytest's order, and describes each failure in full."""
        lab, warm, job = self._lab, self._warm_for(tests), Job().only(list(tests))
        paths = sorted(snapshot.entries.differences(lab.base.entries))
        async with self._alone():
            await lab.hold(snapshot)
            if warm and (swaps := warm.swaps_for(snapshot, paths)) is not None:
                with contextlib.suppress(CannotSwap):
                    return await self._drive(warm.source(swaps), job, Policy())
            try:
                return await self._drive(self._standby.source(paths), job, Policy())
            except GreenloopError as error:
                return unstartable(error)

    async def trace(
        self, tests: Sequence[str], files: Sequence[str] | None, policy: Policy
    ) -> Suite:
        """Runs the tests in order on the unchanged files, and records their lines in `files`."""
        lab, warm = self._lab, self._warm_for(tests)
        within = None if files is None else tuple(files)
        job = Job(record=True, trace=True, trace_files=within, terse=True, first=len(tests))
        await lab.hold(lab.base, thorough=False)
        source = warm.source(()) if warm else self._standby.source(())
        suite = await self._drive(source, job.only(list(tests)), policy)
        if warm:
            early = warm.collected.imports.functions
            suite.imports = Touched(functions=(*early, *suite.imports.functions))
            self._in_memory |= {t for t, r in suite.results.items() if _is_in_memory(r.touched)}
        return suite

    async def trace_rewritten(
        self, tests: Sequence[str], path: str, source: str, policy: Policy
    ) -> Suite:
        """As `trace`, with other bodies for a file's functions. It needs the warm process."""
        lab, warm = self._lab, self._warm_for(tests)
        old = source_of(lab.base.read(path))
        if warm and (edit := await asyncio.to_thread(body_edit, path, old, source)):
            job = Job(record=True, trace=True, terse=True, first=len(tests)).only(list(tests))
            await lab.hold(lab.base, thorough=False)
            with contextlib.suppress(CannotSwap):
                return await self._drive(warm.source((edit.swap,)), job, policy)
        return Suite()

    async def abridge(self, tests: Sequence[str], path: str, source: str) -> None:
        """In haste, these tests first run as this source has them, and whole only if they pass."""
        old = source_of(self._lab.base.read(path))
        if source != old and (edit := await asyncio.to_thread(body_edit, path, old, source)):
            self._abridged |= dict.fromkeys(tests, edit.swap)

    async def glance(self, snapshot: Snapshot, tests: Sequence[str], hasty: bool = False) -> Glance:
        """Runs the tests in order, up to the first failure. A name may also be a file's."""
        # A failure that lay before any test file can only be seen to be gone by a whole run.
        whole = any(
            "::" not in name and (not name.endswith(".py") or name.endswith("conftest.py"))
            for name in tests
        )
        try:
            suite = await self._run(snapshot, None if whole else tests, hasty)
        except GreenloopError:  # pytest started without the edit, so this is the edit's doing
            return Glance(frozenset())
        if whole:
            return Glance(frozenset(() if suite.findings else tests))
        failed = [finding.id for finding in suite.findings]
        passed = (
            name
            for name in tests
            if suite.status(name) == "passed"
            or (
                name not in suite.results
                and not any(covers(name, each) for each in failed)
                and any(covers(name, each) for each in suite.passed)
            )
        )
        return Glance(frozenset(passed), any(each.kind == "timeout" for each in suite.findings))

    async def _run(self, snapshot: Snapshot, tests: Sequence[str] | None, hasty: bool) -> Suite:
        lab, warm = self._lab, self._warm_for(tests)
        paths = sorted(snapshot.entries.differences(lab.base.entries))
        job = Job(terse=True)
        job = job if tests is None else Job(terse=True, first=len(tests)).only(list(tests))
        policy = Policy(
            enough=lambda suite: bool(suite.findings),
            limit=functools.partial(self._limit, hasty),
            memory=min(CANDIDATE_MEMORY, lab.launch.settings.test_memory * 2**20),
        )
        swaps = _swaps(warm, snapshot, paths, hasty) if warm else None
        if warm and swaps is not None and hasty and self._needs_no_files(warm, tests, paths):
            short = self._abridged.get(tests[0]) if tests and len(tests) == 1 else None
            async with self._lanes:
                suite = await self._swapped(warm, (*swaps, short) if short else swaps, job, policy)
                if short and not (suite and suite.findings):
                    patient = replace(policy, limit=functools.partial(self._limit, False))
                    suite = await self._swapped(warm, swaps, job, patient)
            if suite and not any(each.code in _COLLISIONS for each in suite.findings):
                return suite
        async with self._alone():
            await lab.hold(snapshot, thorough=False)
            suite = None
            if warm and swaps is not None:
                suite = await self._swapped(warm, swaps, job, policy)
            return suite or await self._drive(self._standby.source(paths), job, policy)

    def _needs_no_files(self, warm: Warm, tests: Sequence[str] | None, paths: list[str]) -> bool:
        """Whether the edit can live in a fork's memory alone, so that others may run beside it."""
        return (
            tests is not None
            and self._in_memory.issuperset(tests)
            and all(path in warm.collected.loaded for path in paths)
        )

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._turn, contextlib.AsyncExitStack() as lanes:
            for _ in range(self._width):
                await lanes.enter_async_context(self._lanes)
            yield

    async def _swapped(
        self, warm: Warm, swaps: tuple[Swap, ...], job: Job, policy: Policy
    ) -> Suite | None:
        began = time.monotonic()
        try:
            suite = await self._drive(warm.source(swaps), job, policy)
        except CannotSwap:
            return None
        if job.tests and len(job.tests) == 1 and all(f.kind == "test" for f in suite.findings):
            test, took = job.tests[0], time.monotonic() - began
            self._spent[test] = 0.7 * self._spent.get(test, took) + 0.3 * took
        return suite

    def _limit(self, hasty: bool, test: str) -> float:
        """A candidate that loops is cut off by the test's own history, not by the setting."""
        result, failure = self._before.results.get(test), self._before.failures.get(test)
        hung = failure is not None and failure.kind == "timeout"
        usual = max(0 if hung or result is None else result.seconds, self._spent.get(test, 0))
        # Alone, a test pays for the shared fixtures that others paid for in the whole run.
        if hasty and (hung or test in self._spent):
            return _HASTY_SECONDS + 3 * usual
        return _PATIENT_SECONDS + 5 * usual + self._dearest_setup

    @functools.cached_property
    def _dearest_setup(self) -> float:
        results = self._before.results
        return min(max((results[test].seconds for test in self._before.passed), default=0), 10)


def _width(settings: Settings) -> int:
    """Tests run side by side only where they cannot reach a database, or anything else shared."""
    opened = settings.allow_network or settings.allow_paths
    sealed = settings.confine and not opened and confinement().available
    return min(os.cpu_count() or 1, _MOST_LANES) if sealed else 1


def _is_in_memory(touched: Touched | None) -> bool:
    if touched is None or touched.opaque or touched.reads:
        return False
    return not any(name.endswith("::<module>") for name in touched.functions)


def _swaps(
    warm: Warm, snapshot: Snapshot, paths: Sequence[str], hasty: bool
) -> tuple[Swap, ...] | None:
    """In haste, a function is swapped even if its old body has already run during an import."""
    if not hasty:
        return warm.swaps_for(snapshot, paths)
    swaps = []
    for path in paths:
        old, new = warm.base.read(path), snapshot.read(path)
        if not (old and new and (edit := body_edit(path, source_of(old), source_of(new)))):
            return None
        swaps.append(edit.swap)
    return tuple(swaps)
