"""Stopping in the middle leaves nothing behind, and a large failure stays small."""

import asyncio
import subprocess
import sys

import pytest

from support.projects import BAD, GOOD

FIXTURES = {
    "pytest": """
        import pytest

        @pytest.fixture(scope="session")
        def database():
            create()
            yield
            drop()

        def test_waits(database):
            wait()
    """,
    "unittest": """
        import unittest

        class TestWaits(unittest.TestCase):
            setUp, tearDown = staticmethod(create), staticmethod(drop)

            def test_waits(self):
                wait()
    """,
}


@pytest.mark.parametrize("style", FIXTURES)
async def test_a_cancelled_check_is_torn_down_before_the_next_begins(
    sample, editors, outside, style
):
    database, hold = outside / "database", outside / "hold"
    helpers = f"""
        import os, time
        from ages import is_adult

        def create():
            os.mkdir({str(database)!r})

        def drop():
            time.sleep(2)  # A real one takes its time too.
            os.rmdir({str(database)!r})

        def wait():
            is_adult(1)
            while os.path.exists({str(hold)!r}) and is_adult(17):
                open({str(hold)!r}, "w").write("waiting")
                time.sleep(0.01)
    """
    sample.write({"ages.py": GOOD, "test_waits.py": helpers + FIXTURES[style]})
    editor = await editors(sample.root, settings={"settleMinutes": 0})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    await editor.warm()
    hold.touch()
    editor.type("ages.py", "18", "16")
    editor.save("ages.py")
    await editor.polled(hold.read_text)
    editor.type("ages.py", "16", "19")
    assert (await editor.save_and_check("ages.py"))["findings"] == []
    assert not database.exists()


DIES_AFTER_THE_WRITE = """
import os, sys
from greenloop.cli.main import main
from greenloop.session import delivery

write = delivery.write_patch
delivery.write_patch = lambda *given: (write(*given), os._exit(9))
sys.argv[1:] = ["apply"]
main()
"""


def test_an_apply_that_is_killed_after_its_write_can_be_undone(sample):
    assert sample.ages().verify({"ages.py": GOOD})["outcome"] == "verified"
    killed = subprocess.run([sys.executable, "-c", DIES_AFTER_THE_WRITE], cwd=sample.root)
    assert (killed.returncode, sample.read("ages.py")) == (9, GOOD)
    assert (sample.cli("undo").status, sample.read("ages.py")) == (0, BAD)


async def test_many_failures_show_as_their_few_causes(sample, editors):
    tests = "import pytest, ages\n\n@pytest.mark.parametrize('n', range(20))\n"
    tests += "def test_age(n):\n    assert ages.is_adult(n + 18)\n"
    sample.write({"ages.py": GOOD} | {f"test_{number}.py": tests for number in range(30)})
    editor = await editors(sample.root, settings={"settleAfter": 0})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    editor.type("ages.py", "18", "int('x')")
    assert len((await editor.settled(await editor.save_and_check("ages.py")))["findings"]) == 600

    await editor.until(lambda: editor.heard["status"][-1]["text"] == "600 failed")
    await editor.until(lambda: sum(map(len, editor.diagnostics.values())) == 1)
    assert "599 more tests" in editor.marks("ages.py")[0].message
    assert len(editor.published) < 300
    assert len((await asyncio.to_thread(sample.cli, "check")).out.splitlines()) < 30
