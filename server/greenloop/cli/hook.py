"""`greenloop hook`: answers one event of a coding agent.

Its exit status is never 2, which would send the agent back to work for a fault of ours.
"""

import json
import os
import sys
from pathlib import Path

from greenloop.cli.hook_events import HookEvent
from greenloop.daemon.client import Call, Json

MOST_BYTES = 64 * 2**20  # An event may hold a whole file, twice.


def answer_an_event(python: str) -> int:
    try:
        data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MOST_BYTES)
        event = HookEvent.parse(json.loads(data))
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        advice = "An agent runs this command: see `greenloop init --help`."
        print(f"greenloop: stdin holds no hook event as JSON. {advice}", file=sys.stderr)
        return 0
    if event is None:
        return 0
    if not os.path.isdir(event.folder):
        print(f"greenloop: the agent's folder {event.folder} is not there.", file=sys.stderr)
        return 0
    fields = {
        name: value for name, value in event._asdict().items() if name not in ("name", "dialect")
    }
    request = {"event": fields | {"python": python, "process": os.getpid()}}
    ruling = Call(Path(event.folder), request, lambda _: None).answer() or _on_our_own(request)
    if error := ruling.get("error"):
        print(text := f"greenloop could not check the agent's work. {error}", file=sys.stderr)
        ruling = {"for_human": text * (event.kind == "stop")}
    texts = ruling.get("for_agent", ""), ruling.get("for_human", "")
    if answer := event.answer(*texts, ruling.get("is_a_warning", False)):
        print(json.dumps(answer))
    return 0


def _on_our_own(request: Json) -> Json:
    """With a daemon, an event must not wait for these imports."""
    import asyncio
    import contextlib
    import signal

    from greenloop.daemon import requests
    from greenloop.session.for_agents.agent_session import AgentSessions

    async def answer() -> Json:
        task, sessions = asyncio.current_task(), AgentSessions(is_live=False)
        assert task is not None
        with contextlib.suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        try:
            return await requests.answer(sessions, request, lambda _: None)
        except asyncio.CancelledError:
            return {}
        finally:
            await sessions.close()

    return asyncio.run(answer())
