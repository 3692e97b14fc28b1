"""Objects when a patch reconfigures one of the checks."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from greenloop.checkers.invocations import holds_commands
from greenloop.checkers.versions import states_versions
from greenloop.core.edits import Change
from greenloop.proof.guard.objection import Objection, Objections
from greenloop.workspace.text import source_of
from greenloop.workspace.tool_config import read_table

_TESTING = r"pytest|greenloop"
_LINTING = r"ruff|mypy|(based)?pyright|pylint|flake8|ty|pyrefly"
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini")
_OWN_FILE = re.compile(rf"\.?({_TESTING}|{_LINTING})(\.ini|\.toml|config\.json|rc|)")
_MAY_GROW = re.compile(r"pytest.*\.markers|ruff.*\.extend-select")
# These settings of ours have no bearing on what a proof finds.
_IRRELEVANT_TO_A_PROOF = re.compile(
    r"greenloop\.(tool\.greenloop\.)?(save_markers|\w+_on_save|check_while_typing|settle_\w+|max_\w+|search_seconds"
    r"|standards|architecture|api_references|context_tokens|approve_plan|notifications|hide_checks"
    r"|workers|fork|format)"
)


def is_settings_file(path: str) -> bool:
    """One that holds nothing but a check's settings."""
    name = posixpath.basename(path)
    return bool(_OWN_FILE.fullmatch(name)) and ("." in name or name.endswith("rc"))


def settings_objections(change: Change) -> Objections:
    name = posixpath.basename(change.path)
    if name not in _SHARED and not is_settings_file(name):
        is_read = holds_commands(change.path) or states_versions(change.path)
        if is_read and b"ruff" in (change.before or b"") + (change.after or b""):
            yield Objection(change.path, 1, "may change how ruff is run", "note", "settings")
        return
    text = source_of(change.after)
    old, new = _settings(name, source_of(change.before)), _settings(name, text)
    is_ours = name.endswith("greenloop.toml")
    # Even an empty file of pytest's or ruff's own takes the place of all other settings.
    if name not in _SHARED and not is_ours and (change.before is None) != (change.after is None):
        what = "adds or removes a file of the checks' settings"
        yield Objection(change.path, 1, what, "note", "settings")
        return
    for key in sorted({*old, *new}):
        was, now = old.get(key), new.get(key)
        grows = _MAY_GROW.fullmatch(key) or (re.fullmatch(r"ruff.*\.select", key) and was)
        if was == now or (grows and _items(was) <= _items(now)):
            continue
        place = re.search(rf"^\W*{re.escape(key.rpartition('.')[2])}\b", text, re.MULTILINE)
        line = text.count("\n", 0, place.end()) + 1 if place else 1
        what = f"changes the checks' own settings ({key})"
        note = Objection(change.path, line, what, "note", "settings", subject=repr((was, now)))
        # A run under the old settings can show nothing of a plugin to be installed, nor of ours.
        if key.startswith("pytest11"):
            yield replace(note, severity="weakening", kind="hook")
        elif key.startswith("greenloop") and not _IRRELEVANT_TO_A_PROOF.fullmatch(key):
            yield replace(note, severity="weakening")
        else:
            yield note


def _items(value: object) -> set[str]:
    if isinstance(value, list):
        return set(map(str, value))
    return {str(value)} if value else set()


def _settings(name: str, text: str) -> dict[str, object]:
    """The checks' settings in a file, by dotted key, starting with the tool."""
    own, data = _OWN_FILE.fullmatch(name), text.encode("utf-8", "surrogateescape")
    whole = read_table(data, name)
    if whole is None:  # It is malformed or in another format, so any change to it counts.
        return {own[1] if own else "pytest": text}
    if not name.endswith(".toml"):
        whole = {
            section.removeprefix("tool:"): {k: v.strip().split("\n") for k, v in values.items()}
            for section, values in whole.items()
        }
    tools: Mapping[str, object] = whole
    if own:
        tools = {own[1]: whole}
    elif name.endswith(".toml"):
        plugins = read_table(data, name, "project", "entry-points", "pytest11")
        tools = {**(read_table(data, name, "tool") or {}), "pytest11": plugins}
    ours = re.compile(rf"({_TESTING}|{_LINTING})(\W.*|11)?")
    return dict(_flat({tool: table for tool, table in tools.items() if ours.fullmatch(tool)}, ""))


def _flat(value: object, key: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and (value or not key):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}".lstrip("."))
    elif value not in (None, {}):
        yield key, value
