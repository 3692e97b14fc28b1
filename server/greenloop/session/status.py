"""A view of the state: the one line that sums a workspace up."""

from typing import Literal, NamedTuple

from greenloop.core.actions import Action
from greenloop.core.findings import TESTS
from greenloop.core.words import count
from greenloop.session.state import State

Kind = Literal[
    "idle",
    "off",
    "checking",
    "green",
    "failing",
    "syntax_error",
    "error",
    "running",
    "fix_ready",
    "waiting",
]


class Status(NamedTuple):
    kind: Kind
    label: str
    detail: str
    remedies: tuple[Action, ...] = ()


def status_of(state: State) -> Status:
    if state.requested_runs:
        progress = state.progress[state.requested_runs[0].run_id]
        return Status("running", progress.place or "working", str(progress))
    if state.is_checking:
        return Status("checking", "checking", "Running the tests that the change can affect")

    run, verdict = None if state.latest_is_outdated else state.waiting, state.verdict
    if run and state.offer and not (verdict and verdict.syntax_error):
        return Status("fix_ready", "fix ready", state.offer_title)
    if run and run.outcome == "planned":
        return Status("waiting", "plan ready", run.summary)
    if run and run.outcome == "blocked":
        return Status("waiting", "needs you", run.summary, run.remedies)

    if verdict is None and state.checks_on_save:
        return Status("idle", "greenloop", "Save a file to run its tests")
    if verdict is None:
        return Status("off", "off", "Checks on save are off")
    if verdict.syntax_error:
        return Status("syntax_error", "syntax error", verdict.summary)
    if verdict.outcome == "error":
        return Status("error", "set-up problem", verdict.summary, verdict.remedies)
    if verdict.outcome == "unproven":
        return Status("error", "no tests", verdict.summary)
    findings = [found.finding for found in state.findings.values()]
    if tests := sum(finding.source == TESTS or finding.kind == "test" for finding in findings):
        return Status("failing", f"{tests} failing", verdict.summary)
    if findings:
        return Status("failing", count(len(findings), "diagnostic"), verdict.summary)
    return Status("green", "green", verdict.summary)
