"""Whether a task's done-when holds in a trial."""

from collections.abc import Container

from greenloop.checks.suite import Suite, covers
from greenloop.checks.trial import Trial
from greenloop.core.findings import Finding
from greenloop.core.plan import DoneWhen

_UNKNOWN = "There is no diagnostic"


def unmet(message: str) -> Finding:
    return Finding(source="greenloop", id="done-when", kind="unmet", message=message)


def is_the_plans_fault(finding: Finding) -> bool:
    """The done-when names what does not exist, so no retry can help."""
    return finding.kind == "unmet" and finding.message.startswith(_UNKNOWN)


def shortfalls(
    goal: DoneWhen, trial: Trial, before: Suite, diagnostics: Container[str]
) -> list[Finding]:
    """`diagnostics` are the ids of those that were there without the patch."""
    match goal.kind:
        case "tests_pass":
            return trial.not_passing(goal.items)
        case "test_fails":
            return [f for name in goal.items if (f := _not_a_new_failure(name, trial, before))]
        case "diagnostic_gone":
            return [
                trial.remaining.get(name) or unmet(f"{_UNKNOWN} {name}.")
                for name in goal.items
                if name in trial.remaining or name not in diagnostics
            ]
        case "path_exists" | "path_absent":
            wanted, paths = goal.kind == "path_exists", trial.snapshot.entries
            return [
                unmet(f"{name} {'does not exist' if wanted else 'still exists'}.")
                for name in goal.items
                if any(covers(name.rstrip("/"), path) for path in paths) != wanted
            ]


def _not_a_new_failure(name: str, trial: Trial, before: Suite) -> Finding | None:
    if any(covers(name, test) for test in before.results):
        return unmet(f"{name} is not a new test.")
    # A test of a name that does not exist yet fails at its import, which counts.
    failing = [f for f in trial.suite.findings if covers(name, f.id) or covers(f.id, name)]
    if not failing:
        ran = any(covers(name, test) for test in trial.suite.results)
        return unmet(f"{name} {'does not fail without the change' if ran else 'does not exist'}.")
    return next((finding for finding in failing if finding.kind == "syntax"), None)
