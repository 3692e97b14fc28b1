"""With no fork, one process sifts all the candidates. None may spoil it for those that follow."""

from greenloop.agents.repair.screening import Screener
from greenloop.agents.repair.screening import TestedFiles as Files
from greenloop.core.edits import Edit
from greenloop.runner.requests import WholeSuite
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.session.project import Project

SOURCE = """\
import functools
import os

SEEN = {}


@functools.cache
def double(number):
    return SEEN.setdefault(number, number + 2)
"""
TESTS = """
import unittest

import pytest

from sums import double


class TestDouble:
    @pytest.fixture
    def three(self):
        assert not hasattr(self, "used")
        self.used = True
        return 3

    def test_three(self, three):
        assert double(three) == 6


class Old(unittest.TestCase):
    def test_four(self):
        self.assertEqual(double(4), 8)
"""
FAILING = ["test_sums.py::TestDouble::test_three", "test_sums.py::Old::test_four"]


async def test_a_candidate_that_fails_hangs_or_crashes_leaves_nothing_behind(sample, tmp_path):
    log = tmp_path / "imports"
    conftest = f"with open({str(log)!r}, 'a') as log:\n    log.write('x')\n"
    sample.write({"sums.py": SOURCE, "test_sums.py": TESTS, "conftest.py": conftest})
    project = Project(sample.root, {"fork": False, "confine": False})
    snapshot = await project.snapshot()
    setup = await project.setup(project.settings(), snapshot)
    runner = await Runner.open(setup, snapshot, for_patches=True)
    try:
        before, store = await runner.run(snapshot, WholeSuite()), ResultStore(project.tree.cache)
        files = Files(snapshot, before, bool, runner, store, lambda: None)
        screener = Screener(files)
        await screener.warm_up(FAILING)

        async def passing(expression):
            edit = Edit(path="sums.py", content=SOURCE.replace("number + 2", expression))
            return len((await screener.screen(FAILING, [edit], hasty=True)).passed)

        for wrong in ("number - 2", "1 / 0", "any(False for _ in iter(int, 1))"):
            assert (await passing(wrong), await passing("number * 2")) == (0, 2), wrong
        assert log.read_text() == "xx"
        assert (await passing("os._exit(3)"), await passing("number * 2")) == (0, 2)
        imports = log.read_text()
        assert (await passing("number * 2"), log.read_text()) == (2, imports)
    finally:
        await runner.close()
        project.close()
