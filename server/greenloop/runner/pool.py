"""The processes that one subproject keeps ready: a warm one, and one on standby."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Generic, NamedTuple, TypeVar

from greenloop.core.errors import GreenloopError
from greenloop.runner.connection import Connection, Stream, connect
from greenloop.runner.launch import Launch
from greenloop.runner.requests import Recorder, TestRequest, WarmUp
from greenloop.runner.results import Strategy
from greenloop.runner.supervisor import Starter, fresh
from greenloop.runner.swaps import CannotSwap
from greenloop.runner.warm import WarmProcess, warm_process
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import changes_pytest

T = TypeVar("T")


class Standby(NamedTuple):
    """A process that has loaded pytest and these libraries, but nothing of the project."""

    snapshot: Snapshot
    libraries: Sequence[str]
    recorder: Recorder | None

    def can_serve(self, snapshot: Snapshot) -> bool:
        """It has read pytest's settings, and has its mounts."""
        for path in snapshot.entries.differences(self.snapshot.entries):
            is_lent = snapshot.is_lent(path) or self.snapshot.is_lent(path)
            if is_lent or changes_pytest(path, self.snapshot, snapshot):
                return False
        return True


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


class ProcessPool:
    def __init__(self, launch: Launch, sandbox: Sandbox) -> None:
        self.launch, self._sandbox = launch, sandbox
        self._warm: _Kept[WarmProcess] | None = None
        self._standby: tuple[Standby, _Kept[Connection]] | None = None
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def warm(self) -> WarmProcess | None:
        return self._warm.process if self._warm else None

    def starter(self, snapshot: Snapshot, request: TestRequest, strategy: Strategy) -> Starter:
        if strategy is Strategy.FRESH:
            return fresh(self.launch)
        if strategy is Strategy.STANDBY:
            return lambda request: self._start_on_standby(snapshot, request)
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
    def left_files(self) -> Collection[str]:
        return self.warm.left_files if self.warm else ()

    async def prepared(self) -> None:
        if self.warm:
            await self.warm.is_prepared.wait()

    def start_standby(self, standby: Standby) -> None:
        if self._standby and not self._standby[0].can_serve(standby.snapshot):
            self.drop_standby()
        if self._standby is None:
            launch, libraries = self.launch, standby.libraries
            opening = connect(launch, standby.recorder, launch.settings.fork, libraries)
            self._standby = standby, _Kept(opening)

    async def ready_standby(self) -> Connection | None:
        if self._standby:
            kept = self._standby[1]
            await kept.opened.wait()
            if kept.process:
                await asyncio.wait([kept.process.ready])
                return kept.process if kept.process.alive else None
        return None

    @contextlib.asynccontextmanager
    async def _start_on_standby(
        self, snapshot: Snapshot, request: TestRequest
    ) -> AsyncIterator[Stream]:
        """It is forked for each request. If it cannot be, it does one while the next one starts."""
        standby, kept = self._standby or (None, None)
        connection = None
        if (
            standby
            and _is_alike(standby.recorder, request.recorder)
            and standby.can_serve(snapshot)
        ):
            connection = await self.ready_standby()
        ready = connection.ready.result() if connection else None
        changed = snapshot.entries.differences(standby.snapshot.entries) if standby else set()
        changed.update(request.recorder.lines if request.recorder else ())
        # pytest or a plugin may have imported the very code that has changed.
        if not (standby and kept and connection and ready) or changed.intersection(ready.loaded):
            if ready:
                self.drop_standby()
            async with fresh(self.launch)(request) as stream:
                yield stream
            return
        if not ready.forks:
            self._standby = None
        try:
            async with connection.ask(request, ready.forks) as stream:
                yield stream
        finally:
            if not ready.forks:
                self._end(kept.task)
                self.start_standby(standby._replace(snapshot=snapshot))

    def drop_warm(self) -> None:
        if self._warm:
            self._end(self._warm.task)
        self._warm = None

    def drop_standby(self) -> None:
        if self._standby:
            self._end(self._standby[1].task)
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


def _is_alike(own: Recorder | None, wanted: Recorder | None) -> bool:
    """Chosen lines get their probes as they are imported, which is yet to come."""
    return own == wanted or (own is not None and wanted is not None and wanted.footprints)
