"""Judges one attempt at one task."""

import asyncio
from collections.abc import Sequence

from greenloop.core.edits import Patch
from greenloop.core.findings import Finding, consents_in, still_failing
from greenloop.core.plan import DoneWhen, Intent, Task
from greenloop.core.verdict import Validation
from greenloop.core.words import some
from greenloop.proof import guard
from greenloop.proof.baseline import Before
from greenloop.proof.comparison import not_passing
from greenloop.proof.decision import describe
from greenloop.proof.done_when import NO_SUCH_DIAGNOSTIC, shortfalls, unmet
from greenloop.proof.pipeline import Prover
from greenloop.runner.ids import covers, file_of
from greenloop.runner.results import Strategy

_SLOW_SUITE_SECONDS = 3
_OF_TESTS = ("test-change", "lost-test")


async def validate(
    prover: Prover, task: Task, done: Patch, patch: Patch, intends: Sequence[Intent]
) -> Validation:
    edited = sorted({change.path for change in set(patch.changes) ^ set(done.changes)})
    if outside := [path for path in edited if not task.may_edit(path)]:
        message = f"{task.id} may not edit {some(outside)}."
        return _failure([Finding(source="greenloop", id="scope", kind="scope", message=message)])

    inspection = await asyncio.to_thread(prover.inspect, patch)
    if rejection := _rejection(prover, patch, inspection.objections, (), intends):
        return rejection

    goal = task.done_when or DoneWhen(kind="tests_pass")
    if not edited and not goal.items:
        return _failure([unmet("The attempt changed nothing.")])
    if missed := await _early_failures(prover, goal, patch):
        return _failure(missed)

    comparison = await prover.compare(patch)
    observed = (await prover.observe_tampering(patch)).objections
    if rejection := _rejection(prover, patch, observed, comparison.lost, intends):
        return rejection

    missed = shortfalls(goal, prover.before, comparison, prover.sides(patch).patched)
    meant_to_fail = goal.items if goal.kind == "test_fails" else ()
    regressions = [finding for finding in comparison.regressions if finding not in missed]
    for name in meant_to_fail:
        regressions = [f for f in regressions if not (covers(name, f.id) or covers(f.id, name))]
    if missed:
        return _failure([*missed, *regressions])
    if regressions:
        reason = f"Its own goal is met, but something else broke: {describe(regressions)}"
        return Validation(status="partial", reason=reason, findings=tuple(regressions))
    if comparison.runs.after.denied:  # The proof will ask the user, as no retry could help.
        return Validation(status="success", reason="nothing that could run broke")
    if goal.kind == "red_to_green" and (idle := await _passing_anyway(prover, goal, patch)):
        return _failure(idle)
    if not meant_to_fail and (differences := await prover.unwanted_differences(patch, intends)):
        return _failure(differences)
    return Validation(status="success", reason=f"{goal.in_brief}; nothing else broke")


async def _passing_anyway(prover: Prover, goal: DoneWhen, patch: Patch) -> list[Finding]:
    """Some of the named tests may pin what stays as it is, but one must need the change."""
    fixed = (await prover.evidence(patch, goal.items)).red_to_green.fixed
    if any(covers(name, test) for name in goal.items for test in fixed):
        return []
    return [unmet(f"{some(goal.items)} does not fail without the change, so it shows nothing.")]


async def _early_failures(prover: Prover, goal: DoneWhen, patch: Patch) -> list[Finding]:
    """Most wrong attempts show in the named tests, long before the whole suite has run."""
    before = prover.before.tests
    names_tests = goal.kind == "tests_pass" and all("::" in name for name in goal.items)
    if not names_tests or before.seconds < _SLOW_SUITE_SECONDS or prover.has_compared(patch):
        return []
    run = await prover.checks.run_patched(prover.sides(patch).patched, goal.items, Strategy.WARM)
    # Alone, a test may fail for want of its neighbours, so only an old failure is sure to be real.
    missed = not_passing(run, goal.items)
    return [each for each in missed if each.id in before.failures or each.id in run.errors]


def _rejection(
    prover: Prover,
    patch: Patch,
    objections: Sequence[guard.Objection],
    lost: Sequence[Finding],
    intends: Sequence[Intent],
) -> Validation | None:
    """What a goal may well call for goes to the user at once. The rest is turned back."""
    permissions = prover.permissions(patch)
    refused = list(filter(permissions.refuses, objections))
    findings = (*permissions.refused(refused), *lost)
    if not findings:
        return None
    if not _is_for_the_user(findings, prover.before, intends):
        return _failure(findings)
    are_tests = all(item.kind in _OF_TESTS for item in consents_in(findings))
    what = "a change to existing tests" if are_tests else "a change that needs your consent"
    reason = f"The patch makes {what}. {refused[0] if refused else lost[0].message}"
    return Validation(status="failure", reason=reason, ask=True, findings=findings)


def _is_for_the_user(
    findings: Sequence[Finding], before: Before, intends: Sequence[Intent]
) -> bool:
    if not before.request.goal or not all(finding.consent for finding in findings):
        return False
    if "changed_expectations" in intends:
        return True
    # Unless a goal says so, it never calls for bending a failing test or for getting rid of one.
    failing = {file_of(finding.id) for finding in before.tests.findings}
    return not any(
        item.kind in _OF_TESTS and item.path in failing for item in consents_in(findings)
    )


def _failure(findings: Sequence[Finding]) -> Validation:
    reason = describe(findings)
    if tests := still_failing(findings):
        reason = f"{tests}: {reason}"
    retry = any(finding.code != NO_SUCH_DIAGNOSTIC for finding in findings)
    return Validation(status="failure", reason=reason, retry=retry, findings=tuple(findings))
