"""Holds the reference pages to the code."""

import re
import runpy
from pathlib import Path

from greenloop.cli.main import parser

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


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
