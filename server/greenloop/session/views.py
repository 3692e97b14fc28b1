"""Views of the state: the status line, the lines to mark, and the title of an offer."""

import contextlib
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from greenloop.core.behaviour import Difference
from greenloop.core.edits import Change
from greenloop.core.errors import Action, GreenloopError
from greenloop.core.findings import TESTS, Finding, checker_of, group_by_cause
from greenloop.core.state import RunState
from greenloop.core.words import count
from greenloop.session.state import Found, State
from greenloop.workspace.diffs import hunks, line_mapper
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import read_text, source_of

_OfChecks = Literal["idle", "off", "checking", "green", "failing", "syntax_error", "error"]
Kind = Literal[_OfChecks, "running", "fix_ready", "waiting"]
SETTLED = "A plain run of the whole suite agrees."
NOT_SETTLED = "Not settled: the whole suite has not run on these files as plain pytest would."
MANY_FAILURES = 100  # With more, each cause is marked once, and not each test.
_MOST_CAUSES = 30


class Status(NamedTuple):
    kind: Kind
    label: str
    detail: str
    remedies: tuple[Action, ...] = ()
    is_settled: bool = False


def status_of(state: State) -> Status:
    if state.requested_runs:
        progress = state.progress[state.requested_runs[0].run_id]
        return Status("running", progress.place or "working", str(progress))
    if state.is_checking:
        return Status("checking", "checking", "Running the tests that the change can affect")

    run, verdict = None if state.latest_is_outdated else state.waiting, state.verdict
    has_news = run and verdict and verdict.findings and state.has_moved(run)
    if run and state.offer and not has_news and not (verdict and verdict.syntax_error):
        return Status("fix_ready", "fix ready", title_of_the_offer(state))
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
    detail = f"{verdict.summary} {SETTLED if verdict.settled else NOT_SETTLED}"
    unsaved = ", unsaved" if verdict.unsaved else ""
    if tests := sum(finding.source == TESTS or finding.kind == "test" for finding in findings):
        return Status("failing", f"{tests} failing{unsaved}", detail, (), verdict.settled)
    if findings:
        label = count(len(findings), "diagnostic") + unsaved
        return Status("failing", label, detail, (), verdict.settled)
    label = "green" if verdict.settled else "green so far"
    return Status("green", label + unsaved, detail, (), verdict.settled)


@dataclass(frozen=True)
class Mark:
    """All the findings that share a line and a cause."""

    line: int
    findings: tuple[Finding, ...]
    snapshot: Snapshot  # The line is counted in these files.
    raised_here: bool = False  # It is on the project's line that raised, and not on the test's.
    is_culprit: bool = False  # It is on the line of the user's edit that breaks tests.
    hint: Difference | None = None  # It is on a function that has changed in this way.

    @property
    def can_be_fixed(self) -> bool:
        return not self.is_culprit and self.hint is None

    @property
    def is_test(self) -> bool:
        return self.findings[0].source == TESTS and not self.is_culprit


def marks_of(state: State) -> dict[str, list[Mark]]:
    groups: dict[tuple[str, int, bool, str], list[Found]] = defaultdict(list)
    shown = list(state.findings.values())
    by_cause: list[list[Found]] = []
    failures = [found for found in shown if found.finding.source == TESTS]
    if len(failures) > MANY_FAILURES:
        causes = group_by_cause(found.finding for found in failures)[:_MOST_CAUSES]
        by_cause = [[state.findings[each.id] for each in cause] for cause in causes]
        # The tests of a file that is open keep marks of their own.
        shown = [f for f in shown if f.finding.source != TESTS or f.finding.path in state.buffers]
    for number, members in enumerate(by_cause):
        first = members[0].finding
        place = first.frames[-1] if first.frames else first
        if place.path:
            groups[place.path, place.line, place.path != first.path, f"cause {number}"] = members
    for found in shown:
        finding = found.finding
        is_hidden = finding.is_a_remark and checker_of(finding.source) in state.hidden_checkers
        if is_hidden or not finding.path:
            continue
        cause = finding.code if finding.source == TESTS else finding.id
        groups[finding.path, finding.line, False, cause].append(found)
        if finding.frames and finding.frames[-1].path != finding.path and not by_cause:
            groups[finding.frames[-1].path, finding.frames[-1].line, True, cause].append(found)

    marks: dict[str, list[Mark]] = defaultdict(list)
    for culprit, snapshot in state.culprits:
        marks[culprit.path].append(Mark(culprit.line, (culprit,), snapshot, is_culprit=True))
    for (path, line, raised_here, _), members in groups.items():
        findings = tuple(found.finding for found in members)
        marks[path].append(Mark(line, findings, members[0].snapshot, raised_here))
    if hints := state.hints:
        for each in hints.differences:
            message = f"Since commit {hints.commit[:7]}, {each}. No test pins that."
            hint = Finding(source="behaviour", id=each.call, path=each.path, message=message)
            marks[each.path].append(Mark(each.line, (hint,), hints.snapshot, hint=each))
    return dict(marks)


_TOKEN = re.compile(r"\w+|[-+*/%&|^<>=!]+|\s+|.")


def title_of_the_offer(state: State) -> str:
    """What the proof found is said only while the files are those that it was made on."""
    offer = state.offer
    if offer and state.has_moved(offer):
        return f"Prove again and apply: {_what_changes(offer)}"
    return state.offer_title


def _what_changes(run: RunState) -> str:
    changes = run.patch.changes
    return _in_brief(changes[0]) if len(changes) == 1 else count(len(changes), "file")


def offer_title(run: RunState, state: State) -> str:
    changes, proof = run.patch.changes, run.proof
    if proof is None or not proof.holds:
        return ""
    what = _what_changes(run)
    if run.outcome == "passed":
        return f"Apply change: {what} (no test could show it, and none got worse)"
    if run.outcome != "verified":
        return f"Apply unproven change: {what}"
    facts = f"{count(proof.passed, 'test')} {'passes' if proof.passed == 1 else 'pass'}"
    if proof.warnings:
        facts += f", with {count(len(proof.warnings), 'warning')} to review"
    reverts = run.reverts or all(_restores(c, _unbroken_text(state, c.path)) for c in changes)
    return f"{'Revert your edit' if reverts else 'Apply proven fix'}: {what} ({facts})"


def _unbroken_text(state: State, path: str) -> str | None:
    """A file's text when it last broke nothing."""
    if state.unbroken is None:
        return state.opened_with.get(path)
    with contextlib.suppress(GreenloopError):  # It may have been pruned from the cache.
        return state.unbroken.text(path)
    return None


def _restores(change: Change, earlier: str | None) -> bool:
    if earlier is None or change.before is None or change.after is None:
        return False
    before, after = source_of(change.before), source_of(change.after)
    line_then = line_mapper(after, earlier)
    changed = hunks(before.split("\n"), after.split("\n"))
    lines = [line + 1 for hunk in changed for line in range(hunk.new_start, hunk.new_end)]
    return bool(lines) and all(line_then(line) is not None for line in lines)


def _in_brief(change: Change) -> str:
    sides = (read_text(side, change.path) for side in (change.before, change.after))
    before, after = (side.split("\n") for side in sides)
    changed = hunks(before, after)
    sizes = [(hunk.end - hunk.start, hunk.new_end - hunk.new_start) for hunk in changed]
    if sizes == [(1, 1)]:
        old = _TOKEN.findall(before[changed[0].start])
        new = _TOKEN.findall(after[changed[0].new_start])
        parts = hunks(old, new)
        start, end, new_end = parts[0].start, parts[-1].end, parts[-1].new_end
        while start > 0 and not all(
            "".join(side).strip() for side in (old[start:end], new[start:new_end])
        ):
            start -= 1
        was, now = "".join(old[start:end]).strip(), "".join(new[start:new_end]).strip()
        if max(len(was), len(now)) <= 40:
            return f"`{was}` → `{now}`"
    return change.path
