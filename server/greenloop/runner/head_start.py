"""A pytest process that has imported all that comes before one file, and waits there."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from greenloop.runner.connection import Connection, connect
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Job, Stopped
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class HeadStart:
    connection: Connection
    snapshot: Snapshot
    markers: str
    loaded: frozenset[str]

    def is_current(self, snapshot: Snapshot) -> bool:
        """It has listed folders and read settings, so only other Python files may have changed."""
        old, new = self.snapshot.entries, snapshot.entries
        changed = new.differences(old)
        are_edits = all(path.endswith(".py") and path in old and path in new for path in changed)
        return self.connection.alive and are_edits and changed.isdisjoint(self.loaded)

    def can_run(self, snapshot: Snapshot, job: Job) -> bool:
        """pytest's options were settled before it stopped."""
        is_alike = job.markers == self.markers and not (job.spread or job.trace or job.is_whole)
        return is_alike and job.record and self.is_current(snapshot)


@contextlib.asynccontextmanager
async def head_start(
    launch: Launch, snapshot: Snapshot, markers: str, path: str
) -> AsyncIterator[HeadStart | None]:
    """The sandbox must hold the snapshot until this yields. None if it cannot be forked there."""
    async with connect(launch) as connection:
        first = await connection.begin_waiting(Job(markers=markers, record=True, stop_before=path))
        if isinstance(first, Stopped) and first.forks:
            yield HeadStart(connection, snapshot, markers, frozenset(first.loaded))
            return
    yield None
