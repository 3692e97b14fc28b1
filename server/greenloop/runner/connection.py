"""One running probe: sends it requests, and sorts its messages by request."""

import asyncio
import contextlib
import itertools
import json
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Annotated, Any, Union

from pydantic import Field, TypeAdapter, ValidationError

from greenloop.core.errors import Action, GreenloopError
from greenloop.runner.launch import Launch
from greenloop.runner.messages import (
    Done,
    Exit,
    Interrupted,
    Message,
    Ready,
    Stopping,
    Unswappable,
    Unusable,
)
from greenloop.runner.requests import Recorder, Request, TestRequest, WarmUp
from greenloop.workspace import process

COLLECTION_FACTOR = 5  # Collection may take this many times as long as one test.
_PREFIX = b"greenloop:"
_RESPONSE_SECONDS = 10  # Python sees no interrupt until a call into C has returned.
_HURRIED = 1.5  # Seconds for a test that hangs, or whose leavings vanish with its confinement.
_MOMENT = 0.03  # The same, when whoever has cancelled it is waiting.
_ANY_KIND: Any = Annotated[Union[*Message.__subclasses__()], Field(discriminator="type")]
_MESSAGE: TypeAdapter[Message] = TypeAdapter(_ANY_KIND, config={"defer_build": True})


class Stream:
    """The messages of one job. The last is a `Done` or an `Exit`."""

    def __init__(self, connection: "Connection", job: int, forked: bool) -> None:
        self.connection, self._job, self.forked = connection, job, forked
        self.messages: asyncio.Queue[Message] = asyncio.Queue()
        self._finished, self._responded = asyncio.Event(), asyncio.Event()
        self._is_interrupted = self._waits_for_a_fixture = False

    def put(self, message: Message) -> None:
        self.messages.put_nowait(message)
        if isinstance(message, Stopping):
            self._waits_for_a_fixture = message.waits
        if isinstance(message, Done | Exit | Unswappable):
            self._finished.set()
        if isinstance(message, Stopping | Interrupted) or self._finished.is_set():
            self._responded.set()

    async def stop(self, is_hung: bool = False) -> None:
        """Like Ctrl-C. It returns once the fixtures are torn down, so that none is left behind."""
        if self._finished.is_set():
            return
        launch = self.connection.launch
        if not self._is_interrupted:
            self._is_interrupted = True
            self._interrupt()
        is_in_a_hurry = is_hung or launch.is_isolated
        if await _is_set_within(self._responded, _HURRIED if is_in_a_hurry else _RESPONSE_SECONDS):
            if is_hung and self._waits_for_a_fixture:
                self._interrupt()
            patience = _HURRIED if launch.is_isolated else launch.settings.test_timeout
            if await _is_set_within(self._finished, max(patience, _HURRIED)):
                return
        self._kill()

    async def abandon(self) -> None:
        """For tests that can leave nothing outside their confinement. They get only a moment."""
        if self.forked and not self._finished.is_set():
            self._interrupt()
            if not await _is_set_within(self._finished, _MOMENT):
                self._kill()
        self.connection.needs_no_teardown |= not self.forked

    def _kill(self) -> None:
        self._finished.set()
        if self.forked:
            self.connection.has_killed_a_fork = True
            self.connection.send({"stop": self._job, "kill": True})

    def _interrupt(self) -> None:
        if self.forked:
            self.connection.send({"stop": self._job, "kill": False})
        else:
            process.interrupt(self.connection.child)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class Connection:
    def __init__(self, launch: Launch, child: asyncio.subprocess.Process) -> None:
        self.launch, self.child = launch, child
        self.ready: asyncio.Future[Ready | None] = asyncio.get_running_loop().create_future()
        self._ids = itertools.count(1)
        self._streams: dict[int, Stream] = {}
        self._printed = bytearray()
        self._unusable = ""
        self.has_ended_its_session = self.has_killed_a_fork = False
        self.needs_no_teardown = False  # It is then killed at the end, with no time to tidy up.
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

    @contextlib.asynccontextmanager
    async def ask(self, request: Request, forked: bool, **more: object) -> AsyncIterator[Stream]:
        number, stays = next(self._ids), isinstance(request, WarmUp)
        stream = self._streams[number] = Stream(self, number, forked)
        if self._exit:
            stream.put(self._exit)
        self.send({"id": number, "kind": type(request).__name__, **vars(request), **more})
        try:
            yield stream
        except asyncio.CancelledError:
            if self.launch.is_isolated:
                await stream.abandon()
            raise
        finally:
            try:
                if not stays and not self.needs_no_teardown:
                    await stream.stop()
            finally:
                self.has_ended_its_session |= not forked and not stays
                del self._streams[number]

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
        for stream in self._streams.values():
            stream.put(self._exit)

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
            elif message.job in self._streams:
                self._streams[message.job].put(message)


@contextlib.asynccontextmanager
async def connect(
    launch: Launch,
    recorder: Recorder | None = None,
    fork: bool = False,
    libraries: Sequence[str] = (),
) -> AsyncIterator[Connection]:
    """A probe that has loaded pytest and these libraries, and waits before any conftest."""
    command = [*launch.wrapper, *launch.command]
    with _variables_for(launch, recorder) as env:
        async with process.started(command, launch.cwd, env) as child:
            if launch.low_priority:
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
                # It may have forks to end, and their temporary folders to remove.
                if connection.alive and not connection.needs_no_teardown:
                    await process.wind_down(child, finished=connection.has_ended_its_session)


@contextlib.asynccontextmanager
async def fresh(launch: Launch, request: TestRequest) -> AsyncIterator[Stream]:
    """A new process, for this request alone."""
    async with connect(launch, request.recorder) as probe, probe.ask(request, False) as stream:
        yield stream


@contextlib.contextmanager
def _variables_for(launch: Launch, recorder: Recorder | None) -> Iterator[dict[str, str]]:
    """Every Python must know of the probes as it starts, since pytest imports plugins first."""
    if recorder is None:
        yield launch.env
        return
    file = launch.temporary / f"probes-{secrets.token_hex(6)}"
    file.write_text(ascii(vars(recorder)))
    seeded = {"PYTHONHASHSEED": str(recorder.seed)} if recorder.seed else {}
    try:
        yield launch.env | seeded | {"GREENLOOP_PROBES": str(file)}
    finally:
        file.unlink(missing_ok=True)
