"""Tells the editor when the values or the coverage of its open files have changed."""

from typing import get_args

from greenloop.lsp.client import Client
from greenloop.lsp.positions import Locations
from greenloop.session.events import Covered, Covering
from greenloop.session.state import State


class TraceView:
    def __init__(self, client: Client, locations: Locations, state: State) -> None:
        self._client, self._locations, self._state = client, locations, state
        self._values: object = None
        self._covered: dict[str, Covered] = {}

    def send_news(self) -> None:
        if self._state.values is not self._values:
            self._values = self._state.values
            self._client.refresh_hints()
        coverage = self._state.coverage if self._state.settings.show_coverage else {}
        paths = [p for p in coverage | self._covered if coverage.get(p) is not self._covered.get(p)]
        self._covered = dict(coverage)
        if paths:
            self._client.refresh_lenses()
        for path in paths if self._client.shows_coverage else ():
            self._client.notify("coverage", self._lines_of(path))

    def _lines_of(self, path: str) -> dict[str, object]:
        """Counted from 1, in the editor's text."""
        lines: dict[str, list[int]] = {kind: [] for kind in get_args(Covering)}
        if covered := self._covered.get(path):
            tracker = self._locations.tracker(covered.snapshot, path)
            for line, covering in covered.lines.items():
                if where := tracker.range(line):
                    lines[covering].append(where.start.line + 1)
        document = self._locations.document(path)
        return {"uri": self._locations.uri(path), "version": document and document.version, **lines}
