"""One running probe: sends it jobs, and sorts its messages by job."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from greenloop.core.errors import Action, GreenloopError
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Exit, Job, Message, Ready, Unusable
from greenloop.workspace import process

_PREFIX = b"greenloop:"
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Message)


@dataclass
class Stream:
    """The messages of one job. The last is always an `Exit`."""

    connection: "Connection"
    job: int
    forked: bool
    messages: asyncio.Queue[Message]
    finished: bool = False

    def interrupt(self) -> None:
        """Like Ctrl-C, so that fixtures are torn down."""
        if self.forked:
            self.connection.send({"stop": self.job})
        else:
            process.interrupt(self.connection.child)


class Connection:
    def __init__(self, launch: Launch, child: asyncio.subprocess.Process) -> None:
        self.launch, self.child = launch, child
        self.ready: asyncio.Future[Ready | None] = asyncio.get_running_loop().create_future()
        self._ids = itertools.count(1)
        self._queues: dict[int, asyncio.Queue[Message]] = {}
        self._printed = bytearray()
        self._unusable = ""
        self._exit: Exit | None = None

    @property
    def alive(self) -> bool:
        return self._exit is None and self.child.returncode is None

    @property
    def printed(self) -> str:
        return self.launch.presentable(self._printed.decode("utf-8", "replace").strip())

    def send(self, message: dict[str, object]) -> None:
        if self.child.stdin and self.alive:
            self.child.stdin.write(json.dumps(message, default=vars).encode() + b"\n")

    def require_pytest(self) -> None:
        if self._unusable:
            python = self.launch.interpreter
            raise GreenloopError(
                f"{self._unusable} in {python.path} (from {python.why}). Install it with "
                f"`{python.installer('pytest')}`.",
                Action.CHOOSE_PYTHON,
            )

    @contextlib.contextmanager
    def job(self, job: Job, forked: bool) -> Iterator[Stream]:
        stream = Stream(self, next(self._ids), forked, asyncio.Queue())
        self._queues[stream.job] = stream.messages
        if self._exit:
            stream.messages.put_nowait(self._exit)
        self.send(vars(job) | {"id": stream.job})
        try:
            yield stream
        finally:
            del self._queues[stream.job]
            if forked and not stream.finished:
                stream.interrupt()

    async def listen(self) -> None:
        draining = process.drain(self.child.stderr, self._printed, 4000)
        readers = [asyncio.create_task(self._read()), asyncio.create_task(draining)]
        try:
            await asyncio.wait(readers[:1])
            status = await process.exited(self.child)
            await asyncio.wait(readers, timeout=0.2)
        finally:
            for reader in readers:
                reader.cancel()
        self._exit = Exit(job=0, status=status)
        if not self.ready.done():
            self.ready.set_result(None)
        for queue in self._queues.values():
            queue.put_nowait(self._exit)

    async def _read(self) -> None:
        while self.child.stdout and (line := await self.child.stdout.readline()):
            if not line.startswith(_PREFIX):
                continue
            try:
                message = _MESSAGE.validate_json(line[len(_PREFIX) :])
            except ValidationError:  # cut short by a kill; a missing result is noticed as such
                continue
            if isinstance(message, Ready) and not self.ready.done():
                self.ready.set_result(message)
            elif isinstance(message, Unusable):
                self._unusable = message.reason
            elif message.job in self._queues:
                self._queues[message.job].put_nowait(message)


@contextlib.asynccontextmanager
async def connect(
    launch: Launch, fork: bool = False, libraries: Sequence[str] = (), low_priority: bool = False
) -> AsyncIterator[Connection]:
    """A probe that has loaded pytest and these libraries, and waits before any conftest."""
    async with process.started(launch.command, launch.cwd, launch.env) as child:
        if low_priority or launch.low_priority:
            process.lower_priority(child.pid)
        connection = Connection(launch, child)
        connection.send({"fork": fork, "libraries": list(libraries)})
        listener = asyncio.create_task(connection.listen())
        try:
            yield connection
        finally:
            listener.cancel()
            if child.stdin:
                child.stdin.close()
            if connection.alive:  # it may have forks to end, and their temporary folders to remove
                await process.wind_down(child, finished=False)
