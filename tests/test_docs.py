"""Holds the reference pages to the code."""

import inspect
import re
import runpy
from pathlib import Path

import greenloop
from greenloop.cli.grammar import parser
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.server import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_table_and_the_schema_of_the_settings_are_current():
    script = runpy.run_path(str(ROOT / "scripts" / "settings_docs.py"))
    stored = [script[name].read_text("utf-8") for name in ("PAGE", "SCHEMA")]
    assert stored == [script["page"](), script["schema"]()], "run scripts/settings_docs.py"


def test_the_commands_and_flags_are_those_of_the_page():
    page = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    commands = parser()._subparsers._group_actions[0].choices
    flags = {flag for each in commands.values() for flag in each._option_string_actions}
    listed = re.findall(r"^\| `([-\w]+)", page.partition("## Outcomes")[0], re.MULTILINE)
    assert set(listed) == {*commands, *flags} - {"-h", "--help", "--stdio"}


def test_the_python_names_on_the_page_exist():
    section = (ROOT / "docs" / "command-line.md").read_text("utf-8").partition("## Python")[2]
    shown = {*re.findall(r"greenloop\.(\w+)", section), *re.findall(r"`([A-Z]\w+)`", section)}
    assert shown and shown <= set(greenloop.__all__)
    members = {*inspect.signature(greenloop.run).parameters, *dir(greenloop.RunState())}
    members |= {*greenloop.Brief.model_fields, *greenloop.Executor.__annotations__}
    assert set(re.findall(r"`([a-z_]+)`", section)) - members <= {"error", "root"}


def test_the_editors_commands_and_their_arguments_are_those_of_the_page():
    page = (ROOT / "docs" / "protocol.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `greenloop\.(\w+)` \|(.*?)\|", page, re.MULTILINE))
    assert rows.keys() == set(COMMANDS)
    assert Arguments.model_fields.keys() <= set(re.findall(r"`(\w+)`", page))
    taken = re.findall(r"Takes ([^.]*)", "".join(rows.values()))
    assert set(re.findall(r"`([a-z_]+)`", "".join(taken))) <= Arguments.model_fields.keys()


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
