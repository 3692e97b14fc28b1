"""A cancellation always gets through, whenever it comes."""

import asyncio
import sys
import time

import psutil

from greenloop.workspace import process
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
