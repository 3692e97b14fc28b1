"""One append-only conversation: a stable system prompt, tools, and a structured answer."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from greenloop.agents.claude.gateway import Gateway, Overlong
from greenloop.agents.claude.tools.toolbox import Toolbox
from greenloop.agents.context import render
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.errors import Malformed, Unavailable
from greenloop.core.value import explain
from greenloop.core.words import headline

MOST_TURNS = 60
MOST_BAD_TURNS = 4  # in a row, in which every tool call was refused
_SHRINKS = (1, 4, 16)  # after an overlong context, start again with this much less

Answer = TypeVar("Answer", bound=BaseModel)


@dataclass(frozen=True)
class Reply(Generic[Answer]):
    answer: Answer
    thinking: str


class Caller:
    def __init__(self, gateway: Gateway, settings: Settings, emit: events.Emit) -> None:
        self._gateway, self.settings, self.emit = gateway, settings, emit

    async def converse(
        self,
        model: str,
        role: str,
        form: type[Answer],
        opening: Callable[[int], str],
        toolbox: Callable[[int], Toolbox],
    ) -> Reply[Answer]:
        """`opening` and `toolbox` are given a number of tokens that they should keep within."""
        for shrink in _SHRINKS:
            tokens = self.settings.context_tokens // shrink
            tools = toolbox(tokens)
            try:
                first = tools.redact(await asyncio.to_thread(opening, tokens))
                return await self._talk(model, role, form, first, tools)
            except Overlong:
                # A conversation may not be trimmed in place, so it is begun again.
                reason = "The context was too long; starting again with less"
                self.emit(events.Waiting(reason=reason))
        message = f"The task does not fit {model}'s context. Use a larger one, or ask for less."
        raise Unavailable(message)

    async def _talk(
        self, model: str, role: str, form: type[Answer], first: str, tools: Toolbox
    ) -> Reply[Answer]:
        await self._gateway.connect()
        from anthropic import transform_schema

        schema = transform_schema(form)
        # The schema is in the prompt too, for the servers that ignore `output_config`.
        system = render(f"{role}.system", schema=json.dumps(schema, separators=(",", ":")))
        messages: list[Any] = [{"role": "user", "content": first}]
        request = {
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "tools": tools.definitions(transform_schema),
            "messages": messages,
            "cache_control": {"type": "ephemeral"},
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {
                "effort": self.settings.effort,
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
                messages.append({"role": "user", "content": results})
                bad_turns = bad_turns + 1 if all(each["is_error"] for each in results) else 0
                if bad_turns >= MOST_BAD_TURNS:
                    last = headline(results[-1]["content"])
                    raise Malformed(f"{model} kept making invalid tool calls ({last})")
                continue
            text = "".join(block.text for block in reply.content if block.type == "text")
            try:
                thinking = tools.redact("\n".join(filter(None, thoughts)))
                return Reply(_parse(text, form), thinking)
            except ValidationError as error:
                if not may_correct or calls or not reply.content:
                    raise Malformed(f"{model}'s reply was malformed ({explain(error)})") from None
                may_correct = False
                correction = render("correction", problem=explain(error))
                messages.append({"role": "user", "content": correction})
        raise Malformed(f"{model} did not finish in {MOST_TURNS} turns")


def _parse(text: str, form: type[Answer]) -> Answer:
    """The reply itself, or else the object inside it: some servers let the model add prose."""
    start, end = text.find("{"), text.rfind("}")
    for begin in [index for index in range(max(start, 0), end) if text[index] == "{"][:50]:
        try:
            return form.model_validate(json.JSONDecoder().raw_decode(text, begin)[0])
        except (json.JSONDecodeError, RecursionError):
            continue
    return form.model_validate_json(text)
