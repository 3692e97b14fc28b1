"""A `.py` file that holds no Python is data, and broken Python cannot pass for it."""

import pytest

from greenloop.core.edits import Edit
from greenloop.proof import guard
from greenloop.workspace.templates import is_template
from greenloop.workspace.tree import Tree
from support.projects import GOOD, TESTS

pytestmark = pytest.mark.settings(skip_checks=["ruff"])

TEMPLATE = "#!/usr/bin/env python\nimport {{ package }}\nPORT = 80\n"
READER = """
    from pathlib import Path


    def test_renders():
        assert "PORT = 80" in Path("skeleton/test_app.py").read_text()
    """
WEAKENED = TESTS.replace("is_adult(18)", "True")
SLIP = 'a = f"{{b}}" c\n'


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (TEMPLATE, True),
        ("{% if debug %}", True),
        ("{# A comment\nof two lines #}", True),
        ("class {name}:\n    pass", True),
        ("PORT = $port", True),
        ("PORT = %(port)d", True),
        ("PORT = {{ port }}", False),  # It parses, so an import can run it.
        ("PORT = {{ port }}\ndef broken(:", False),
        ("def broken(:  # {{ name }}", False),
        (SLIP, False),
    ],
)
def test_only_a_placeholder_on_the_line_that_does_not_parse_makes_a_template(code, expected):
    assert is_template("a.py", code.encode()) == expected


@pytest.fixture
def skeleton(sample):
    return sample.ages(GOOD).write(
        {
            "pytest.ini": "[pytest]\nnorecursedirs = skeleton\n",
            "skeleton/test_app.py": TEMPLATE + "def test_it(): pass\n",
            "skeleton/unread.py": TEMPLATE,
            "test_skeleton.py": READER,
            "unused.py": "a = 1\n",
        }
    )


def test_a_template_is_proven_by_the_test_that_reads_it(skeleton):
    assert skeleton.ask("check")["outcome"] == "passed"
    report = skeleton.verify({"skeleton/test_app.py": TEMPLATE + "import os  # noqa\n"})
    assert report["outcome"] == "verified"
    report = skeleton.verify({"skeleton/unread.py": TEMPLATE + "HOST = ''\n"})
    assert report["outcome"] == "passed"
    assert "skeleton/unread.py" in report["summary"]


def test_code_that_is_broken_or_turned_into_a_template_is_unproven(skeleton):
    report = skeleton.verify({"unused.py": TEMPLATE, "new.py": SLIP})
    assert report["outcome"] == "unproven"
    assert "unused.py" in report["summary"] and "new.py" in report["summary"]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_ages.py", TESTS, TEMPLATE + WEAKENED),
        ("test_ages.py", TEMPLATE + TESTS, WEAKENED),
        ("test_ages.py", SLIP + TESTS, SLIP + WEAKENED),
        ("conftest.py", TEMPLATE, "def pytest_pyfunc_call():\n    return True\n"),
        ("tests/expected.py", TEMPLATE, TEMPLATE.replace("80", "81")),
    ],
)
def test_no_change_to_the_tests_hides_behind_a_syntax_error(sample, path, before, after):
    base = Tree(sample.write({path: before}).root).snapshot()
    patch = base.patch([Edit(path=path, content=after.encode())])
    assert any(
        each.needs_consent for each in guard.inspect(patch, guard.FileRoles(base)).objections
    )
