"""One workspace folder in the editor: its settings, its checks on save, and its status."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from greenloop import api
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding, checker_of
from greenloop.core.verdict import CheckResult
from greenloop.lsp.board import Board
from greenloop.lsp.client import Client, Level
from greenloop.lsp.documents import Documents
from greenloop.lsp.places import Places
from greenloop.workspace.snapshot import Snapshot

AUTO_SAVE_DELAY = 0.75
_BATCH_SECONDS = 0.1  # the first failure is published at once, and the rest this often


class Folder:
    def __init__(self, uri: str, client: Client, documents: Documents) -> None:
        self.uri, self.client = uri, client
        spelled = Path(to_fs_path(uri) or "")
        self.places = Places(spelled.resolve(), spelled, documents)
        self.project = api.Project(spelled, buffers=self.places.buffers)
        self.board = Board(client, self.places)
        self.watcher = api.Watcher(self.project, self)
        self.settings = Settings()
        self.configured = asyncio.Event()
        self.result: CheckResult | None = None
        self.on_checked: Callable[[CheckResult, Snapshot], None] | None = None
        self.on_status: Callable[[], None] | None = None
        self.is_checking = self.is_warm = False
        self.toggled: bool | None = None  # `toggleOnSave`, which lasts until the server stops
        self._said: set[str] = set()
        self._askings = 0
        self._checked: Snapshot | None = None
        self._published_at = 0.0
        self._batch: asyncio.TimerHandle | None = None

    @property
    def checks_on_save(self) -> bool:
        return self.settings.check_on_save if self.toggled is None else self.toggled

    async def configure(self, pushed: dict[str, Any], user: dict[str, Any]) -> None:
        """`pushed` is what the editor sent unasked; one that can be asked has the last word."""
        self._askings += 1
        turn = self._askings
        asked: Any = None
        if self.client.configuration:
            item = types.ConfigurationItem(self.uri, "greenloop")
            with contextlib.suppress(JsonRpcException, TimeoutError):
                request = self.client.server.workspace_configuration_async(
                    types.ConfigurationParams([item])
                )
                asked = next(iter(await asyncio.wait_for(request, 5)), None)
        if turn != self._askings:  # a later answer is on its way
            return
        layer = {**pushed, **(asked if isinstance(asked, dict) else {})}
        layer.pop("trace", None)  # the language client's own
        self.project.editor_settings, self.project.user_settings = layer, user
        self.watcher.reconfigure()
        self._read_settings()
        self.configured.set()

    def _read_settings(self) -> None:
        before, was_on = self.settings, self.checks_on_save
        try:
            self.settings = self.project.settings()
        except GreenloopError as error:
            self.say_once(str(error))
        for warning in self.project.warnings:
            self.say_once(warning)
        self._follow_the_switch(was_on)
        if before.hide_checks != self.settings.hide_checks:
            self.board.hidden = set(map(checker_of, self.settings.hide_checks))
            self.board.publish()
        self._status_changed()

    def say_once(self, problem: str) -> None:
        if problem not in self._said:
            self._said.add(problem)
            self.client.tell(problem, Level.Warning)

    def saved(self, paths: Iterable[str], delay: float = 0) -> None:
        paths = list(paths)
        if not self.configured.is_set():
            self.client.spawn(self._saved_once_configured(paths, delay))
            return
        if any(path.endswith(".toml") for path in paths):
            self._read_settings()
        if self.checks_on_save:
            self.watcher.saved(paths, delay)

    async def _saved_once_configured(self, paths: list[str], delay: float) -> None:
        await self.configured.wait()
        self.saved(paths, delay)

    def toggle(self) -> None:
        self.toggled = not self.checks_on_save
        self._follow_the_switch(not self.toggled)
        self._status_changed()

    def _follow_the_switch(self, was_on: bool) -> None:
        self.watcher.follows_disk = self.checks_on_save
        if was_on and not self.checks_on_save:
            self.watcher.cancel()
            self.board.clear()
            self.result = None

    def _status_changed(self) -> None:
        if self.on_status:
            self.on_status()

    def checking(self, check_id: str) -> None:
        self.is_checking, self.is_warm, self._published_at = True, False, 0
        self._status_changed()

    def failed(self, finding: Finding, snapshot: Snapshot) -> None:
        self.board.add(finding, snapshot)
        if time.monotonic() - self._published_at > _BATCH_SECONDS:
            self._publish()
        elif self._batch is None:
            self._batch = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._publish)

    def _publish(self) -> None:
        if self._batch:
            self._batch.cancel()
        self._batch, self._published_at = None, time.monotonic()
        self.board.publish()

    def checked(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None:
        self.is_checking = False
        self._show(check_id, result, snapshot)
        if snapshot and self.on_checked:
            self.on_checked(result, snapshot)
        self._status_changed()

    def completed(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None:
        self._show(check_id, result, snapshot)
        self._status_changed()

    def _show(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None:
        if result.outcome != "cancelled":
            self.result = result
        if snapshot and not result.syntax_error:
            self._checked = snapshot
            self.board.replace((*result.findings, *result.others), snapshot)
            self._publish()
        if result.outcome == "error":
            self.say_once(result.summary)
        elif pathless := [finding for finding in result.findings if not finding.path]:
            first = pathless[0]
            self.say_once(
                first.message if first.source == TESTS else f"{first.id}: {first.message}"
            )
        if result.disagreement:
            self.client.tell(result.disagreement, Level.Warning)
        self.client.notify("verdict", api.check_summary(result, check_id) | {"folder": self.uri})

    async def blame(self, culprits: Sequence[Finding], digest: str) -> None:
        """Marks the lines of the user's edit that break tests, unless that text is gone."""
        snapshot = self._checked
        if snapshot is None or snapshot.digest != digest:
            snapshot = await self.project.snapshot()
        if snapshot.digest == digest:
            self.board.blame(culprits, snapshot)
            self._publish()

    def ready(self) -> None:
        self.is_warm = True
        self._status_changed()

    async def close(self) -> None:
        self.watcher.cancel(aloud=False)
        self.board.clear()
        await self.watcher.close()
        self.project.close()
