"""The text of the files that are open in the editor."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from greenloop.workspace.spelling import real_path
from greenloop.workspace.text import lines_of, offset_at


def path_of(uri: str) -> Path | None:
    """The real path: an editor may know a file by the name of a link to it."""
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return real_path(path) if path else None


@dataclass(frozen=True)
class Document:
    uri: str
    path: Path
    version: int
    text: str
    opened_with: str


class Documents:
    def __init__(self) -> None:
        self.encoding = "utf-16"
        self.on_open: Callable[[Document], None] | None = None
        self.on_change: Callable[[Document], None] | None = None
        self.on_close: Callable[[Document], None] | None = None
        self._by_uri: dict[str, Document] = {}
        self._moved = asyncio.Event()
        self._observers: list[Callable[[Path, str], None]] = []

    def all(self) -> list[Document]:
        return list(self._by_uri.values())

    def get(self, uri: str) -> Document | None:
        return self._by_uri.get(uri)

    def at(self, path: Path) -> Document | None:
        return next((each for each in self._by_uri.values() if each.path == path), None)

    def open(self, item: types.TextDocumentItem) -> None:
        if path := path_of(item.uri):
            self._put(Document(item.uri, path, item.version, item.text, item.text), self.on_open)

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        document = self._by_uri.get(params.text_document.uri)
        if document is None:
            return
        text = document.text
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                lines = lines_of(text)
                first, last = change.range.start, change.range.end
                start = offset_at(lines, first.line, first.character, self.encoding)
                end = offset_at(lines, last.line, last.character, self.encoding)
                text = text[:start] + change.text + text[end:]
            else:
                text = change.text
            for observer in self._observers:
                observer(document.path, text)
        changed = replace(document, version=params.text_document.version, text=text)
        self._put(changed, self.on_change)

    def close(self, uri: str) -> None:
        document = self._by_uri.pop(uri, None)
        self._moved.set()
        if document and self.on_close:
            self.on_close(document)

    def _put(self, document: Document, listener: Callable[[Document], None] | None) -> None:
        self._by_uri[document.uri] = document
        self._moved.set()
        if listener:
            listener(document)

    @contextlib.contextmanager
    def observed(self, observer: Callable[[Path, str], None]) -> Iterator[None]:
        """Shows each text that a document passes through, however briefly."""
        self._observers.append(observer)
        try:
            yield
        finally:
            self._observers.remove(observer)

    async def until(self, holds: Callable[[], bool], seconds: float) -> bool:
        """Waits until the documents are as wanted, and says whether they came to be."""
        try:
            async with asyncio.timeout(seconds):
                while not holds():
                    self._moved.clear()
                    await self._moved.wait()
        except TimeoutError:
            return holds()
        return True
