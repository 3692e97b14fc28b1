"""A pytest process that has imported the project and collected, and is forked for each job."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from greenloop.runner.connection import Connection, Stream, connect
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Collected, Job, Swap
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import COLLECTION_FACTOR, Starter, fresh
from greenloop.runner.swaps import body_edit
from greenloop.workspace.outline import keys_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of


class WarmProcess:
    """One that cannot fork safely does a single job itself."""

    def __init__(
        self, connection: Connection, snapshot: Snapshot, collected: Collected, job: Job
    ) -> None:
        self.snapshot = snapshot
        self.collection = TestRun(
            list(collected.tests),
            imports=collected.imports,
            libraries=collected.libraries,
            uses_xdist=collected.uses_xdist,
        )
        self._connection, self._forks, self._used_up = connection, collected.forkable, False
        self._only_tests = None if job.files is None else set(collected.tests)
        self._ran_at_import = set(collected.imports.functions)
        self._read_at_import = set(collected.imports.reads)

    @property
    def is_usable(self) -> bool:
        return self._connection.alive and not self._used_up

    def can_run(self, job: Job) -> bool:
        if self._only_tests is None:
            return self.is_usable
        return self.is_usable and job.tests is not None and self._only_tests.issuperset(job.tests)

    def swaps_for(self, snapshot: Snapshot, strategy: Strategy) -> tuple[Swap, ...] | None:
        """How to bring a fork up to this snapshot; None if swapping bodies cannot do that."""
        swaps = []
        for path in sorted(snapshot.entries.differences(self.snapshot.entries)):
            old, new = self.snapshot.read(path), snapshot.read(path)
            if old is not None and old == new:
                continue
            if old is None or new is None or not path.endswith(".py"):
                return None
            edit = body_edit(path, source_of(old), source_of(new))
            if edit is None:
                return None
            if strategy is Strategy.WARM:
                # What an import computed from the old code would stay as it is.
                keys = (key for name in edit.changed for key in keys_of(path, name))
                if path in self._read_at_import or not self._ran_at_import.isdisjoint(keys):
                    return None
            swaps.append(edit.swap)
        return tuple(swaps)

    def starter(self, swaps: tuple[Swap, ...]) -> Starter:
        @contextlib.asynccontextmanager
        async def start(job: Job) -> AsyncIterator[Stream]:
            if self._used_up:  # This is the rest of a job, after a hang or a crash.
                async with fresh(self._connection.launch)(job) as stream:
                    yield stream
                return
            self._used_up = not self._forks
            with self._connection.job(replace(job, swaps=swaps), self._forks) as stream:
                try:
                    yield stream
                finally:
                    if self._used_up and not stream.finished:
                        stream.interrupt()

        return start


@contextlib.asynccontextmanager
async def warm_process(
    launch: Launch, snapshot: Snapshot, job: Job
) -> AsyncIterator[WarmProcess | None]:
    """The sandbox must hold the snapshot until this yields. None means that collection failed."""
    async with connect(launch) as connection:
        first = None
        held = replace(job, hold=True, fork=launch.settings.fork)
        with connection.job(held, forked=False) as stream, contextlib.suppress(TimeoutError):
            async with asyncio.timeout(launch.settings.test_timeout * COLLECTION_FACTOR):
                first = await stream.messages.get()
        if isinstance(first, Collected):
            yield WarmProcess(connection, snapshot, first, job)
            return
    yield None
