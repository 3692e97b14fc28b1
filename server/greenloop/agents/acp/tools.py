"""Answers `greenloop mcp` for an agent that works in our copy, on its edits as they are now."""

import asyncio
import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from greenloop.agents.names import definitions_of
from greenloop.agents.tools import running
from greenloop.agents.tools.draft import Draft, Tool
from greenloop.core.errors import Refused, as_problem
from greenloop.core.words import clip

_MOST_CHARACTERS = 24_000


@contextlib.asynccontextmanager
async def serve_tools(draft_now: Callable[[], Awaitable[Draft]]) -> AsyncIterator[tuple[int, str]]:
    """Gives the port on loopback, and the word that a caller must know."""
    password, turn, calls = secrets.token_hex(16), asyncio.Lock(), set[asyncio.Task[Any]]()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        calls.update(filter(None, [asyncio.current_task()]))
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            if secrets.compare_digest((await reader.readline()).strip(), password.encode()):
                tool, arguments = json.loads(await reader.readline())
                async with turn:
                    reply = await _reply(draft_now, tool, arguments)
                writer.write(json.dumps(reply).encode())
                await writer.drain()

    server = await asyncio.start_server(answer, "127.0.0.1", limit=2**20)
    try:
        yield server.sockets[0].getsockname()[1], password
    finally:
        server.close()
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)


async def _reply(
    draft_now: Callable[[], Awaitable[Draft]], tool: str, arguments: dict[str, Any]
) -> dict[str, object]:
    try:
        draft = await draft_now()
        parts = [await each.run(draft) for each in _steps(draft, tool, arguments)]
        outcome, text = "answered", draft.workbench.redact("\n\n".join(parts))
    except Exception as error:
        outcome, text = "error", str(as_problem(error))
    return {"summary": {"outcome": outcome}, "text": clip(text, _MOST_CHARACTERS)}


def _steps(draft: Draft, tool: str, given: dict[str, Any]) -> list[Tool]:
    given.pop("folder", None)
    match tool:
        case "check":
            return [running.RunTests(tests=()), running.RunCheckers()]
        case "verify":
            return [_Verify()]
        case "explain":
            return [running.RunTests(tests=(given["test"],))]
        case "inspect":
            return [running.Inspect(**given)]
        case "compare":
            return [running.Compare(**given)]
        case "tests_for":
            path, _, place = given["target"].replace("::", ":").partition(":")
            name = place.rpartition(".")[2]
            lines = [int(name)] if name.isdigit() else definitions_of(name, draft.text(path))
            if not lines:
                raise Refused("Name a line or a function, as FILE:LINE or FILE::FUNCTION.")
            return [running.TestsForLine(path=path, line=lines[0])]
    raise Refused(f"{tool} is not offered during a run.")


class _Verify(Tool):
    async def run(self, draft: Draft) -> str:
        proof = await draft.trial.prove()
        found = [each for each in map(draft.workbench.as_shown, proof.findings) if not each.old]
        unpinned = proof.behaviour.unpinned if proof.behaviour else []
        return "\n".join(map(str, [f"{proof.outcome}: {proof.reason}", *found[:20], *unpinned]))
