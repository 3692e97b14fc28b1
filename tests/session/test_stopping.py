"""A run stops when it is told to, even in the very moment that one of its own timeouts expires."""

import asyncio

from greenloop.core.plan import Request
from greenloop.session.session import Session
from support.editor import PATIENCE

STUCK = {
    "test_stuck.py": "import threading\n\ndef test_stuck():\n    threading.Event().wait()\n",
    "greenloop.toml": f"test_timeout = {PATIENCE * 10}",  # Nothing but a cancel ends that test.
}


async def test_a_cancel_is_not_taken_for_a_timeout(sample):
    async with Session(sample.write(STUCK).root) as session, asyncio.timeout(PATIENCE):
        run = session.runs.start(Request(kind="fix"))
        # A timeout works by cancelling its task, which so looks cancelled for one turn of the loop.
        while not any(task.cancelling() for task in asyncio.all_tasks()):
            await asyncio.sleep(0)
        assert not run.is_cancelled
        run.cancel()
        assert (await run.wait()).outcome == "cancelled"
