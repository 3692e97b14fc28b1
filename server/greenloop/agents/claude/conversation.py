"""One append-only conversation: a stable system prompt, tools, and a structured answer."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ValidationError

from greenloop.agents.claude.gateway import Gateway, Overlong
from greenloop.agents.context import render
from greenloop.agents.forms import Answer, concise, parse
from greenloop.agents.speaker import Question, Reply
from greenloop.agents.tools.toolbox import Toolbox
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.errors import Malformed, Unavailable
from greenloop.core.value import explain
from greenloop.core.words import headline

MOST_TURNS = 60
MOST_BAD_TURNS = 4  # in a row, in which every tool call was refused
_SHRINKS = (1, 4, 16)  # after an overlong context, start again with this much less


class Model:
    """One of `models`, as a speaker. Each question is a new conversation."""

    def __init__(
        self,
        name: str,
        gateway: Gateway,
        settings: Settings,
        emit: events.Emit,
        listen: Callable[[], str],
    ) -> None:
        self.name, self._gateway, self._settings = name, gateway, settings
        self._emit, self._listen = emit, listen
        self._added: list[str] = []  # What the user has said during the question in hand.

    async def answer(self, question: Question[Answer]) -> Reply[Answer]:
        self._added = []
        for shrink in _SHRINKS:
            tokens = self._settings.context_tokens // shrink
            tools = Toolbox(question, tokens, self._emit)
            try:
                first = await asyncio.to_thread(question.opening, tokens, False)
                return await self._talk(question, "\n\n".join([first, *self._added]), tools)
            except Overlong:
                # A conversation may not be trimmed in place, so it is begun again.
                reason = "The context was too long; starting again with less"
                self._emit(events.Waiting(reason=reason))
            finally:
                if tools.read:
                    self._emit(events.Looked(spans=tuple(tools.read)))
        message = f"The task does not fit {self.name}'s context. Use a larger one, or ask for less."
        raise Unavailable(message)

    def _news(self, question: Question[Answer]) -> list[dict[str, str]]:
        if not question.can_be_steered or not (words := self._listen()):
            return []
        self._added.append(question.workbench.redact(render("steering", words=words)))
        return [{"type": "text", "text": self._added[-1]}]

    async def _talk(self, question: Question[Answer], first: str, tools: Toolbox) -> Reply[Answer]:
        await self._gateway.connect()
        from anthropic import transform_schema

        def schema_of(form: type[BaseModel]) -> Any:
            return transform_schema(concise(form.model_json_schema()))

        model, schema = self.name, schema_of(question.form)
        system = render(f"{question.role}.system", has_own_tools=False)
        messages: list[Any] = [{"role": "user", "content": tools.redact(first)}]
        request = {
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "tools": tools.definitions(schema_of),
            "messages": messages,
            "cache_control": {"type": "ephemeral"},
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {
                "effort": self._settings.effort,
                "format": {"type": "json_schema", "schema": schema},
            },
        }
        thoughts: list[str] = []
        cached = bad_turns = 0
        may_correct = True  # A slip in the report must not cost the work that it reports.
        for _ in range(MOST_TURNS):
            reply = await self._gateway.ask(model, request, cached)
            used = reply.usage
            cached = (used.cache_read_input_tokens or 0) + (used.cache_creation_input_tokens or 0)
            messages.append(reply.to_param())
            thoughts += [block.thinking for block in reply.content if block.type == "thinking"]
            calls = [block for block in reply.content if block.type == "tool_use"]
            if reply.stop_reason == "pause_turn":
                continue
            if reply.stop_reason == "tool_use" and calls:
                results = [await tools.call(call.id, call.name, call.input) for call in calls]
                messages.append({"role": "user", "content": [*results, *self._news(question)]})
                bad_turns = bad_turns + 1 if all(each["is_error"] for each in results) else 0
                if bad_turns >= MOST_BAD_TURNS:
                    last = headline(results[-1]["content"])
                    raise Malformed(f"{model} kept making invalid tool calls ({last})")
                continue
            if reply.content and not calls and (news := self._news(question)):
                messages.append({"role": "user", "content": news})
                continue
            text = "".join(block.text for block in reply.content if block.type == "text")
            try:
                answer = parse(text, question.form) or question.form.model_validate_json(text)
                return Reply(answer, tools.redact("\n".join(filter(None, thoughts))))
            except ValidationError as error:
                if not may_correct or calls or not reply.content:
                    raise Malformed(f"{model}'s reply was malformed ({explain(error)})") from None
                may_correct = False
                # The schema comes with it, for a server that has ignored `output_config`.
                correction = render("correction", problem=explain(error), schema=json.dumps(schema))
                messages.append({"role": "user", "content": correction})
        raise Malformed(f"{model} did not finish in {MOST_TURNS} turns")
