"""Publishes a session's marks as diagnostics, at the places where their lines are now."""

import asyncio
import time

from lsprotocol import types

from greenloop.core.findings import TESTS, Finding
from greenloop.core.words import count, headline, printable
from greenloop.lsp.client import Client
from greenloop.lsp.documents import Document
from greenloop.lsp.positions import LineTracker, Locations
from greenloop.session.state import State
from greenloop.session.views import MANY_FAILURES, Mark, marks_of

SOURCE = "greenloop"
_MOST_IN_A_FILE = 200
_MOST_RELATED = 10
_LONGEST = 300
_BATCH_SECONDS = 0.1  # The first failure is published at once, and the rest this often.
_RUFF_ERRORS = ("F82", "F63", "F7")  # Its other rules give warnings.
_Severity = types.DiagnosticSeverity

Placed = list[tuple[Mark, types.Range]]


class Diagnostics:
    def __init__(self, client: Client, locations: Locations, state: State) -> None:
        self._client, self._locations = client, locations
        self._state: State | None = state  # None once the folder is closed.
        self._marks: dict[str, list[Mark]] = {}
        self._placed: dict[str, tuple[Document | None, Placed]] = {}
        self._published: dict[str, types.PublishDiagnosticsParams] = {}  # By URI.
        self._inputs: dict[str, object] = {}  # By path: all that its last diagnostics came from.
        self._published_at = 0.0
        self._batch: asyncio.TimerHandle | None = None

    def marks(self, path: str) -> Placed:
        """Those whose lines still stand, with where they are now."""
        document = self._locations.document(path)
        if path not in self._placed or self._placed[path][0] is not document:
            self._placed[path] = document, self._place(path)
        return self._placed[path][1]

    def concern(self, path: str) -> bool:
        return path in self._marks

    def _place(self, path: str) -> Placed:
        placed = []
        trackers: dict[int, LineTracker] = {}  # Most marks share a snapshot.
        for mark in self._marks.get(path, ())[:_MOST_IN_A_FILE]:
            first = mark.findings[0]
            end = first.end_column if first.end_line == first.line else None
            columns = (None, None) if mark.is_test else (first.column, end)
            if id(mark.snapshot) not in trackers:
                trackers[id(mark.snapshot)] = self._locations.tracker(mark.snapshot, path)
            if where := trackers[id(mark.snapshot)].range(mark.line, *columns):
                placed.append((mark, where))
        return placed

    def expect_failures(self) -> None:
        self._published_at = 0

    def publish_soon(self) -> None:
        """A batch costs by all the failures so far, so with more of them it comes more rarely."""
        failures = len(self._state.findings) if self._state else 0
        wait = _BATCH_SECONDS * max(1, failures / MANY_FAILURES)
        if time.monotonic() - self._published_at > wait:
            self.publish()
        elif self._batch is None:
            self._batch = asyncio.get_running_loop().call_later(wait, self.publish)

    def publish(self) -> None:
        """A save's first failure waits for this, so a file with no news costs next to nothing."""
        if self._batch:
            self._batch.cancel()
        self._batch, self._published_at = None, time.monotonic()
        self._marks, self._placed = marks_of(self._state) if self._state else {}, {}
        before, earlier_inputs = self._published, self._inputs
        self._published, self._inputs, changed = {}, {}, []
        for path, marks in self._marks.items():
            document, uri = self._locations.document(path), self._locations.uri(path)
            if not any(mark.is_test for mark in marks):  # A traceback leads to other files too.
                inputs = [document, *((m.findings, m.snapshot.entries.get(path)) for m in marks)]
                self._inputs[path] = inputs
                if uri in before and earlier_inputs.get(path) == inputs:
                    self._published[uri] = before[uri]
                    continue
            diagnostics = [self.diagnostic(mark, where) for mark, where in self.marks(path)]
            version = document.version if document else None
            self._published[uri] = types.PublishDiagnosticsParams(uri, diagnostics, version)
            if self._published[uri] != before.get(uri):
                changed.append(self._published[uri])
        for uri in before.keys() - self._published:
            changed.append(types.PublishDiagnosticsParams(uri, []))
        for params in changed:
            self._client.server.text_document_publish_diagnostics(params)
        if changed:
            self._client.refresh_lenses()

    def close(self) -> None:
        self._state = None
        self.publish()

    def diagnostic(self, mark: Mark, where: types.Range) -> types.Diagnostic:
        first = mark.findings[0]
        if mark.is_culprit:
            return _diagnostic(where, first.message, _Severity.Warning, "culprit")
        if mark.hint:
            return _diagnostic(where, first.message, _Severity.Warning, first.source)
        if not mark.is_test:
            return _of_a_checker(first, where)
        tests = first.id.partition("::")[2] or first.id
        if len(mark.findings) > 1:
            tests += f" and {count(len(mark.findings) - 1, 'more test')}"
        if mark.raised_here:
            message = f"{_in_one_line(first)} (fails {tests})"
        else:
            message = f"{tests}: {_in_one_line(first)}"
        related = []
        for frame in first.frames if len(first.frames) > 1 else ():  # One would be this very line.
            if place := self._locations.tracker(mark.snapshot, frame.path).range(frame.line):
                location = types.Location(self._locations.uri(frame.path), place)
                function = f"in {frame.function or 'this line'}"
                related.append(types.DiagnosticRelatedInformation(location, function))
        for other in mark.findings[1:_MOST_RELATED]:
            if place := self._locations.tracker(mark.snapshot, other.path).range(other.line):
                location = types.Location(self._locations.uri(other.path), place)
                name = printable(other.id.partition("::")[2] or other.id)
                related.append(types.DiagnosticRelatedInformation(location, f"also fails {name}"))
        # Editors list no hint among their problems, so each cause has one row there.
        severity = _Severity.Hint if mark.is_an_echo else _Severity.Error
        diagnostic = _diagnostic(where, message, severity, TESTS)
        diagnostic.related_information = related or None
        return diagnostic


def _in_one_line(failure: Finding) -> str:
    """Editors put this above our hover, which has the rest."""
    sides = f"expected {failure.expected}, got {failure.actual}"
    if failure.expected is not None and "\n" not in sides and len(sides) < _LONGEST:
        return sides
    return headline(failure.message, _LONGEST)


def _of_a_checker(finding: Finding, where: types.Range) -> types.Diagnostic:
    message, severity = finding.message, _Severity.Error
    if finding.source != "ruff":
        name = finding.source if finding.kind == "diagnostic" else finding.id.rpartition("::")[2]
        message = f"{name}: {message}"
    elif finding.kind != "syntax" and not finding.code.startswith(_RUFF_ERRORS):
        severity = _Severity.Warning
    return _diagnostic(where, message, severity, finding.code or finding.source)


def _diagnostic(where: types.Range, text: str, severity: _Severity, code: str) -> types.Diagnostic:
    return types.Diagnostic(where, printable(text), severity, code, source=SOURCE)
