"""`greenloop mcp`: one live session, on stdio."""

import asyncio
import inspect
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from greenloop import __version__
from greenloop.config import Layer
from greenloop.core.errors import GreenloopError
from greenloop.mcp.tools import Tools
from greenloop.session.for_agents.questions import FLAGS, Questions
from greenloop.session.root import find_root
from greenloop.session.session import Session

_INSTRUCTIONS = (
    "greenloop tests this Python project. After an edit, call `check` in place of running pytest. "
    "Before you say that a change works, call `verify`, and report its outcome as it is."
)


async def _listen(root: Path, flags: Layer, text_only: bool) -> NoReturn:
    session = Session(root, {**flags, **FLAGS}, live=True)
    questions = Questions(session)
    await questions.note_the_start()
    tools = Tools(questions, session, text_only)
    server: MCPServer[None] = MCPServer(
        "greenloop", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    # They write no file of the user's. But they run the project's code, so they are not read-only.
    hints = ToolAnnotations(read_only_hint=False, destructive_hint=False)
    for tool in (tools.check, tools.verify, tools.fix, tools.explain, tools.tests_for):
        description = " ".join((inspect.getdoc(tool) or "").split())
        server.add_tool(tool, description=description, annotations=hints)

    ended = asyncio.Event()
    listening = asyncio.create_task(server.run_stdio_async())
    listening.add_done_callback(lambda _: ended.set())
    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
    try:
        await ended.wait()
    finally:
        await session.close()
        os._exit(0)  # A thread may still be blocked on stdin.


def serve_tools(folder: str, flags: Layer, text_only: bool) -> NoReturn:
    try:
        asyncio.run(_listen(find_root(Path(folder)), flags, text_only))
    except GreenloopError as error:
        print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
