"""Finds the file in which a project configures a tool."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode

_OWN_FILES = {
    "pytest": ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    "ruff": (".ruff.toml", "ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "ty": ("ty.toml",),
}
_INI_SECTIONS = {
    "pytest": {"tox.ini": "pytest", "setup.cfg": "tool:pytest"},
    "mypy": {"setup.cfg": "mypy"},
}


def config_in(snapshot: Snapshot, folder: str, tool: str) -> str | None:
    """The path of the file in this folder that configures the tool."""
    name = _config(tool, lambda name: snapshot.read(posixpath.join(folder, name)))
    return name and posixpath.join(folder, name)


def config_above(root: Path, tool: str) -> Path | None:
    """The one that the tool would find by going up from the workspace, and not from a sandbox."""
    for folder in root.parents:

        def read(name: str, folder: Path = folder) -> bytes | None:
            try:
                return (folder / name).read_bytes()
            except OSError:
                return None

        if name := _config(tool, read):
            return folder / name
    return None


def has_table(data: bytes | None, name: str) -> bool:
    """Whether a TOML or INI file has this table, or one within it."""
    header = rf"^\s*\[+\s*{re.escape(name)}\s*[].]"
    return bool(data and re.search(header, decode(data).text, re.MULTILINE))


def _config(tool: str, read: Callable[[str], bytes | None]) -> str | None:
    for name in _OWN_FILES.get(tool, ()):
        if read(name) is not None:
            return name
    shared = {"pyproject.toml": f"tool.{tool}", **_INI_SECTIONS.get(tool, {})}
    return next((name for name, table in shared.items() if has_table(read(name), table)), None)
