"""Passes a tool's call to the daemon. Where there is none, this process keeps the sessions."""

import asyncio
import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from greenloop.daemon.client import Call, Json

if TYPE_CHECKING:
    from greenloop.session.for_agents.agent_session import AgentSessions


class Relay:
    def __init__(self, folder: Path, python: str) -> None:
        self._folder = folder
        self._known: Json = {"folder": str(folder), "python": python, "agent": os.getppid()}
        self._asker: Json | None = None
        self._sessions: AgentSessions | None = None

    async def ask(self, tool: str, arguments: Json, tell: Callable[[str], None]) -> Json:
        """`tell` may be called in another thread."""
        given = {"tool": tool, "arguments": arguments, "asker": self._asker}
        request = {"call": self._known | given}
        call = Call(self._folder, request, tell)
        try:
            answer = None if self._sessions else await asyncio.to_thread(call.answer)
        finally:
            call.cancel()
        answer = answer or await self._on_our_own(request, tell)
        self._asker = answer.get("asker", self._asker)
        return answer

    async def _on_our_own(self, request: Json, tell: Callable[[str], None]) -> Json:
        from greenloop.daemon import requests
        from greenloop.session.for_agents.agent_session import AgentSessions

        self._sessions = self._sessions or AgentSessions(is_live=True)
        return await requests.answer(self._sessions, request, tell)

    async def close(self) -> None:
        if self._sessions:
            await self._sessions.close()


class RunRelay:
    """For an agent that a run has started. That run knows its edits, and answers."""

    def __init__(self, address: str) -> None:
        self._port, _, self._password = address.partition(" ")

    async def ask(self, tool: str, arguments: Json, tell: Callable[[str], None]) -> Json:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(self._port))
        with contextlib.closing(writer):
            writer.write(f"{self._password}\n{json.dumps([tool, arguments])}\n".encode())
            return dict(json.loads(await reader.read()))

    async def close(self) -> None:
        """It holds nothing between calls."""
