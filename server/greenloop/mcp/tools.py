"""The five tools. None takes a consent or a setting, so that an agent cannot grant itself one."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent
from pydantic import Field

from greenloop.core.errors import as_problem, with_advice
from greenloop.history.summary import Json, bare_summary, check_summary, map_strings, run_summary
from greenloop.session.for_agents.briefing import ADVICE, check_briefing, fitted, run_briefing
from greenloop.session.for_agents.questions import Questions
from greenloop.session.session import Session
from greenloop.session.views import status_of
from greenloop.workspace.secrets import HiddenFiles, Redactor, redactor_for

_PROGRESS_SECONDS = 0.5
Call = Context[Any, Any]
Answer = tuple[Json, str]


def _about(text: str) -> Any:
    return Field(description=text, max_length=10_000)


class Tools:
    """A model reads these docstrings, to decide what to call."""

    def __init__(self, questions: Questions, session: Session, text_only: bool) -> None:
        self._questions, self._state, self._text_only = questions, session.state, text_only
        self._project = session.project
        self._redact: Redactor | None = None
        self._first_found: set[str] | None = None

    async def check(
        self,
        call: Call,
        exitfirst: Annotated[bool, Field(description="Answer at the first failure.")] = False,
    ) -> CallToolResult:
        """Run the tests that the edits on disk can affect, with the project's linter and type
        checker. Use it in place of pytest after each edit: it is faster, and groups the failures by
        cause."""

        async def answer() -> Answer:
            check_id, result = await self._questions.check(exitfirst)
            text = check_briefing(result, self._first_found or set())
            if self._first_found is None and result.total:
                self._first_found = {finding.id for finding in result.findings}
            return check_summary(result, check_id, ADVICE), text

        return await self._reply("check", call, answer)

    async def verify(
        self,
        call: Call,
        against: Annotated[str, _about("A commit. By default, where the work began.")] = "",
    ) -> CallToolResult:
        """Prove your changes before you say that they work: nothing broke, no check was weakened,
        and tests run the new code. It also shows calls that now end otherwise, which no test pins.
        Only `verified` and `passed` mean done."""

        async def answer() -> Answer:
            run = await self._questions.verify(against)
            return run_summary(run, ADVICE), run_briefing(run)

        return await self._reply("verify", call, answer)

    async def fix(
        self,
        call: Call,
        test: Annotated[str, _about("A test's id or a path. By default, all that fails.")] = "",
    ) -> CallToolResult:
        """Search for a small edit that makes the failing tests pass, such as a wrong operator or
        name. It returns a proven diff, and writes nothing. It can take a minute or two."""

        async def answer() -> Answer:
            run = await self._questions.fix(test)
            return run_summary(run, ADVICE), run_briefing(run, with_diff=True)

        return await self._reply("fix", call, answer)

    async def explain(
        self, call: Call, test: Annotated[str, _about("Such as tests/test_a.py::test_b.")]
    ) -> CallToolResult:
        """Explain one failing test: expected and actual, the values line by line, the lines that it
        ran, and the part of the recent edit that broke it. Use it in place of adding prints."""

        async def answer() -> Answer:
            explanation = await self._questions.explain(test)
            explanation = explanation.without(HiddenFiles(self._project.tree, explanation.snapshot))
            return explanation.as_json(), str(explanation)

        return await self._reply("explain", call, answer)

    async def tests_for(
        self, call: Call, target: Annotated[str, _about("FILE, FILE::FUNCTION or FILE:LINE.")]
    ) -> CallToolResult:
        """List the tests that run a file, a function or a line, as they were seen to."""

        async def answer() -> Answer:
            reach = await self._questions.tests_for(target)
            return reach.as_json(), str(reach)

        return await self._reply("tests_for", call, answer)

    async def _reply(
        self, kind: str, call: Call, answer: Callable[[], Awaitable[Answer]]
    ) -> CallToolResult:
        # As a task of its own, it can still wait for its tests to end once it is cancelled.
        work = asyncio.create_task(self._in_turn(kind, answer))
        try:
            for step in itertools.count(1):
                done, _ = await asyncio.wait([work], timeout=_PROGRESS_SECONDS)
                if done:
                    break
                is_busy = self._state.is_checking or self._state.requested_runs
                doing = status_of(self._state).detail if is_busy else "Tracing the tests"
                await call.report_progress(step, None, fitted([doing], 300))
        finally:
            work.cancel()
        summary, text = work.result()
        return CallToolResult(
            content=[TextContent(type="text", text=text)],
            structured_content=None if self._text_only else summary,
            is_error=summary["outcome"] in ("error", "cancelled"),
        )

    async def _as_shown(self, summary: Json, text: str) -> Answer:
        """Failures come masked, but diffs, lines of source and the results of calls do not."""
        tree, snapshot = self._project.tree, await self._project.snapshot(changed=())
        hidden = HiddenFiles(tree, snapshot)
        redact = self._redact = self._redact or redactor_for(tree, snapshot, {})

        def mask(text: str) -> str:
            return redact(hidden.unquoted(text))

        about = {key: summary[key] for key in ("kind", "run_id", "outcome")}
        return map_strings(mask, summary) | about, mask(text)

    async def _in_turn(self, kind: str, answer: Callable[[], Awaitable[Answer]]) -> Answer:
        try:
            async with self._questions.turn:
                return await self._as_shown(*await answer())
        except Exception as error:
            problem = as_problem(error)
            text = fitted([with_advice(str(problem), problem.remedies, ADVICE)])
            return bare_summary(kind, "error", text), f"error: {text}"
