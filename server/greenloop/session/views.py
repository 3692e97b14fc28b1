"""Views of the state: the status line, the lines to mark, and the list of tests."""

from collections import defaultdict
from typing import Literal, NamedTuple

from greenloop.core.difference import Difference
from greenloop.core.errors import Action
from greenloop.core.findings import TESTS, Finding, checker_of, group_by_cause
from greenloop.core.verdict import CheckResult
from greenloop.core.words import count, headline, some
from greenloop.runner.ids import family, file_of
from greenloop.session.state import State
from greenloop.source.outline import functions
from greenloop.workspace.snapshot import Snapshot

_OfChecks = Literal["idle", "off", "checking", "green", "failing", "syntax_error", "error"]
Kind = Literal[_OfChecks, "needs_access", "running", "fix_ready", "waiting"]
_CONFIRMED = "A plain run of the whole suite agrees."
_PROVISIONAL = "Provisional: the whole suite has not run on these files."
MANY_FAILURES = 100  # With more, single tests are marked only in the files that are open.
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
    if state.is_checking and state.slow_test:
        name = headline(state.slow_test.rpartition("::")[2], 40)
        return Status("checking", f"{name} is taking long", f"Waiting for {state.slow_test}")
    if state.is_checking and state.how_far and not (state.verdict and state.verdict.is_confirming):
        return Status("checking", f"checking {state.how_far}", "Running the whole suite")
    if state.is_checking:
        detail = "Running the tests that the change is likeliest to break"
        return Status("checking", "checking", detail)

    run, verdict = None if state.latest_is_outdated else state.waiting, state.verdict
    of_checks = _status_of_checks(state)
    has_news = run and verdict and verdict.findings and state.has_moved(run)
    if run and state.offer and not has_news and not (verdict and verdict.syntax_error):
        label = "change ready" if run.request.goal or run.request.pins else "fix ready"
        label = f"{of_checks.label} · {label}" if of_checks.kind == "failing" else label
        return Status("fix_ready", label, state.offer_title)
    if run and run.outcome == "planned":
        return Status("waiting", "plan ready", run.summary)
    if run and run.outcome == "blocked":
        return Status("waiting", "needs you", run.summary, run.remedies)
    return of_checks


def aside_of(state: State) -> tuple[str, str]:
    """What goes on, or has come of, work that nobody asked for: in brief, and in full."""
    for run in state.running.values():
        if run.request.background:
            return "looking for a fix", str(state.progress[run.run_id])
    if state.hints and state.hints.differences:
        number = count(len(state.hints.differences), "difference")
        return f"{number} in behaviour", "No test pins that. The marks are among the problems."
    if state.hints and state.hints.not_compared:
        functions = some(state.hints.not_compared)
        return "behaviour not compared", f"No other inputs could be tried in time on {functions}."
    return "", ""


def _status_of_checks(state: State) -> Status:
    verdict = state.verdict
    if verdict is None and state.checks_on_save:
        return Status("idle", "save to test", "Save a file to run its tests")
    if verdict is None:
        return Status("off", "off", "Checks on save are off")
    if verdict.syntax_error:
        return Status("syntax_error", "syntax error", verdict.summary)
    if verdict.outcome == "error":
        return Status("error", "set-up problem", verdict.summary, verdict.remedies)
    if verdict.outcome == "unproven":
        return Status("error", "no tests", verdict.summary)
    findings = [found.finding for found in state.findings.values()]
    if verdict.outcome == "blocked":
        return Status("needs_access", "tests need access", verdict.summary, verdict.remedies)
    detail = f"{verdict.summary} {_CONFIRMED if verdict.settled else _PROVISIONAL}"
    how_far = f" ({state.how_far})" if state.how_far and verdict.is_confirming else ""
    detail += f" It is running{how_far}." if how_far else ""
    unsaved = ", unsaved" if verdict.unsaved else ""
    if tests := sum(finding.source == TESTS or finding.kind == "test" for finding in findings):
        return Status("failing", f"{tests:,} failed{unsaved}", detail, (), verdict.settled)
    passed = _what_passes(verdict) + how_far
    if findings:  # Many a project has one for months, and its owner still asks about the tests.
        label = count(len(findings), "diagnostic") + unsaved
        label = f"{passed} · {label}" if verdict.passed else label
        return Status("failing", label, detail, (), verdict.settled)
    return Status("green", passed + unsaved, detail, (), verdict.settled)


def _what_passes(verdict: CheckResult) -> str:
    if verdict.settled:
        return f"{verdict.passed:,} passed"
    label = f"{count(verdict.ran, 'likely test')} {'passes' if verdict.ran == 1 else 'pass'}"
    if not verdict.ran:
        label = "no likely tests" if verdict.total else f"{verdict.passed:,} passed so far"
    return f"{label}; confirming" if verdict.is_confirming else label


class Mark(NamedTuple):
    """All the findings that share a line and a cause."""

    line: int
    findings: tuple[Finding, ...]
    snapshot: Snapshot  # The line is counted in these files.
    raised_here: bool = False  # It is on the project's line that raised, and not on the test's.
    is_an_echo: bool = False  # Another mark stands for its cause.
    is_culprit: bool = False  # It is on the line of the user's edit that breaks tests.
    hint: Difference | None = None  # It is on a function that has changed in this way.

    @property
    def can_be_fixed(self) -> bool:
        return not self.is_culprit and self.hint is None

    @property
    def is_test(self) -> bool:
        return self.findings[0].source == TESTS and not self.is_culprit


def marks_of(state: State) -> dict[str, list[Mark]]:
    marks: dict[str, list[Mark]] = defaultdict(list)
    for culprit, snapshot in state.culprits:
        marks[culprit.path].append(Mark(culprit.line, (culprit,), snapshot, is_culprit=True))
    for path, mark in _marks_of_tests(state):
        marks[path].append(mark)
    others = [found for found in state.findings.values() if found.finding.source != TESTS]
    if state.syntax_error and state.syntax_error.finding.id not in state.findings:
        others.append(state.syntax_error)
    for finding, snapshot in others:
        is_hidden = finding.is_a_remark and checker_of(finding.source) in state.hidden_checkers
        if finding.path and not is_hidden:
            marks[finding.path].append(Mark(finding.line, (finding,), snapshot))
    if hints := state.hints:
        for each in hints.differences:
            message = f"Since commit {hints.commit[:7]}, {each}. No test pins that."
            hint = Finding(source="behaviour", id=each.call, path=each.path, message=message)
            marks[each.path].append(Mark(each.line, (hint,), hints.snapshot, hint=each))
    return dict(marks)


def _marks_of_tests(state: State) -> list[tuple[str, Mark]]:
    """Each cause has one mark: where the project raised it, or else on its first test."""
    failures = [f for f, _ in state.findings.values() if f.source == TESTS and f.has_a_place]
    are_many = len(failures) > MANY_FAILURES
    marks = []
    for number, cause in enumerate(group_by_cause(failures)):
        by_place: dict[tuple[str, int], list[Finding]] = defaultdict(list)
        for finding in cause:
            by_place[finding.path, finding.line].append(finding)
        first = by_place[min(by_place)][0]
        raised_here = bool(first.frames) and first.frames[-1].path != first.path
        place = first.frames[-1] if raised_here else first
        is_listed = not are_many or number < _MOST_CAUSES
        if is_listed:
            findings = (first, *(each for each in cause if each is not first))
            snapshot = state.findings[first.id].snapshot
            marks.append((place.path, Mark(place.line, findings, snapshot, raised_here)))
        for (path, line), here in by_place.items():
            has_a_mark = is_listed and (path, line) == (place.path, place.line)
            if path and not has_a_mark and (not are_many or path in state.buffers):
                snapshot = state.findings[here[0].id].snapshot
                marks.append((path, Mark(line, tuple(here), snapshot, is_an_echo=True)))
    return marks


class Ending(NamedTuple):
    status: Literal["passed", "failed", "skipped", "unknown"]
    seconds: float = 0
    failure: Finding | None = None
    output: str = ""  # What it printed, or else why it was skipped.


def ending_of(state: State, test: str) -> Ending:
    """`test` may also be a file that could not be collected."""
    result, found = state.results.get(test), state.findings.get(test)
    seconds = result.seconds if result else 0
    # A finding stands until the verdict, though its test may have passed since.
    has_passed_since = state.is_checking and result and result.status != "failed"
    if found and not has_passed_since:
        return Ending("failed", seconds, found.finding, found.finding.printed)
    if result is None or result.status == "failed":
        return Ending("unknown")
    return Ending(result.status, seconds, None, result.printed or result.note)


def listed_tests(state: State) -> list[str]:
    """The tests in the order of collection, and then the files that could not be collected."""
    failing = (each.id for each, _ in state.findings.values() if each.source == TESTS and each.path)
    return list(dict.fromkeys((*state.tests, *state.results, *failing)))


def lines_of_tests(snapshot: Snapshot, tests: list[str]) -> dict[str, int]:
    """This parses their files. An inherited test or a doctest has no line."""
    defined: dict[str, int] = {}
    for path in set(map(file_of, tests)):
        for each in functions(snapshot.source(path), path) or ():
            defined["::".join((path, *each.classes, each.name))] = each.line
    return {test: defined[family(test)] for test in tests if family(test) in defined}
