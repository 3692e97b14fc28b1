"""Shows in the editor what a folder's session reports."""

import asyncio
from typing import get_args

from greenloop.core.errors import with_advice
from greenloop.core.findings import TESTS
from greenloop.daemon.server import serve_for
from greenloop.history.summary import Json, check_summary
from greenloop.lsp.client import Level, inert
from greenloop.lsp.diagnostics import Diagnostics
from greenloop.lsp.folder import Folder
from greenloop.lsp.runs import RunView
from greenloop.lsp.suite import SuiteView
from greenloop.lsp.wording import ADVICE
from greenloop.session import events
from greenloop.session.views import MANY_FAILURES, aside_of, status_of


class FolderView:
    def __init__(self, folder: Folder) -> None:
        self.folder, self._client, self._state = folder, folder.client, folder.state
        self._diagnostics = Diagnostics(folder)
        self._runs, self._suite = RunView(folder), SuiteView(folder)
        self._warned: set[str] = set()
        self._slow_test = ""
        # These are what the editor was last told of.
        self._status: Json = {}
        self._values: events.ValuesSeen | None = None
        self._coverage: dict[str, events.Covered] = {}
        folder.session.subscribe(self._show)
        self._serving_others = asyncio.create_task(serve_for(folder.session))

    def _show(self, event: events.SessionEvent) -> None:
        match event:
            case events.TestEnded(result):
                self._suite.test_ended(result.test)
                if result.test != self._slow_test:
                    return
            case events.BufferChanged(path) if path in self.folder.marks and not event.is_typing:
                self._diagnostics.publish()  # The marks' text may be back, or have another URI.
            case events.BufferChanged() | events.UserEdited() | events.FilesSaved():
                return  # These come with every keystroke, and change nothing that we show.
            case events.TestIsSlow(test):
                self._slow_test = test
            case events.RunRestored(run) | events.PartlyUndone(run):
                self._runs.send_tree(run)
            case events.CheckStarted():
                self._diagnostics.expect_failures()
            case events.TestFailed():
                self._diagnostics.publish_soon()
                if not self._state.is_checking and len(self._state.findings) > MANY_FAILURES:
                    return  # The status counts them all, so it waits for the verdict.
            case events.CheckFinished():
                self._show_verdict(event)
            case events.TypingChecked(result):
                self._suite.verdict_changed()
                self._diagnostics.publish()
                summary = check_summary(result, "", ADVICE) | {"kind": "typing", "run_id": None}
                self.folder.notify("verdict", summary)
            case events.RunProgressed(run_event, run):
                self._runs.progressed(run_event, run)
            case events.RunFinished(run):
                self._runs.finished(run)
            case events.Warned(problem):
                self._warn_once(with_advice(str(problem), problem.remedies, ADVICE))
            case (
                events.SettingsChanged()
                | events.ChecksSwitched()
                | events.CheckersHidden()
                | events.CulpritsFound()
                | events.DifferencesFound()
            ):
                self._diagnostics.publish()
        self._send_status()
        self._send_traces()

    def _show_verdict(self, event: events.CheckFinished) -> None:
        result = event.result
        if event.snapshot:
            self._diagnostics.publish()
        self._suite.verdict_changed()
        summary = check_summary(result, event.check_id, ADVICE)
        if result.outcome == "error":
            self._warn_once(summary["summary"])
        elif unplaced := next((f for f in result.findings if not f.has_a_place), None):
            name = "" if unplaced.source == TESTS else f"{unplaced.id}: "
            self._warn_once(name + unplaced.message)
        if result.needs and result.remedies:
            self._client.spawn(self._ask_for_access_once())
        if result.disagreement:
            self._client.tell(result.disagreement, Level.Warning)
        self.folder.notify("verdict", summary)

    async def _ask_for_access_once(self) -> None:
        """Afterwards the question is behind the status, for whoever wants it."""
        asked = self.folder.project.tree.cache / "asked-for-access"
        if not asked.exists():
            asked.touch()
            await self.folder.execute("grant", {})

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._client.tell(text, Level.Warning)

    def _send_status(self) -> None:
        status, (aside, about_it) = status_of(self._state), aside_of(self._state)
        run = next(iter(self._state.requested_runs), self._state.waiting)
        params = {
            "state": status.kind,
            "text": inert(status.label),
            "detail": inert(with_advice(status.detail, status.remedies, ADVICE)),
            "run_id": run.run_id if run else None,
            "aside": inert(aside),
            "aside_detail": inert(about_it),
            "warm": self._state.is_warm,
            "settled": status.is_settled,
        }
        if params != self._status:
            self._status = params
            self.folder.notify("status", params)

    def _send_traces(self) -> None:
        if self._state.values is not self._values:
            self._values = self._state.values
            self._client.refresh_hints()
        now = dict(self._state.coverage) if self._state.settings.show_coverage else {}
        before, self._coverage = self._coverage, now
        if paths := [path for path in now | before if now.get(path) is not before.get(path)]:
            self._client.refresh_lenses()
        for path in paths if self._client.shows_coverage else ():
            lines: dict[str, list[int]] = {kind: [] for kind in get_args(events.Covering)}
            if covered := now.get(path):
                tracker = self.folder.tracker(covered.snapshot, path)
                for line, covering in covered.lines.items():
                    if line_now := tracker.line_now(line):
                        lines[covering].append(line_now)
            document = self.folder.document(path)
            file = {"uri": self.folder.uri_of(path), "version": document and document.version}
            self._client.notify("coverage", file | lines)

    async def close(self) -> None:
        self._diagnostics.close()
        self._serving_others.cancel()
        await asyncio.wait([self._serving_others])
        await self.folder.session.close()
