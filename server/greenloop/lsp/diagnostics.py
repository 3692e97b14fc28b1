"""Publishes a session's marks as diagnostics, at the places where their lines are now."""

import asyncio
import time

from lsprotocol import types

from greenloop.core.findings import TESTS, Finding
from greenloop.core.words import count, headline, printable
from greenloop.lsp.folder import Folder
from greenloop.session.views import MANY_FAILURES, Mark, marks_of

SOURCE = "greenloop"
_MOST_OTHERS = 9  # A diagnostic links to so many more tests with the same cause.
_LONGEST = 300
_BATCH_SECONDS = 0.1  # The first failure is published at once, and the rest this often.
_RUFF_ERRORS = ("F82", "F63", "F7")  # Its other rules give warnings.
_Severity = types.DiagnosticSeverity


class Diagnostics:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._is_closed = folder, False
        self._published: dict[str, types.PublishDiagnosticsParams] = {}  # By URI.
        self._inputs: dict[str, object] = {}  # By path: all that its last diagnostics came from.
        self._published_at = 0.0
        self._batch: asyncio.TimerHandle | None = None

    def expect_failures(self) -> None:
        self._published_at = 0

    def publish_soon(self) -> None:
        """A batch costs by all the failures so far, so with more of them it comes more rarely."""
        wait = _BATCH_SECONDS * max(1, len(self._folder.state.findings) / MANY_FAILURES)
        if time.monotonic() - self._published_at > wait:
            self.publish()
        elif self._batch is None:
            self._batch = asyncio.get_running_loop().call_later(wait, self.publish)

    def publish(self) -> None:
        """A save's first failure waits for this, so a file with no news costs next to nothing."""
        if self._batch:
            self._batch.cancel()
        self._batch, self._published_at = None, time.monotonic()
        folder, before, earlier_inputs = self._folder, self._published, self._inputs
        folder.set_marks({} if self._is_closed else marks_of(folder.state))
        self._published, self._inputs, changed = {}, {}, []
        for path, marks in folder.marks.items():
            document, uri = folder.document(path), folder.uri_of(path)
            if not any(mark.is_test for mark in marks):  # A traceback leads to other files too.
                inputs = [document, *((m.findings, m.snapshot.entries.get(path)) for m in marks)]
                self._inputs[path] = inputs
                if uri in before and earlier_inputs.get(path) == inputs:
                    self._published[uri] = before[uri]
                    continue
            diagnostics = [diagnostic_of(folder, *placed) for placed in folder.placed_marks(path)]
            version = document.version if document else None
            self._published[uri] = types.PublishDiagnosticsParams(uri, diagnostics, version)
            if self._published[uri] != before.get(uri):
                changed.append(self._published[uri])
        for uri in before.keys() - self._published:
            changed.append(types.PublishDiagnosticsParams(uri, []))
        for params in changed:
            folder.client.server.text_document_publish_diagnostics(params)
        if changed:
            folder.client.refresh_lenses()

    def close(self) -> None:
        self._is_closed = True
        self.publish()


def diagnostic_of(folder: Folder, mark: Mark, where: types.Range) -> types.Diagnostic:
    first, *others = mark.findings
    if mark.is_culprit or mark.hint:
        code = "culprit" if mark.is_culprit else first.source
        return _diagnostic(where, first.message, _Severity.Warning, code)
    if not mark.is_test:
        return _of_a_checker(first, where)
    tests = _name_of(first) + (f" and {count(len(others), 'more test')}" if others else "")
    message = _in_one_line(first)
    message = f"{message} (fails {tests})" if mark.raised_here else f"{tests}: {message}"
    # Editors list no hint among their problems, so each cause has one row there.
    severity = _Severity.Hint if mark.is_an_echo else _Severity.Error
    diagnostic = _diagnostic(where, message, severity, TESTS)

    frames = first.frames if len(first.frames) > 1 else ()  # A single one would be this very line.
    places = [(each.path, each.line, f"in {each.function or 'this line'}") for each in frames]
    places += [(f.path, f.line, f"also fails {_name_of(f)}") for f in others[:_MOST_OTHERS]]
    related = []
    for path, line, text in places:
        if place := folder.tracker(mark.snapshot, path).range(line):
            location = types.Location(folder.uri_of(path), place)
            related.append(types.DiagnosticRelatedInformation(location, printable(text)))
    diagnostic.related_information = related or None
    return diagnostic


def _name_of(failure: Finding) -> str:
    return failure.id.partition("::")[2] or failure.id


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
