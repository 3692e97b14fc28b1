"""The impact of a change to a file that is not Python, and of any file's coming or going."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from greenloop.impact.dependency_map import UNSEEN, DependencyMap
from greenloop.impact.impact import Impact
from greenloop.impact.index import Index
from greenloop.impact.readers import Readers
from greenloop.runner import inputs
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import read_table

# Python or pytest reads these before anything is recorded, or in C.
_READ_UNSEEN = re.compile(
    r"(.*/)?(\.?pytest\.(ini|toml)|\.coveragerc|entry_points\.txt|[^/]*\.(so|pyd|dll|dylib|pth|pyc|zip|egg))"
)
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_NOT_FOR_TESTS = re.compile(
    r"ruff|mypy|(based)?pyright|ty|pyrefly|pylint|flake8|black|isort|codespell|towncrier|bump.*|tox"
    r"|testenv|hatch|poetry|setuptools.*|flit|pdm|uv|maturin|cibuildwheel|metadata|options|[bs]dist.*"
)
_PROSE = re.compile(
    r"(.*/)?([^/]*\.(md|rst|adoc|pyi)|LICEN[CS]E[^/]*|\.gitignore|\.git(hub|lab)[^/]*(/.*)?)"
)


def assess_data(path: str, old: Snapshot, index: Index, impact: Impact) -> None:
    recorded, new = impact.recorded, index.snapshot
    if posixpath.basename(path) in _SHARED_SETTINGS:
        before, after = (_settings_for_tests(side.read(path), path) for side in (old, new))
        impact.everything |= before is None or before != after or comes_or_goes(path, old, new)
        if not recorded.is_used(inputs.taken_by_the_project(path)):
            return  # A plugin has only looked for its own table.
    if path in recorded.test_files:  # This is a file of doctests.
        impact.files.add(path)
        return
    impact.affect_takers_of(path, 4)
    entries = (side.entries.get(path) for side in (old, new))
    if _READ_UNSEEN.fullmatch(path) or any(
        each and each.kind in ("link", "outside") for each in entries
    ):
        impact.everything = True
    elif not _PROSE.fullmatch(path):
        impact.everything |= UNSEEN in recorded.at_import
        if not recorded.is_used(path):  # A library in C may have opened it.
            readers = Readers(index, impact)
            readers.of_mentions(f"'{posixpath.basename(path)}")
            readers.follow()
            impact.collection |= readers.is_used_at_import


def _settings_for_tests(data: bytes | None, path: str) -> Mapping[str, object] | None:
    """None if the file is malformed. A table that we do not know may be a plugin's."""
    tables = read_table(data, path)
    if tables is not None and path.endswith(".toml"):
        tables = read_table(data, path, "tool") or {}
    if tables is None:
        return None
    tool_of = {name: re.split(r"[-.:]", name.removeprefix("tool:"))[0] for name in tables}
    return {name: tables[name] for name in tables if not _NOT_FOR_TESTS.fullmatch(tool_of[name])}


def comes_or_goes(path: str, old: Snapshot, new: Snapshot) -> bool:
    return (path in old.entries) != (path in new.entries)


def looks_for(recorded: DependencyMap, path: str, old: Snapshot, new: Snapshot) -> Iterator[str]:
    """The recorded inputs by which a test can notice that this path comes or goes."""
    without = new if path in old.entries else old
    while True:
        folder = posixpath.dirname(path)
        yield from filter(recorded.is_used, (inputs.existence_of(path), inputs.listing_of(folder)))
        above = (folder, *map(str, PurePosixPath(folder).parents), "")
        names = (name for up in above for name in (inputs.existence_of(up), inputs.listing_of(up)))
        if not folder or not any(map(recorded.is_used, names)):
            return
        if any(each.startswith(f"{folder}/") for each in without.entries):
            return
        path = folder  # Its folder comes or goes with it.
