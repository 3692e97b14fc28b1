"""`greenloop hook`: answers one event of a coding agent.

Its exit status is never 2, which would send the agent back to work for a fault of ours.
"""

import json
import os
import sys
from pathlib import Path

from greenloop.cli.hook_events import HookEvent
from greenloop.daemon.client import Call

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
    if not os.path.isdir(folder := event.facts["folder"]):
        print(f"greenloop: the agent's folder {folder} is not there.", file=sys.stderr)
        return 0
    request = {"event": event.facts | {"python": python, "process": os.getpid()}}
    ruling = Call(Path(folder), request, lambda _: None).answer()
    if ruling is None:
        # With a daemon, an event must not wait for these imports.
        import asyncio

        from greenloop.daemon.requests import answer_alone

        ruling = asyncio.run(answer_alone(request))
    if error := ruling.get("error"):
        print(text := f"greenloop could not check the agent's work. {error}", file=sys.stderr)
        ruling = {"for_human": text * (event.is_a_stop)}
    texts = ruling.get("for_agent", ""), ruling.get("for_human", "")
    if answer := event.answer(*texts, ruling.get("is_a_warning", False)):
        print(json.dumps(answer))
    return 0
