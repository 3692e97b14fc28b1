"""A pytest process that has loaded pytest and the libraries, but nothing of the project."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from greenloop.runner.connection import Connection, Stream, connect
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Job
from greenloop.runner.supervisor import Starter, fresh
from greenloop.workspace import process
from greenloop.workspace.snapshot import Snapshot


class StandbyProcess:
    """It is forked for each job. Where it cannot be, it does one job while the next one starts."""

    def __init__(self, launch: Launch, snapshot: Snapshot, libraries: Sequence[str]) -> None:
        self.snapshot = snapshot
        self._launch, self._libraries = launch, libraries
        self._waiting: tuple[asyncio.Task[None], asyncio.Future[Connection]] | None = None
        self._retired: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        if self._waiting is None:
            connection: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
            self._waiting = asyncio.create_task(self._keep(connection)), connection

    async def ready(self) -> None:
        if self._waiting:
            connection = await asyncio.shield(self._waiting[1])
            await asyncio.shield(connection.ready)

    async def _keep(self, future: asyncio.Future[Connection]) -> None:
        try:
            async with connect(
                self._launch, self._launch.settings.fork, self._libraries
            ) as connection:
                future.set_result(connection)
                await asyncio.Event().wait()
        except Exception as error:
            if not future.done():
                future.set_exception(error)

    def _retire(self, keeper: asyncio.Task[None]) -> None:
        keeper.cancel()
        self._retired.add(keeper)
        keeper.add_done_callback(self._retired.discard)

    async def close(self) -> None:
        if self._waiting:
            self._retire(self._waiting[0])
            self._waiting = None
        await asyncio.gather(*self._retired, return_exceptions=True)

    def starter(self, changed: set[str]) -> Starter:
        """`changed` are the files that differ from the snapshot on which it started."""

        @contextlib.asynccontextmanager
        async def start(job: Job) -> AsyncIterator[Stream]:
            self.start()
            assert self._waiting is not None
            keeper, future = self._waiting
            connection = await asyncio.shield(future)
            ready = await asyncio.shield(connection.ready)
            if ready and connection.alive and ready.forks and changed.isdisjoint(ready.loaded):
                with connection.job(job, forked=True) as stream:
                    yield stream
            elif ready and connection.alive and not ready.forks and not ready.loaded:
                self._waiting = None
                try:
                    with connection.job(job, forked=False) as stream:
                        yield stream
                        await process.wind_down(connection.child, stream.finished)
                finally:
                    self._retire(keeper)
                    self.start()
            else:  # pytest or a plugin imports the changed code, or did not get this far
                async with fresh(self._launch)(job) as stream:
                    yield stream

        return start
