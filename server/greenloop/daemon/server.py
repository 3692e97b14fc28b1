"""The daemon's process. It ends when it is idle, upgraded, or can no longer be reached."""

import asyncio
import contextlib
import gc
import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

from greenloop.daemon import requests
from greenloop.daemon.client import Json, edition
from greenloop.session.for_agents.agent_session import AgentSessions
from greenloop.workspace.git import without_git_variables

_IDLE_SECONDS = 30 * 60
_TICK_SECONDS = 5
_LONGEST_REQUEST = 2**28


class Daemon:
    def __init__(self, address: Path) -> None:
        self._address, self._identity = address, (address.stat().st_ino, edition())
        self._sessions = AgentSessions(is_live=True)
        self._callers: set[asyncio.Task[Json]] = set()
        self._asked_at = time.monotonic()

    async def serve(self, listener: socket.socket) -> None:
        ending = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
        server = await asyncio.start_unix_server(self._take, sock=listener, limit=_LONGEST_REQUEST)
        try:
            while not ending.is_set() and self._is_wanted():
                await self._sessions.tidy_up()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_SECONDS):
                        await ending.wait()
        finally:
            server.close()  # The next caller finds the socket dead, and makes another.
            for task in self._callers:
                task.cancel()
            await asyncio.gather(*self._callers, return_exceptions=True)
            await self._sessions.close()

    def _is_wanted(self) -> bool:
        if self._callers or self._sessions.is_busy:
            return True
        with contextlib.suppress(OSError):
            is_current = self._identity == (self._address.stat().st_ino, edition())
            return is_current and time.monotonic() < self._asked_at + _IDLE_SECONDS
        return False

    async def _take(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: Json) -> None:
            writer.write(json.dumps(message).encode() + b"\n")

        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            request = json.loads(await reader.readline())
            answering = requests.answer(self._sessions, request, lambda text: send({"doing": text}))
            self._callers.add(work := asyncio.create_task(answering))
            work.add_done_callback(self._callers.discard)
            leaving = asyncio.create_task(reader.read())
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
            self._asked_at = time.monotonic()
            leaving.cancel()
            if not (work.cancel() or work.cancelled()):
                send(work.result())
                await writer.drain()


def main() -> None:
    env = without_git_variables(os.environ)  # They are true only of its first caller's tree.
    os.environ.clear()
    os.environ.update(env)
    gc.freeze()
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    asyncio.run(Daemon(Path(sys.argv[2])).serve(listener))


if __name__ == "__main__":
    main()
