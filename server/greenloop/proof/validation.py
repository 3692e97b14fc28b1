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
    missed, _ = await prover.excuse_confined(await _early_failures(prover, goal, patch))
    if missed:
        return _failure(missed)

    comparison = await prover.compare(patch)
    observed = (await prover.observe_tampering(patch)).objections
    if rejection := _rejection(prover, patch, observed, comparison.lost, intends):
        return rejection

    found = shortfalls(goal, prover.before, comparison, prover.sides(patch).patched)
    missed, _ = await prover.excuse_confined(found)
    meant_to_fail = goal.items if goal.kind == "test_fails" else ()
    regressions = [finding for finding in comparison.regressions if finding not in missed]
    for name in meant_to_fail:
        regressions = [f for f in regressions if not (covers(name, f.id) or covers(f.id, name))]
    if missed:
        return _failure([*missed, *regressions])
    if regressions:
        reason = f"Its own goal is met, but something else broke: {describe(regressions)}"
        return Validation(status="partial", reason=reason, findings=tuple(regressions))
    if not meant_to_fail and (differences := await prover.unwanted_differences(patch, intends)):
        return _failure(differences)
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
    return [each for each in missed if each.id in before.failures or each.id in run.errors]


def _rejection(
    prover: Prover,
    patch: Patch,
    objections: Sequence[guard.Objection],
    lost: Sequence[Finding],
    intends: Sequence[Intent],
) -> Validation | None:
    """If the goal itself calls for what needs consent, no retry can do better: the user decides."""
    permissions = prover.permissions(patch)
    refused = list(filter(permissions.refuses, objections))
    findings = (*permissions.refused(refused), *lost)
    if not findings:
        return None
    may_lose_tests = not lost or "changed_expectations" in intends
    if not may_lose_tests or not all(_is_called_for(o, prover.before, intends) for o in refused):
        return _failure(findings)
    are_tests = all(item.kind in ("test-change", "lost-test") for item in consents_in(findings))
    what = "a change to existing tests" if are_tests else "what needs your consent"
    reason = f"The goal calls for {what}. {refused[0] if refused else lost[0].message}"
    return Validation(status="failure", reason=reason, ask=True, findings=findings)


def _is_called_for(objection: guard.Objection, before: Before, intends: Sequence[Intent]) -> bool:
    if not objection.needs_consent or not before.request.goal:
        return False
    if objection.kind == "suppression":
        return "silencing" in intends
    if objection.kind != "test-change":
        return not before.tests.findings or objection.kind == "settings"
    if "changed_expectations" in intends:
        return True
    # Any goal may change what passing tests pin. Unsaid, it never calls for bending a failing one.
    failing = {file_of(finding.id) for finding in before.tests.findings}
    return objection.severity == "expectation" and objection.path not in failing


def _failure(findings: Sequence[Finding]) -> Validation:
    reason = describe(findings)
    if tests := still_failing(findings):
        reason = f"{tests}: {reason}"
    retry = any(finding.code != NO_SUCH_DIAGNOSTIC for finding in findings)
    return Validation(status="failure", reason=reason, retry=retry, findings=tuple(findings))
