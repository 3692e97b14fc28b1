"""The editor's workspace: which folders it has open, and which of them a message is about."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pydantic import ValidationError
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from greenloop.core.errors import GreenloopError, Problem, as_problem, with_advice
from greenloop.core.value import explain
from greenloop.history.summary import Json, bare_summary
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.client import Client, Level
from greenloop.lsp.code_actions import Offered, code_actions
from greenloop.lsp.commands import dispatch
from greenloop.lsp.documents import Document, path_of
from greenloop.lsp.folder import Folder
from greenloop.lsp.folder_view import FolderView
from greenloop.lsp.hover import hover
from greenloop.lsp.inlay_hints import inlay_hints
from greenloop.lsp.lenses import code_lenses, plan_lenses
from greenloop.lsp.wording import ADVICE, CHOICES, Choice
from greenloop.session.root import find_root

AUTO_SAVE_DELAY = 0.75


class Workspace:
    def __init__(self, server: LanguageServer, options: object) -> None:
        options = _table(options)
        self._client = Client(server, options)
        self._documents = self._client.documents
        self._trusted = options.get("trusted") is True
        self._pushed_settings = _table(options.get("settings"))
        self._user_settings = _table(options.get("userSettings"))
        self._views: dict[str, FolderView] = {}  # By the folder's URI.
        self._configuring: dict[str, asyncio.Task[None]] = {}
        self._recent: Folder | None = None  # The user last worked in it.
        self._being_saved: dict[str, tuple[str | None, float]] = {}  # The text, and the delay.
        opened = server.workspace
        uris = [each.uri for each in opened.folders.values()] or [opened.root_uri]
        for uri in filter(None, uris):
            self._add(uri)

    @property
    def _folders(self) -> list[Folder]:
        return [view.folder for view in self._views.values()]

    def greet(self) -> None:
        for folder in self._folders:
            self._client.log(f"Serving {folder.project.root}. The log is {folder.project.log_file}")

    def _add(self, uri: str) -> None:
        if not uri.startswith("file:") or uri in self._views:
            return
        try:
            folder = Folder(uri, self._client, self.execute)
        except GreenloopError as error:
            self._client.tell(str(error), Level.Error)
            return
        self._views[uri] = FolderView(folder)
        for document in self._documents.by_uri.values():
            self._share_text(document.path)
        self._configuring[uri] = self._client.spawn(self._configure(folder))
        self._client.spawn(self._start(folder))

    async def _start(self, folder: Folder) -> None:
        await folder.configured.wait()
        await folder.session.take_up_the_last_run()
        if self._trusted:  # Otherwise nothing runs before a save.
            folder.session.trusted()

    def change(self, event: types.WorkspaceFoldersChangeEvent) -> None:
        """Takes effect before the next message is read, which may be a save in a new folder."""
        for each in event.removed:
            if each.uri in self._views:
                self._client.spawn(self._views.pop(each.uri).close())
        for each in event.added:
            self._add(each.uri)

    def reconfigure(self, settings: object) -> None:
        self._pushed_settings = _table(_table(settings).get("greenloop", self._pushed_settings))
        for folder in self._folders:
            folder.configured.clear()  # The very next save obeys the new settings.
            self._configuring[folder.uri].cancel()
            self._configuring[folder.uri] = self._client.spawn(self._configure(folder))

    async def _configure(self, folder: Folder) -> None:
        """An editor that can be asked for its settings has the last word."""
        asked: Any = None
        if self._client.configuration:
            params = types.ConfigurationParams([types.ConfigurationItem(folder.uri, "greenloop")])
            with contextlib.suppress(JsonRpcException, TimeoutError):
                async with asyncio.timeout(5):
                    answers = await self._client.server.workspace_configuration_async(params)
                asked = next(iter(answers), None)
        layer = self._pushed_settings | _table(asked)
        layer.pop("trace", None)  # This is the language client's own setting.
        folder.session.configure(layer, self._user_settings)
        folder.configured.set()

    def _holders(self, file: Path | None) -> list[tuple[Folder, str]]:
        """The folders that hold a file, the innermost first, each with the path within it."""
        found = [(folder, path) for folder in self._folders if (path := folder.relative(file))]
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
            folder.session.set_buffer(path, document.text if document else None)

    def opened(self, item: types.TextDocumentItem) -> None:
        if file := path_of(item.uri):
            self._documents.put(Document(item.uri, file, item.version, item.text))
            self._share_text(file)
            if not self._find(file):
                self._adopt(item.uri)

    def edited(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self._documents.by_uri.get(params.text_document.uri):
            self._documents.change(document, params)
            self._share_text(document.path)
            for folder, path in self._holders(document.path)[:1]:
                if path in folder.state.unsaved:  # Otherwise the editor has only reloaded it.
                    self._recent = folder
                    folder.session.edited(path)

    def closed(self, uri: str) -> None:
        if document := self._documents.by_uri.get(uri):
            self._documents.close(document)
            self._share_text(document.path)

    def will_save(self, params: types.WillSaveTextDocumentParams) -> None:
        uri = params.text_document.uri
        document = self._documents.by_uri.get(uri)
        delay = 0 if params.reason == types.TextDocumentSaveReason.Manual else AUTO_SAVE_DELAY
        self._being_saved[uri] = document.text if document else None, delay

    def saved(self, uri: str) -> None:
        began_with, delay = self._being_saved.pop(uri, (None, 0))
        if found := self._find(path_of(uri)) or self._adopt(uri):
            self._recent, path = found
            self._recent.session.edited(path)
            self._recent.saved(path, delay)
        document = self._documents.by_uri.get(uri)
        if document and began_with not in (None, document.text):
            self._share_text(document.path)  # What was typed during the save may not be in it.

    def _about(self, uri: str) -> tuple[Folder, str, Document] | None:
        document = self._documents.by_uri.get(uri)
        found = self._find(document.path) if document else None
        return (*found, document) if found and document else None

    def code_actions(self, params: types.CodeActionParams) -> Offered:
        about = self._about(params.text_document.uri)
        return code_actions(*about, params) if about else []

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        about = self._about(params.text_document.uri)
        return hover(*about[:2], params.position) if about else None

    def code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        if about := self._about(params.text_document.uri):
            return code_lenses(*about)
        file = path_of(params.text_document.uri)
        return [lens for folder in self._folders for lens in plan_lenses(folder, file)]

    def inlay_hints(self, params: types.InlayHintParams) -> list[types.InlayHint]:
        about = self._about(params.text_document.uri)
        return inlay_hints(*about[:2], params.range) if about else []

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
            return await dispatch(folder, name, given)
        except ValidationError as error:
            problem = Problem(f"Correct the argument of greenloop.{name}: {explain(error)}.")
            match error.errors()[0]["loc"]:
                case ("tasks", int(index), "instruction"):  # The user has typed this one.
                    message = f"Task {index + 1} has no instruction. Write one, or untick it."
                    problem = Problem(message)
        except (GreenloopError, OSError) as error:
            problem = as_problem(error)
        text = with_advice(str(problem), problem.remedies, ADVICE)
        if buttons := {CHOICES[r].button: CHOICES[r] for r in problem.remedies if r in CHOICES}:
            self._client.spawn(self._offer_remedies(text, buttons, given))
        else:
            self._client.tell(text, Level.Error)
        return bare_summary(name, "error", text)

    async def _offer_remedies(
        self, text: str, buttons: dict[str, Choice], given: Arguments
    ) -> None:
        if chosen := buttons.get(await self._client.ask(text, buttons, Level.Error)):
            about = {"uri": given.uri, "run_id": given.run_id}
            await self.execute(chosen.command, [about | chosen.arguments])

    def _folder_meant(self, given: Arguments) -> Folder:
        if given.uri and (found := self._find(path_of(given.uri))):
            return found[0]
        if not self._folders:
            message = "No folder is open. Open the project's folder, or one of its files."
            raise GreenloopError(message)
        if given.run_id and len(self._folders) > 1:
            for folder in self._folders:
                if folder.project.journal.entries(1, given.run_id):
                    return folder
        return self._recent if self._recent in self._folders else self._folders[0]

    async def close(self) -> None:
        views, self._views = self._views, {}
        await asyncio.gather(*(view.close() for view in views.values()))
        await self._client.close()


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}
