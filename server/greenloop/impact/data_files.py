"""The impact of a change to a file that is not Python, and of any file's coming or going."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from greenloop.impact.dependency_map import UNSEEN, DependencyMap
from greenloop.impact.impact import Impact
from greenloop.impact.index import Index
from greenloop.impact.readers import Readers
from greenloop.runner import inputs
from greenloop.source.syntax import keys_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import read_table

# Python or pytest reads these before anything is recorded, or in C.
_READ_UNSEEN = re.compile(
    r"(.*/)?(\.?pytest\.(ini|toml)|\.coveragerc|entry_points\.txt|[^/]*\.(so|pyd|dll|dylib|pth|pyc|zip|egg))"
)
_OF_A_SIZE = (".st_size", ".getsize", "getsize")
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
    _affect_those_that_measure(path, index, impact)
    entries = (side.entries.get(path) for side in (old, new))
    if _READ_UNSEEN.fullmatch(path) or any(
        each and each.kind in ("link", "outside") and not each.version for each in entries
    ):
        impact.everything = True
    elif not _PROSE.fullmatch(path):
        impact.everything |= UNSEEN in recorded.at_import
        if not recorded.is_used(path):  # A library in C may have opened it.
            readers = Readers(index, impact)
            readers.of_mentions(f"'{posixpath.basename(path)}")
            readers.follow()
            impact.collection |= readers.is_used_at_import


def _affect_those_that_measure(path: str, index: Index, impact: Impact) -> None:
    """To ask for a file's size is recorded as no more than a look for it, or at its folder."""
    recorded = impact.recorded
    looks = inputs.existence_of(path), inputs.listing_of(posixpath.dirname(path))
    if not any(map(recorded.is_used, looks)):
        return
    for source, outline in index.holding("st_size", "getsize"):
        keys = [
            key
            for function in outline.functions
            if not function.code.mentions.isdisjoint(_OF_A_SIZE)
            for key in keys_of(source, function.qualified)
        ]
        if any(not each.code.mentions.isdisjoint(_OF_A_SIZE) for each in outline.definitions):
            keys.append(inputs.top_level_of(source))
        for look, key in itertools.product(looks, keys):
            impact.everything |= look in recorded.at_import and key in recorded.at_import
            if tests := recorded.users_of(look) & recorded.users_of(key):
                impact.affect(tests, 2)
                impact.functions.add(inputs.taken_by(look, key))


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


def folders_taken_whole(recorded: DependencyMap, path: str) -> list[str]:
    """A test that has opened a folder, or made a link to it, can read what is in it unseen."""
    return list(filter(recorded.is_used, map(str, PurePosixPath(path).parents)))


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
