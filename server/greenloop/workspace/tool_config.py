"""Finds the file in which a project configures a tool, and reads it."""

import configparser
import contextlib
import functools
import posixpath
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from greenloop.core.errors import GreenloopError
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import read_text

_OWN_FILES = {
    "pytest": ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    "ruff": (".ruff.toml", "ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "ty": ("ty.toml",),
}
_INI_SECTIONS = {
    "pytest": {"tox.ini": ["pytest"], "setup.cfg": ["tool:pytest"]},
    "mypy": {"setup.cfg": ["mypy"]},
}


def _shared_files(tool: str) -> dict[str, list[str]]:
    """Those that the tool shares with others, each with the keys of the tool's own table."""
    return {"pyproject.toml": ["tool", tool], **_INI_SECTIONS.get(tool, {})}


def config_in(snapshot: Snapshot, folder: str, tool: str) -> str | None:
    """The path of the file in this folder that configures the tool."""
    name = _find(tool, lambda name: snapshot.read(posixpath.join(folder, name)))
    return posixpath.join(folder, name) if name else None


def config_above(root: Path, tool: str) -> Path | None:
    """The one that the tool would find by going up from the workspace, and not from a sandbox."""
    for folder in root.parents:
        if name := _find(tool, functools.partial(_read_from_disk, folder)):
            return folder / name
    return None


def changes_pytest(path: str, old: Snapshot, new: Snapshot) -> bool:
    """Whether pytest would start otherwise, given that this file differs."""
    name = posixpath.basename(path)
    if not (keys := _shared_files("pytest").get(name)):
        comes_or_goes = (path in old.entries) != (path in new.entries)
        return name in _OWN_FILES["pytest"] or (name == "conftest.py" and comes_or_goes)
    try:
        return read_table(old.read(path), path, *keys) != read_table(new.read(path), path, *keys)
    except GreenloopError:  # The earlier version has left the cache.
        return True


def read_table(data: bytes | None, path: str, *keys: str) -> Mapping[str, Any] | None:
    """The table at these keys of a TOML or INI file; None if it is absent or malformed."""
    table: object = _parse(data or b"", path.endswith(".toml"))
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else None


def tool_table(snapshot: Snapshot, path: str, tool: str, *keys: str) -> Mapping[str, Any] | None:
    """The tool's settings in a file that `config_in` has found, or a table within them."""
    start = [] if path.endswith(("ruff.toml", "ty.toml")) else [tool]
    start = _shared_files(tool).get(posixpath.basename(path), start)
    return read_table(snapshot.read(path), path, *start, *keys)


def pytest_option(snapshot: Snapshot, folder: str, name: str) -> str:
    path = config_in(snapshot, folder, "pytest") or ""
    table = tool_table(snapshot, path, "pytest", "ini_options")
    table = table or tool_table(snapshot, path, "pytest") or {}
    return str(table.get(name) or table.get(name.lower()) or "")


@functools.lru_cache(maxsize=32)
def _parse(data: bytes, is_toml: bool) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError, RecursionError, configparser.Error):
        if is_toml:
            return tomllib.loads(read_text(data))
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(read_text(data))
        return {section: dict(parser[section]) for section in parser.sections()}
    return None


def _read_from_disk(folder: Path, name: str) -> bytes | None:
    try:
        return (folder / name).read_bytes()
    except OSError:
        return None


def _find(tool: str, read: Callable[[str], bytes | None]) -> str | None:
    for name in _OWN_FILES.get(tool, ()):
        if read(name) is not None:
            return name
    for name, keys in _shared_files(tool).items():
        if read_table(read(name), name, *keys) is not None:
            return name
    return None
