"""What a patch was meant to achieve, and whether it has."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenloop.core.findings import TESTS, Finding
from greenloop.core.plan import DoneWhen, Task
from greenloop.proof.baseline import Before
from greenloop.proof.candidate import Candidate
from greenloop.proof.comparison import Comparison
from greenloop.runner.ids import covers
from greenloop.runner.results import TestRun
from greenloop.workspace.snapshot import Snapshot

NO_SUCH_DIAGNOSTIC = "no-such-diagnostic"  # The plan is at fault, so no retry can help.


def unmet(message: str, code: str = "") -> Finding:
    return Finding(source="greenloop", id="done-when", kind="unmet", code=code, message=message)


def shortfalls(candidate: Candidate, goal: DoneWhen, comparison: Comparison) -> list[Finding]:
    """Why one task's done-when does not hold."""
    before, after = candidate.before, comparison.after
    match goal.kind:
        case "tests_pass" | "red_to_green":
            return comparison.not_passing(goal.items)
        case "test_fails":
            found = (_why_no_new_failure(name, before.tests, after) for name in goal.items)
            return [finding for finding in found if finding]
        case "diagnostic_gone":
            known = {finding.id for finding in (*before.diagnostics, *before.targets)}
            remaining = comparison.checkers.remaining
            return [
                remaining.get(name) or unmet(f"There is no diagnostic {name}.", NO_SUCH_DIAGNOSTIC)
                for name in goal.items
                if name in remaining or name not in known
            ]
        case "path_exists" | "path_absent":
            must_exist = dict.fromkeys(goal.items, goal.kind == "path_exists")
            return _wrong_paths(must_exist, candidate.patched)


def _wrong_paths(must_exist: dict[str, bool], patched: Snapshot) -> list[Finding]:
    return [
        unmet(f"{name} {'does not exist' if wanted else 'still exists'}.")
        for name, wanted in must_exist.items()
        if any(covers(name.rstrip("/"), path) for path in patched.entries) != wanted
    ]


def _why_no_new_failure(name: str, before: TestRun, after: TestRun) -> Finding | None:
    if any(covers(name, test) for test in before.results):
        return unmet(f"{name} is not a new test.")
    # A test of a name that does not exist yet fails at its import, which counts.
    failing = [f for f in after.findings if covers(name, f.id) or covers(f.id, name)]
    if not failing:
        ran = any(covers(name, test) for test in after.results)
        return unmet(f"{name} {'does not fail without the change' if ran else 'does not exist'}.")
    return next((finding for finding in failing if finding.kind == "syntax"), None)


@dataclass(frozen=True)
class Aims:
    """What the whole patch must achieve: the run's targets, and every task's done-when."""

    tests: Sequence[str] = ()  # These must pass.
    new_tests: Sequence[str] = ()  # These must also fail without the change.
    diagnostics: Sequence[Finding] = ()  # These must be gone.
    unknown_diagnostics: Sequence[Finding] = ()  # No check of ours reports these.
    paths: Sequence[tuple[str, bool]] = ()  # Each comes with whether it must exist.
    given_up: int = 0  # So many diagnostics are left as they are.

    def unmet(self, comparison: Comparison, patched: Snapshot) -> list[Finding]:
        remaining = comparison.checkers.remaining
        left = [remaining[finding.id] for finding in self.diagnostics if finding.id in remaining]
        return comparison.not_passing(self.tests) + left + _wrong_paths(dict(self.paths), patched)


def aims_of(before: Before, tasks: Sequence[Task]) -> Aims:
    goals = [task.done_when for task in tasks if task.done_when]

    def named(kind: str) -> list[str]:
        return [name for goal in goals if goal.kind == kind for name in goal.items]

    new_tests = [*named("test_fails"), *named("red_to_green")]
    failing = [target.id for target in before.targets if target.source == TESTS]
    wanted_gone = {*(target.id for target in before.targets), *named("diagnostic_gone")}
    path_goals = [goal for goal in goals if goal.kind in ("path_exists", "path_absent")]
    others = [target for target in before.targets if target.source != TESTS]
    return Aims(
        tests=[*failing, *new_tests, *named("tests_pass")],
        new_tests=new_tests,
        diagnostics=[finding for finding in before.diagnostics if finding.id in wanted_gone],
        unknown_diagnostics=[finding for finding in others if finding not in before.diagnostics],
        paths=[(name, goal.kind == "path_exists") for goal in path_goals for name in goal.items],
        given_up=before.given_up,
    )
