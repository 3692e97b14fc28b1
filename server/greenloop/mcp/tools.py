"""The tools. None takes a consent or a setting, so that an agent cannot grant itself one."""

import asyncio
import itertools
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent
from pydantic import Field

from greenloop.mcp.relay import Relay, RunRelay

_PROGRESS_SECONDS = 0.5
Call = Context[Any, Any]


def _about(text: str) -> Any:
    return Field(description=text, max_length=10_000)


Folder = Annotated[str, _about("Only if you have moved to another git work tree: its path.")]


class Tools:
    """A model reads these docstrings, to decide what to call."""

    def __init__(self, relay: Relay | RunRelay, text_only: bool) -> None:
        self._relay, self._text_only = relay, text_only

    async def check(
        self,
        call: Call,
        exitfirst: Annotated[bool, Field(description="Answer at the first failure.")] = False,
        folder: Folder = "",
    ) -> CallToolResult:
        """Run the tests that the edits on disk can affect, with the project's linter and type
        checker. Use it in place of pytest after each edit: it is faster, and groups the failures by
        cause."""
        return await self._reply("check", call, folder=folder, exitfirst=exitfirst)

    async def verify(
        self,
        call: Call,
        against: Annotated[str, _about("A commit. By default, where the work began.")] = "",
        folder: Folder = "",
    ) -> CallToolResult:
        """Prove your changes before you say that they work: nothing broke, no check was weakened,
        and tests run the new code. It also shows calls that now end otherwise, which no test pins.
        Only `verified` and `passed` mean done."""
        return await self._reply("verify", call, folder=folder, against=against)

    async def fix(
        self,
        call: Call,
        test: Annotated[str, _about("A test's id or a path. By default, all that fails.")] = "",
        folder: Folder = "",
    ) -> CallToolResult:
        """Search for a small edit that makes the failing tests pass, such as a wrong operator or
        name. It returns a proven diff, and writes nothing. It can take a minute or two."""
        return await self._reply("fix", call, folder=folder, test=test)

    async def explain(
        self,
        call: Call,
        test: Annotated[str, _about("Such as tests/test_a.py::test_b.")],
        folder: Folder = "",
    ) -> CallToolResult:
        """Explain one failing test: expected and actual, the values line by line, the lines that it
        ran, and the part of the recent edit that broke it. Use it in place of adding prints."""
        return await self._reply("explain", call, folder=folder, test=test)

    async def tests_for(
        self,
        call: Call,
        target: Annotated[str, _about("FILE, FILE::FUNCTION or FILE:LINE.")],
        folder: Folder = "",
    ) -> CallToolResult:
        """List the tests that run a file, a function or a line, as they were seen to."""
        return await self._reply("tests_for", call, folder=folder, target=target)

    async def inspect(
        self,
        call: Call,
        test: Annotated[str, _about("Such as tests/test_a.py::test_b.")],
        at: Annotated[str, _about("FILE:LINE, in a function.")],
        expression: Annotated[str, _about("Python, with the names that the line sees.")],
        folder: Folder = "",
    ) -> CallToolResult:
        """Run one test, passing or failing, and get an expression's value each time that a line is
        about to run. Use it in place of guessing, or of adding prints."""
        given = {"test": test, "at": at, "expression": expression}
        return await self._reply("inspect", call, folder=folder, **given)

    async def compare(
        self,
        call: Call,
        calls: Annotated[
            list[str], Field(description="Up to ten snippets, each with its imports.")
        ],
        folder: Folder = "",
    ) -> CallToolResult:
        """Run snippets of Python on the code as it was when your work began, and as it is now. For
        each side you get what it prints and its last expression. They have no network."""
        return await self._reply("compare", call, folder=folder, calls=calls)

    async def _reply(self, tool: str, call: Call, **arguments: object) -> CallToolResult:
        doing = ["Starting"]
        # As a task of its own, it can still wait for its tests to end once it is cancelled.
        work = asyncio.create_task(self._relay.ask(tool, arguments, doing.append))
        try:
            for step in itertools.count(1):
                done, _ = await asyncio.wait([work], timeout=_PROGRESS_SECONDS)
                if done:
                    break
                await call.report_progress(step, None, doing[-1])
        finally:
            work.cancel()
        summary, text = work.result()["summary"], work.result()["text"]
        return CallToolResult(
            content=[TextContent(type="text", text=text)],
            structured_content=None if self._text_only else summary,
            is_error=summary["outcome"] in ("error", "cancelled"),
        )
