"""The one way to run tests: a snapshot and a job go in, and results come out."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from greenloop.runner.environment import Environment
from greenloop.runner.launch import Setup
from greenloop.runner.messages import Job
from greenloop.runner.pool import ProcessPool
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import CannotSwap, Supervision, supervise
from greenloop.workspace.snapshot import Snapshot


class Runner:
    """It has one sandbox, so runs may overlap only if they share a snapshot or are in memory."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._pools = [ProcessPool(launch) for launch in environment.subprojects]
        self._on_demand: Sequence[str] | None = None

    @classmethod
    async def open(cls, setup: Setup, snapshot: Snapshot, *, for_patches: bool) -> Self:
        return cls(await Environment.open(setup, snapshot, for_patches=for_patches))

    async def run(
        self,
        snapshot: Snapshot,
        job: Job,
        strategy: Strategy = Strategy.FRESH,
        supervision: Supervision | None = None,
        *,
        clean: bool = True,
    ) -> TestRun:
        """With `clean`, the job sees nothing that earlier tests have left in the sandbox."""
        supervision = supervision or Supervision()
        if strategy is not Strategy.IN_MEMORY:
            await self.sync(snapshot, clean=clean)
        if strategy not in (Strategy.FRESH, Strategy.STANDBY):
            try:
                return await self._run_shares(snapshot, job, strategy, supervision)
            except CannotSwap:
                if strategy is Strategy.IN_MEMORY:
                    raise
            strategy = Strategy.STANDBY
        if strategy is Strategy.STANDBY and self._on_demand is not None:
            for pool, _ in self._shares(job):
                pool.start_standby(snapshot, self._on_demand)
        return await self._run_shares(snapshot, job, strategy, supervision)

    async def _run_shares(
        self, snapshot: Snapshot, job: Job, strategy: Strategy, supervision: Supervision
    ) -> TestRun:
        shares = list(self._shares(job))
        starters = [pool.starter(snapshot, share, strategy) for pool, share in shares]
        whole = TestRun(strategy=strategy)
        for (pool, share), starter in zip(shares, starters, strict=True):
            run = await supervise(starter, share, pool.launch, supervision)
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
            if tests != () and files != ():
                yield pool, replace(job, tests=tests, files=files, first=len(ahead or ()))

    def _own(self, pool: ProcessPool, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names is None:
            return None
        launch_for = self.environment.launch_for
        return tuple(name for name in names if name == "." or launch_for(name) is pool.launch)

    async def sync(self, snapshot: Snapshot, *, clean: bool = False) -> None:
        """Makes the sandbox hold the snapshot, for a program other than pytest to read."""
        if self.environment.sandbox.distance_to(snapshot) != 0:
            for pool in self._pools:
                pool.stop_collecting()
        await self.environment.sync(snapshot, clean)

    def is_warm_for(self, snapshot: Snapshot, job: Job) -> bool:
        shares = self._shares(job)
        return all(pool.can_swap(snapshot, share, Strategy.WARM) for pool, share in shares)

    async def warm_up(self, snapshot: Snapshot, job: Job) -> TestRun | None:
        """Keeps processes that have collected the job's tests, and returns what they collected.

        It returns None if one of them met an error, which only a new import can be seen to cure.
        """
        await self.sync(snapshot)
        warming = (pool.warm_up(snapshot, share) for pool, share in self._shares(job))
        whole = TestRun()
        for collection in await asyncio.gather(*warming):
            if collection is None:
                return None
            whole = whole.joined_with(collection)
        return whole

    async def get_ready(self, snapshot: Snapshot, job: Job, libraries: Sequence[str]) -> None:
        """Starts both kinds of process, and waits until the next job will find them ready."""
        await self.sync(snapshot)
        for pool in self._pools:
            own = libraries
            if libraries and len(self._pools) > 1:  # Each imports only what its own tests do.
                collection = await pool.warm_up(snapshot, job)
                own = collection.libraries if collection else ()
            pool.start_standby(snapshot, own)
            await pool.warm_up(snapshot, job)
            await pool.ready_standby()

    def start_standby_on_demand(self, libraries: Sequence[str]) -> None:
        """From now on, a job that could use a standby process starts one for those that follow."""
        self._on_demand = libraries if len(self._pools) == 1 else ()

    def never_swap(self, paths: set[str]) -> None:
        for pool in self._pools:
            pool.never_swapped |= paths

    def drop_warm(self) -> None:
        for pool in self._pools:
            pool.drop_warm()

    def drop_standby(self) -> None:
        for pool in self._pools:
            pool.drop_standby()

    async def stop_processes(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools))

    async def close(self) -> None:
        try:
            await self.stop_processes()
        finally:
            self.environment.close()
