"""What the terminal shows: results on stdout, progress on stderr, colour only for a person."""

import functools
import json
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

from greenloop.cli.annotations import Annotations, defused, write_job_summary
from greenloop.cli.wording import ADVICE, consent_line, next_step
from greenloop.core import events
from greenloop.core.findings import TESTS, Finding, group_by_cause
from greenloop.core.narration import narrate
from greenloop.core.state import RunState
from greenloop.core.verdict import FULFILLED, CheckResult
from greenloop.core.words import clip, count, headline, printable
from greenloop.history.run_report import NOT_CHECKED, plan_report, proof_lines
from greenloop.history.summary import Json, check_summary, open_findings
from greenloop.session import events as session_events
from greenloop.session.views import MANY_FAILURES
from greenloop.workspace.diffs import split_at_lf
from greenloop.workspace.text import bare

if TYPE_CHECKING:  # It is slow to import, and a program that asks for JSON never needs it.
    from rich.console import Console
    from rich.status import Status
    from rich.text import Text

_MOST_FINDINGS = 20
_COLOURS = dict.fromkeys(FULFILLED, "green")
_COLOURS |= dict.fromkeys(("unproven", "blocked"), "yellow")
_DIFF_COLOURS = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}


class Screen:
    def __init__(self, as_json: bool, github: Annotations | None = None) -> None:
        self._as_json, self._github = as_json, github
        for stream in (sys.stdout, sys.stderr):
            # Windows would give a pipe a code page, in which a diff may not apply.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
        self._is_silent = as_json and not sys.stderr.isatty()
        self._spinner: Status | None = None
        self._cost = ""

    @functools.cached_property
    def _out(self) -> "Console":
        return _console(stderr=False)

    @functools.cached_property
    def _err(self) -> "Console":
        return _console(stderr=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_spinner()

    def _stop_spinner(self) -> None:
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def _print(self, text: str, style: str = "") -> None:
        self._stop_spinner()
        text = defused(text) if self._github else text
        if self._out.is_terminal:
            self._out.print(_text((printable(text), style)))
        else:
            print(printable(text), flush=True)

    def _json(self, summary: Json) -> bool:
        if self._as_json:
            self._stop_spinner()
            print(json.dumps(summary), flush=True)
        return self._as_json

    def note(self, text: str, role: str = "") -> None:
        text = defused(text) if self._github else text
        if not self._is_silent:
            self._err.print(_text((f"[{role}] " if role else "", "dim"), printable(text)))

    def status(self, text: str) -> None:
        if not self._is_silent and self._err.is_terminal:
            room = max(self._err.width - len(self._cost) - 6, 20)
            line = _text(printable(headline(text, room)) + self._cost)
            if self._spinner is None:
                self._spinner = self._err.status(line)
                self._spinner.start()
            self._spinner.update(line)

    def show(self, event: session_events.SessionEvent) -> None:
        match event:
            case session_events.CheckStarted():
                self.status("Checking")
            case session_events.TestFailed(finding):
                self.status(f"Checking; {finding.id} fails")
            case session_events.WholeRunAdvanced(how_far) if how_far:
                self.status(f"Running the whole suite: {how_far}")
            case session_events.CheckFinished(check_id, result):
                self.check_result(result, check_summary(result, check_id, ADVICE))
            case session_events.Warmed():
                self.status("Watching for changes")
            case session_events.RunProgressed(step, run):
                self.show_step(step, run)

    def show_step(self, event: events.Event, state: RunState) -> None:
        role, text = narrate(event, state)
        if isinstance(event, events.Spent):
            self._cost = f"  ({state.usage})"
        if isinstance(event, events.Progress | events.Spent) and self._err.is_terminal:
            self.status(text if isinstance(event, events.Progress) else "Working")
        elif not isinstance(event, events.Started | events.Ended | events.Settled | events.Proved):
            self.note(text, role)
        if isinstance(event, events.Surveyed):
            for line in _described(event.baseline.targets[:5], detail=False):
                self.note(f"  {line}")
        elif isinstance(event, events.Attempted) and event.attempt.validation:
            self.note(f"  {headline(event.attempt.output.output, 300)}")

    def stopped(self, summary: Json) -> None:
        if not self._json(summary):
            self._stop_spinner()
            words = defused(summary["summary"]) if self._github else summary["summary"]
            outcome = f"{summary['outcome']}: "
            self._err.print(_text((outcome, "bold red"), printable(words)))
            self._annotate((), summary)

    def _annotate(
        self, findings: Sequence[Finding], summary: Json, proof: Sequence[str] = ()
    ) -> None:
        if self._github:
            write_job_summary(summary, findings, proof)
            for line in self._github.lines(findings, summary):
                print(line, flush=True)

    def _outcome(
        self, summary: Json, findings: Sequence[Finding], proof: Sequence[str] = ()
    ) -> None:
        if summary["outcome"] in ("error", "cancelled"):
            self.stopped(summary)
        else:
            colour = _COLOURS.get(summary["outcome"], "red")
            self._print(f"{summary['outcome']}: {summary['summary']}", f"bold {colour}")
            self._annotate(findings, summary, proof)

    def _diff(self, diff: str) -> None:
        self._stop_spinner()
        if not self._out.is_terminal:
            print(diff, end="", flush=True)  # byte for byte, so that `git apply` takes it
            return
        for line in split_at_lf(diff):
            style = next((s for mark, s in _DIFF_COLOURS.items() if line.startswith(mark)), "")
            self._print(bare(line), style)

    def check_result(self, result: CheckResult, summary: Json) -> None:
        if not self._json(summary):
            for line in _described(result.findings, detail=True):
                self._print(line)
            if result.disagreement:
                self._print(result.disagreement, "yellow")
            self._outcome(summary, result.findings)

    def run_result(self, state: RunState, summary: Json) -> None:
        if self._json(summary):
            return
        proven = state.holds
        if state.answer:
            self._print(str(state.answer))
            summary = summary | {"summary": NOT_CHECKED}
        if state.outcome == "planned" and state.plan:
            self.page(summary, plan_report(state.plan))
        if summary["diff"] and (
            state.request.kind != "verify" or state.request.pins or state.request.only
        ):
            if not proven:
                self._print("The best attempt, which is not proven:", "bold")
            self._diff(summary["diff"])
        if state.outcome in ("failed", "rejected"):
            new = [finding for finding in open_findings(state) if not finding.consent]
            new = [f for f in new if not f.old or state.request.require_green]
            for line in _described(new, detail=False):
                self._print(line)
        for item in state.consents:
            self._print(consent_line(item))
        if state.message:
            self._print("In the executor's own words:", "bold")
            self._print(textwrap.indent(state.message, "  │ ", lambda _: True))
        details = []
        if state.proof and (proven or state.request.kind == "verify"):
            details = proof_lines(state.proof, state)[1:]
        self._outcome(summary, open_findings(state), details)
        for line in details:
            self._print(f"  {line}")
        if state.usage.tokens:
            self._print(f"  Cost: {state.usage}.")
        behaviour = state.proof.behaviour if state.proof and proven else None
        if behaviour and (behaviour.unpinned or behaviour.survivors):
            self._print(f"For tests that pin these calls: greenloop pin {state.run_id}", "dim")
        if step := next_step(state, summary):
            self._print(step, "dim")

    def diff_and_words(self, summary: Json) -> None:
        if not self._json(summary):
            self._diff(summary["diff"])
            self._print(summary["summary"])

    def listing(self, summary: Json, lines: Iterable[str]) -> None:
        if not self._json(summary):
            for line in lines:
                self._print(line)

    def page(self, summary: Json, markdown: str) -> None:
        if self._json(summary):
            return
        self._stop_spinner()
        if self._out.is_terminal:
            from rich.markdown import Markdown

            self._out.print(Markdown(markdown, hyperlinks=False), soft_wrap=False)
        else:
            print(markdown.rstrip())


def _console(stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, soft_wrap=True, highlight=False)


def _text(*parts: str | tuple[str, str]) -> "Text":
    """A part may come with its style. None is read as markup."""
    from rich.text import Text

    return Text.assemble(*parts)


def _described(findings: Sequence[Finding], detail: bool) -> list[str]:
    groups, lines = [[finding] for finding in findings], []
    if sum(finding.source == TESTS for finding in findings) > MANY_FAILURES:
        groups = group_by_cause(findings)
    for finding, *alike in groups[:_MOST_FINDINGS]:
        lines.append(f"{finding} (and {len(alike):,} more like it)" if alike else str(finding))
        if detail:
            lines += [
                f"    {line}" for line in clip(finding.message, 1200).rstrip().split("\n")[1:12]
            ]
            beyond = [frame for frame in finding.frames if frame.path != finding.path][-3:]
            lines += [f"    at {frame.path}:{frame.line} {frame.function}" for frame in beyond]
    more = sum(map(len, groups[_MOST_FINDINGS:]))
    if more > 0:
        lines.append(f"… and {count(more, 'more finding')}; --json lists all.")
    return lines
