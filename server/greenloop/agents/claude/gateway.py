"""The one place that calls the model: streams a reply, pays for it, and retries API errors."""

import asyncio
import json
import random
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from greenloop.agents.claude.clients import Client, make_client
from greenloop.config import Price, Settings
from greenloop.core import events
from greenloop.core.budget import Limits, Usage, affordable_reply
from greenloop.core.errors import Action, BudgetSpent, Busy, GreenloopError, Problem, Unavailable
from greenloop.core.words import CHARS_PER_TOKEN, headline

if TYPE_CHECKING:
    from anthropic import APIStatusError
    from anthropic.types import Message

PRICES = {
    "claude-sonnet-5-6": Price(input=2, output=10, cache_read=0.10),
    "claude-opus-5-6": Price(input=4, output=20, cache_read=0.20),
}
CACHE_WRITE_FACTOR = 1.25
REPLY_TOKENS = 16_000
MOST_REPLY_TOKENS = 64_000
TRIES = 6
LONGEST_WAIT = 120
SILENT_SECONDS = 20
_OUT_OF_CREDIT = ("credit balance", "usage limit")
_OVERLONG = re.compile("(prompt|input) is too long|context (window|size|length|limit)", re.I)


class Overlong(Exception):
    """The conversation no longer fits the model."""


class Gateway:
    def __init__(self, settings: Settings, limits: Limits, emit: events.Emit) -> None:
        self._settings, self._limits, self._emit = settings, limits, emit
        self._client: Client | None = None
        self._unsupported: dict[str, set[str]] = defaultdict(set)  # Options, by model.
        self._spent = Usage()

    async def connect(self) -> Client:
        if self._client is None:
            self._client = await asyncio.to_thread(make_client, self._settings)
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def ask(self, model: str, request: dict[str, Any], cached: int) -> "Message":
        """A complete reply that ends a turn or calls tools. `cached` tokens were sent before."""
        client = await self.connect()
        import anthropic

        wanted, attempt = REPLY_TOKENS, 0
        while True:
            room = self._room(model, request, cached)
            pause, advice = min(2.0**attempt, 30) * random.uniform(0.5, 1), "Check the endpoint."
            try:
                fitted = _without(self._unsupported[model], request)
                reply = await self._stream(client, model, min(wanted, room), fitted)
            except anthropic.APIStatusError as error:
                if refused := _refused_options(error) - self._unsupported[model]:
                    self._unsupported[model] |= refused
                    continue
                trouble, asked = _transient_error(error, model)
                advice = "Wait a few minutes."
                pause = pause if asked is None else asked
            except anthropic.APIConnectionError:
                trouble = f"The connection to {client.base_url.host} failed"
            except (ValueError, AssertionError):
                trouble = "The reply was malformed"
            except (TypeError, anthropic.CredentialsError) as error:
                message = f"No usable credentials: {headline(str(error))}"
                raise GreenloopError(message, Action.SET_API_KEY) from None
            except Exception as error:
                if self._settings.provider == "anthropic" or isinstance(error, Problem):
                    raise
                # A cloud's library looks for its credentials only now, and has errors of its own.
                message = f"Signing in to {self._settings.provider} failed: {headline(str(error))}"
                raise GreenloopError(message, Action.RESUME) from None
            else:
                match reply.stop_reason:
                    case "end_turn" | "tool_use" | "stop_sequence" | "pause_turn":
                        return reply
                    case "refusal":
                        raise Unavailable(f"{model} declined this request. Reword the goal.")
                    case "model_context_window_exceeded":
                        raise Overlong
                    case "max_tokens" if room <= wanted:
                        raise BudgetSpent("The reply was cut off by the limit on cost or tokens.")
                    case "max_tokens" if wanted >= MOST_REPLY_TOKENS:
                        message = f"{model}'s replies keep being cut off. Ask for less at once."
                        raise Unavailable(message)
                    case "max_tokens":
                        wanted *= 2
                        trouble, pause = "The reply was cut off, so it gets more room", 0
                    case "schema_enforcement_failed":
                        trouble, pause = "The reply was malformed", 0
                    case _:
                        trouble = "The reply broke off"
            if (attempt := attempt + 1) == TRIES:
                raise Busy(f"{trouble}, {TRIES} times over. {advice}", Action.RESUME)
            self._emit(events.Waiting(reason=f"{trouble}; asking again", seconds=pause))
            await asyncio.sleep(pause)

    async def _stream(
        self, client: Client, model: str, max_tokens: int, request: dict[str, Any]
    ) -> "Message":
        reason = f"{client.base_url.host} has sent nothing for {SILENT_SECONDS} s; still listening"
        silence, loop = events.Waiting(reason=reason), asyncio.get_running_loop()
        alarm = loop.call_later(SILENT_SECONDS, self._emit, silence)
        begun = None
        try:
            opening = client.messages.stream(model=model, max_tokens=max_tokens, **request)
            async with opening as stream:
                async for event in stream:
                    alarm.cancel()
                    alarm = loop.call_later(SILENT_SECONDS, self._emit, silence)
                    if event.type == "message_start":
                        begun = stream
                return await stream.get_final_message()
        finally:
            alarm.cancel()
            if begun:  # a stream that broke, or was cancelled, is billed too
                self._pay(model, begun.current_message_snapshot)

    def _price(self, model: str) -> Price | None:
        """A cloud puts a prefix or a suffix on the model's name."""
        known = (price for name, price in PRICES.items() if name in model)
        return self._settings.prices.get(model) or next(known, None)

    def _usage(self, model: str, plain: int, written: int, read: int, output: int) -> Usage:
        price = self._price(model)
        cost = 0.0
        if price:
            cost = (plain + written * CACHE_WRITE_FACTOR) * price.input
            cost += read * price.cache_read + output * price.output
        return Usage(
            input_tokens=plain + written + read,
            cached_tokens=read,
            output_tokens=output,
            dollars=cost / 1e6,
            unpriced=price is None,
        )

    def _pay(self, model: str, reply: "Message") -> None:
        used = reply.usage
        written, read = used.cache_creation_input_tokens or 0, used.cache_read_input_tokens or 0
        usage = self._usage(model, used.input_tokens or 0, written, read, used.output_tokens or 0)
        self._spent += usage
        self._emit(events.Spent(model=model, usage=usage))

    def _room(self, model: str, request: dict[str, Any], cached: int) -> int:
        size = max(len(json.dumps(request, default=str)) // CHARS_PER_TOKEN, cached)
        price = self._price(model)
        next_input = self._usage(model, 0, size - cached, cached, 0)
        per_token = price.output / 1e6 if price else 0
        return affordable_reply(self._limits, self._spent, next_input, per_token)


def _refused_options(error: "APIStatusError") -> set[str]:
    """An older or smaller model answers 400 to these, and works without them."""
    words = error.message.lower() if error.status_code == 400 else ""
    refused = {name for name in ("effort", "cache_control", "strict") if name in words}
    if "adaptive" in words or ("thinking" in words and "support" in words):
        refused.add("thinking")
    if re.search(r"output_config\.format|output.format|structured output", words):
        refused.add("format")
    if re.search(r"output_config\b(?!\.)", words):
        refused |= {"effort", "format"}
    return refused


def _without(options: set[str], request: dict[str, Any]) -> dict[str, Any]:
    def kept(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in options}

    fitted = kept(request) | {"tools": list(map(kept, request["tools"]))}
    if "format" in options:
        schema = json.dumps(request["output_config"]["format"]["schema"])
        said = {"type": "text", "text": f"The schema of your last message is: {schema}"}
        fitted["system"] = [said, *request["system"]]
    fitted["output_config"] = kept(request["output_config"])
    return {name: value for name, value in fitted.items() if value}


def _transient_error(error: "APIStatusError", model: str) -> tuple[str, float | None]:
    """What to tell the user and how long to wait; or raises, if waiting will not help."""
    status, body = error.status_code, error.body
    inner = body.get("error") if isinstance(body, dict) else None
    message = inner.get("message", "") if isinstance(inner, dict) else error.message
    detail = headline(str(message), 300)
    if status == 401:
        raise GreenloopError("The API key was refused.", Action.SET_API_KEY)
    is_broke = status == 400 and any(sign in detail for sign in _OUT_OF_CREDIT)
    if is_broke or status == 402 or "SpendLimit" in type(error).__name__:
        message = f"The account cannot spend any more: {detail} Raise its limit."
        raise GreenloopError(message, Action.RESUME)
    if status == 413 or _OVERLONG.search(detail):
        raise Overlong
    if status not in (200, 408, 409, 429) and status < 500:
        raise Unavailable(f"{model} is unavailable ({status}: {detail}). Check the models setting.")
    trouble = "Rate limited" if status == 429 else "The API is overloaded"
    if status not in (429, 529) and error.type != "overloaded_error":
        trouble = f"The API failed ({detail})"
    try:
        asked = max(float(error.response.headers["retry-after"]), 0)
    except (KeyError, ValueError):
        return trouble, None
    if not asked <= LONGEST_WAIT:
        message = f"{trouble} for {asked:.0f} s on {model}. Wait until then."
        raise Busy(message, Action.RESUME)
    return trouble, asked
