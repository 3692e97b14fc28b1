"""The Debug Adapter Protocol, for one walk through a test, on a port of this machine."""

import asyncio
import contextlib
import json
import re
import secrets
from dataclasses import dataclass

from greenloop.core.errors import GreenloopError, as_problem
from greenloop.history.summary import Json
from greenloop.lsp.folder import Folder
from greenloop.lsp.walk_view import WalkView

_SECONDS_TO_CONNECT = 120
_LONGEST_MESSAGE = 2**20
_CAPABILITIES = {
    "supportsConfigurationDoneRequest": True,
    "supportsStepBack": True,
    "supportsGotoTargetsRequest": True,
    "supportsRestartRequest": True,
    "supportsHitConditionalBreakpoints": True,
}


async def serve_walk(folder: Folder, view: WalkView) -> Json:
    """Returns what a client needs to start its session. The token lets it evaluate code."""
    token = secrets.token_hex(16)

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        folder.client.spawn(_Connection(folder, view, token, server, writer).serve(reader))

    server = await asyncio.start_server(connected, "127.0.0.1")
    asyncio.get_running_loop().call_later(_SECONDS_TO_CONNECT, server.close)
    return {"port": server.sockets[0].getsockname()[1], "token": token}


@dataclass
class _Connection:
    folder: Folder
    view: WalkView
    token: str
    server: asyncio.Server
    writer: asyncio.StreamWriter
    is_launched: bool = False
    sent: int = 0

    async def serve(self, reader: asyncio.StreamReader) -> None:
        """Each request is answered by itself, so that a step never waits for an expression."""
        answers: list[asyncio.Task[None]] = []
        broken = OSError, EOFError, ValueError, asyncio.LimitOverrunError
        with contextlib.closing(self.writer), contextlib.suppress(*broken):
            while request := await _next_request(reader):
                answers = [task for task in answers if not task.done()]
                answers.append(self.folder.client.spawn(self._answer(request)))
        for task in answers:
            task.cancel()
        if self.is_launched:
            self._count_walks(-1)

    def _count_walks(self, change: int) -> None:
        self.folder.walks += change
        self.folder.client.refresh_hints()
        self.folder.client.refresh_lenses()

    def _send(self, **message: object) -> None:
        self.sent += 1
        data = json.dumps({"seq": self.sent, **message}).encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))

    async def _answer(self, request: Json) -> None:
        command = str(request.get("command"))
        reply = {"type": "response", "request_seq": request.get("seq"), "command": command}
        try:
            body = await self._body_for(command, request.get("arguments") or {})
        except Exception as error:
            self._send(**reply, success=False, message=str(as_problem(error)))
            return
        self._send(**reply, success=True, body=body)
        if command in ("launch", "attach"):
            self._send(type="event", event="initialized")
        elif stop := self.view.take_stop():
            if command in ("restart", "origin"):  # After the others, a client takes this as said.
                self._send(type="event", event="continued", body={"threadId": 1})
            self._send(type="event", event="stopped", body=stop)

    async def _body_for(self, command: str, given: Json) -> Json:
        if command == "initialize":
            return _CAPABILITIES
        if self.is_launched:
            return await self.view.answer(command, given)
        if not secrets.compare_digest(ascii(given.get("token")), ascii(self.token)):
            raise GreenloopError("Launch with the token that `greenloop.walk` has returned.")
        self.is_launched = True
        self.server.close()  # A walk has one client.
        self._count_walks(1)
        return {}


async def _next_request(reader: asyncio.StreamReader) -> Json | None:
    size = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
    if not size or int(size[1]) > _LONGEST_MESSAGE:
        return None
    request = json.loads(await reader.readexactly(int(size[1])))
    return request if isinstance(request, dict) else None
