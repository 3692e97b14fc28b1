"""Projects with no pytest. `manage.py test` and `python -m unittest` are the oracles."""

import re
import subprocess

import pytest

from support.mcp_client import tools
from support.projects import BAD, GOOD
from support.standin import DONE, edit

URGENT = "tickets/tests.py::QueueTests::test_urgent_tickets_are_marked"
EVERY_ENDING = """
    import doctest, unittest
    import ages

    def load_tests(loader, tests, pattern):
        tests.addTests(doctest.DocTestSuite(ages))
        return tests

    class Plain(unittest.TestCase):
        def test_passes(self):
            pass

        def test_fails(self):
            self.assertEqual(ages.is_adult(18), True)

        def test_in_parts(self):
            for age in (18, 40):
                with self.subTest(age=age):
                    self.assertTrue(ages.is_adult(age))

        @unittest.skip("not today")
        def test_skipped(self):
            pass

        @unittest.expectedFailure
        def test_known(self):
            self.fail()

        @unittest.expectedFailure
        def test_mended(self):
            pass

    class NeverReady(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            raise OSError("no room")

        def test_one(self):
            pass

        def test_two(self):
            pass

    class Messy(unittest.TestCase):
        @classmethod
        def tearDownClass(cls):
            raise OSError("no broom")

        def test_last(self):
            pass

    class Waiting(unittest.IsolatedAsyncioTestCase):
        async def test_awaits(self):
            self.assertTrue(ages.is_adult(17))
"""


def failing(result):
    return {each["id"]: each for each in result["findings"] if each["source"] == "pytest"}


def test_each_way_to_end_is_told_as_unittest_counts_it(sample):
    python = sample.without_pytest()
    source = BAD.replace(":\n", ':\n    """\n    >>> is_adult(18)\n    True\n    """\n')
    broken = "import unittest\nimport ages\nages.missing\n"
    sample.write(
        {"ages.py": source, "tests/test_all.py": EVERY_ENDING, "tests/test_bad.py": broken}
    )
    result = sample.ask("check")
    found = failing(result)
    assert {name.removeprefix("tests/test_all.py::") for name in found} == {
        *("Plain::test_fails", "Plain::test_in_parts", "Plain::test_mended", "Messy::test_last"),
        *("NeverReady::test_one", "NeverReady::test_two", "Waiting::test_awaits"),
        *("ages.py::ages.is_adult", "tests/test_bad.py"),
    }
    plain = subprocess.run(
        [python, "-m", "unittest", "discover", "-s", "tests"], cwd=sample.root, capture_output=True
    )
    assert b"failures=4, errors=3, skipped=1, expected failures=1, unexpected" in plain.stderr
    assert found["tests/test_all.py::Plain::test_fails"]["line"] == 13


def test_a_fix_is_found_and_proven_with_unittest_alone(sample):
    tests = """
        import unittest
        from ages import is_adult

        class Ages(unittest.TestCase):
            def test_limit(self):
                self.assertEqual([is_adult(17), is_adult(18), is_adult(40)], [False, True, True])
    """
    sample.write({"ages.py": BAD, "test_ages.py": tests}).without_pytest()
    for settings in ("", "fork = false"):
        sample.write({"greenloop.toml": settings})
        result = sample.ask("fix")
        assert result["outcome"] == "verified", result["summary"]
    sample.write({"ages.py": GOOD, "greenloop.toml": ""})
    result = sample.verify({"ages.py": GOOD.replace(">= 18", ">= 18 and age < 41")})
    assert "It also changes behaviour that no test pins." in result["summary"]


def test_tests_that_only_pytest_would_find_are_never_passed_over(sample):
    case = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
    sample.ages().write({"test_case.py": case}).without_pytest()
    result = sample.ask("check")
    assert result["outcome"] == "error"
    assert "pytest cannot be imported" in result["summary"]


def test_a_django_project_is_checked_fixed_and_proven_as_it_is(sample):
    sample.helpdesk().replace("tickets/models.py", ">= URGENT", "> URGENT")
    before = sample.contents()
    assert list(failing(sample.ask("check"))) == [URGENT]
    result = sample.ask("fix")
    assert result["outcome"] == "verified", result["summary"]
    assert "+        return self.priority >= URGENT" in result["diff"]
    assert sample.contents() == before


def test_a_model_is_told_which_runner_its_tests_must_suit(sample, model):
    sample.helpdesk().replace("tickets/models.py", ">= URGENT", "> URGENT")
    fix = edit("tickets/models.py", "> URGENT", ">= URGENT")
    model.script(executor=[fix, DONE])
    assert sample.ask("fix", "--executor", "claude")["outcome"] == "verified"
    assert "run by `manage.py test`" in model.openings("executor")[0]


def test_changed_behaviour_is_pinned_without_pytest(sample):
    tests = """
        import unittest
        from ages import is_adult

        class Ages(unittest.TestCase):
            def test_limit(self):
                self.assertEqual([is_adult(17), is_adult(40)], [False, True])
    """
    sample.write({"ages.py": GOOD, "test_ages.py": tests}).without_pytest()
    sample.verify({"ages.py": BAD})
    result = sample.ask("pin")
    assert result["outcome"] == "verified", result["summary"]
    assert re.search(r"\+ +self\.assert.*is_adult\(18\)", result["diff"])


async def test_the_editor_lists_and_debugs_djangos_tests(sample, editors):
    editor = await editors(sample.helpdesk().root, options={"showsTests": True})
    await editor.finish("check")
    lists = editor.heard["tests"]
    await editor.until(lambda: URGENT in {test["id"] for each in lists for test in each["tests"]})
    how = await editor.command("debug", targets=[URGENT])
    command = [how["python"], "-m", how["module"], *how["args"]]
    assert b"Ran 1 test" in subprocess.run(command, cwd=how["cwd"], capture_output=True).stderr


async def test_an_agent_inspects_and_compares_a_django_projects_code(sample):
    async with tools(sample.helpdesk().commit_all()) as ask:
        sample.replace("tickets/models.py", ">= URGENT", "> URGENT")
        line = sample.read("tickets/models.py").partition("> URGENT")[0].count("\n") + 1
        at = f"tickets/models.py:{line}"
        seen = await ask("inspect", test=URGENT, at=at, expression="self.priority == URGENT")
        assert "True" in seen["values"]
        call = "from tickets.models import *\nTicket(priority=URGENT).is_urgent()"
        (result,) = (await ask("compare", calls=[call]))["results"]
        assert (result["old"], result["new"]) == ("True", "False")


async def test_djangos_own_runner_decides_what_runs_and_whether_it_may(sample):
    runner = """
        from django.test.runner import DiscoverRunner

        class Runner(DiscoverRunner):
            def __init__(self, **options):
                super().__init__(**{**options, "test_name_patterns": ["*Queue*"], "parallel": 2})
    """
    sample.helpdesk().write({"config/runner.py": runner})
    sample.replace("config/settings.py", "DEBUG", 'TEST_RUNNER = "config.runner.Runner"\nDEBUG')
    async with tools(sample) as ask:
        assert "all 2 tests" in (await ask("check"))["text"]
    sample.replace("tickets/admin.py", '"title"', '"titel"')
    (finding,) = sample.ask("check")["findings"]
    assert "admin.E108" in finding["message"]


@pytest.mark.parametrize(
    ("files", "state", "words"),
    [
        ({}, "ok", r"4 tests collected, and tickets/tests.py::\S+ passes"),
        ({"tickets/test_more.py": "import tickets.gone"}, "problem", "tickets/test_more.py.*gone"),
    ],
)
def test_doctor_tries_a_test(sample, files, state, words):
    rows = {row["name"]: row for row in sample.helpdesk().write(files).ask("doctor")["rows"]}
    assert rows["test runner"]["detail"] == "manage.py test"
    assert rows["tests"]["state"] == state
    assert re.search(words, rows["tests"]["detail"])
