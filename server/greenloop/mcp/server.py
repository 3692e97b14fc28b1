"""`greenloop mcp`: serves the tools on stdio."""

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
from greenloop.mcp.relay import Relay, RunRelay
from greenloop.mcp.tools import Tools

_INSTRUCTIONS = (
    "greenloop tests this Python project. After an edit, call `check` in place of running pytest. "
    "Before you say that a change works, call `verify`, and report its outcome as it is."
)


async def _listen(folder: Path, python: str, text_only: bool) -> NoReturn:
    in_a_run = os.environ.get("GREENLOOP_RUN")
    relay = RunRelay(in_a_run) if in_a_run else Relay(folder, python)
    if not in_a_run:
        await relay.ask("", {}, lambda _: None)  # This notes where the work begins.
    tools = Tools(relay, text_only or bool(in_a_run))
    server: MCPServer[None] = MCPServer(
        "greenloop", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    # They write no file of the user's. But they run the project's code, so they are not read-only.
    hints = ToolAnnotations(read_only_hint=False, destructive_hint=False)
    questions = tools.explain, tools.tests_for, tools.inspect, tools.compare
    for tool in (tools.check, tools.verify, tools.fix, *questions):
        description = " ".join((inspect.getdoc(tool) or "").split())
        server.add_tool(tool, description=description, annotations=hints)
    if in_a_run:  # The run has had its own turn at that.
        server.remove_tool("fix")

    ended = asyncio.Event()
    listening = asyncio.create_task(server.run_stdio_async())
    listening.add_done_callback(lambda _: ended.set())
    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
    try:
        await ended.wait()
    finally:
        await relay.close()
        os._exit(0)  # A thread may still be blocked on stdin.


def serve_tools(folder: str, python: str, text_only: bool) -> NoReturn:
    if not (path := Path(folder).expanduser().absolute()).is_dir():
        print(f"error: {folder} is not a folder. Give the project's folder.", file=sys.stderr)
        sys.exit(2)
    asyncio.run(_listen(path, python, text_only))
