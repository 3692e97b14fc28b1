"""The one way to run tests: a snapshot and a job go in, and results come out."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from greenloop.core.access import needs_in
from greenloop.runner.environment import Environment
from greenloop.runner.ids import file_of
from greenloop.runner.launch import Setup
from greenloop.runner.messages import Job
from greenloop.runner.pool import ProcessPool
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.supervisor import CannotSwap, Supervision, supervise
from greenloop.runner.warm import Swapping
from greenloop.workspace.snapshot import Snapshot


class Runner:
    """It has one sandbox, so runs may overlap only if they share a snapshot or are in memory."""

    def __init__(self, environment: Environment, for_patches: bool) -> None:
        self.environment, self._for_patches = environment, for_patches
        self.expected = TestRun()  # How the tests last ended, to tell what a selection changes.
        self.swapping = Swapping()
        launches = {id(each): each for each in (*environment.granted, *environment.ungranted)}
        self._all_pools = {key: ProcessPool(each, self.swapping) for key, each in launches.items()}
        self._on_demand: Sequence[str] | None = None
        self._is_dirty = True  # Tests may have left files in the sandbox.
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
        job: Job,
        strategy: Strategy = Strategy.FRESH,
        supervision: Supervision | None = None,
        *,
        clean: bool = True,
    ) -> TestRun:
        """With `clean`, the job sees nothing that earlier tests have left in the sandbox.

        A selection can change how a test ends. Where that shows, it runs again in more company.
        """
        supervision = supervision or Supervision()
        if job.is_whole:
            return await self._run(snapshot, job, strategy, supervision, clean)

        hearing = supervision.hearing_only(lambda result: not self._is_newly_skipped(result))
        run = await self._run(snapshot, job, strategy, hearing, clean)
        if self._misses_an_import(job, run):
            whole = await self._run(snapshot, replace(job, files=None), strategy, hearing, clean)
            self._collects_all, run = len(whole.errors) < len(run.errors), whole

        skipped = {test for test, result in run.results.items() if self._is_newly_skipped(result)}
        if not skipped:
            return run
        files = tuple(dict.fromkeys(map(file_of, skipped)))
        in_order = replace(job, tests=files, first=0, skip=(), spare=())
        hearing = supervision.hearing_only(lambda result: result.test in skipped)
        again = await self._run(snapshot, in_order, strategy, hearing, clean)
        run = run.updated_by(again.restricted_to(skipped))
        return replace(run, newly_skipped=tuple(t for t in sorted(skipped) if not run.has_run(t)))

    def _is_newly_skipped(self, result: TestResult) -> bool:
        return (
            result.status == "skipped"
            and not result.is_denied
            and self.expected.has_run(result.test)
        )

    def _misses_an_import(self, job: Job, run: TestRun) -> bool:
        """A check goes on to collect everything anyway, so only a proof needs to ask this."""
        if not self._for_patches or job.files is None or self._collects_all:
            return False
        new = run.errors.keys() - self.expected.errors.keys()
        return not new.isdisjoint(run.missing_modules)

    async def _run(
        self,
        snapshot: Snapshot,
        job: Job,
        strategy: Strategy,
        supervision: Supervision,
        clean: bool,
    ) -> TestRun:
        run = await self._run_once(snapshot, job, strategy, supervision, clean)
        loans = [need.what for need in needs_in(run.denied) if need.kind == "loan"]
        if self._running or not self.environment.sandbox.loans.take_over(loans):
            return run
        await self.stop_processes()
        await self.sync(snapshot, clean=True)
        return await self._run(snapshot, job, strategy, supervision, clean)

    async def _run_once(
        self,
        snapshot: Snapshot,
        job: Job,
        strategy: Strategy,
        supervision: Supervision,
        clean: bool,
    ) -> TestRun:
        if self._collects_all:
            job = replace(job, files=None)
        if strategy not in (Strategy.FRESH, Strategy.STANDBY):
            if strategy is not Strategy.IN_MEMORY:
                needs_files = any(pool.needs_its_files for pool in self._pools)
                await self._prepare(snapshot, clean and not needs_files)
            try:
                return await self._run_shares(snapshot, job, strategy, supervision)
            except CannotSwap:
                if strategy is Strategy.IN_MEMORY:
                    raise
            strategy = Strategy.STANDBY
        await self._prepare(snapshot, clean)
        if strategy is Strategy.STANDBY and self._on_demand is not None:
            for pool, _ in self._shares(job):
                pool.start_standby(snapshot, self._on_demand)
        return await self._run_shares(snapshot, job, strategy, supervision)

    async def _prepare(self, snapshot: Snapshot, clean: bool) -> None:
        """Cleaning looks at every file, so checks do it only after tests have run."""
        may_be_dirty = self._is_dirty or self._for_patches
        await self.sync(snapshot, clean=clean and may_be_dirty and not self._running)

    async def _run_shares(
        self, snapshot: Snapshot, job: Job, strategy: Strategy, supervision: Supervision
    ) -> TestRun:
        shares = list(self._shares(job))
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

    def _shares(self, job: Job) -> Iterator[tuple[ProcessPool, Job]]:
        """Each subproject's part of a job. That of the first test comes first."""
        if len(self._pools) == 1:
            yield self._pools[0], job
            return
        first = self.environment.launch_for(job.tests[0]) if job.tests else None
        for pool in sorted(self._pools, key=lambda each: each.launch is not first):
            tests, files = self._own(pool, job.tests), self._own(pool, job.files)
            ahead = self._own(pool, job.tests and job.tests[: job.first])
            if (tests != () or job.tests == ()) and files != ():
                yield pool, replace(job, tests=tests, files=files, first=len(ahead or ()))

    def _own(self, pool: ProcessPool, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names is None:
            return None
        launch_for = self.environment.launch_for
        return tuple(name for name in names if name == "." or launch_for(name) is pool.launch)

    async def sync(self, snapshot: Snapshot, *, clean: bool = False) -> None:
        """Makes the sandbox hold the snapshot, for a program other than pytest to read."""
        if self.environment.sandbox.distance_to(snapshot) != 0:
            for pool in self._all_pools.values():
                pool.stop_collecting()
        for pool in self._pools:
            if clean and pool.needs_its_files and not self._for_patches:
                pool.drop_warm()
        await self.environment.sync(snapshot, clean)
        self._is_dirty = self._is_dirty and not clean

    def is_warm_for(self, snapshot: Snapshot, job: Job) -> bool:
        shares = self._shares(job)
        return all(pool.can_swap(snapshot, share, Strategy.WARM) for pool, share in shares)

    @property
    def has_standby(self) -> bool:
        return all(pool.has_standby for pool in self._pools)

    async def warm_up(self, snapshot: Snapshot, job: Job) -> TestRun | None:
        """Keeps processes that have collected the job's tests, and returns what they collected.

        It returns None if one of them met an error, which only a new import can be seen to cure.
        """
        if self._collects_all:
            job = replace(job, files=None)
        is_warm = self.is_warm_for(snapshot, job)
        is_under_way = any(pool.is_collecting for pool in self._pools)
        keeps_files = is_under_way or (is_warm and any(p.needs_its_files for p in self._pools))
        await self._prepare(snapshot, clean=not keeps_files and not self._for_patches)
        was_dirty, self._is_dirty = self._is_dirty, True
        warming = (pool.warm_up(snapshot, share) for pool, share in self._shares(job))
        collections = await asyncio.gather(*warming)
        if all(collections) and not any(pool.needs_its_files for pool in self._pools):
            self._is_dirty = was_dirty
        whole = TestRun()
        for collection in collections:
            if collection is None:
                return None
            whole = whole.joined_with(collection)
        return whole

    async def get_ready(self, snapshot: Snapshot, job: Job, libraries: Sequence[str]) -> None:
        """Starts both kinds of process, and waits until the next job will find them ready."""
        await self.sync(snapshot)
        if len(self._pools) == 1:
            self._pools[0].start_standby(snapshot, libraries)
        await self.warm_up(snapshot, job)
        for pool in self._pools:
            # In a monorepo, each imports only what its own tests do.
            pool.start_standby(snapshot, pool.libraries if libraries else ())
            await pool.ready_standby()

    def expect_edit(self, snapshot: Snapshot, markers: str, path: str) -> None:
        """If this file's next edit needs a new import, what comes before it is done already."""
        launch = self.environment.launch_for(path)
        is_idle = not self._running and self.environment.sandbox.distance_to(snapshot) == 0
        for pool in self._pools:
            if pool.launch is launch and launch.settings.fork and is_idle:
                pool.get_a_head_start(snapshot, markers, path)

    def start_standby_on_demand(self, libraries: Sequence[str]) -> None:
        """From now on, a job that could use a standby process starts one for those that follow."""
        self._on_demand = libraries if len(self._pools) == 1 else ()

    def drop_warm(self) -> None:
        for pool in self._pools:
            pool.drop_warm()

    def drop_standby(self) -> None:
        for pool in self._pools:
            pool.drop_standby()
            pool.drop_head_start()

    async def stop_processes(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._all_pools.values()))

    async def close(self) -> None:
        try:
            await self.stop_processes()
        finally:
            self.environment.close()
