"""The editor's workspace: which folders it has open, and which of them a message is about."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types
from pydantic import ValidationError
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from greenloop.core.errors import GreenloopError, Problem, as_problem, with_advice
from greenloop.core.value import explain
from greenloop.history.summary import Json, bare_summary
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.client import Client, Level
from greenloop.lsp.code_actions import Offered, code_actions
from greenloop.lsp.dispatch import dispatch
from greenloop.lsp.documents import Document, Documents, path_of
from greenloop.lsp.folder import Folder
from greenloop.lsp.hover import hover
from greenloop.lsp.inlay_hints import inlay_hints
from greenloop.lsp.lenses import code_lenses, plan_lenses
from greenloop.lsp.wording import ADVICE, buttons_for
from greenloop.session.root import find_root

AUTO_SAVE_DELAY = 0.75


class Workspace:
    def __init__(self, server: LanguageServer, documents: Documents, options: Json) -> None:
        self._client, self._documents = Client(server, options), documents
        self._trusted = options.get("trusted") is True
        self._pushed_settings = _table(options.get("settings"))
        self._user_settings = _table(options.get("userSettings"))
        self._folders: dict[str, Folder] = {}
        self._recent = ""  # The URI of the folder in which the user last worked.
        self._auto_saved: set[str] = set()
        self._being_saved: dict[str, str] = {}  # Each document's text as its save began.
        opened = server.workspace
        uris = [each.uri for each in opened.folders.values()] or [opened.root_uri]
        for uri in filter(None, uris):
            self._add(uri)
        documents.on_open, documents.on_change = self._opened, self._edited
        documents.on_close = lambda document: self._share_text(document.path)
        for document in documents.all():
            self._opened(document)

    def greet(self) -> None:
        for folder in self._folders.values():
            self._client.log(f"Serving {folder.project.root}. The log is {folder.project.log_file}")

    def _add(self, uri: str) -> None:
        if not uri.startswith("file:") or uri in self._folders:
            return
        try:
            folder = Folder(uri, self._client, self._documents, self._execute)
        except GreenloopError as error:
            self._client.tell(str(error), Level.Error)
            return
        self._folders[uri] = folder
        for document in self._documents.all():
            self._share_text(document.path)
        self._client.spawn(self._open_folder(folder))

    async def _open_folder(self, folder: Folder) -> None:
        await folder.configure(self._pushed_settings, self._user_settings)
        await folder.configured.wait()
        await folder.session.take_up_the_last_run()
        if self._trusted:  # Otherwise nothing runs before a save.
            folder.session.trusted()

    def change(self, event: types.WorkspaceFoldersChangeEvent) -> None:
        """Takes effect before the next message is read, which may be a save in a new folder."""
        for each in event.removed:
            if each.uri in self._folders:
                self._client.spawn(self._folders.pop(each.uri).close())
        for each in event.added:
            self._add(each.uri)

    def reconfigure(self, settings: object) -> None:
        self._pushed_settings = _table(_table(settings).get("greenloop", self._pushed_settings))
        for folder in self._folders.values():
            folder.configured.clear()  # The very next save obeys the new settings.
            self._client.spawn(folder.configure(self._pushed_settings, self._user_settings))

    def _holders(self, file: Path | None) -> list[tuple[Folder, str]]:
        """The folders that hold a file, the innermost first, each with the path within it."""
        paths = ((f, file and f.locations.relative(file)) for f in self._folders.values())
        found = [(folder, path) for folder, path in paths if path]
        return sorted(found, key=lambda pair: len(pair[1]))

    def _find(self, file: Path | None) -> tuple[Folder, str] | None:
        return next(iter(self._holders(file)), None)

    def _adopt(self, uri: str) -> tuple[Folder, str] | None:
        """With no folder open, a file's project is found as the command line would find it."""
        file, workspace = Path(to_fs_path(uri) or ""), self._client.server.workspace
        has_folders = workspace.folders or workspace.root_uri
        if has_folders or file.suffix != ".py" or not file.is_absolute():
            return None
        root = find_root(file.parent)
        if root not in (Path.home(), root.parent) and (root_uri := from_fs_path(str(root))):
            self._add(root_uri)
        return self._find(path_of(uri))

    def _share_text(self, file: Path) -> None:
        document = self._documents.at(file)
        for folder, path in self._holders(file):
            if document and path not in folder.state.buffers:  # It may have been edited since.
                folder.session.set_buffer(path, document.opened_with)
            folder.session.set_buffer(path, document.text if document else None)

    def _opened(self, document: Document) -> None:
        self._share_text(document.path)
        if found := self._find(document.path) or self._adopt(document.uri):
            folder, path = found
            if folder.diagnostics.marks(path):  # The editor may know it by another URI.
                folder.diagnostics.publish()

    def _edited(self, document: Document) -> None:
        self._share_text(document.path)
        if found := self._find(document.path):
            folder, path = found
            if path in folder.state.unsaved:  # Otherwise the editor has only reloaded it.
                self._recent = folder.uri
                folder.session.edited(path)

    def will_save(self, params: types.WillSaveTextDocumentParams) -> None:
        if document := self._documents.get(params.text_document.uri):
            self._being_saved[params.text_document.uri] = document.text
        if params.reason == types.TextDocumentSaveReason.Manual:
            self._auto_saved.discard(params.text_document.uri)
        else:
            self._auto_saved.add(params.text_document.uri)

    def saved(self, uri: str) -> None:
        delay = AUTO_SAVE_DELAY if uri in self._auto_saved else 0
        self._auto_saved.discard(uri)
        if found := self._find(path_of(uri)) or self._adopt(uri):
            folder, path = found
            self._recent = folder.uri
            folder.session.edited(path)
            folder.saved(path, delay)
        document, began_with = self._documents.get(uri), self._being_saved.pop(uri, None)
        if document and began_with not in (None, document.text):
            self._share_text(document.path)  # What was typed during the save may not be in it.

    def _about(self, uri: str) -> tuple[Folder, Document, str] | None:
        document = self._documents.get(uri)
        found = self._find(document.path) if document else None
        return (found[0], document, found[1]) if found and document else None

    def code_actions(self, params: types.CodeActionParams) -> Offered:
        about = self._about(params.text_document.uri)
        return code_actions(*about, params) if about else []

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        about = self._about(params.text_document.uri)
        return hover(about[0], about[2], params.position) if about else None

    def code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        if about := self._about(params.text_document.uri):
            return code_lenses(*about)
        file = path_of(params.text_document.uri)
        return [lens for folder in self._folders.values() for lens in plan_lenses(folder, file)]

    def inlay_hints(self, params: types.InlayHintParams) -> list[types.InlayHint]:
        about = self._about(params.text_document.uri)
        return inlay_hints(about[0], about[2], params.range) if about else []

    def watching(self, run_id: object) -> None:
        self._client.watched_run = run_id if isinstance(run_id, str) else None

    async def execute(self, name: str, arguments: Sequence[object]) -> object:
        """A command that cannot be carried out says why to the user, and in its answer."""
        given = Arguments()
        try:
            if len(arguments) > 1:
                raise GreenloopError(f"greenloop.{name} takes one object as its argument.")
            given = Arguments.model_validate(next(iter(arguments), None) or {})
            folder = self._folder_meant(given)
            await folder.configured.wait()
            return await dispatch(folder, self._documents, name, given)
        except ValidationError as error:
            problem = Problem(f"Correct the argument of greenloop.{name}: {explain(error)}.")
            match error.errors()[0]["loc"]:
                case ("tasks", int(index), "instruction"):  # The user has typed this one.
                    problem = Problem(
                        f"Task {index + 1} has no instruction. Write one, or untick it."
                    )
        except (GreenloopError, OSError) as error:
            problem = as_problem(error)
        text = with_advice(str(problem), problem.remedies, ADVICE)
        if buttons_for(problem.remedies):
            self._client.spawn(self._offer_remedies(text, problem, given))
        else:
            self._client.tell(text, Level.Error)
        return bare_summary(name, "error", text)

    async def _execute(self, name: str, given: dict[str, object]) -> object:
        return await self.execute(name, [given])

    async def _offer_remedies(self, text: str, problem: Problem, given: Arguments) -> None:
        if chosen := await self._client.offer(text, buttons_for(problem.remedies), Level.Error):
            about = {"uri": given.uri, "run_id": given.run_id}
            await self._execute(chosen.command, about | chosen.arguments)

    def _folder_meant(self, given: Arguments) -> Folder:
        if given.uri and (found := self._find(path_of(given.uri))):
            return found[0]
        if not self._folders:
            message = "No folder is open. Open the project's folder, or one of its files."
            raise GreenloopError(message)
        if given.run_id and len(self._folders) > 1:
            for folder in self._folders.values():
                if folder.project.journal.entries(1, given.run_id):
                    return folder
        return self._folders.get(self._recent) or next(iter(self._folders.values()))

    async def close(self) -> None:
        folders, self._folders = self._folders, {}
        await asyncio.gather(*(folder.close() for folder in folders.values()))
        await self._client.close()


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}
