"""`greenloop hook`: answers one event of a coding agent.

Its exit status is never 2, which would send the agent back to work for a fault of ours.
"""

import asyncio
import contextlib
import json
import signal
import sys

from greenloop.cli.hook_events import HookEvent, Json
from greenloop.core.errors import as_problem

MOST_BYTES = 64 * 2**20  # An event may hold a whole file, twice.


def answer_an_event(flags: dict[str, object]) -> int:
    try:
        data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MOST_BYTES)
        event = HookEvent.parse(json.loads(data))
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        advice = "An agent runs this command: see `greenloop init --help`."
        print(f"greenloop: stdin holds no hook event as JSON. {advice}", file=sys.stderr)
        return 0
    if event is None:
        return 0
    if not event.folder.is_dir():
        print(f"greenloop: the agent's folder {event.folder} is not there.", file=sys.stderr)
        return 0
    try:
        answer = asyncio.run(_answer(event, flags))
    except asyncio.CancelledError:
        return 0
    except Exception as error:
        text = f"greenloop could not check the agent's work. {as_problem(error)}"
        print(text, file=sys.stderr)
        answer = event.telling_the_human(text, False) if event.kind == "stop" else {}
    if answer:
        print(json.dumps(answer))
    return 0


async def _answer(event: HookEvent, flags: dict[str, object]) -> Json:
    # Most events are nothing to us, and must not wait for these imports.
    from greenloop.session.for_agents.conversation import open_conversation
    from greenloop.session.for_agents.notes import workspace_of
    from greenloop.session.root import is_a_project
    from greenloop.session.session import Session

    task = asyncio.current_task()
    assert task is not None
    with contextlib.suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    root = workspace_of(event.folder, event.conversation)
    if not is_a_project(root):
        return {}
    async with (
        Session(root, flags) as session,
        open_conversation(session, event.conversation) as conversation,
    ):
        if event.kind == "start":
            await conversation.started()
            return {}
        if event.kind == "prompt":
            await conversation.prompted()
            return {}
        if event.kind == "edit":
            news = await conversation.edited()
            return event.adding(news) if news else {}
        ruling = await conversation.stopping(event.was_sent_back)
    if ruling.for_agent:
        return event.sending_back(ruling.for_agent)
    if ruling.for_human:
        return event.telling_the_human(ruling.for_human, ruling.is_a_warning)
    return {}
