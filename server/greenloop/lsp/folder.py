"""One workspace folder in the editor: shows what its session reports."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from greenloop.core.errors import GreenloopError, with_advice
from greenloop.core.findings import TESTS
from greenloop.daemon.server import serve_for
from greenloop.history.summary import check_summary
from greenloop.lsp.client import Client, Level, inert
from greenloop.lsp.diagnostics import Diagnostics
from greenloop.lsp.documents import Document, Documents, path_of
from greenloop.lsp.positions import Locations
from greenloop.lsp.runs import Execute, RunView
from greenloop.lsp.suite import SuiteView
from greenloop.lsp.traces import TraceView
from greenloop.lsp.wording import ADVICE
from greenloop.session import events
from greenloop.session.session import Session
from greenloop.session.views import MANY_FAILURES, aside_of, status_of


class Folder:
    def __init__(self, uri: str, client: Client, documents: Documents, execute: Execute) -> None:
        self.uri, self.client, self.execute = uri, client, execute
        spelled = Path(to_fs_path(uri) or "")
        self.session = Session(spelled, live=True)
        self.state, self.project = self.session.state, self.session.project
        self.locations = Locations(self.project.root, spelled, documents)
        self.diagnostics = Diagnostics(client, self.locations, self.state)
        self.runs = RunView(uri, client, self.state, execute)
        self.suite = SuiteView(uri, client, self.locations, self.state)
        self.pressed: dict[str, tuple[str, int]] = {}  # By run: its last button, and the turn.
        self.busy: set[str] = set()  # The runs whose last button is still at work.
        self.walks = 0  # How many are open.
        self.configured = asyncio.Event()
        self._latest_configuration: object = None
        self._warned: set[str] = set()
        self._status: object = None
        self._slow_test = ""
        self._traces = TraceView(client, self.locations, self.state)
        self.session.editor_can_show(
            client.shows_hints, client.shows_lenses or client.shows_coverage
        )
        self.session.subscribe(self._show)
        self._serving_others = asyncio.create_task(serve_for(self.session))

    async def configure(self, pushed: dict[str, Any], user: dict[str, Any]) -> None:
        """`pushed` is what the editor sent unasked. One that can be asked has the last word."""
        self._latest_configuration = this = object()
        asked: Any = None
        if self.client.configuration:
            params = types.ConfigurationParams([types.ConfigurationItem(self.uri, "greenloop")])
            with contextlib.suppress(JsonRpcException, TimeoutError):
                request = self.client.server.workspace_configuration_async(params)
                asked = next(iter(await asyncio.wait_for(request, 5)), None)
        if this is not self._latest_configuration:  # A later answer is on its way.
            return
        layer = {**pushed, **(asked if isinstance(asked, dict) else {})}
        layer.pop("trace", None)  # This is the language client's own setting.
        self.session.configure(layer, user)
        self.configured.set()

    def saved(self, path: str, delay: float) -> None:
        if self.configured.is_set():
            self.session.saved([path], delay)
        else:
            self.client.spawn(self._saved_once_configured(path, delay))

    async def _saved_once_configured(self, path: str, delay: float) -> None:
        await self.configured.wait()
        self.saved(path, delay)

    def open_file(self, uri: str | None) -> tuple[str, Document]:
        file = path_of(uri or "")
        path = file and self.locations.relative(file)
        if not (path and (document := self.locations.document(path))):
            raise GreenloopError("A line needs the `uri` of a file that is open. Open it first.")
        return path, document

    def function_at(self, path: str, line: int) -> events.FunctionCoverage | None:
        """`line` is counted in the editor's text."""
        covered = self.state.coverage.get(path)
        if covered is None:
            return None
        then = self.locations.tracker(covered.snapshot, path).line_then(line)
        return covered.function_at(then) if then else None

    def _show(self, event: events.SessionEvent) -> None:
        match event:
            case events.TestEnded(result):
                self.suite.test_ended(result.test)
                if result.test != self._slow_test:
                    return
            case events.BufferChanged(path, is_saved=True) if self.diagnostics.concern(path):
                self.diagnostics.publish()  # The text that the marks belong to may be back.
            case events.BufferChanged() | events.UserEdited() | events.FilesSaved():
                return  # These come with every keystroke, and change nothing that we show.
            case events.DiskChanged():
                return
            case events.TestIsSlow(test):
                self._slow_test = test
            case events.RunRestored(run) | events.PartlyUndone(run):
                self.runs.send_tree(run)
            case events.CheckStarted():
                self.diagnostics.expect_failures()
            case events.TestFailed():
                self.diagnostics.publish_soon()
                if not self.state.is_checking and len(self.state.findings) > MANY_FAILURES:
                    return  # The status counts them all, so it waits for the verdict.
            case events.CheckFinished():
                self._show_verdict(event)
            case events.TypingChecked(result):
                self.suite.verdict_changed()
                self.diagnostics.publish()
                summary = check_summary(result, "", ADVICE) | {"kind": "typing", "run_id": None}
                self.client.notify("verdict", summary | {"folder": self.uri})
            case events.RunProgressed(run_event, run):
                self.runs.progressed(run_event, run, self.session.runs.cancel)
            case events.RunFinished(run):
                self.runs.finished(run)
            case events.Warned(problem):
                self._warn_once(with_advice(str(problem), problem.remedies, ADVICE))
            case (
                events.SettingsChanged()
                | events.ChecksSwitched()
                | events.CheckersHidden()
                | events.CulpritsFound()
                | events.DifferencesFound()
            ):
                self.diagnostics.publish()
        self._send_status()
        self._traces.send_news()

    def _show_verdict(self, event: events.CheckFinished) -> None:
        result = event.result
        if event.snapshot:
            self.diagnostics.publish()
        self.suite.verdict_changed()
        summary = check_summary(result, event.check_id, ADVICE)
        if result.outcome == "error":
            self._warn_once(summary["summary"])
        elif unplaced := next((f for f in result.findings if not f.has_a_place), None):
            name = "" if unplaced.source == TESTS else f"{unplaced.id}: "
            self._warn_once(name + unplaced.message)
        if result.needs and result.remedies:
            self.client.spawn(self._ask_for_access_once())
        if result.disagreement:
            self.client.tell(result.disagreement, Level.Warning)
        self.client.notify("verdict", summary | {"folder": self.uri})

    async def _ask_for_access_once(self) -> None:
        """Afterwards the question is behind the status, for whoever wants it."""
        asked = self.project.tree.cache / "asked-for-access"
        if not asked.exists():
            asked.touch()
            await self.execute("grant", {"uri": self.uri})

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.client.tell(text, Level.Warning)

    def _send_status(self) -> None:
        status, (aside, about_it) = status_of(self.state), aside_of(self.state)
        run = next(iter(self.state.requested_runs), self.state.waiting)
        params = {
            "folder": self.uri,
            "state": status.kind,
            "text": inert(status.label),
            "detail": inert(with_advice(status.detail, status.remedies, ADVICE)),
            "run_id": run.run_id if run else None,
            "aside": inert(aside),
            "aside_detail": inert(about_it),
            "warm": self.state.is_warm,
            "settled": status.is_settled,
        }
        if params != self._status:
            self._status = params
            self.client.notify("status", params)

    async def close(self) -> None:
        self.diagnostics.close()
        self._serving_others.cancel()
        await asyncio.wait([self._serving_others])
        await self.session.close()
