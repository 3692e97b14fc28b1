"""One workspace folder in the editor: its session, and where its files and lines are there."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path

from greenloop.core.errors import GreenloopError
from greenloop.history.summary import Json
from greenloop.lsp.client import Client
from greenloop.lsp.documents import Document, path_of
from greenloop.lsp.line_tracker import LineTracker
from greenloop.session.events import FunctionCoverage
from greenloop.session.session import Session
from greenloop.session.state import State
from greenloop.session.views import Mark
from greenloop.workspace.snapshot import Snapshot

Execute = Callable[[str, Sequence[object]], Awaitable[object]]
Placed = list[tuple[Mark, types.Range]]
_MOST_MARKS = 200  # In one file.
_tracker = functools.lru_cache(maxsize=32)(LineTracker)


class Folder:
    def __init__(self, uri: str, client: Client, execute: Execute) -> None:
        self.uri, self.client, self._execute = uri, client, execute
        self.spelled = Path(to_fs_path(uri) or "")  # The editor may name the root through a link.
        shows_coverage = client.shows_lenses or client.shows_coverage
        self.state = State(shows_values=client.shows_hints, shows_coverage=shows_coverage)
        self.session = Session(self.spelled, live=True, state=self.state)
        self.project = self.session.project
        self.configured = asyncio.Event()
        self.pressed: dict[str, tuple[str, int]] = {}  # By run: its last button, and the turn.
        self.busy: set[str] = set()  # The runs whose last button is still at work.
        self.walks = 0  # How many are open.
        self.marks: dict[str, list[Mark]] = {}  # Those that were last published, by path.
        self._placed: dict[str, tuple[Document | None, Placed]] = {}
        self._texts: dict[str, str] = {}  # By digest.

    def notify(self, method: str, params: Json) -> None:
        self.client.notify(method, params | {"folder": self.uri})

    async def execute(self, command: str, argument: Json) -> object:
        return await self._execute(command, [argument | {"uri": self.uri}])

    def saved(self, path: str, delay: float) -> None:
        if self.configured.is_set():
            self.session.saved([path], delay)
        else:
            self.client.spawn(self._saved_once_configured(path, delay))

    async def _saved_once_configured(self, path: str, delay: float) -> None:
        await self.configured.wait()
        self.saved(path, delay)

    def relative(self, file: Path | None) -> str | None:
        root = self.project.root
        return file.relative_to(root).as_posix() if file and file.is_relative_to(root) else None

    def document(self, path: str) -> Document | None:
        return self.client.documents.at(self.project.root / path)

    def uri_of(self, path: str) -> str:
        document = self.document(path)
        return document.uri if document else from_fs_path(str(self.spelled / path)) or ""

    def open_file(self, uri: str | None) -> tuple[str, Document]:
        path = self.relative(path_of(uri or ""))
        if not (path and (document := self.document(path))):
            raise GreenloopError("A line needs the `uri` of a file that is open. Open it first.")
        return path, document

    def checked_text(self, snapshot: Snapshot, path: str) -> str:
        digest = snapshot.entries[path].ref if path in snapshot.entries else ""
        if digest not in self._texts:
            if len(self._texts) > 64:
                self._texts.clear()
            with contextlib.suppress(GreenloopError):  # It may have been pruned from the cache.
                self._texts[digest] = snapshot.text(path)
        return self._texts.get(digest, "")

    def tracker(self, snapshot: Snapshot, path: str) -> LineTracker:
        checked, document = self.checked_text(snapshot, path), self.document(path)
        now = document.text if document else checked
        return _tracker(checked, now, self.client.documents.encoding)

    def function_at(self, path: str, line: int) -> FunctionCoverage | None:
        """`line` is counted in the editor's text."""
        covered = self.state.coverage.get(path)
        if covered and (then := self.tracker(covered.snapshot, path).line_then(line)):
            return next((f for f in covered.functions if f.line <= then <= f.last), None)
        return None

    def set_marks(self, marks: dict[str, list[Mark]]) -> None:
        self.marks, self._placed = marks, {}

    def placed_marks(self, path: str) -> Placed:
        """Those whose lines still stand, with where they are now."""
        document = self.document(path)
        if path not in self._placed or self._placed[path][0] is not document:
            marks = self.marks.get(path, [])[:_MOST_MARKS]
            ranges = ((mark, self._range_of(mark, path)) for mark in marks)
            self._placed[path] = document, [(mark, where) for mark, where in ranges if where]
        return self._placed[path][1]

    def _range_of(self, mark: Mark, path: str) -> types.Range | None:
        tracker, first = self.tracker(mark.snapshot, path), mark.findings[0]
        if mark.is_test:
            return tracker.range(mark.line)
        end = first.end_column if first.end_line == first.line else None
        return tracker.range(mark.line, first.column, end)
