"""The processes that one subproject keeps ready: a warm one, a standby, and a head start."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Generic, TypeVar

from greenloop.core.errors import GreenloopError
from greenloop.runner.connection import Connection, Stream, connect
from greenloop.runner.head_start import HeadStart, head_start
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import CannotSwap, Starter, fresh
from greenloop.runner.warm import Swapping, WarmProcess, warm_process
from greenloop.workspace.snapshot import Snapshot

_PYTEST_SETTINGS = (".ini", ".toml", ".cfg")  # pytest reads these before a standby process waits.
T = TypeVar("T")


class _Kept(Generic[T]):
    """Holds a process open in a task of its own, so that it outlives a caller that is cancelled."""

    def __init__(self, opening: contextlib.AbstractAsyncContextManager[T | None]) -> None:
        self.process: T | None = None
        self.opened = asyncio.Event()
        self.task = asyncio.create_task(self._hold(opening))
        self.task.add_done_callback(lambda _: self.opened.set())

    async def _hold(self, opening: contextlib.AbstractAsyncContextManager[T | None]) -> None:
        try:
            async with opening as self.process:
                if self.process is not None:
                    self.opened.set()
                    await asyncio.Event().wait()
        except GreenloopError as error:  # The next job meets it too, and reports it.
            logging.getLogger(__name__).info("no process is kept ready: %s", error)


class ProcessPool:
    def __init__(self, launch: Launch, swapping: Swapping) -> None:
        self.launch, self._swapping = launch, swapping
        self._warm: _Kept[WarmProcess] | None = None
        self._standby: _Kept[Connection] | None = None
        self._standby_started_with: tuple[Snapshot, Sequence[str]] | None = None
        self._head_start: _Kept[HeadStart] | None = None
        self._head_start_for = ""
        self._closing: set[asyncio.Task[None]] = set()

    def starter(self, snapshot: Snapshot, job: Job, strategy: Strategy) -> Starter:
        if strategy is Strategy.FRESH:
            return fresh(self.launch)
        if strategy is Strategy.STANDBY:
            ahead = self._head_start.process if self._head_start else None
            if ahead and ahead.can_run(snapshot, job):
                return lambda job: ahead.connection.job(job, forked=True)
            return lambda job: self._start_on_standby(snapshot, job)
        warm = self._warm.process if self._warm else None
        if warm is None or not warm.can_run(job):
            raise CannotSwap
        return warm.starter(snapshot, strategy, self._swapping)

    def can_swap(self, snapshot: Snapshot, job: Job, strategy: Strategy) -> bool:
        with contextlib.suppress(CannotSwap):
            self.starter(snapshot, job, strategy)
            return True
        return False

    async def warm_up(self, snapshot: Snapshot, job: Job) -> TestRun | None:
        """The sandbox must hold the snapshot."""
        is_usable = self.is_collecting or self.can_swap(snapshot, job, Strategy.WARM)
        if self._warm is None or not is_usable:
            self.drop_warm()
            self._warm = _Kept(warm_process(self.launch, snapshot, job))
        kept = self._warm
        await kept.opened.wait()
        return kept.process.collection if kept.process else None

    @property
    def is_collecting(self) -> bool:
        return self._warm is not None and not self._warm.opened.is_set()

    @property
    def has_standby(self) -> bool:
        return self._standby is not None

    @property
    def libraries(self) -> Sequence[str]:
        warm = self._warm.process if self._warm else None
        return warm.collection.libraries if warm else ()

    @property
    def needs_its_files(self) -> bool:
        """Whether the warm process has written files as it imported, or may be doing so now."""
        if self._warm is None or self._warm.task.done():
            return False
        return self._warm.process is None or self._warm.process.leaves_files

    def stop_collecting(self) -> None:
        """The files are about to change, and a process that is collecting would see half of it."""
        if self._warm and self._warm.process is None:
            self.drop_warm()
        if self._head_start and not self._head_start.opened.is_set():
            self.drop_head_start()

    def get_a_head_start(self, snapshot: Snapshot, markers: str, path: str) -> None:
        """The sandbox must hold the snapshot. One that has been refused is not tried again."""
        kept = self._head_start
        is_outdated = kept and kept.process and not kept.process.is_current(snapshot)
        if kept is None or is_outdated or path != self._head_start_for:
            self.drop_head_start()
            self._head_start_for = path
            self._head_start = _Kept(head_start(self.launch, snapshot, markers, path))

    def drop_head_start(self) -> None:
        if self._head_start:
            self._end(self._head_start.task)
        self._head_start = None

    def start_standby(self, snapshot: Snapshot, libraries: Sequence[str]) -> None:
        """It loads pytest and the libraries, but nothing of the project."""
        if self._standby is None:
            self._standby = _Kept(connect(self.launch, self.launch.settings.fork, libraries))
            self._standby_started_with = snapshot, libraries

    async def ready_standby(self) -> Connection | None:
        kept = self._standby
        if kept:
            await kept.opened.wait()
            if kept.process:
                await asyncio.wait([kept.process.ready])
                return kept.process if kept.process.alive else None
        return None

    @contextlib.asynccontextmanager
    async def _start_on_standby(self, snapshot: Snapshot, job: Job) -> AsyncIterator[Stream]:
        """It is forked for each job. Where it cannot be, it does one while the next one starts."""
        base, libraries = self._standby_started_with or (snapshot, ())
        changed = snapshot.entries.differences(base.entries)
        has_old_mounts = any(snapshot.is_lent(path) or base.is_lent(path) for path in changed)
        if has_old_mounts or any(path.endswith(_PYTEST_SETTINGS) for path in changed):
            self.drop_standby()
        connection = await self.ready_standby()
        ready = connection.ready.result() if connection else None
        if connection and ready and ready.forks and changed.isdisjoint(ready.loaded):
            async with connection.job(job, forked=True) as stream:
                yield stream
        elif connection and ready and self._standby and not ready.forks and not ready.loaded:
            used, self._standby = self._standby, None
            try:
                async with connection.job(job, forked=False) as stream:
                    yield stream
            finally:
                self._end(used.task)
                self.start_standby(base, libraries)
        else:  # There is none, or pytest or a plugin has imported the code that changed.
            async with fresh(self.launch)(job) as stream:
                yield stream

    def drop_warm(self) -> None:
        if self._warm:
            self._end(self._warm.task)
        self._warm = None

    def drop_standby(self) -> None:
        if self._standby:
            self._end(self._standby.task)
        self._standby = None

    def _end(self, task: asyncio.Task[None]) -> None:
        task.cancel()
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        self.drop_warm()
        self.drop_standby()
        self.drop_head_start()
        if self._closing:
            await asyncio.wait(self._closing)
