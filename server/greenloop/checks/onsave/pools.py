"""A monorepo's processes: a pool for each subproject, which together act as one."""

import asyncio
from collections.abc import Sequence

from greenloop.checks.driver import Source, Sources
from greenloop.checks.launch import Launch
from greenloop.checks.onsave.pool import Pool
from greenloop.checks.suite import Suite
from greenloop.workspace.snapshot import Snapshot

MOST_WARM = 6  # subprojects; each costs two processes, so with more they all start afresh


def pool_for(launch: Launch, markers: str) -> Pool | None:
    if launch.parts is None:
        return Pool(launch, markers)
    return _Pools(launch, markers) if 0 < len(launch.parts) <= MOST_WARM else None


class _Pools(Pool):
    def __init__(self, launch: Launch, markers: str) -> None:
        super().__init__(launch, markers)
        self._pools = {part.folder: Pool(part, markers) for part in launch.parts or ()}

    def swapped(self, snapshot: Snapshot) -> Source | None:
        sources = {}
        for folder, pool in self._pools.items():
            pool.unswappable = self.unswappable
            if (source := pool.swapped(snapshot)) is None:
                return None
            sources[folder] = source
        return Sources(sources)

    def early(self, snapshot: Snapshot) -> Source:
        return Sources({folder: pool.early(snapshot) for folder, pool in self._pools.items()})

    def files_are_changing(self) -> None:
        for pool in self._pools.values():
            pool.files_are_changing()

    async def collect(self, snapshot: Snapshot) -> Suite | None:
        whole = Suite()
        for suite in await asyncio.gather(*(p.collect(snapshot) for p in self._pools.values())):
            if suite is None:
                return None
            whole.join(suite)
        return whole

    async def make_ready(self, snapshot: Snapshot, libraries: Sequence[str]) -> None:
        """Each imports ahead only the libraries that its own tests do."""
        for pool in self._pools.values():
            own = await pool.collect(snapshot)
            await pool.make_ready(snapshot, own.libraries if own and self.preload else ())

    def drop_warm(self) -> None:
        for pool in self._pools.values():
            pool.drop_warm()

    def drop_standby(self) -> None:
        for pool in self._pools.values():
            pool.drop_standby()

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
