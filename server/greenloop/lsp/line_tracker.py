"""Follows a file's lines from the text that was checked to the text in the editor."""

import functools
from collections.abc import Callable

from lsprotocol import types

from greenloop.workspace.diffs import common_ends, line_mapper
from greenloop.workspace.text import bare, lines_of, to_units


class LineTracker:
    def __init__(self, checked: str, now: str, encoding: str) -> None:
        self._checked, self._now, self._encoding = checked, now, encoding
        before, self._lines, self.is_edited = lines_of(checked), lines_of(now), checked != now
        head, tail = common_ends(before, self._lines)
        self._changed = range(head + 1, len(before) - tail + 1)  # No checked line outside differs.
        self._shift = len(self._lines) - len(before)

    @functools.cached_property
    def line_then(self) -> Callable[[int], int | None]:
        """Where a line of the editor's text was at the check."""
        return line_mapper(self._now, self._checked)

    @functools.cached_property
    def _by_a_diff(self) -> Callable[[int], int | None]:
        return line_mapper(self._checked, self._now)

    def line_now(self, line: int) -> int | None:
        """Typing is usually all above or all below a line, and then no diff is needed."""
        if line in self._changed:
            return self._by_a_diff(line)
        return line if line < self._changed.start else line + self._shift

    def range(
        self, line: int, column: int | None = None, end_column: int | None = None
    ) -> types.Range | None:
        """Where a checked line is now; None if the user has changed it."""
        now = self.line_now(line)
        if now is None:
            return None
        source = bare("".join(self._lines[now - 1 : now]))
        start = column - 1 if column else len(source) - len(source.lstrip())
        end = end_column - 1 if end_column else len(source)
        first, last = (to_units(source, each, self._encoding) for each in (start, end))
        stop = max(first, last)
        return types.Range(types.Position(now - 1, first), types.Position(now - 1, stop))
