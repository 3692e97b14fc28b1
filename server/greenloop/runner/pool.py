"""The processes that one subproject keeps ready: a warm one, and one on standby."""

import asyncio
import logging
from collections.abc import Sequence, Set

from greenloop.core.errors import GreenloopError
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.standby import StandbyProcess
from greenloop.runner.supervisor import CannotSwap, Starter, fresh
from greenloop.runner.warm import WarmProcess, warm_process
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
_PYTEST_SETTINGS = (".ini", ".toml", ".cfg")  # pytest reads these before a standby process waits.


class ProcessPool:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._warm: WarmProcess | None = None
        self._warming: asyncio.Task[None] | None = None  # It owns the warm process.
        self._has_collected = asyncio.Event()
        self._standby: StandbyProcess | None = None
        self._closing: set[asyncio.Task[None]] = set()

    def starter(self, snapshot: Snapshot, strategy: Strategy) -> Starter:
        if strategy is Strategy.FRESH:
            return fresh(self.launch)
        if strategy is Strategy.STANDBY:
            return self._standby_starter(snapshot)
        swaps = self._warm.swaps_for(snapshot, strategy) if self._warm else None
        if self._warm is None or swaps is None:
            raise CannotSwap
        return self._warm.starter(swaps)

    def _standby_starter(self, snapshot: Snapshot) -> Starter:
        if self._standby:
            changed = snapshot.entries.differences(self._standby.snapshot.entries)
            if not any(path.endswith(_PYTEST_SETTINGS) for path in changed):
                return self._standby.starter(changed)
            self.drop_standby()
        return fresh(self.launch)

    def can_swap(self, snapshot: Snapshot, job: Job, strategy: Strategy, barred: Set[str]) -> bool:
        warm = self._warm
        if warm is None or not warm.can_run(job):
            return False
        if not barred.isdisjoint(snapshot.entries.differences(warm.snapshot.entries)):
            return False
        return warm.swaps_for(snapshot, strategy) is not None

    async def warm_up(self, snapshot: Snapshot, job: Job, barred: Set[str]) -> TestRun | None:
        """The sandbox must hold the snapshot. A cancelled caller leaves the process to the next."""
        if not self.can_swap(snapshot, job, Strategy.WARM, barred):
            if self._warm or self._warming is None or self._warming.done():
                self.drop_warm()
                self._has_collected = done = asyncio.Event()
                self._warming = asyncio.create_task(self._keep_warm(snapshot, job, done))
            await self._has_collected.wait()
        return self._warm.collection if self._warm and self._warm.is_usable else None

    async def _keep_warm(self, snapshot: Snapshot, job: Job, done: asyncio.Event) -> None:
        try:
            async with warm_process(self.launch, snapshot, job) as warm:
                self._warm = warm
                done.set()
                if warm:
                    await asyncio.Event().wait()
        except GreenloopError as error:  # The next job meets it too, and reports it.
            log.info("no warm process: %s", error)
        finally:
            done.set()

    def stop_collecting(self) -> None:
        """The files are about to change, and a process that is collecting would see half of it."""
        if self._warm is None:
            self.drop_warm()

    def start_standby(self, snapshot: Snapshot, libraries: Sequence[str]) -> None:
        if self._standby is None:
            self._standby = StandbyProcess(self.launch, snapshot, libraries)
        self._standby.start()

    async def standby_ready(self) -> None:
        if self._standby:
            await self._standby.ready()

    def drop_warm(self) -> None:
        if self._warming:
            self._warming.cancel()
            self._await_on_close(self._warming)
        self._warm = self._warming = None

    def drop_standby(self) -> None:
        if self._standby:
            self._await_on_close(asyncio.create_task(self._standby.close()))
        self._standby = None

    def _await_on_close(self, task: asyncio.Task[None]) -> None:
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        self.drop_warm()
        self.drop_standby()
        if self._closing:
            await asyncio.wait(self._closing)
