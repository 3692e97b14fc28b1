"""What this editor can do, reduced to plain flags, and the ways of speaking to it."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable, Coroutine, Iterable, Mapping
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from greenloop.core.words import headline, printable
from greenloop.lsp.documents import Documents

_REFRESH_AGAIN = 2  # seconds

log = logging.getLogger(__name__)
Level = types.MessageType


def inert(text: str) -> str:
    """One line with no link in it: VS Code follows `[text](command:…)` even in a notification."""
    return headline(" ".join(printable(text).split()), 600).replace("](", "] (")


class Client:
    def __init__(self, server: LanguageServer, options: Mapping[str, object]) -> None:
        self.server = server
        encoding = types.PositionEncodingKind(server.workspace.position_encoding)
        self.documents = Documents(encoding.value)
        self._tasks: set[asyncio.Task[Any]] = set()

        def has(path: str) -> Any:
            found: Any = server.client_capabilities
            for name in path.split("."):
                found = getattr(found, name, None)
            return found

        self.configuration = bool(has("workspace.configuration"))
        self.applies_edits = bool(has("workspace.apply_edit"))
        operations = has("workspace.workspace_edit.resource_operations") or ()
        self.file_operations = "create" in operations and "delete" in operations
        # Neovim takes versioned edits without saying so; whoever can create files must take them.
        says_so = bool(has("workspace.workspace_edit.document_changes"))
        self.versioned_edits = says_so or self.file_operations
        self.progress = bool(has("window.work_done_progress"))
        self.asks = has("window.show_message") is not None
        self.shows_documents = bool(has("window.show_document.support"))
        self.action_literals = bool(has("text_document.code_action.code_action_literal_support"))
        self.markdown = "markdown" in (has("text_document.hover.content_format") or ())
        self.refreshes_lenses = bool(has("workspace.code_lens.refresh_support"))
        self.refreshes_hints = bool(has("workspace.inlay_hint.refresh_support"))
        self.shows_hints = has("text_document.inlay_hint") is not None
        self.shows_lenses = has("text_document.code_lens") is not None
        self.saves_clean_files = options.get("savesCleanFiles") is True
        self.syncs_all_files = options.get("syncsAllFiles") is True
        self.asks_text = options.get("asksText") is True
        self.shows_reviews = options.get("showsReviews") is True
        self.shows_runs = options.get("showsRuns") is True
        self.shows_panels = options.get("showsPanels") is True
        self.shows_sides = options.get("showsSides") is True
        self.walks = options.get("walks") is True
        self.shows_tests = options.get("showsTests") is True
        self.shows_coverage = options.get("showsCoverage") is True
        self.watched_run: str | None = None  # The user is looking at it, so it needs no pop-up.
        self._second_refresh: asyncio.TimerHandle | None = None

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("a task of the server failed", exc_info=task.exception())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self.server.protocol.notify(f"greenloop/{method}", params)

    def log(self, text: str) -> None:
        self.server.window_log_message(types.LogMessageParams(Level.Log, printable(text)))

    def tell(self, text: str, level: Level = Level.Info) -> None:
        self.server.window_show_message(types.ShowMessageParams(level, f"greenloop: {inert(text)}"))

    async def ask(self, text: str, buttons: Iterable[str], level: Level = Level.Warning) -> str:
        """The button that the user presses, if any. An editor that cannot ask is only told."""
        actions = [types.MessageActionItem(button) for button in buttons]
        if self.asks and actions:
            params = types.ShowMessageRequestParams(level, f"greenloop: {inert(text)}", actions)
            with contextlib.suppress(JsonRpcException):
                chosen = await self.server.window_show_message_request_async(params)
                return chosen.title if chosen else ""
        self.tell(text, level)
        return ""

    async def ask_text(self, prompt: str, is_secret: bool = False) -> str | None:
        """None if the user backs out; empty if this editor has no way to ask."""
        if not self.asks_text:
            return ""
        try:
            question = {"prompt": inert(prompt), "secret": is_secret}
            answer = await self.server.protocol.send_request_async("greenloop/ask", question)
        except JsonRpcException:
            return ""
        return answer.strip() or None if isinstance(answer, str) else None

    async def show(self, path: Path) -> None:
        with contextlib.suppress(JsonRpcException):
            params = types.ShowDocumentParams(path.as_uri(), take_focus=True)
            show = self.server.window_show_document_async
            if self.shows_documents and (await show(params)).success:
                return
        self.tell(f"Open {path}")

    def refresh_lenses(self) -> None:
        if self.refreshes_lenses:
            self.server.workspace_code_lens_refresh(None)

    def refresh_hints(self) -> None:
        """VS Code does not hear this while it is fetching hints, so it is said again later."""
        if not self.refreshes_hints:
            return
        refresh = self.server.workspace_inlay_hint_refresh
        refresh(None)
        if self._second_refresh:
            self._second_refresh.cancel()
        self._second_refresh = asyncio.get_running_loop().call_later(_REFRESH_AGAIN, refresh, None)


class Progress:
    """One progress bar. Reports that come before the editor has made it are not lost."""

    def __init__(self, client: Client, title: str, cancel: Callable[[], object]) -> None:
        self._bars, self._token = client.server.work_done_progress, secrets.token_hex(8)
        self._latest, self._is_shown, self._has_ended = title, False, False
        if client.progress:
            client.spawn(self._begin(cancel))

    async def _begin(self, cancel: Callable[[], object]) -> None:
        try:
            await self._bars.create_async(self._token)
        except JsonRpcException:
            return
        message = inert(self._latest)
        begin = types.WorkDoneProgressBegin("greenloop", cancellable=True, message=message)
        self._bars.begin(self._token, begin)
        self._bars.tokens[self._token].add_done_callback(lambda _: cancel())
        self._is_shown = True
        if self._has_ended:
            self.end(self._latest)

    def report(self, text: str) -> None:
        self._latest = text
        if self._is_shown:
            self._bars.report(self._token, types.WorkDoneProgressReport(message=inert(text)))

    def end(self, text: str) -> None:
        self._latest, self._has_ended = text, True
        if self._is_shown:
            self._bars.end(self._token, types.WorkDoneProgressEnd(message=inert(text)))
