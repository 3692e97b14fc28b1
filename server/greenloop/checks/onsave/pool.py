"""The processes that are kept ready for the next save, and the choice between them."""

import asyncio
import logging
import posixpath
from collections.abc import Sequence

from greenloop.checks.driver import Source, fresh
from greenloop.checks.launch import Launch
from greenloop.checks.messages import Job
from greenloop.checks.standby import Standby
from greenloop.checks.suite import Suite
from greenloop.checks.warm import Warm, warmed
from greenloop.core.errors import GreenloopError
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
_PYTEST_SETTINGS = (".ini", ".toml", ".cfg")  # read before the point at which a standby waits


class Pool:
    def __init__(self, launch: Launch, markers: str) -> None:
        self._launch, self._markers = launch, markers
        self._warm: Warm | None = None
        self._warming: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()
        self._standby: tuple[Standby, Snapshot] | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self.unswappable: set[str] = set()  # files for which a fresh process once disagreed
        self.preload = True

    def swapped(self, snapshot: Snapshot) -> Source | None:
        """The collected process, or a fork of it, with the new bodies in, if that is sound."""
        warm = self._warm
        if warm is None or not warm.usable:
            return None
        paths = snapshot.entries.differences(warm.base.entries)
        swaps = warm.swaps_for(snapshot, paths) if self.unswappable.isdisjoint(paths) else None
        return None if swaps is None else warm.source(swaps)

    def early(self, snapshot: Snapshot) -> Source:
        """A process that has yet to import the project."""
        if self._standby:
            standby, base = self._standby
            paths = snapshot.entries.differences(base.entries)
            if not any(posixpath.splitext(path)[1] in _PYTEST_SETTINGS for path in paths):
                return standby.source(paths)
            self.drop_standby()
        return fresh(self._launch)

    def files_are_changing(self) -> None:
        """A process that is still collecting would see half of each version."""
        if self._warm is None:
            self.drop_warm()

    async def collect(self, snapshot: Snapshot) -> Suite | None:
        """What a process collects that is warm for this snapshot, which the sandbox must hold."""
        if self.swapped(snapshot) is None:
            if self._warm or self._warming is None or self._warming.done():
                self.drop_warm()
                self._settled = asyncio.Event()
                self._warming = asyncio.create_task(self._keep_warm(snapshot, self._settled))
            await self._settled.wait()
        if self._warm is None or self.swapped(snapshot) is None:
            return None
        found = self._warm.collected
        return Suite(
            list(found.tests),
            imports=found.imports,
            libraries=found.libraries,
            uses_xdist=found.uses_xdist,
        )

    async def make_ready(self, snapshot: Snapshot, libraries: Sequence[str]) -> None:
        if self._standby is None:
            self._standby = Standby(self._launch, libraries if self.preload else ()), snapshot
        standby = self._standby[0]
        standby.start()
        await self.collect(snapshot)
        await standby.ready()

    async def _keep_warm(self, snapshot: Snapshot, settled: asyncio.Event) -> None:
        try:
            async with warmed(
                self._launch, snapshot, Job(markers=self._markers), once=True
            ) as warm:
                self._warm = warm
                settled.set()
                if warm:
                    await asyncio.Event().wait()
        except GreenloopError as error:  # the next check meets it too, and says so
            log.info("no warm process: %s", error)
        finally:
            settled.set()

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def drop_warm(self) -> None:
        if self._warming:
            self._warming.cancel()
            self._reap(self._warming)
        self._warm = self._warming = None

    def drop_standby(self) -> None:
        if self._standby:
            self._reap(asyncio.create_task(self._standby[0].close()))
        self._standby = None

    async def close(self) -> None:
        self.drop_warm()
        self.drop_standby()
        if self._closing:
            await asyncio.wait(self._closing)
