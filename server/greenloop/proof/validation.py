"""Judges one attempt at one task, by the same steps as a proof but without its evidence."""

import asyncio
from collections.abc import Sequence

from greenloop.core.edits import Patch
from greenloop.core.findings import Finding, still_failing
from greenloop.core.plan import DoneWhen, Task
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


async def validate(prover: Prover, task: Task, done: Patch, patch: Patch) -> Validation:
    edited = sorted({change.path for change in set(patch.changes) ^ set(done.changes)})
    if outside := [path for path in edited if not task.may_edit(path)]:
        message = f"{task.id} may not edit {some(outside)}."
        return _failure([Finding(source="greenloop", id="scope", kind="scope", message=message)])

    inspection = await asyncio.to_thread(prover.inspect, patch)
    if rejection := _rejection(prover.before, inspection.objections):
        return rejection

    goal = task.done_when or DoneWhen(kind="tests_pass")
    if not edited and not goal.items:
        return _failure([unmet("The attempt changed nothing.")])
    missed, _ = await prover.excuse_confined(await _early_failures(prover, goal, patch))
    if missed:
        return _failure(missed)

    comparison = await prover.compare(patch)
    if rejection := _rejection(prover.before, (await prover.observe_tampering(patch)).objections):
        return rejection

    found = shortfalls(goal, prover.before, comparison, prover.sides(patch).patched)
    missed, _ = await prover.excuse_confined(found)
    meant_to_fail = goal.items if goal.kind == "test_fails" else ()
    regressions = [
        finding
        for finding in comparison.regressions
        if finding not in missed
        and not any(covers(name, finding.id) or covers(finding.id, name) for name in meant_to_fail)
    ]
    if missed or comparison.lost:
        return _failure([*missed, *regressions])
    if regressions:
        reason = f"Its own goal is met, but something else broke: {describe(regressions)}"
        return Validation(status="partial", reason=reason, findings=tuple(regressions))
    return Validation(status="success", reason=f"{goal.in_brief}; nothing else broke")


async def _early_failures(prover: Prover, goal: DoneWhen, patch: Patch) -> list[Finding]:
    """Most wrong attempts show in the named tests, long before the whole suite has run."""
    before = prover.before.tests
    names_tests = goal.kind == "tests_pass" and all("::" in name for name in goal.items)
    if not names_tests or before.seconds < _SLOW_SUITE_SECONDS or prover.has_compared(patch):
        return []
    run = await prover.checks.run_patched(prover.sides(patch).patched, goal.items, Strategy.WARM)
    # Alone, a test may fail for want of its neighbours, so only an old failure is sure to be real.
    missed = not_passing(run, goal.items)
    return [
        finding for finding in missed if finding.id in before.failures or finding.id in run.errors
    ]


def _rejection(before: Before, objections: Sequence[guard.Objection]) -> Validation | None:
    """If the user's goal itself calls for other tests, no retry can do better, so they decide."""
    refused = [each for each in objections if each.is_refused(before.request.allow_test_changes)]
    if not refused:
        return None
    findings = tuple(each.finding() for each in refused)
    is_called_for = guard.asks_for_test_changes(before.goal)
    if before.request.goal and not is_called_for:
        # A goal may change what passing tests pin. It never calls for bending a failing one.
        failing = {file_of(finding.id) for finding in before.tests.findings}
        is_called_for = all(o.severity == "expectation" and o.path not in failing for o in refused)
    if is_called_for and all(each.needs_consent for each in refused):
        reason = f"The goal calls for a change to existing tests. {refused[0]}"
        return Validation(status="failure", reason=reason, ask=True, findings=findings)
    return _failure(findings)


def _failure(findings: Sequence[Finding]) -> Validation:
    reason = describe(findings)
    if tests := still_failing(findings):
        reason = f"{tests}: {reason}"
    retry = any(finding.code != NO_SUCH_DIAGNOSTIC for finding in findings)
    return Validation(status="failure", reason=reason, retry=retry, findings=tuple(findings))
