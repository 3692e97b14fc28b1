"""Which file configures a tool is read from its structure, however the file is written."""

import pytest

from greenloop.workspace.tool_config import config_in
from greenloop.workspace.tree import Tree


def configured_by(sample, tool, name, content):
    return config_in(Tree(sample.write({name: content}).root).snapshot(), "", tool)


@pytest.mark.parametrize(
    ("tool", "name", "content"),
    [
        ("ruff", "pyproject.toml", "[tool.ruff.lint]\nselect = ['E']\n"),
        ("ruff", "pyproject.toml", "[tool]\nruff.line-length = 100\n"),
        ("ruff", "pyproject.toml", "tool = { ruff = {} }\n"),
        ("mypy", "pyproject.toml", '[ "tool" . "mypy" ]  # types\n'),
        ("mypy", "pyproject.toml", b"\xef\xbb\xbf[tool.mypy]\r\nstrict = true\r\n"),
        ("pyright", "pyproject.toml", "[tool.pyright]\n"),
        ("mypy", "setup.cfg", b"[metadata]\r\nauthor = Ren\xe9 (100%)\r\n[mypy]\r\n"),
        ("pytest", "tox.ini", "[tox]\nenvlist = a\nenvlist = b\n[pytest]\n"),
    ],
)
def test_a_table_is_found(sample, tool, name, content):
    assert configured_by(sample, tool, name, content) == name


@pytest.mark.parametrize(
    ("tool", "name", "content"),
    [
        ("ruff", "pyproject.toml", '[project]\ndescription = """\n[tool.ruff]\n"""\n'),
        ("ty", "pyproject.toml", "[tool.typos]\n"),
        ("mypy", "pyproject.toml", "# [tool.mypy]\n"),
        ("mypy", "setup.cfg", "[metadata]\ndescription = Add\n  [mypy]\n"),
    ],
)
def test_text_that_only_looks_like_one_is_not(sample, tool, name, content):
    assert configured_by(sample, tool, name, content) is None
