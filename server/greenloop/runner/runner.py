"""The one way to run tests: a snapshot and a request go in, and results come out."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from greenloop.core.access import needs_in
from greenloop.runner.environment import Environment
from greenloop.runner.ids import file_of
from greenloop.runner.launch import Setup
from greenloop.runner.pool import ProcessPool
from greenloop.runner.requests import SomeTests, TestRequest, WarmUp, WholeSuite
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import Supervision, supervise
from greenloop.runner.swaps import CannotSwap
from greenloop.workspace.snapshot import Snapshot

_MOST_SWAPS = 8  # Each fork pays for every file that has changed, so more call for a new process.


class Runner:
    """It has one sandbox, so runs may overlap only if they share a snapshot."""

    def __init__(self, environment: Environment, for_patches: bool) -> None:
        self.environment, self._for_patches = environment, for_patches
        self.expected = TestRun()  # How the tests last ended, to tell what a selection changes.
        launches = (*environment.granted, *environment.ungranted)
        self._all_pools = {id(each): ProcessPool(each, environment.sandbox) for each in launches}
        self._on_demand: Sequence[str] | None = None  # The libraries for a standby process.
        self._is_dirty = False  # Whether tests may have left files since the sandbox was cleaned.
        self._running = 0
        self._collects_all = False  # Some file can be imported only after another.

    @classmethod
    async def open(cls, setup: Setup, snapshot: Snapshot, *, for_patches: bool) -> Self:
        return cls(await Environment.open(setup, snapshot, for_patches=for_patches), for_patches)

    @property
    def _pools(self) -> list[ProcessPool]:
        return [self._all_pools[id(launch)] for launch in self.environment.subprojects]

    async def run(
        self,
        snapshot: Snapshot,
        request: TestRequest,
        strategy: Strategy = Strategy.FRESH,
        supervision: Supervision | None = None,
        *,
        clean: bool = True,
    ) -> TestRun:
        """With `clean`, the tests see nothing that earlier ones have left in the sandbox.

        A selection can change how a test ends. Where that shows, it runs again in more company.
        """

        async def run_once(request: TestRequest) -> TestRun:
            run = await self._run(snapshot, request, strategy, supervision or Supervision(), clean)
            loans = [need.what for need in needs_in(run.denied) if need.kind == "loan"]
            if self._running or not self.environment.sandbox.loans.take_over(loans):
                return run
            await self.stop_processes()
            await self.sync(snapshot, clean=True)
            return await run_once(request)

        if isinstance(request, WholeSuite):
            return await run_once(request)
        run = await run_once(replace(request, files=None) if self._collects_all else request)
        if self._misses_an_import(request, run):
            among_all = await run_once(replace(request, files=None))
            self._collects_all, run = len(among_all.errors) < len(run.errors), among_all
        # Plugins such as pytest-dependency skip a test if another has not run before it.
        skipped = {test for test in run.skipped if self.expected.has_run(test)}
        if skipped:
            files = list(dict.fromkeys(map(file_of, skipped)))
            again = await run_once(replace(request, tests=files, first=0))
            run = run.updated_by(again.restricted_to(skipped))
        return run

    def _misses_an_import(self, request: SomeTests, run: TestRun) -> bool:
        if not self._for_patches or request.files is None or self._collects_all:
            return False
        new = run.errors.keys() - self.expected.errors.keys()
        return not new.isdisjoint(run.missing_modules)

    async def _run(
        self,
        snapshot: Snapshot,
        request: TestRequest,
        strategy: Strategy,
        supervision: Supervision,
        clean: bool,
    ) -> TestRun:
        if strategy not in (Strategy.FRESH, Strategy.STANDBY):
            for pool in self._pools:
                # One that is still setting up is further on than a new one would be.
                if pool.warm and pool.is_warm_for(snapshot, strategy):
                    await pool.warm.is_prepared.wait()
            await self._prepare(snapshot, clean, spares_warm=True)
            try:
                return await self._run_shares(snapshot, request, strategy, supervision)
            except CannotSwap:
                if strategy is Strategy.REDEFINED and self.is_warm_for(snapshot, strategy):
                    self.drop_warm()  # The process has refused what we took to be possible.
            strategy = Strategy.STANDBY
        await self._prepare(snapshot, clean)
        if strategy is Strategy.STANDBY and self._on_demand is not None:
            for pool, _ in self._shares(request):
                pool.start_standby(snapshot, self._on_demand, None)
        return await self._run_shares(snapshot, request, strategy, supervision)

    async def _prepare(self, snapshot: Snapshot, clean: bool, spares_warm: bool = False) -> None:
        """Cleaning looks at every file, so checks do it only after tests have run."""
        has_left_files = any(pool.needs_its_files for pool in self._pools)
        self._is_dirty |= self._for_patches or (has_left_files and not spares_warm)
        clean = clean and self._is_dirty and not self._running
        if spares_warm and any(pool.is_getting_ready for pool in self._pools):
            clean = False
        await self.sync(snapshot, clean=clean, spares_warm=spares_warm)

    async def _run_shares(
        self, snapshot: Snapshot, request: TestRequest, strategy: Strategy, supervision: Supervision
    ) -> TestRun:
        shares = list(self._shares(request))
        starters = [pool.starter(snapshot, share, strategy) for pool, share in shares]
        whole = TestRun(strategy=strategy)
        for (pool, share), starter in zip(shares, starters, strict=True):
            self._running += 1
            try:
                run = await supervise(starter, share, pool.launch, supervision)
            finally:
                self._running, self._is_dirty = self._running - 1, True
            whole = whole.joined_with(run)
            if supervision.stop_when and supervision.stop_when(run):
                break
        return whole

    def _shares(self, request: TestRequest) -> Iterator[tuple[ProcessPool, TestRequest]]:
        """Each subproject's part of a request. That of the first test comes first."""
        if len(self._pools) == 1 or isinstance(request, WholeSuite) or not request.tests:
            yield from ((pool, request) for pool in self._pools)
            return
        first = self.environment.launch_for(request.tests[0])
        for pool in sorted(self._pools, key=lambda each: each.launch is not first):
            if tests := self._own(pool, request.tests):
                ahead = len(self._own(pool, request.tests[: request.first]))
                files = request.files and self._own(pool, request.files)
                yield pool, replace(request, tests=tests, first=ahead, files=files)

    def _own(self, pool: ProcessPool, names: Sequence[str]) -> list[str]:
        launch_for = self.environment.launch_for
        return [name for name in names if name == "." or launch_for(name) is pool.launch]

    async def sync(
        self, snapshot: Snapshot, *, clean: bool = False, spares_warm: bool = False
    ) -> None:
        """Makes the sandbox hold the snapshot, for a program other than the tests to read."""
        is_changing, spared = self.environment.sandbox.distance_to(snapshot) != 0, set[str]()
        for pool in self._all_pools.values():
            loses_files = clean and pool.needs_its_files and not spares_warm
            # A process that is collecting would see half of the change.
            if (is_changing and pool.is_collecting) or loses_files:
                self._drop_warm(pool)
            elif pool.warm:
                pool.warm.note_the_files(snapshot)
                spared.update(pool.warm.left_files)
        await self.environment.sync(snapshot, clean, spared)
        self._is_dirty = self._is_dirty and not clean

    def is_warm_for(self, snapshot: Snapshot, strategy: Strategy = Strategy.WARM) -> bool:
        pools = [pool for pool in self._pools if pool.warm]
        return bool(pools) and all(pool.is_warm_for(snapshot, strategy) for pool in pools)

    @property
    def has_a_precious_process(self) -> bool:
        return any(pool.warm and pool.warm.is_precious for pool in self._pools)

    async def warm_up(
        self, snapshot: Snapshot, request: WarmUp, is_idle: bool = False
    ) -> TestRun | None:
        """Keeps processes that have collected. Returns what they found, unless it has errors."""
        await self.sync(snapshot)
        for pool in self._pools:
            if pool.warm and not self._is_worth_keeping(pool, snapshot, request, is_idle):
                self._drop_warm(pool)
        await self._prepare(snapshot, clean=not self._for_patches, spares_warm=True)
        warming = []
        for pool in self._pools:
            files = None if self._collects_all else request.files and self._own(pool, request.files)
            if files is None or files:
                warming.append(pool.warm_up(snapshot, replace(request, files=files)))
        whole = TestRun()
        for warm in await asyncio.gather(*warming):
            if warm is None or warm.has_errors:
                self._is_dirty |= warm is None
                return None
            whole = whole.joined_with(warm.collection)
        return whole

    def _is_worth_keeping(
        self, pool: ProcessPool, snapshot: Snapshot, request: WarmUp, is_idle: bool
    ) -> bool:
        """To import modules again slows each fork. But a new set-up must not hold up a save."""
        warm = pool.warm
        if warm is None or warm.is_spoilt or self._for_patches:
            return False
        # The edit may have mended what it could not import, and each fork would then do that.
        most = 0 if warm.has_errors else _MOST_SWAPS
        is_near = len(snapshot.entries.differences(warm.snapshot.entries)) <= most
        if not (is_near and pool.is_warm_for(snapshot, Strategy.REDEFINED)):
            return False
        reimports = any(swap.reimports for swap in warm.swaps_to(snapshot, Strategy.REDEFINED))
        return warm.has_set_up(request.fixtures or ()) and not (reimports and is_idle)

    async def get_ready(
        self, snapshot: Snapshot, request: WarmUp, preloads: bool, is_idle: bool
    ) -> None:
        """Starts both kinds of process, and waits until the next request will find them ready."""
        await self.warm_up(snapshot, request, is_idle)
        for pool in self._pools:
            libraries = pool.warm.collection.libraries if pool.warm and preloads else ()
            pool.start_standby(snapshot, libraries, request.recorder)
            await pool.until_ready()

    def start_standby_on_demand(self, libraries: Sequence[str]) -> None:
        """From now on, a request that could use a standby process starts one for the next."""
        self._on_demand = libraries if len(self._pools) == 1 else ()

    def drop_warm(self) -> None:
        for pool in self._pools:
            self._drop_warm(pool)

    def _drop_warm(self, pool: ProcessPool) -> None:
        self._is_dirty |= pool.needs_its_files
        pool.drop_warm()

    def drop_standby(self) -> None:
        for pool in self._pools:
            pool.drop_standby()

    async def stop_processes(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._all_pools.values()))

    async def close(self) -> None:
        try:
            await self.stop_processes()
        finally:
            self.environment.close()
