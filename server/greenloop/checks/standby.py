"""A probe that has loaded pytest and the libraries, but nothing of the project."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence

from greenloop.checks.driver import Source, fresh
from greenloop.checks.launch import Launch
from greenloop.checks.link import Link, Stream, connect
from greenloop.checks.messages import Job
from greenloop.workspace import process


class Standby:
    """It is forked for each job. Where it cannot be, it does one job while the next one starts."""

    def __init__(self, launch: Launch, libraries: Sequence[str] = ()) -> None:
        self._launch, self._libraries = launch, libraries
        self._waiting: tuple[asyncio.Task[None], asyncio.Future[Link]] | None = None
        self._retired: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        if self._waiting is None:
            link: asyncio.Future[Link] = asyncio.get_running_loop().create_future()
            self._waiting = asyncio.create_task(self._keep(link)), link

    async def ready(self) -> None:
        if self._waiting:
            await asyncio.shield((await asyncio.shield(self._waiting[1])).ready)

    async def _keep(self, future: asyncio.Future[Link]) -> None:
        try:
            async with connect(self._launch, self._launch.settings.fork, self._libraries) as link:
                future.set_result(link)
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

    def source(self, changed: Iterable[str]) -> Source:
        """`changed` are the files that differ from when the standby was made."""
        paths = set(changed)

        @contextlib.asynccontextmanager
        async def take(job: Job) -> AsyncIterator[Stream]:
            self.start()
            assert self._waiting is not None
            keeper, future = self._waiting
            link = await asyncio.shield(future)
            ready = await asyncio.shield(link.ready)
            if ready and link.alive and ready.forks and paths.isdisjoint(ready.loaded):
                with link.job(job, forked=True) as stream:
                    yield stream
            elif ready and link.alive and not ready.forks and not ready.loaded:
                self._waiting = None
                try:
                    with link.job(job, forked=False) as stream:
                        yield stream
                        await process.wind_down(link.child, stream.finished)
                finally:
                    self._retire(keeper)
                    self.start()
            else:  # pytest or a plugin imports the changed code, or did not get this far
                async with fresh(self._launch)(job) as stream:
                    yield stream

        return take
