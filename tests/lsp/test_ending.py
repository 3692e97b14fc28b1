"""However the editor goes away, or cancels, nothing of ours is left running."""

import asyncio
import contextlib

import psutil
import pytest
from lsprotocol import types

STUCK = """
    import subprocess, sys, time

    def test_stuck():
        for detaches in (False, True):
            command = [sys.executable, "-c", "import time; time.sleep(300)", "left-behind"]
            subprocess.Popen(command, start_new_session=detaches)
        time.sleep(300)
"""


def living(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.cmdline())
    return found


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("fix", "cancel"),
        ("fix", "close the pipe"),
        ("fix", "terminate"),
        ("fix", "kill"),
        ("check", "kill"),  # A check is not confined, so no namespace takes its processes along.
    ],
)
async def test_every_process_ends(sample, editors, command, how):
    # A time limit must not end the test for us. benchmarks/stopping.py says how soon all this is.
    sample.write({"test_stuck.py": STUCK, "greenloop.toml": "test_timeout = 300"})
    editor = await editors(sample.root, program=sample.program)
    await editor.command(command)
    await editor.polled(lambda: str(living(editor.children())).count("left-behind") == 2)
    doomed = editor.children()

    if how == "cancel":
        # The reaper, which ends the others if the server is killed, lives as long as the server.
        doomed = [each for each in doomed if "reaper.py" not in str(living([each]))]
        button = types.WorkDoneProgressCancelParams(editor.bars[0])
        editor.client.window_work_done_progress_cancel(button)
    else:
        doomed.append(psutil.Process(editor.process.pid))
        editor.process.stdin.close() if how == "close the pipe" else getattr(editor.process, how)()
    with contextlib.suppress(TimeoutError):
        await editor.polled(lambda: not living(doomed))
    assert living(doomed) == []
    if how != "cancel":
        await asyncio.wait_for(editor.process.wait(), 20)
