"""A view of the state: the lines to mark in each file."""

from collections import defaultdict
from dataclasses import dataclass

from greenloop.core.findings import TESTS, Finding, checker_of
from greenloop.session.state import Found, State
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Mark:
    """All the findings that share a line and a cause."""

    line: int
    findings: tuple[Finding, ...]
    snapshot: Snapshot  # The line is counted in these files.
    raised_here: bool = False  # It is on the project's line that raised, and not on the test's.
    is_culprit: bool = False  # It is on the line of the user's edit that breaks tests.

    @property
    def is_test(self) -> bool:
        return self.findings[0].source == TESTS and not self.is_culprit


def marks_of(state: State) -> dict[str, list[Mark]]:
    groups: dict[tuple[str, int, bool, str], list[Found]] = defaultdict(list)
    for found in state.findings.values():
        finding = found.finding
        is_hidden = finding.is_a_remark and checker_of(finding.source) in state.hidden_checkers
        if is_hidden or not finding.path:
            continue
        cause = finding.code if finding.source == TESTS else finding.id
        groups[finding.path, finding.line, False, cause].append(found)
        if finding.frames and finding.frames[-1].path != finding.path:
            groups[finding.frames[-1].path, finding.frames[-1].line, True, cause].append(found)

    marks: dict[str, list[Mark]] = defaultdict(list)
    for culprit, snapshot in state.culprits:
        marks[culprit.path].append(Mark(culprit.line, (culprit,), snapshot, is_culprit=True))
    for (path, line, raised_here, _), members in groups.items():
        findings = tuple(found.finding for found in members)
        marks[path].append(Mark(line, findings, members[0].snapshot, raised_here))
    return dict(marks)
