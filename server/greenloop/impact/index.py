"""Finds the code that mentions something, among the files that the tests load."""

import functools
import posixpath
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from greenloop.core.errors import GreenloopError
from greenloop.impact.dependency_map import DependencyMap
from greenloop.impact.outline import Outline, read_outline
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

_VERSIONS = 3  # The warm process's, the last that was checked, and the present one.


class Outlines:
    """A file is read when it is first asked about, and again only when it has changed."""

    def __init__(self) -> None:
        self._by_path: dict[str, dict[str, Outline | None]] = {}
        self._lock = threading.Lock()  # The thread of a cancelled check may still be at work.

    def has_read(self, snapshot: Snapshot, path: str) -> bool:
        entry = snapshot.entries.get(path)
        return entry is None or entry.ref in self._by_path.get(path, ())

    def of(self, snapshot: Snapshot, path: str) -> Outline | None:
        """Empty for a file that is not there; None if it does not parse, or has left the cache."""
        entry = snapshot.entries.get(path)
        if entry is None:
            return Outline()
        with self._lock:
            versions = self._by_path.setdefault(path, {})
            if entry.ref not in versions:
                try:
                    source = source_of(snapshot.read(path))
                except GreenloopError:
                    return None
                latest = next(filter(None, reversed(versions.values())), None)
                versions[entry.ref] = read_outline(source, latest)
            versions[entry.ref] = versions.pop(entry.ref)
            if len(versions) > _VERSIONS:
                del versions[next(iter(versions))]
            return versions[entry.ref]


@dataclass(frozen=True)
class Index:
    outlines: Outlines
    snapshot: Snapshot
    recorded: DependencyMap
    edited: frozenset[str]

    @functools.cached_property
    def paths(self) -> set[str]:
        paths = {*self.recorded.sources, *self.recorded.test_files, *self.edited}
        return {path for path in paths if path.endswith(".py")}

    @functools.cached_property
    def _importable(self) -> set[str]:
        return {part for path in self.paths for part in path.removesuffix(".py").split("/")}

    def outline(self, path: str) -> Outline:
        return self.outlines.of(self.snapshot, path) or Outline()

    def holding(self, *words: str) -> Iterator[tuple[str, Outline]]:
        """At least the files with one of these words. The rest need not be parsed."""
        wanted = [word.encode("utf-8", "surrogateescape") for word in words]
        for path in self.paths:
            if not self.outlines.has_read(self.snapshot, path):
                content = self.snapshot.read(path) or b""
                if not any(word in content for word in wanted):
                    continue
            yield path, self.outline(path)

    def is_of_the_project(self, dotted: str) -> bool:
        top = dotted.partition(".")[0]
        return not top or (top in self._importable and top not in sys.stdlib_module_names)


def module_name(path: str) -> str:
    """The last part of the name by which it is imported."""
    return posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))
