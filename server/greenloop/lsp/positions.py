"""Converts between a workspace's paths and lines and the editor's URIs and positions."""

import functools
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path

from greenloop.core.errors import GreenloopError
from greenloop.lsp.documents import Document, Documents
from greenloop.workspace.diffs import common_ends, line_mapper
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import bare, lines_of, to_units

_mapper = functools.lru_cache(maxsize=32)(line_mapper)


@functools.lru_cache(maxsize=32)
def _unchanged_lines(old: str, new: str) -> tuple[int, int, int]:
    """The last line of `old` above all changes, the first below them, and how far that moved."""
    before, after = lines_of(old), lines_of(new)
    head, tail = common_ends(before, after)
    return head, len(before) - tail + 1, len(after) - len(before)


class LineTracker:
    """How one file's lines have moved between a check and the editor's text now."""

    def __init__(self, checked: str, now: str, encoding: str) -> None:
        self._texts, self._encoding = (checked, now), encoding
        self._lines, self.is_edited = lines_of(now), checked != now
        self._above, self._below, self._shift = _unchanged_lines(checked, now)

    def _line_now(self, line: int) -> int | None:
        """Typing is usually all above or all below a line, and then no diff is needed."""
        if line <= self._above:
            return line
        return line + self._shift if line >= self._below else _mapper(*self._texts)(line)

    def line_then(self, line: int) -> int | None:
        """Where a line of the editor's text was at the check."""
        return _mapper(*reversed(self._texts))(line)

    def range(
        self, line: int, column: int | None = None, end_column: int | None = None
    ) -> types.Range | None:
        """Where a checked line is now; None if the user has changed it."""
        now = self._line_now(line)
        if now is None:
            return None
        source = bare("".join(self._lines[now - 1 : now]))
        start = column - 1 if column else len(source) - len(source.lstrip())
        end = end_column - 1 if end_column else len(source)
        first, last = (to_units(source, each, self._encoding) for each in (start, end))
        stop = max(first, last)
        return types.Range(types.Position(now - 1, first), types.Position(now - 1, stop))


class Locations:
    def __init__(self, root: Path, spelled: Path, documents: Documents) -> None:
        """`spelled` is the root as the editor names it, which may be through a link."""
        self._root, self._spelled, self._documents = root, spelled, documents
        self._texts: dict[str, str] = {}  # by digest

    def relative(self, path: Path) -> str | None:
        return path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) else None

    def document(self, path: str) -> Document | None:
        return self._documents.at(self._root / path)

    def file(self, path: str) -> Path:
        return self._spelled / path

    def uri(self, path: str) -> str:
        document = self.document(path)
        return document.uri if document else from_fs_path(str(self.file(path))) or ""

    def checked_text(self, snapshot: Snapshot, path: str) -> str:
        entry = snapshot.entries.get(path)
        if entry is None:
            return ""
        if entry.ref not in self._texts:
            if len(self._texts) > 64:
                self._texts.clear()
            try:
                self._texts[entry.ref] = snapshot.text(path)
            except GreenloopError:
                return ""
        return self._texts[entry.ref]

    def tracker(self, snapshot: Snapshot, path: str) -> LineTracker:
        checked, document = self.checked_text(snapshot, path), self.document(path)
        now = document.text if document else checked
        return LineTracker(checked, now, self._documents.encoding)
