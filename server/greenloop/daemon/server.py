"""Answers requests on a socket: in a process of its own, or in an editor's for its folder."""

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

from greenloop.config import Settings
from greenloop.daemon import addresses, requests
from greenloop.daemon.client import Json
from greenloop.session.for_agents.agent_session import AgentSessions
from greenloop.session.session import Session
from greenloop.workspace import process
from greenloop.workspace.git import without_git_variables
from greenloop.workspace.storage import load_json, save_json

_TICK_SECONDS = 5
_KEPT_SECONDS = 60  # However short memory is, the session that was used last stays so long.
_LONGEST_REQUEST = 2**28


class Daemon:
    def __init__(self, address: Path, editor: Session | None = None) -> None:
        self._address, self._identity = address, (address.stat().st_ino, addresses.edition())
        self._sessions, self._is_an_editor = AgentSessions(True, editor), editor is not None
        self._callers: set[asyncio.Task[Json]] = set()
        self._asked_at = time.monotonic()
        self._memory_file = address.with_suffix(".memory")

    async def serve(self, listener: socket.socket) -> None:
        """Until it is cancelled, idle, upgraded, or can no longer be reached."""
        server = await asyncio.start_unix_server(self._take, sock=listener, limit=_LONGEST_REQUEST)
        try:
            while self._is_wanted():
                if not (self._sessions.open and await self._close_one_session()):
                    await asyncio.sleep(_TICK_SECONDS)
        finally:
            server.close()  # The next caller finds the socket dead, and makes another.
            self._memory_file.unlink(missing_ok=True)
            for task in self._callers:
                task.cancel()
            await asyncio.gather(*self._callers, return_exceptions=True)
            await self._sessions.close()

    def _is_wanted(self) -> bool:
        sessions = list(self._sessions.open.values())
        if self._callers or any(each.is_busy for each in sessions):
            return True
        settings = sessions[0].session.state.settings if sessions else Settings()
        is_idle = time.monotonic() > self._asked_at + settings.daemon_minutes * 60
        with contextlib.suppress(OSError):
            is_current = self._identity == (self._address.stat().st_ino, addresses.edition())
            return is_current and (self._is_an_editor or not is_idle)
        return False

    async def _close_one_session(self) -> bool:
        """One whose tree is gone or, if memory is short, the longest unused. Says if it did."""
        in_use, sessions = await asyncio.to_thread(self._memory_of_all), self._sessions.open
        by_age = sorted(sessions.items(), key=lambda pair: pair[1].used_at)
        for (root, python), each in by_age:
            is_short = in_use > each.session.state.settings.daemon_megabytes * 2**20
            is_kept = each is by_age[-1][1] and time.monotonic() < each.used_at + _KEPT_SECONDS
            if ((is_short and not is_kept) or not root.is_dir()) and not each.is_busy:
                await sessions.pop((root, python)).close()
                return True
        return False

    def _memory_of_all(self) -> int:
        """The user's daemons share one limit, so each tells the others what it uses."""
        total = 0
        with contextlib.suppress(OSError):
            save_json(self._memory_file, {"bytes": process.memory_of_all(), "at": time.time()})
            for told in map(load_json, self._address.parent.glob("*.memory")):
                if told.get("at", 0) > time.time() - 3 * _TICK_SECONDS:
                    total += told["bytes"]
        return total

    async def _take(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: Json) -> None:
            writer.write(json.dumps(message).encode() + b"\n")

        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            writer.write(b"\n")  # This shows the caller that we are awake.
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


async def serve_for(editor: Session) -> None:
    """While an editor has a folder open, its warm processes serve everyone who works there."""
    if addresses.are_available():
        with contextlib.suppress(OSError):  # Callers then start a daemon.
            address = addresses.of_an_editor(editor.project.root)
            listener = addresses.listen(address)
            await Daemon(address, editor).serve(listener)


async def _serve_alone(address: Path, listener: socket.socket) -> None:
    serving = asyncio.create_task(Daemon(address).serve(listener))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    await asyncio.wait([serving])


def main() -> None:
    env = without_git_variables(os.environ)  # They are true only of its first caller's tree.
    os.environ.clear()
    os.environ.update(env)
    gc.freeze()
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    asyncio.run(_serve_alone(Path(sys.argv[2]), listener))


if __name__ == "__main__":
    main()
