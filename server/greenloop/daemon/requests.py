"""Answers each kind of request, in the daemon or else in the caller's own process."""

import asyncio
import contextlib
import signal
from collections.abc import Callable

from greenloop.core.errors import as_problem, with_advice
from greenloop.daemon.client import Json
from greenloop.history.summary import bare_summary
from greenloop.session.for_agents.agent_session import AgentSessions
from greenloop.session.for_agents.briefing import ADVICE, fitted
from greenloop.session.for_agents.conversation import AgentEvent, Conversation
from greenloop.session.for_agents.quick_check import check_quickly
from greenloop.session.for_agents.tools import ToolCall, answer_a_call


async def answer(sessions: AgentSessions, request: Json, tell: Callable[[str], None]) -> Json:
    """`tell` hears of its progress."""
    try:
        if "event" in request:
            event = AgentEvent.model_validate(request["event"])
            return (await Conversation(sessions, event).answer())._asdict()
        if "check" in request:
            return await check_quickly(sessions, **request["check"], tell=tell)
        return await answer_a_call(sessions, ToolCall.model_validate(request["call"]), tell)
    except Exception as error:
        problem = as_problem(error)
        text = fitted([with_advice(str(problem), problem.remedies, ADVICE)])
        summary = bare_summary(request.get("call", {}).get("tool", "hook"), "error", text)
        return {"error": text, "summary": summary, "text": f"error: {text}"}


async def answer_alone(request: Json) -> Json:
    """For a caller that has no daemon, and ends after this one request."""
    task, sessions = asyncio.current_task(), AgentSessions(is_live=False)
    assert task is not None
    with contextlib.suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    try:
        return await answer(sessions, request, lambda _: None)
    except asyncio.CancelledError:
        return {}
    finally:
        await sessions.close()
