"""The findings that stand in one workspace, and their diagnostics."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from lsprotocol import types

from greenloop.core.findings import TESTS, Finding, checker_of
from greenloop.core.words import clip, count, headline, printable
from greenloop.lsp.client import Client
from greenloop.lsp.documents import Document
from greenloop.lsp.places import Drift, Places
from greenloop.workspace.snapshot import Snapshot

SOURCE = "greenloop"
_MOST_IN_A_FILE = 200


@dataclass(frozen=True)
class Mark:
    """One diagnostic: all the findings that share a line and a cause."""

    line: int
    findings: tuple[Finding, ...]
    snapshot: Snapshot
    raised_here: bool = False  # on the project's line that raised, and not on the test's
    is_culprit: bool = False  # on the line of the user's edit that breaks tests

    @property
    def is_test(self) -> bool:
        return self.findings[0].source == TESTS and not self.is_culprit


class Board:
    def __init__(self, client: Client, places: Places) -> None:
        self._client, self._places = client, places
        self._findings: dict[str, tuple[Finding, Snapshot]] = {}
        self._culprits: list[Mark] = []
        self._marks: dict[str, list[Mark]] = {}
        self._placed: dict[str, tuple[Document | None, list[tuple[Mark, types.Range]]]] = {}
        self._published: dict[str, types.PublishDiagnosticsParams] = {}  # by URI
        self._bases: dict[str, object] = {}  # by path: all that its last diagnostics came from
        self.hidden: set[str] = set()  # checkers that the editor runs itself

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding, _ in self._findings.values()]

    def add(self, finding: Finding, snapshot: Snapshot) -> None:
        self._findings[finding.id] = finding, snapshot

    def replace(self, findings: Iterable[Finding], snapshot: Snapshot) -> None:
        self._findings = {finding.id: (finding, snapshot) for finding in findings}
        self._culprits = [
            mark
            for mark in self._culprits
            if self._findings and mark.snapshot.digest == snapshot.digest
        ]

    def blame(self, culprits: Iterable[Finding], snapshot: Snapshot) -> None:
        self._culprits = [Mark(each.line, (each,), snapshot, is_culprit=True) for each in culprits]

    def clear(self) -> None:
        self._findings, self._culprits = {}, []
        self.publish()

    def marks(self, path: str) -> list[tuple[Mark, types.Range]]:
        """Those whose lines still stand, with where they are now."""
        document = self._places.document(path)
        if path not in self._placed or self._placed[path][0] is not document:
            self._placed[path] = document, self._place(path)
        return self._placed[path][1]

    def _place(self, path: str) -> list[tuple[Mark, types.Range]]:
        placed = []
        drifts: dict[int, Drift] = {}  # most marks share a snapshot
        for mark in self._marks.get(path, ())[:_MOST_IN_A_FILE]:
            first = mark.findings[0]
            end = first.end_column if first.end_line == first.line else None
            columns = (None, None) if mark.is_test else (first.column, end)
            if id(mark.snapshot) not in drifts:
                drifts[id(mark.snapshot)] = self._places.drift(mark.snapshot, path)
            if where := drifts[id(mark.snapshot)].range(mark.line, *columns):
                placed.append((mark, where))
        return placed

    def publish(self) -> None:
        """A save's first failure waits for this, so a file with no news costs next to nothing."""
        self._group()
        self._placed.clear()
        current: dict[str, types.PublishDiagnosticsParams] = {}
        bases, self._bases = self._bases, {}
        for path, marks in self._marks.items():
            document, uri = self._places.document(path), self._places.uri(path)
            basis = [document, *((m.findings, m.snapshot.entries.get(path)) for m in marks)]
            if not any(mark.is_test for mark in marks):  # whose tracebacks lead to other files
                self._bases[path] = basis
                if bases.get(path) == basis and uri in self._published:
                    current[uri] = self._published[uri]
                    continue
            diagnostics = [self.diagnostic(mark, where) for mark, where in self.marks(path)]
            current[uri] = types.PublishDiagnosticsParams(
                uri, diagnostics, document.version if document else None
            )
        gone = [
            types.PublishDiagnosticsParams(uri, []) for uri in self._published if uri not in current
        ]
        news = [
            params
            for uri, params in current.items()
            if (was := self._published.get(uri)) is not params and was != params
        ]
        self._published = dict(current)
        for params in (*news, *gone):
            self._client.server.text_document_publish_diagnostics(params)
        if news or gone:
            self._client.refresh_lenses()

    def _group(self) -> None:
        groups: dict[tuple[str, int, bool, str], list[tuple[Finding, Snapshot]]] = defaultdict(list)
        for finding, snapshot in self._findings.values():
            hidden = finding.is_a_remark and checker_of(finding.source) in self.hidden
            if hidden or not finding.path:
                continue
            cause = finding.code if finding.source == TESTS else finding.id
            groups[finding.path, finding.line, False, cause].append((finding, snapshot))
            if finding.frames and (last := finding.frames[-1]).path != finding.path:
                groups[last.path, last.line, True, cause].append((finding, snapshot))
        self._marks = {}
        for mark in self._culprits:
            self._marks.setdefault(mark.findings[0].path, []).append(mark)
        for (path, line, raised_here, _), members in groups.items():
            mark = Mark(line, tuple(finding for finding, _ in members), members[0][1], raised_here)
            self._marks.setdefault(path, []).append(mark)

    def diagnostic(self, mark: Mark, where: types.Range) -> types.Diagnostic:
        first = mark.findings[0]
        if mark.is_culprit:
            severity = types.DiagnosticSeverity.Warning
            return types.Diagnostic(
                where, printable(first.message), severity, "culprit", source=SOURCE
            )
        if not mark.is_test:
            is_ruffs = first.source == "ruff" and first.kind != "syntax"
            grave = not is_ruffs or first.code.startswith(("F82", "F63", "F7"))
            name = first.source if first.kind == "diagnostic" else first.id.rpartition("::")[2]
            message = first.message if first.source == "ruff" else f"{name}: {first.message}"
            severity = types.DiagnosticSeverity.Error if grave else types.DiagnosticSeverity.Warning
            return types.Diagnostic(
                where, printable(message), severity, first.code or first.source, source=SOURCE
            )
        name = first.id.partition("::")[2] or first.id
        others = f" and {count(len(mark.findings) - 1, 'more test')}" * (len(mark.findings) > 1)
        if mark.raised_here:
            message = f"{headline(first.message, 300)} (fails {name}{others})"
        else:
            message = f"{name}{others}: {clip(first.message, 1000)}"
        related = [
            types.DiagnosticRelatedInformation(
                types.Location(self._places.uri(frame.path), place),
                f"in {frame.function or 'this line'}",
            )
            for frame in first.frames
            if (place := self._places.drift(mark.snapshot, frame.path).range(frame.line))
        ]
        return types.Diagnostic(
            where,
            printable(message),
            types.DiagnosticSeverity.Error,
            TESTS,
            source=SOURCE,
            related_information=related or None,
        )
