"""The Debug Adapter Protocol, for one walk through a test, on a port of this machine."""

import asyncio
import contextlib
import json
import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from greenloop.core.errors import GreenloopError, as_problem
from greenloop.history.summary import Json
from greenloop.lsp.folder import Folder
from greenloop.lsp.walk_view import WalkView

_SECONDS_TO_CONNECT = 120
_LONGEST_MESSAGE = 2**20
_CAN = (
    "ConfigurationDoneRequest",
    "StepBack",
    "GotoTargetsRequest",
    "RestartRequest",
    "HitConditionalBreakpoints",
)


async def serve_walk(folder: Folder, view: WalkView) -> Json:
    """Returns what a client needs to start its session. The token lets it evaluate code."""
    client, token, is_over = folder.client, secrets.token_hex(16), asyncio.Event()
    clock = asyncio.get_running_loop().call_later(_SECONDS_TO_CONNECT, is_over.set)

    def count(change: int) -> None:
        clock.cancel()
        folder.walks += change
        client.refresh_hints()
        client.refresh_lenses()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line = _Line(reader, writer, view, token, lambda: count(1))
        with contextlib.closing(writer):
            await line.serve()
        if line.is_trusted:
            count(-1)
            is_over.set()

    server = await asyncio.start_server(lambda *ends: client.spawn(converse(*ends)), "127.0.0.1")

    async def close_in_the_end() -> None:
        with contextlib.closing(server):
            await is_over.wait()

    client.spawn(close_in_the_end())
    return {"port": server.sockets[0].getsockname()[1], "token": token}


class _Line:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        view: WalkView,
        token: str,
        on_trust: Callable[[], None],
    ) -> None:
        self._reader, self._writer, self._view = reader, writer, view
        self._token, self._on_trust = token, on_trust
        self._sent, self.is_trusted = 0, False

    def _send(self, **message: object) -> None:
        self._sent += 1
        data = json.dumps({"seq": self._sent, **message}).encode()
        self._writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))

    async def serve(self) -> None:
        """Each request is answered by itself, so that a step never waits for an expression."""
        async with asyncio.TaskGroup() as answers:
            pending: set[asyncio.Task[None]] = set()
            with contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
                while request := await self._next_request():
                    pending = {task for task in pending if not task.done()}
                    pending.add(answers.create_task(self._answer(request)))
            for task in pending:
                task.cancel()

    async def _next_request(self) -> Json | None:
        header = await self._reader.readuntil(b"\r\n\r\n")
        size = re.search(rb"Content-Length: (\d+)", header)
        if not size or int(size[1]) > _LONGEST_MESSAGE:
            return None
        request = json.loads(await self._reader.readexactly(int(size[1])))
        return request if isinstance(request, dict) else None

    async def _answer(self, request: Json) -> None:
        command = str(request.get("command"))
        reply = {"type": "response", "request_seq": request.get("seq"), "command": command}
        try:
            body = await self._handler(command)(request.get("arguments") or {})
        except Exception as error:
            self._send(**reply, success=False, message=str(as_problem(error)))
            return
        self._send(**reply, success=True, body=body)
        if command in ("launch", "attach"):
            self._send(type="event", event="initialized")
        elif stop := self._view.take_stop():
            if command in ("restart", "origin"):  # After the others, a client takes this as said.
                self._send(type="event", event="continued", body={"threadId": 1})
            self._send(type="event", event="stopped", body=stop)

    def _handler(self, command: str) -> Callable[[Any], Awaitable[Json]]:
        if command == "initialize":
            return self._initialize
        if command in ("launch", "attach") or not self.is_trusted:
            return self._launch
        return self._view.handler(command)

    async def _initialize(self, _: Json) -> Json:
        return {f"supports{name}": True for name in _CAN}

    async def _launch(self, given: Json) -> Json:
        if not secrets.compare_digest(ascii(given.get("token")), ascii(self._token)):
            raise GreenloopError("Launch with the token that `greenloop.walk` has returned.")
        if not self.is_trusted:
            self.is_trusted = True
            self._on_trust()
        return {}
