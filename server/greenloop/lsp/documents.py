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


class Documents:
    def __init__(self, encoding: str) -> None:
        self.encoding = encoding
        self.by_uri: dict[str, Document] = {}
        self._moved = asyncio.Event()
        self._observers: list[Callable[[Path, str], None]] = []

    def at(self, path: Path) -> Document | None:
        return next((each for each in self.by_uri.values() if each.path == path), None)

    def put(self, document: Document) -> None:
        self.by_uri[document.uri] = document
        self._moved.set()

    def change(self, document: Document, params: types.DidChangeTextDocumentParams) -> None:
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
        self.put(replace(document, version=params.text_document.version, text=text))

    def close(self, document: Document) -> None:
        del self.by_uri[document.uri]
        self._moved.set()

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
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not holds():
                    self._moved.clear()
                    await self._moved.wait()
                return True
        return holds()
