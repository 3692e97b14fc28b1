"""Wires the protocol's methods to their handlers, and runs the server on stdio.

The engine is imported after `initialize` is answered, so that an editor never waits for it.
"""

import asyncio
import contextlib
import functools
import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from lsprotocol import types
from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer
from pygls.protocol.language_server import LanguageServerProtocol, lsp_method

from greenloop import __version__
from greenloop.lsp.stdin import StdinReader

if TYPE_CHECKING:
    from greenloop.lsp.workspace import Workspace

COMMANDS = (
    *("run", "plan", "fix", "check", "apply", "discard", "cancel", "retry", "answer", "undo"),
    *("resume", "showRun", "history", "stats", "toggleOnSave", "grant", "pin", "ask", "followUp"),
    *("restore", "setKey", "tests", "values", "debug", "refuse", "steer", "walk", "choose"),
    *("merge", "names", "compare"),
)
_CLOSING_SECONDS = 1.5


class _Protocol(LanguageServerProtocol):
    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: Any) -> None:
        # pygls would keep a copy of its own, and it splits lines at a form feed. Its handler is
        # also a generator, and for each call of one it keeps a future for ever.
        self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("greenloop", __version__, protocol_cls=_Protocol)
        self.options: object = None  # Those of `initialize`.
        self.exit_status = 1  # `shutdown` makes it 0.

    @functools.cached_property
    def folders(self) -> "Workspace":
        from greenloop.lsp.workspace import Workspace

        return Workspace(self, self.options)

    async def close(self) -> None:
        if "folders" in vars(self):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.folders.close(), _CLOSING_SECONDS)

    async def leave(self) -> NoReturn:
        await self.close()
        os._exit(self.exit_status)  # A thread may still be blocked on stdin.


def build() -> Server:
    server = Server()

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.options = params.initialization_options

    @server.feature(types.INITIALIZED)
    async def initialized(_: types.InitializedParams) -> None:
        server.folders.greet()
        await asyncio.to_thread(importlib.import_module, "greenloop.session.work")
        gc.freeze()  # Or each full collection would walk the modules again, and hold up a hover.
        gc.set_threshold(5000, 2, 200)  # Many short collections, and seldom a full one.

    @server.feature(types.SHUTDOWN)
    async def shutdown(_: None) -> None:
        server.exit_status = 0
        await server.close()

    @server.feature(types.EXIT)
    async def leave(_: None) -> None:
        await server.leave()

    handlers: dict[str, Callable[[Any], object]] = {
        types.WORKSPACE_DID_CHANGE_CONFIGURATION: lambda p: server.folders.reconfigure(p.settings),
        types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: lambda p: server.folders.change(p.event),
        types.TEXT_DOCUMENT_DID_OPEN: lambda p: server.folders.opened(p.text_document),
        types.TEXT_DOCUMENT_DID_CHANGE: lambda p: server.folders.edited(p),
        types.TEXT_DOCUMENT_DID_CLOSE: lambda p: server.folders.closed(p.text_document.uri),
        types.TEXT_DOCUMENT_WILL_SAVE: lambda p: server.folders.will_save(p),
        types.TEXT_DOCUMENT_DID_SAVE: lambda p: server.folders.saved(p.text_document.uri),
        types.TEXT_DOCUMENT_HOVER: lambda p: server.folders.hover(p),
        types.TEXT_DOCUMENT_CODE_ACTION: lambda p: server.folders.code_actions(p),
        types.TEXT_DOCUMENT_CODE_LENS: lambda p: server.folders.code_lenses(p),
        types.TEXT_DOCUMENT_INLAY_HINT: lambda p: server.folders.inlay_hints(p),
        "greenloop/watching": lambda p: server.folders.watching(getattr(p, "run_id", None)),
    }
    kinds = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]
    options = {types.TEXT_DOCUMENT_CODE_ACTION: types.CodeActionOptions(code_action_kinds=kinds)}
    for method, handler in handlers.items():
        server.feature(method, options.get(method))(handler)

    def add_command(name: str) -> None:
        @server.command(f"greenloop.{name}")
        async def command(*arguments: Any) -> object:
            return await server.folders.execute(name, arguments)

    for name in COMMANDS:
        add_command(name)
    return server


async def _listen(server: Server) -> None:
    # Whatever else prints, only the protocol reaches the real stdout.
    stdout = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    server.protocol.set_writer(StdoutWriter(stdout))
    reader = StdinReader(sys.stdin.fileno())
    work = run_async(threading.Event(), reader, server.protocol, None, server.report_server_error)
    listening = asyncio.ensure_future(work)
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, listening.cancel)
    try:
        await listening
    finally:
        await server.leave()


def serve() -> NoReturn:
    sys.setswitchinterval(0.001)  # a busy worker thread must not hold up a hover
    asyncio.run(_listen(build()))
    sys.exit(1)
