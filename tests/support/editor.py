"""An editor for tests: pytest-lsp's client, with buffers, driving a real server over stdio."""

import asyncio
import contextlib
import re
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.protocol import default_converter
from pygls.uris import to_fs_path
from pytest_lsp import LanguageClient

from support import preloaded
from support.projects import GREENLOOP

PATIENCE = 90
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
FULL = {
    "workspace": {
        "applyEdit": True,
        "configuration": True,
        "workspaceFolders": True,
        "workspaceEdit": {"documentChanges": True, "resourceOperations": ["create", "delete"]},
    },
    "window": {"workDoneProgress": True, "showMessage": {}, "showDocument": {"support": True}},
    "textDocument": {
        "publishDiagnostics": {"relatedInformation": True, "versionSupport": True},
        "hover": {"contentFormat": ["markdown"]},
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
    },
}
SEEING = {  # It can show values and lenses, so tests are traced for it.
    **FULL,
    "workspace": FULL["workspace"]
    | {"inlayHint": {"refreshSupport": True}, "codeLens": {"refreshSupport": True}},
    "textDocument": FULL["textDocument"] | {"inlayHint": {}, "codeLens": {}},
}
PLAIN = {"workspace": {"applyEdit": True}}
RICH = {"asksText": True, "showsReviews": True, "showsRuns": True}


def uri_of(path):
    """As VS Code spells it, which on Windows is `file:///c%3A/…`."""
    return re.sub("^file:///([A-Z]):", lambda m: f"file:///{m[1].lower()}%3A", path.as_uri())


def as_data(value):
    """pygls hands over the parameters of a method that it does not know as named tuples."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_data(inner) for key, inner in value.items()}
    return [as_data(each) for each in value] if isinstance(value, list) else value


def _converter():
    """lsprotocol would take a code action that has a command for a bare command."""
    converter = default_converter()

    def action(data, _):
        is_bare = isinstance(data.get("command"), str)
        return converter.structure(data, types.Command if is_bare else types.CodeAction)

    converter.register_structure_hook(types.Command | types.CodeAction, action)
    return converter


class Editor:
    def __init__(self, root, settings, encoding):
        self.root, self.settings, self.encoding = root, settings, encoding
        self.client = LanguageClient(converter_factory=_converter)
        self.buffers = {}  # by URI: [version, text]
        self.diagnostics = {}
        kinds = (
            "verdict",
            "event",
            "status",
            "delivered",
            "outline",
            "review",
            "tests",
            "coverage",
            "merge",
        )
        self.heard = {kind: [] for kind in kinds}
        self.messages, self.progress, self.shown, self.edits, self.published = [], [], [], [], []
        self.log, self.bars = [], []
        self.choice = None  # the button to press, when a message has it
        self.drops_edits = False  # says that it applied them, as Neovim can
        self.after_edit = lambda: None  # what the user does the moment that an edit lands
        self.reply, self.prompts = None, []  # what the user types into an input box
        self.on_prompt = lambda: None
        self._news = asyncio.Event()
        self._listen()

    def _on(self, method, handle):
        @self.client.feature(method)
        def handler(params):
            self._news.set()
            return handle(params)

    def _listen(self):
        for name, heard in self.heard.items():
            self._on(f"greenloop/{name}", lambda params, heard=heard: heard.append(as_data(params)))
        self._on(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, self._published)
        self._on(types.WINDOW_SHOW_MESSAGE, lambda params: self.messages.append(params.message))
        self._on(types.WINDOW_SHOW_MESSAGE_REQUEST, self._asked)
        self._on("greenloop/ask", self._prompted)
        self._on(types.WINDOW_LOG_MESSAGE, lambda params: self.log.append(params.message))
        self._on(types.WINDOW_WORK_DONE_PROGRESS_CREATE, lambda p: self.bars.append(p.token))
        self._on(types.PROGRESS, lambda params: self.progress.append(as_data(params.value)))
        self._on(types.WINDOW_SHOW_DOCUMENT, self._show)
        self._on(types.WORKSPACE_INLAY_HINT_REFRESH, lambda _: None)
        self._on(types.WORKSPACE_CODE_LENS_REFRESH, lambda _: None)
        self._on(types.WORKSPACE_APPLY_EDIT, self._apply)
        self._on(types.WORKSPACE_CONFIGURATION, self._configuration)

    def _configuration(self, params):
        """`settings` is one table for all folders, or a function from a folder's path to one."""
        ask = self.settings if callable(self.settings) else lambda _: self.settings
        return [ask(Path(to_fs_path(item.scope_uri))) for item in params.items]

    def _published(self, params):
        self.diagnostics[params.uri] = list(params.diagnostics)
        self.published.append(params)

    def _asked(self, params):
        self.messages.append(params.message)
        return next((action for action in params.actions if action.title == self.choice), None)

    def _prompted(self, params):
        reply = self.reply
        self.prompts.append(params.prompt)
        self.on_prompt()
        return reply

    def _show(self, params):
        self.shown.append(Path(to_fs_path(params.uri)))
        return types.ShowDocumentResult(success=True)

    def _apply(self, params):
        self.edits.append(params.edit)
        changes = params.edit.document_changes or [
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), edits)
            for uri, edits in params.edit.changes.items()
        ]
        for change in changes:
            document = getattr(change, "text_document", None)
            if document and document.version not in (None, self.buffers.get(document.uri, [0])[0]):
                return types.ApplyWorkspaceEditResult(applied=False)
        for change in [] if self.drops_edits else changes:
            if isinstance(change, types.CreateFile):
                Path(to_fs_path(change.uri)).parent.mkdir(parents=True, exist_ok=True)
                Path(to_fs_path(change.uri)).touch()
            elif isinstance(change, types.DeleteFile):
                Path(to_fs_path(change.uri)).unlink()
            else:
                self._edit(Path(to_fs_path(change.text_document.uri)), change.edits)
        self.after_edit()
        return types.ApplyWorkspaceEditResult(applied=True)

    def _edit(self, path, edits):
        if self.uri(path) not in self.buffers:
            self.open(path)
        for each in sorted(edits, key=lambda each: each.range.start, reverse=True):
            self._splice(path, each.range, each.new_text)

    def _offset(self, text, position):
        lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)
        codec, width = _UNITS[self.encoding]
        prefix = lines[position.line].encode(codec)[: position.character * width].decode(codec)
        return sum(map(len, lines[: position.line])) + len(prefix)

    def position(self, text, offset):
        lines = re.split(r"\r\n|\r|\n", text[:offset])
        codec, width = _UNITS[self.encoding]
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // width)

    def _splice(self, name, where, new):
        buffer = self.buffers[self.uri(name)]
        start, end = (self._offset(buffer[1], each) for each in (where.start, where.end))
        buffer[:] = buffer[0] + 1, buffer[1][:start] + new + buffer[1][end:]
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(version=buffer[0], uri=self.uri(name)),
                [types.TextDocumentContentChangePartial(range=where, text=new)],
            )
        )

    def uri(self, name):
        return uri_of(self.root / name)

    def text(self, name):
        return self.buffers[self.uri(name)][1]

    def open(self, name, encoding="utf-8-sig", text=None):
        """With `text`, the file need not exist yet."""
        if text is None:
            text = (self.root / name).read_bytes().decode(encoding)
        self.buffers[self.uri(name)] = [1, text]
        item = types.TextDocumentItem(self.uri(name), "python", 1, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def close(self, name):
        del self.buffers[self.uri(name)]
        document = types.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    def reconfigure(self, **settings):
        self.settings = {**self.settings, **settings}
        self.client.workspace_did_change_configuration(types.DidChangeConfigurationParams({}))

    def type(self, name, old, new):
        text = self.text(name)
        start = text.index(old)
        ends = (self.position(text, offset) for offset in (start, start + len(old)))
        self._splice(name, types.Range(*ends), new)

    def save(self, name, reason=types.TextDocumentSaveReason.Manual):
        document = types.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_will_save(types.WillSaveTextDocumentParams(document, reason))
        (self.root / name).write_bytes(self.text(name).encode())
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(document))

    async def until(self, condition, patience=PATIENCE):
        try:
            async with asyncio.timeout(patience):
                while not (value := condition()):
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            raise AssertionError(f"It never happened. {self.heard} {self.messages}") from None
        return value

    async def polled(self, condition, patience=PATIENCE):
        """For what sends no message: a file, or a process."""
        async with asyncio.timeout(patience):
            while not condition():
                await asyncio.sleep(0.02)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    async def verdict(self, run_id=None, kind=None, since=0):
        def match():
            found = [v for v in self.heard["verdict"][since:] if run_id in (None, v["run_id"])]
            return [verdict for verdict in found if kind in (None, verdict["kind"])]

        return (await self.until(match))[0]

    async def save_and_check(self, name):
        since = len(self.heard["verdict"])
        self.save(name)
        return await self.next_check(since)

    def new_checks(self, since):
        """An earlier check's verdict comes again once it has settled. That is left out."""
        heard = self.heard["verdict"]
        earlier = {verdict["run_id"] for verdict in heard[:since]}
        return [v for v in heard[since:] if v["kind"] == "check" and v["run_id"] not in earlier]

    async def next_check(self, since, patience=PATIENCE):
        return (await self.until(lambda: self.new_checks(since), patience))[0]

    async def settled(self, check):
        """That check's verdict, once a plain run of the whole suite has had its say."""

        def match():
            same = (each for each in self.heard["verdict"] if each["run_id"] == check["run_id"])
            return [verdict for verdict in same if verdict["settled"]]

        return (await self.until(match))[0]

    async def warm(self):
        await self.until(lambda: self.heard["status"] and self.heard["status"][-1]["warm"])

    async def status(self, state):
        statuses = self.heard["status"]
        return await self.until(
            lambda: statuses and statuses[-1]["state"] == state and statuses[-1]
        )

    async def hover(self, name, line):
        params = types.HoverParams(
            types.TextDocumentIdentifier(self.uri(name)), types.Position(line, 4)
        )
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    async def lenses(self, name):
        params = types.CodeLensParams(types.TextDocumentIdentifier(self.uri(name)))
        found = await self.client.text_document_code_lens_async(params)
        return {lens.command.title: lens.command for lens in found}

    async def hints(self, name):
        """By line, counted from 1."""
        everywhere = types.Range(types.Position(0, 0), types.Position(10**6, 0))
        params = types.InlayHintParams(types.TextDocumentIdentifier(self.uri(name)), everywhere)
        found = await self.client.text_document_inlay_hint_async(params)
        return {hint.position.line + 1: hint.label.removeprefix("» ") for hint in found}

    async def asked_until(self, ask, holds=bool):
        """For what the server only says to ask for again."""
        answer = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                while True:
                    self._news.clear()
                    if holds(answer := await ask()):
                        return answer
                    await self._news.wait()
        raise AssertionError(f"It stayed {answer}. {self.messages}")

    async def press(self, choice, **more):
        name = choice["command"].removeprefix("greenloop.")
        return await self.command(name, **choice["argument"] | more)

    async def panel(self, run_id=None):
        """With its choices by name."""
        page = (await self.command("showRun", run_id=run_id, view="panel"))["panel"]
        return page | {"choices": {each["name"]: each for each in page["choices"]}}

    async def command(self, name, **given):
        params = types.ExecuteCommandParams(f"greenloop.{name}", [given] if given else None)
        async with asyncio.timeout(10 * PATIENCE):
            return as_data(await self.client.workspace_execute_command_async(params))

    async def finish(self, name, **given):
        """Starts work, and returns its verdict."""
        since = len(self.heard["verdict"])
        return await self.verdict(await self.command(name, **given), since=since)

    async def actions(self, name, line, last=None, diagnostics=(), trigger=None):
        """The commands on the lightbulb at a line counted from 0, by title."""
        where = types.Range(types.Position(line, 0), types.Position(last or line, 0))
        context = types.CodeActionContext(list(diagnostics), trigger_kind=trigger)
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(self.uri(name)), where, context
        )
        found = await self.client.text_document_code_action_async(params)
        return {a.title: a.command if isinstance(a, types.CodeAction) else a for a in found or ()}

    async def take(self, actions, title):
        (command,) = [command for name, command in actions.items() if name.startswith(title)]
        params = types.ExecuteCommandParams(command.command, command.arguments)
        return as_data(await self.client.workspace_execute_command_async(params))

    def marks(self, name):
        return self.diagnostics.get(self.uri(name), [])

    @property
    def process(self):
        assert not self.is_preloaded, "Start it with program=GREENLOOP to see its own process."
        return self.client._server

    async def quit(self):
        if self.client._server.returncode is None:
            await asyncio.wait_for(self.client.shutdown_session(), 20)
        await self.client.stop()


async def open_editor(
    *folders,
    settings=None,
    options=None,
    capabilities=FULL,
    encoding="utf-16",
    root=None,
    program=GREENLOOP,
):
    """The search on save is off unless a test asks for it, so that one thing happens at a time."""
    settings = {"repairOnSave": False, **(settings or {})} if not callable(settings) else settings
    editor = Editor(root or folders[0], settings, encoding)
    editor.is_preloaded = preloaded.is_a_caller(program)
    await editor.client.start_io(*program, "serve")
    wanted = {**capabilities, "general": {"positionEncodings": [encoding]}}
    pushed = {} if "configuration" in capabilities.get("workspace", {}) else {"settings": settings}
    await editor.client.initialize_session(
        types.InitializeParams(
            capabilities=default_converter().structure(wanted, types.ClientCapabilities),
            workspace_folders=[types.WorkspaceFolder(uri_of(f), f.name) for f in folders] or None,
            initialization_options={**pushed, **(options or {})},
        )
    )
    return editor
