"""The processes that one subproject keeps ready: a warm one, and one on standby."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Generic, TypeVar

from greenloop.core.errors import GreenloopError
from greenloop.runner.connection import Connection, Stream, connect, fresh
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Ready
from greenloop.runner.requests import Recorder, TestRequest, WarmUp
from greenloop.runner.results import Strategy
from greenloop.runner.supervisor import Starter
from greenloop.runner.swaps import CannotSwap
from greenloop.runner.warm import WarmProcess, needs_a_new_process, warm_process
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot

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
        except GreenloopError as error:  # The next request meets it too, and reports it.
            logging.getLogger(__name__).info("no process is kept ready: %s", error)


class _Standby(_Kept[Connection]):
    """A process that has loaded pytest and these libraries, but nothing of the project."""

    def __init__(
        self,
        launch: Launch,
        snapshot: Snapshot,
        libraries: Sequence[str],
        recorder: Recorder | None,
    ) -> None:
        super().__init__(connect(launch, recorder, launch.settings.fork, libraries))
        self.snapshot, self.libraries, self.recorder = snapshot, libraries, recorder

    def can_serve(self, snapshot: Snapshot) -> bool:
        """It has read pytest's settings, and has its mounts."""
        changed = snapshot.entries.differences(self.snapshot.entries)
        return not any(needs_a_new_process(path, self.snapshot, snapshot) for path in changed)

    def can_record(self, wanted: Recorder | None) -> bool:
        """Chosen lines get their probes as they are imported, which is yet to come."""
        return self.recorder == wanted or bool(self.recorder and wanted and wanted.footprints)

    async def ready(self) -> Ready | None:
        await self.opened.wait()
        if self.process is None:
            return None
        ready = await asyncio.shield(self.process.ready)
        return ready if self.process.alive else None


class ProcessPool:
    def __init__(self, launch: Launch, sandbox: Sandbox) -> None:
        self.launch, self._sandbox = launch, sandbox
        self._warm: _Kept[WarmProcess] | None = None
        self._standby: _Standby | None = None
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def warm(self) -> WarmProcess | None:
        return self._warm.process if self._warm else None

    def starter(self, snapshot: Snapshot, request: TestRequest, strategy: Strategy) -> Starter:
        if strategy is Strategy.FRESH:
            return functools.partial(fresh, self.launch)
        if strategy is Strategy.STANDBY:
            return functools.partial(self._start_on_standby, snapshot)
        if self.warm is None:
            raise CannotSwap
        return self.warm.starter(snapshot, request, strategy)

    def is_warm_for(self, snapshot: Snapshot, strategy: Strategy) -> bool:
        with contextlib.suppress(CannotSwap):
            if self.warm and self.warm.is_usable:
                self.warm.swaps_to(snapshot, strategy)
                return True
        return False

    async def warm_up(self, snapshot: Snapshot, request: WarmUp) -> WarmProcess | None:
        """The sandbox must hold the snapshot. It keeps the process that it has, if any."""
        kept = self._warm
        if kept is None or kept.task.done():
            kept = self._warm = _Kept(warm_process(self.launch, self._sandbox, snapshot, request))
        await kept.opened.wait()
        return kept.process

    @property
    def is_collecting(self) -> bool:
        return self._warm is not None and not self._warm.opened.is_set()

    @property
    def is_getting_ready(self) -> bool:
        """It may be writing files, then, that its tests will need."""
        return self.is_collecting or bool(self.warm and not self.warm.is_prepared.is_set())

    @property
    def needs_its_files(self) -> bool:
        """Whether cleaning the sandbox could take away what its warm process has set up."""
        return self.is_getting_ready or bool(self.warm and self.warm.left_files)

    async def until_ready(self) -> None:
        if self._standby:
            await self._standby.ready()
        if self.warm:
            await self.warm.is_prepared.wait()

    def start_standby(
        self, snapshot: Snapshot, libraries: Sequence[str], recorder: Recorder | None
    ) -> None:
        if self._standby is None or not self._standby.can_serve(snapshot):
            self.drop_standby()
            self._standby = _Standby(self.launch, snapshot, libraries, recorder)

    @contextlib.asynccontextmanager
    async def _start_on_standby(
        self, snapshot: Snapshot, request: TestRequest
    ) -> AsyncIterator[Stream]:
        """It is forked for each request. If it cannot be, it does one while the next one starts."""
        standby, ready = self._standby, None
        if standby and standby.can_record(request.recorder) and standby.can_serve(snapshot):
            ready = await standby.ready()
            changed = snapshot.entries.differences(standby.snapshot.entries)
            changed.update(request.recorder.lines if request.recorder else ())
            if ready and changed.intersection(ready.loaded):  # A plugin has imported that code.
                ready = None
                self.drop_standby()
        if not (ready and standby and standby.process):
            async with fresh(self.launch, request) as stream:
                yield stream
            return
        if not ready.forks:
            self._standby = None
        try:
            async with standby.process.ask(request, ready.forks) as stream:
                yield stream
        finally:
            if not ready.forks:
                self._end(standby.task)
                self.start_standby(snapshot, standby.libraries, standby.recorder)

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
        if self._closing:
            await asyncio.wait(self._closing)
