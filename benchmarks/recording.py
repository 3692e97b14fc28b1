"""Times the same tests with and without the recording of responses, queries, rows and mail.

    python benchmarks/recording.py [PROJECT...]

The projects are those of fixes.toml. Each has a sample of its tests run in turns, five times.
"""

import asyncio
import os
import random
import statistics
import sys
import tempfile

import fixes
from greenloop.config import Settings
from greenloop.runner.interpreter import find_interpreter
from greenloop.runner.launch import Setup
from greenloop.runner.requests import Recorder, SomeTests
from greenloop.runner.runner import Runner
from greenloop.workspace.tree import Tree

_TESTS, _ROUNDS = 25, 5


async def measure(project: fixes.Project) -> str:
    known = sorted({test for tests in project.survey["reaching"].values() for test in tests})
    tests = sorted(random.Random(0).sample(known, min(_TESTS, len(known))))
    tree, python = Tree(project.root), await find_interpreter(project.root, str(project.python))
    snapshot, settings = tree.snapshot({}), Settings(pytest_args=project.options)
    runner = await Runner.open(Setup(tree, python, settings), snapshot, for_patches=True)

    async def seconds(recorder: Recorder) -> float:
        run = await runner.run(snapshot, SomeTests(tests, recorder=recorder).alone())
        assert run.passed, run.tally()
        return sum(each.seconds for each in run.results.values())

    try:
        idle = Recorder()  # With none at all, the tests' times would include shared fixtures.
        await seconds(idle)
        pairs = [(await seconds(idle), await seconds(Recorder(seed=1))) for _ in range(_ROUNDS)]
    finally:
        await runner.close()
    plain = statistics.median(without for without, _ in pairs)
    ratio = statistics.median(recorded / without for without, recorded in pairs)
    return f"{project.name}: {plain:.2f} s without, and {ratio:.2f} times that with recording"


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    held_out = [n for n, each in fixes.LISTED.items() if each["group"] == "held-out-applications"]
    with tempfile.TemporaryDirectory() as os.environ["GREENLOOP_HOME"]:
        for name in sys.argv[1:] or held_out:
            print(asyncio.run(measure(fixes.Project(name))), flush=True)
