"""The user's own agent as a speaker. One process serves a run, and one session all but reviews."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

import acp
from acp import schema
from pydantic import ValidationError

from greenloop import __version__
from greenloop.agents.acp.client import Client, Turn
from greenloop.agents.acp.tools import serve_tools
from greenloop.agents.context import render
from greenloop.agents.external import enclosed
from greenloop.agents.forms import Answer, concise, from_prose, parse
from greenloop.agents.speaker import Question, Reply
from greenloop.agents.tools.draft import Draft
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.edits import Edit, latest
from greenloop.core.errors import (
    Action,
    Busy,
    GreenloopError,
    Malformed,
    NeedsUser,
    Refused,
    Unavailable,
)
from greenloop.core.state import Recorder
from greenloop.core.value import explain
from greenloop.core.words import clip, headline
from greenloop.presets import how_to_install
from greenloop.runner.workshop import Workshop
from greenloop.workspace import process

_NOT_SIGNED_IN = -32000
_SECONDS_TO_START, _SECONDS_TO_STOP = 120, 10
# Claude Code's adapter would otherwise start it with a mode in which it asks for nothing.
_ALWAYS_ASKS = {"claudeCode": {"options": {"allowDangerouslySkipPermissions": False}}}


class Agent:
    def __init__(
        self,
        name: str,
        settings: Settings,
        recorder: Recorder,
        listen: Callable[[], str],
        open_workshop: Callable[[bool], Awaitable[Workshop]],
    ) -> None:
        self.name, self._own, self._tokens = name, settings.agent(name), settings.context_tokens
        self._recorder, self._listen, self._open_workshop = recorder, listen, open_workshop
        self._running: contextlib.AsyncExitStack | None = None
        self._workshop: Workshop  # This and the connection are there while it is running.
        self._complaints = bytearray()
        self._session = ""
        self._briefed: set[str] = set()  # The roles that it has taken in that session, in this run.
        self._question: Question[Any] | None = None
        self._inherited: tuple[Edit, ...] = ()

    async def close(self) -> None:
        running, self._running, self._session, self._briefed = self._running, None, "", set()
        if running:
            await running.aclose()

    async def answer(self, question: Question[Answer]) -> Reply[Answer]:
        bench = question.workbench
        async with self._within(_SECONDS_TO_START, question):
            await self._start([*bench.done.edits, *bench.draft])
            # Nobody judges their own work, so a review has a session to itself.
            is_apart = question.role == "reviewer"
            session = await self._new_session() if is_apart else await self._own_session()
        briefed = set() if is_apart else self._briefed
        text = await asyncio.to_thread(question.opening, self._tokens, bool(briefed))
        form = json.dumps(concise(question.form.model_json_schema()))
        heading = f"You are the {question.role} again, and answer in the same form."
        if question.role not in briefed:
            rules = render(f"{question.role}.system", has_own_tools=True)
            heading = render("agent", instructions=rules, schema=form, edits=question.edits)
        briefed.add(question.role)
        self._question, self._inherited = question, bench.draft
        try:
            async with self._within(self._own.timeout, question):
                return await self._talk(question, session, f"{heading}\n\n{text}", form)
        finally:  # Its edits so far outlive a question, a limit or a cancellation.
            await self._draft()
            self._question = None

    async def _talk(
        self, question: Question[Answer], session: str, text: str, form: str
    ) -> Reply[Answer]:
        may_correct, redact = True, question.workbench.redact
        while True:
            turn = await self._prompt(question, session, redact(text))
            if question.can_be_steered and (words := self._listen()):
                text = render("steering", words=words)
                continue
            said = redact(self._relative(turn.message))
            try:
                answer = parse(said, question.form) or from_prose(said, question.form)
                return Reply(answer, redact(turn.thinking))
            except ValidationError as error:
                if not may_correct:
                    message = f"{self.name}'s reply was malformed ({explain(error)})"
                    raise Malformed(message) from None
                may_correct, text = False, render("correction", problem=explain(error), schema=form)

    async def _prompt(self, question: Question[Any], session: str, text: str) -> Turn:
        def say(words: str) -> None:
            shown = headline(question.workbench.redact(self._relative(words)))
            self._recorder.emit(events.Progress(message=f"{self.name}: {shown}"))

        turn = self._client.turn = Turn(question.edits, self._recorder.state.exchanges, say)
        content = schema.TextContentBlock(type="text", text=text)
        prompting = asyncio.create_task(self._connection.prompt(session, [content]))
        asking = asyncio.create_task(turn.asks.wait())
        try:
            await asyncio.wait([prompting, asking], return_when=asyncio.FIRST_COMPLETED)
            if turn.question:  # It is given a moment to store its session, for the answer.
                await self._connection.cancel(session)
                turn.is_cancelled.set()
                await asyncio.wait([prompting], timeout=_SECONDS_TO_STOP)
                raise NeedsUser(question.workbench.redact(turn.question))
        finally:
            self._client.turn = Turn()
            prompting.cancel()
            asking.cancel()
            await asyncio.gather(prompting, return_exceptions=True)
        match prompting.result().stop_reason:
            case "end_turn":
                return turn
            case "refusal":
                raise Unavailable(f"{self.name} declined this request. Reword the goal.")
            case reason:
                raise Malformed(f"{self.name} stopped before it had finished ({reason})")

    def _relative(self, text: str) -> str:
        return text.replace(f"{self._workshop.root}{os.sep}", "")

    async def _draft(self) -> Draft:
        """Its edits as they are now."""
        if self._question is None:
            raise Refused("No task is in hand.")
        bench = self._question.workbench
        if self._question.edits and self._running:
            bench.draft = latest([*self._inherited, *await self._workshop.collect()])
        return Draft(bench, None, self._client.turn.say)

    @contextlib.asynccontextmanager
    async def _within(self, seconds: float, question: Question[Any]) -> AsyncIterator[None]:
        """After any trouble the process is ended, and the next question starts another."""
        try:
            async with asyncio.timeout(seconds):
                yield
            return
        except TimeoutError:
            trouble: GreenloopError = Malformed(f"{self.name} timed out after {seconds:g} s")
        except (acp.RequestError, ConnectionError, ValidationError) as error:
            trouble = self._explained(error, question.workbench.redact)
        if self._question:
            await self._draft()
        await self.close()
        raise trouble

    def _explained(self, error: Exception, redact: Callable[[str], str]) -> Unavailable:
        if not isinstance(error, acp.RequestError):
            last = redact(self._complaints.decode("utf-8", "replace")).strip().rpartition("\n")[2]
            where = f"executors.{self.name}: acp, allow_paths, allow_env and allow_ports"
            return Unavailable(f"{self.name} has ended early. {clip(last, 400)} Check {where}.")
        if error.code == _NOT_SIGNED_IN:
            message = f"{self.name} is not signed in. Start it once by itself."
            return Unavailable(message, Action.RESUME)
        said = headline(redact(f"{error} {error.data or ''}"), 400)
        return Busy(f"{self.name} has failed: {said}", Action.RESUME)

    async def _start(self, edits: list[Edit]) -> None:
        if self._running:
            await self._workshop.hold(edits)
            return
        async with contextlib.AsyncExitStack() as running:
            enter = running.enter_async_context
            workshop = await enter(await self._open_workshop(self._own.confine))
            await workshop.hold(edits)
            port, password = await enter(serve_tools(self._draft))
            try:
                command, env = enclosed(self.name, self._own, self._own.acp, workshop, port)
                child = await enter(process.started(command, workshop.folder, env))
            except GreenloopError as error:
                message = f"The executor {self.name} cannot be used. {error}"
                raise Unavailable(f"{message} {how_to_install(self.name)}".strip()) from None
            draining = asyncio.create_task(process.drain(child.stderr, self._complaints, 4000))
            running.callback(draining.cancel)
            self._workshop, self._client = workshop, Client(self.name, workshop.is_confined)
            # Its questions come as elicitations, which the SDK counts as unstable.
            ends = cast(acp.Client, self._client), child.stdin, child.stdout
            self._connection = acp.connect_to_agent(*ends, use_unstable_protocol=True)
            running.push_async_callback(self._hang_up, child)
            self._running = running.pop_all()
        address = schema.EnvVariable(name="GREENLOOP_RUN", value=f"{port} {password}")
        arguments = ["-P", "-m", "greenloop", "mcp"]
        self._tools = schema.McpServerStdio(
            name="greenloop", command=sys.executable, args=arguments, env=[address]
        )
        forms = schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities())
        hello = await self._connection.initialize(
            acp.PROTOCOL_VERSION,
            schema.ClientCapabilities(elicitation=forms),
            schema.Implementation(name="greenloop", version=__version__),
        )
        self._can = hello.agent_capabilities or schema.AgentCapabilities()

    async def _hang_up(self, child: asyncio.subprocess.Process) -> None:
        """At the end of its input it stores its sessions, and ends."""
        with contextlib.suppress(OSError):
            await self._connection.close()
        if child.stdin:
            child.stdin.close()
        await process.wind_down(child, finished=True)

    @property
    def _place(self) -> dict[str, Any]:
        return {"cwd": str(self._workshop.root), "mcp_servers": [self._tools], **_ALWAYS_ASKS}

    async def _new_session(self) -> str:
        return (await self._connection.new_session(**self._place)).session_id

    async def _own_session(self) -> str:
        """That of an earlier try or of the run that this one follows up, if it still has it."""
        agent, known = self._connection, self._recorder.state.all_sessions.get(self.name)
        can_resume = self._can.session_capabilities and self._can.session_capabilities.resume
        if known and not self._session and (can_resume or self._can.load_session):
            reopen = agent.resume_session if can_resume else agent.load_session
            with contextlib.suppress(acp.RequestError):
                await reopen(session_id=known, **self._place)
                self._session = known
        if not self._session:
            self._session = await self._new_session()
            self._recorder.emit(events.Connected(executor=self.name, session=self._session))
        return self._session
