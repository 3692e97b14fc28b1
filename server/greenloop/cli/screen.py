"""What the terminal shows of checks and runs."""

import textwrap
from collections.abc import Iterable, Sequence

from greenloop.cli.annotations import Annotations, defused, write_job_summary
from greenloop.cli.output import Output, styled
from greenloop.core import events
from greenloop.core.findings import Finding
from greenloop.core.narration import narrate
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.core.words import headline, printable
from greenloop.history.run_report import NOT_CHECKED, plan_report, proof_lines
from greenloop.history.summary import Json, check_summary, open_findings
from greenloop.session import events as session_events
from greenloop.session.terminal_wording import ADVICE, consent_line, described, next_step
from greenloop.workspace.diffs import split_at_lf
from greenloop.workspace.text import bare

_DIFF_COLOURS = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
_TOLD_OTHERWISE = (events.Started, events.Ended, events.Settled, events.Proved, events.Looked)


class Screen(Output):
    def __init__(self, as_json: bool, github: Annotations | None = None) -> None:
        super().__init__(as_json, defused if github else str)
        self._github = github

    def show(self, event: session_events.SessionEvent) -> None:
        match event:
            case session_events.CheckStarted():
                self.status("Checking")
            case session_events.TestFailed(finding):
                self.status(f"Checking; {finding.id} fails")
            case session_events.WholeRunAdvanced(how_far) if how_far:
                self.status(f"Running the whole suite: {how_far}")
            case session_events.CheckFinished(check_id, result):
                self._check_result(result, check_summary(result, check_id, ADVICE))
            case session_events.Warmed():
                self.status("Watching for changes")
            case session_events.RunProgressed(step, run):
                self.show_step(step, run)

    def show_step(self, event: events.Event, state: RunState) -> None:
        role, text = narrate(event, state)
        if isinstance(event, events.Spent):
            self._cost = f"  ({state.usage})"
        if isinstance(event, events.Progress | events.Spent) and self._has_a_spinner:
            self.status(text if isinstance(event, events.Progress) else "Working")
        elif not isinstance(event, _TOLD_OTHERWISE):
            self.note(text, role)
        if isinstance(event, events.Surveyed):
            for line in described(event.baseline.targets[:5], detail=False):
                self.note(f"  {line}")
        elif isinstance(event, events.Attempted) and event.attempt.validation:
            self.note(f"  {headline(event.attempt.output.output, 300)}")

    def stopped(self, summary: Json) -> None:
        if not self.json(summary):
            self._stop_spinner()
            words = self._escape(summary["summary"])
            outcome = f"{summary['outcome']}: "
            self._err.print(styled((outcome, "bold red"), printable(words)))
            self._annotate(summary, (), ())

    def _annotate(self, summary: Json, findings: Sequence[Finding], proof: Sequence[str]) -> None:
        if self._github:
            write_job_summary(summary, findings, proof)
            for line in self._github.lines(findings, summary):
                print(line, flush=True)

    def _outcome(self, summary: Json, findings: Sequence[Finding], proof: Sequence[str]) -> None:
        if summary["outcome"] in ("error", "cancelled"):
            self.stopped(summary)
        else:
            self.verdict(summary)
            self._annotate(summary, findings, proof)

    def _diff(self, diff: str) -> None:
        self._stop_spinner()
        if not (self._may_colour and self._out.is_terminal):
            print(diff, end="", flush=True)  # byte for byte, so that `git apply` takes it
            return
        for line in split_at_lf(diff):
            style = next((s for mark, s in _DIFF_COLOURS.items() if line.startswith(mark)), "")
            self.print(bare(line), style)

    def _check_result(self, result: CheckResult, summary: Json) -> None:
        if not self.json(summary):
            for line in described(result.findings, detail=True):
                self.print(line)
            if result.disagreement:
                self.print(result.disagreement, "yellow")
            self._outcome(summary, result.findings, ())

    def run_result(self, state: RunState, summary: Json) -> None:
        if self.json(summary):
            return
        proven, request = state.holds, state.request
        if state.answer:
            self.print(str(state.answer))
            summary = summary | {"summary": NOT_CHECKED}
        if state.outcome == "planned" and state.plan:
            self.page(summary, plan_report(state.plan))
        if summary["diff"] and (request.kind != "verify" or request.pins or request.only):
            if not proven:
                self.print("The best attempt, which is not proven:", "bold")
            self._diff(summary["diff"])
        if state.outcome in ("failed", "rejected"):
            new = [finding for finding in open_findings(state) if not finding.consent]
            new = [f for f in new if not f.old or request.require_green]
            for line in described(new, detail=False):
                self.print(line)
        for item in state.consents:
            self.print(consent_line(item))
        if state.message:
            self.print("In the executor's own words:", "bold")
            self.print(textwrap.indent(state.message, "  │ ", lambda _: True))
        details = []
        if state.proof and (proven or request.kind == "verify"):
            details = proof_lines(state.proof, state)[1:]
        self._outcome(summary, open_findings(state), details)
        for line in details:
            self.print(f"  {line}")
        if state.usage.tokens:
            self.print(f"  Cost: {state.usage}.")
        behaviour = state.proof.behaviour if state.proof and proven else None
        if behaviour and (behaviour.unpinned or behaviour.survivors):
            self.print(f"For tests that pin these calls: greenloop pin {state.run_id}", "dim")
        if step := next_step(state, summary):
            self.print(step, "dim")

    def diff_and_words(self, summary: Json) -> None:
        if not self.json(summary):
            self._diff(summary["diff"])
            self.print(summary["summary"])

    def listing(self, summary: Json, lines: Iterable[str]) -> None:
        if not self.json(summary):
            for line in lines:
                self.print(line)

    def page(self, summary: Json, markdown: str) -> None:
        if self.json(summary):
            return
        self._stop_spinner()
        if self._out.is_terminal:
            from rich.markdown import Markdown

            self._out.print(Markdown(markdown, hyperlinks=False), soft_wrap=False)
        else:
            print(markdown.rstrip())
