"""The project's formatter runs on what a run changed, and only on that."""

import os
from types import SimpleNamespace

import pytest

from greenloop.checkers.formatter import formatted
from greenloop.core.edits import Edit
from greenloop.runner.interpreter import find_interpreter
from greenloop.workspace.tree import Tree
from support.programs import use_agent
from support.projects import BAD

UNTIDY = "NAMES = [ 'left',  'alone' ]\n\n\n"
RUFF = "[tool.ruff.lint]\nselect = ['F']\n"


@pytest.mark.parametrize(
    ("files", "start", "end", "line"),
    [
        ({"pyproject.toml": "[tool.black]\n"}, UNTIDY, "\r\n", "age >= 18"),
        ({"pyproject.toml": RUFF + "[tool.ruff.format]\n"}, UNTIDY, "\r\n", "age >= 18"),
        ({".pre-commit-config.yaml": "- id: ruff-format\n"}, "\ufeff" + UNTIDY, "\n", "age >= 18"),
        ({"pyproject.toml": RUFF}, "", "\n", "age >= 18"),
        ({"pyproject.toml": RUFF}, UNTIDY, "\n", "age>=18"),
        ({}, "", "\n", "age>=18"),
    ],
)
async def test_only_the_changed_line_is_formatted(files, start, end, line, sample):
    source = (start + BAD + "\n\n" * bool(start) + start.lstrip("\ufeff")).replace("\n", end)
    before = Tree(sample.ages(source.encode()).write(files).root).snapshot()
    python = await find_interpreter(sample.root, None)
    launch = SimpleNamespace(interpreter=python, sandbox=sample.root, env=os.environ, wrapper=())
    edit = Edit(path="ages.py", content=source.replace("age > 18", "age>=18").encode())
    tidied = await formatted(launch, before, edit)
    assert tidied.content.decode() == source.replace("age > 18", line)


@pytest.mark.parametrize(("setting", "line"), [("", "AGE = 18"), ("format = false", "AGE=18")])
def test_an_agents_edit_is_formatted_unless_that_is_turned_off(setting, line, sample, home):
    test = "import ages\n\n\ndef test_age():\n    assert ages.AGE == 18\n"
    sample.write({"ages.py": UNTIDY + "AGE = 19\n", "test_ages.py": test})
    sample.write({"pyproject.toml": "[tool.black]\n", "greenloop.toml": setting})
    use_agent(home, "edit('ages.py', 'AGE = 19', 'AGE=18')")
    assert sample.ask("fix", "--executor", "mine", "--apply")["applied"]
    assert sample.read("ages.py") == f"{UNTIDY}{line}\n"
