"""A cancellation always gets through, whenever it comes, and nothing is left waiting."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from greenloop.workspace import process, reaper
from support.processes import status


async def test_a_cancellation_is_not_lost_as_a_process_ends(tmp_path, monkeypatch):
    exited, running = process.exited, []

    async def cancel_after(turns, task):
        for _ in range(turns):
            await asyncio.sleep(0)
        return task.cancel()

    for turns in range(5):
        cancels = []

        async def exits(child, turns=turns, cancels=cancels):
            status = await exited(child)
            cancels.append(asyncio.create_task(cancel_after(turns, running[0])))
            return status

        monkeypatch.setattr(process, "exited", exits)
        task = asyncio.create_task(process.run([sys.executable, "-IS", "-c", ""], tmp_path))
        running[:] = [task]
        await asyncio.wait(running)
        assert task.cancelled() == await cancels[0]


async def test_a_cancel_that_comes_as_a_process_starts_ends_its_children_too(tmp_path):
    noted = tmp_path / "pid"
    children = set(psutil.Process().children())
    script = "sleep 200 & echo $! > new; mv new pid; wait"
    task = asyncio.create_task(process.run(["sh", "-c", script], tmp_path))
    while set(psutil.Process().children()) <= children:
        await asyncio.sleep(0)
    while not noted.exists():  # This holds the event loop, so asyncio has not finished the start.
        pass
    grandchild = psutil.Process(int(noted.read_text()))

    task.cancel()
    await asyncio.wait([task], timeout=20)
    assert task.cancelled()
    while status(grandchild.pid):
        assert grandchild.create_time() > time.time() - 60


def test_the_reaper_does_not_wait_for_a_process_that_nobody_collects():
    with subprocess.Popen(["true"], start_new_session=True) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        command = [sys.executable, "-I", "-S", reaper.__file__, Path(psutil.__file__).parents[1]]
        # A reaper that took the zombie for a running process would give it eleven seconds.
        ended = subprocess.run(command, input=f"+{zombie.pid} job\n", text=True, timeout=10)
        assert ended.returncode == 0
