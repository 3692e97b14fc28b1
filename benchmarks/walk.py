"""Times a walk through some of a project's tests, against those tests' own time under pytest.

    python benchmarks/walk.py PROJECT [TESTS]

The project has its environment in `.venv`. The tests are drawn at random, with a seed.
"""

import asyncio
import random
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.debugger import Refused, walking
from support.editor import open_editor

_PAUSE = 3


def own_time(root, test):
    """Its set-up, call and teardown, without pytest's start."""
    command = [root / ".venv/bin/python", "-m", "pytest", "-vv", "--durations=0", test]
    said = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    return sum(map(float, re.findall(r"^([\d.]+)s (?:setup|call|teardown) ", said, re.M)))


async def measure(editor, test):
    began = time.perf_counter()
    async with walking(editor, targets=[test]) as walk:
        await walk.variables()
        first, further = time.perf_counter() - began, []
        for move in ["stepIn"] * 20 + ["next"] * 20 + ["stepBack"] * 10:
            began = time.perf_counter()
            await walk.move(move)
            await walk.variables()
            further.append(time.perf_counter() - began)
        await asyncio.sleep(_PAUSE)
        began = time.perf_counter()
        await walk.evaluate("1 + 1")
        return first, further, time.perf_counter() - began


async def main(root, count):
    editor = await open_editor(root, options={"trusted": True})
    await editor.settled(await editor.next_check(0, patience=900))
    known = (await editor.command("tests", view="none"))["tests"]
    passing = sorted(test["id"] for test in known if test["status"] == "passed")
    for test in random.Random(0).sample(passing, count):
        own = await asyncio.to_thread(own_time, root, test)
        await asyncio.sleep(_PAUSE)
        try:
            first, further, asked = await measure(editor, test)
        except Refused as error:
            print(f"{test}: {error}")
            continue
        print(
            f"{test}: itself {own:.2f} s; first step {first:.2f} s, "
            f"{first / (2 * own + 0.5):.2f} of its bound; further steps "
            f"{statistics.median(further) * 1000:.0f} ms, at worst {max(further) * 1000:.0f}; "
            f"an expression {asked:.2f} s"
        )
    await editor.quit()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 6))
