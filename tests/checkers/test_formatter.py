"""The project's formatter runs on what a run changed, and only on that."""

import pytest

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
        (
            {"pyproject.toml": "[tool.black]\n[tool.greenloop]\nformat = false\n"},
            "",
            "\n",
            "age>=18",
        ),
    ],
)
def test_only_the_changed_line_is_formatted(files, start, end, line, sample, home):
    source = (start + BAD + "\n\n" * bool(start) + start.lstrip("\ufeff")).replace("\n", end)
    sample.ages(source.encode()).write(files)
    use_agent(home, "edit('ages.py', 'age > 18', 'age>=18')")
    assert sample.ask("fix", "--executor", "mine", "--apply")["applied"]
    assert sample.read("ages.py") == source.replace("age > 18", line)
