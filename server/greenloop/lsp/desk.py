"""All that the server keeps for one workspace folder, and the status that sums it up."""

from greenloop.core.findings import TESTS
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.core.words import count
from greenloop.lsp.background import Background
from greenloop.lsp.client import inert
from greenloop.lsp.folder import Folder
from greenloop.lsp.runs import Execute, Runs
from greenloop.workspace.snapshot import Snapshot


class Desk:
    def __init__(self, folder: Folder, execute: Execute) -> None:
        self.folder = folder
        self.runs = Runs(folder, execute)
        self.background = Background(folder, self.runs)
        self._status: object = None
        self._title: tuple[object, str] = (None, "")
        self._passed_over: RunState | None = None
        folder.on_checked = self._checked
        folder.on_status = self.runs.on_change = self._send_status

    def _checked(self, result: CheckResult, snapshot: Snapshot) -> None:
        self.background.checked(result, snapshot)
        # A goal that the user has left waiting must not hide what their later saves find.
        state = self.runs.waiting
        moved_on = state and state.request.goal and state.snapshot != snapshot.digest
        hides = state and (result.outcome != "passed" or state.plan is None)
        self._passed_over = state if moved_on and hides else None

    def offer_title(self) -> str:
        """Worked out once for each run, since code actions ask on every move of the cursor."""
        offer = self.runs.offer
        if offer and self._title[0] is not offer:
            self._title = offer, inert(self.background.title(offer))
        return self._title[1]

    def _send_status(self) -> None:
        state, text, detail = self._sum_up()
        run = next((run.state for run in self.runs.asked_for), self.runs.waiting)
        status = {
            "folder": self.folder.uri,
            "state": state,
            "text": inert(text),
            "detail": inert(detail),
            "run_id": run.run_id if run else None,
            "warm": self.folder.is_warm,
        }
        if status != self._status:
            self._status = status
            self.folder.client.notify("status", status)

    def _sum_up(self) -> tuple[str, str, str]:
        folder, result = self.folder, self.folder.result
        if self.runs.asked_for:
            doing = self.runs.doing(self.runs.asked_for[0].id)
            return (
                "running",
                doing.partition(":")[0] if doing.startswith("Task") else "working",
                doing,
            )
        if folder.is_checking:
            return "checking", "checking", "Running the tests that the change can affect"
        state = None if self.runs.waiting is self._passed_over else self.runs.waiting
        if state and self.runs.offer and not (result and result.syntax_error):
            return "fix_ready", "fix ready", self.offer_title()
        if state and state.outcome in ("planned", "blocked"):
            text = "plan ready" if state.outcome == "planned" else "needs you"
            return "waiting", text, state.summary
        if result is None:
            if folder.checks_on_save:
                return "idle", "greenloop", "Save a file to run its tests"
            return "off", "off", "Checks on save are off"
        if result.syntax_error:
            return "syntax_error", "syntax error", result.summary
        if result.outcome in ("error", "unproven"):
            return (
                "error",
                "set-up problem" if result.outcome == "error" else "no tests",
                result.summary,
            )
        findings = folder.board.findings
        if tests := sum(f.source == TESTS or f.kind == "test" for f in findings):
            return "failing", f"{tests} failing", result.summary
        if findings:
            return "failing", count(len(findings), "diagnostic"), result.summary
        return "green", "green", result.summary

    async def close(self) -> None:
        await self.runs.close()
        await self.folder.close()
