"""The editor's session: which folders it has open, and which of them a message is about."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pydantic import ValidationError
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from greenloop import api
from greenloop.core.errors import GreenloopError
from greenloop.core.value import explain
from greenloop.lsp.actions import code_actions
from greenloop.lsp.client import Client, Level
from greenloop.lsp.commands import Arguments, Commands
from greenloop.lsp.desk import Desk
from greenloop.lsp.documents import Document, Documents, path_of
from greenloop.lsp.folder import AUTO_SAVE_DELAY, Folder
from greenloop.lsp.hover import hover
from greenloop.lsp.lenses import code_lenses, plan_lenses

_PROJECT_MARKS = ("pyproject.toml", "greenloop.toml", "setup.py", "setup.cfg", "pytest.ini", ".git")


class Session:
    def __init__(
        self, server: LanguageServer, documents: Documents, options: dict[str, Any]
    ) -> None:
        self._client, self._documents = Client(server, options), documents
        self._trusted = options.get("trusted") is True
        self._pushed, self._user = (
            _table(options.get("settings")),
            _table(options.get("userSettings")),
        )
        self._desks: dict[str, tuple[Desk, Commands]] = {}
        self._recent: str | None = None
        self._auto_saved: set[str] = set()
        workspace = server.workspace
        for uri in [each.uri for each in workspace.folders.values()] or [workspace.root_uri]:
            if uri:
                self._add(uri)
        documents.on_open, documents.on_change = self._opened, self._edited
        for document in documents.all():
            self._opened(document)

    def greet(self) -> None:
        for desk, _ in self._desks.values():
            self._client.log(
                f"Serving {desk.folder.project.root}. The log is {desk.folder.project.log_file}"
            )

    def _add(self, uri: str) -> Desk | None:
        if not uri.startswith("file:"):
            return None
        try:
            folder = Folder(uri, self._client, self._documents)
        except GreenloopError as error:
            self._client.tell(str(error), Level.Error)
            return None
        desk = Desk(folder, lambda name, given: self.execute(name, [given]))
        self._desks[uri] = desk, Commands(desk, self._documents)
        self._client.spawn(self._open_folder(folder))
        return desk

    async def _open_folder(self, folder: Folder) -> None:
        await folder.configure(self._pushed, self._user)
        if self._trusted and not folder.watcher.busy:  # otherwise nothing runs before a save
            folder.saved(())

    def change_folders(self, event: types.WorkspaceFoldersChangeEvent) -> None:
        """Takes effect before the next message is read, which may be a save in a new folder."""
        for each in event.removed:
            if each.uri in self._desks:
                self._client.spawn(self._desks.pop(each.uri)[0].close())
        for each in event.added:
            if each.uri not in self._desks:
                self._add(each.uri)
        for document in self._documents.all():
            self._opened(document)

    def reconfigure(self, settings: object) -> None:
        self._pushed = _table(_table(settings).get("greenloop", self._pushed))
        for desk, _ in self._desks.values():
            desk.folder.configured.clear()  # the very next save obeys the new settings
            self._client.spawn(desk.folder.configure(self._pushed, self._user))

    def _find(self, path: Path | None) -> tuple[Desk, str] | None:
        """The innermost folder that holds a path, and the path within it."""
        holders = [
            (desk, relative)
            for desk, _ in self._desks.values()
            if path and (relative := desk.folder.places.relative(path))
        ]
        return max(holders, key=lambda pair: len(pair[0].folder.project.root.parts), default=None)

    def _adopt(self, uri: str) -> tuple[Desk, str] | None:
        """With no folder open, a file's project is the nearest folder above that looks like one."""
        file, workspace = Path(to_fs_path(uri) or ""), self._client.server.workspace
        if (
            workspace.folders
            or workspace.root_uri
            or file.suffix != ".py"
            or not file.is_absolute()
        ):
            return None
        marked = (
            each for each in file.parents if any((each / mark).exists() for mark in _PROJECT_MARKS)
        )
        root = next((each for each in marked if each != Path.home()), file.parent)
        if root not in (Path.home(), root.parent) and (root_uri := from_fs_path(str(root))):
            self._add(root_uri)
        return self._find(path_of(uri))

    def _opened(self, document: Document) -> None:
        if found := self._find(document.path) or self._adopt(document.uri):
            desk, path = found
            desk.folder.watcher.opened(path)
            desk.background.opened(path, document)
            if desk.folder.board.marks(path):  # the editor may know it by another URI
                desk.folder.board.publish()

    def _edited(self, document: Document) -> None:
        if found := self._find(document.path):
            self._recent = found[0].folder.uri
            found[0].background.edited(found[1])

    def will_save(self, params: types.WillSaveTextDocumentParams) -> None:
        manual = params.reason == types.TextDocumentSaveReason.Manual
        (self._auto_saved.discard if manual else self._auto_saved.add)(params.text_document.uri)

    def saved(self, uri: str) -> None:
        delay = AUTO_SAVE_DELAY if uri in self._auto_saved else 0
        self._auto_saved.discard(uri)
        if found := self._find(path_of(uri)) or self._adopt(uri):
            desk, path = found
            self._recent = desk.folder.uri
            desk.background.edited(path)
            desk.folder.saved([path], delay)

    def _about(self, uri: str) -> tuple[Desk, Document, str] | None:
        document = self._documents.get(uri)
        found = self._find(document.path) if document else None
        return (found[0], document, found[1]) if found and document else None

    def code_actions(
        self, params: types.CodeActionParams
    ) -> list[types.CodeAction | types.Command]:
        about = self._about(params.text_document.uri)
        return code_actions(*about, params) if about else []

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        about = self._about(params.text_document.uri)
        return hover(about[0], about[2], params.position) if about else None

    def code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        about = self._about(params.text_document.uri)
        if about:
            return code_lenses(*about)
        path = path_of(params.text_document.uri)
        return [lens for desk, _ in self._desks.values() for lens in plan_lenses(desk, path)]

    async def execute(self, name: str, arguments: Sequence[object]) -> object:
        """A command that cannot be carried out says why to the user, and in its answer."""
        try:
            if len(arguments) > 1:
                raise GreenloopError(f"greenloop.{name} takes one object as its argument.")
            given = Arguments.model_validate(next(iter(arguments), None) or {})
            desk, commands = self._desks[self._meant(given)]
            await desk.folder.configured.wait()
            return await commands.named(name)(given)
        except ValidationError as error:
            problem = f"Correct the argument of greenloop.{name}: {explain(error)}."
        except GreenloopError as error:
            problem = str(error)
        except OSError as error:
            problem = f"{error}. Check the disk's space and permissions."
        self._client.tell(problem, Level.Error)
        return api.bare_summary(name, "error", problem)

    def _meant(self, given: Arguments) -> str:
        if given.uri and (found := self._find(path_of(given.uri))):
            return found[0].folder.uri
        if not self._desks:
            raise GreenloopError(
                "No folder is open. Open the project's folder, or one of its files."
            )
        if given.run_id and len(self._desks) > 1:
            for uri, (desk, _) in self._desks.items():
                if desk.folder.project.journal.entries(1, given.run_id):
                    return uri
        return (
            self._recent
            if self._recent in self._desks and self._recent
            else next(iter(self._desks))
        )

    async def close(self) -> None:
        desks, self._desks = self._desks, {}
        await asyncio.gather(*(desk.close() for desk, _ in desks.values()))
        await self._client.close()


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
