"""A cancellation always gets through, whenever it comes."""

import asyncio
import sys

from greenloop.workspace import process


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
