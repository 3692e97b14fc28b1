"""Our side of the protocol: it hears what the agent does, and answers what the agent asks."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from greenloop.core.conversation import Exchange
from greenloop.core.words import headline

_LOOKING = ("read", "search", "think", "switch_mode")
_EDITING = ("edit", "delete", "move")
_MOST_CHARACTERS = 200_000


@dataclass
class Turn:
    """One prompt, until the agent has answered it."""

    may_edit: bool = False
    exchanges: Sequence[Exchange] = ()
    say: Callable[[str], None] = lambda _: None
    message: str = ""  # What it has said since its last use of a tool.
    thinking: str = ""
    question: str = ""  # Only the user can answer this.
    asks: asyncio.Event = field(default_factory=asyncio.Event)
    is_cancelled: asyncio.Event = field(default_factory=asyncio.Event)


class Client:
    """It offers no files and no terminal of ours, so all that the agent does stays confined."""

    def __init__(self, name: str, is_confined: bool) -> None:
        self._name, self._is_confined = name, is_confined
        self._calls: dict[str, schema.ToolCallStart] = {}
        self.turn = Turn()

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        turn = self.turn
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                turn.message = (turn.message + text)[-_MOST_CHARACTERS:]
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                turn.thinking = (turn.thinking + text)[-_MOST_CHARACTERS:]
            case schema.ToolCallStart():
                self._calls[update.tool_call_id] = update
                for words in filter(str.strip, (turn.message, update.title)):
                    turn.say(words)
                turn.message = ""
            case schema.ToolCallProgress(title=str(title)):
                turn.say(title)
            case schema.AgentPlanUpdate(entries=entries):
                for each in (entry for entry in entries if entry.status == "in_progress"):
                    turn.say(each.content)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Never "always": the agent would store that among the user's own settings."""
        start = self._calls.get(tool_call.tool_call_id) or tool_call
        title = tool_call.title or start.title or "a tool"
        is_allowed = await self._allows(tool_call.kind or start.kind, title)
        wanted = "allow_once" if is_allowed else "reject_once"
        for each in options:
            if each.kind == wanted and is_allowed is not None:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=each.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def _allows(self, kind: str | None, title: str) -> bool | None:
        """What the confinement holds in needs no question. None if the user must be asked."""
        if kind in _EDITING and not self.turn.may_edit:
            return False
        is_ours = title.lower().removeprefix("mcp__").removeprefix("mcp.").startswith("greenloop")
        is_ours = kind != "execute" and (is_ours or title.endswith("(greenloop MCP Server)"))
        if is_ours or kind in (*_LOOKING, *_EDITING):
            return True
        if self._is_confined and kind in ("execute", "fetch", None):
            return True
        question = f"{self._name} asks for leave to use: {headline(title, 400)}. Yes or no?"
        answers = [each.answer for each in self.turn.exchanges if each.question == question]
        if answers:
            return answers[-1].strip().lower().startswith("y")
        await self._ask(question)
        return None

    async def create_elicitation(
        self, message: str, mode: object, **_: Any
    ) -> schema.CancelElicitationResponse:
        """The answer comes with the prompt that resumes the session."""
        form = getattr(mode, "requested_schema", None)
        lines = [message]
        for each in (form.properties or {}).values() if form else ():
            listed = getattr(each, "items", each)
            titled = getattr(listed, "one_of", None) or getattr(listed, "any_of", None) or ()
            if choices := [option.title for option in titled] or getattr(listed, "enum", None):
                lines.append(f"{each.description or ''} ({', '.join(choices)})")
        await self._ask(" ".join(" ".join(lines).split()))
        return schema.CancelElicitationResponse(action="cancel")

    async def _ask(self, question: str) -> None:
        """The turn is cancelled before the agent gets a reply, or it would work on without one."""
        turn = self.turn
        turn.question = turn.question or question
        turn.asks.set()
        await turn.is_cancelled.wait()
