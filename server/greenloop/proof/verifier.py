"""The proof as the loop sees it: a baseline, a verdict on each attempt, and one on the whole."""

import asyncio
from collections.abc import Sequence

from greenloop.checkers.formatter import formatted
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Problem, Refused
from greenloop.core.findings import Baseline, Finding, still_failing
from greenloop.core.plan import DoneWhen, Request, Task
from greenloop.core.verdict import Proof, Validation
from greenloop.core.words import some
from greenloop.proof import guard
from greenloop.proof.baseline import Before, take_baseline
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import not_passing
from greenloop.proof.confined_tests import ConfinedTestFinder
from greenloop.proof.decision import describe
from greenloop.proof.done_when import NO_SUCH_DIAGNOSTIC, shortfalls, unmet
from greenloop.proof.guard import FileRoles
from greenloop.proof.guard.inspection import asks_for_test_changes
from greenloop.proof.pipeline import Prover
from greenloop.proof.workbench import SandboxWorkbench, stack
from greenloop.runner.ids import covers, file_of
from greenloop.runner.results import Strategy
from greenloop.workspace.secrets import is_secret


class PatchVerifier:
    def __init__(self, checks: Checks) -> None:
        self.checks, self.snapshot = checks, checks.base.digest
        self._finder = ConfinedTestFinder(checks)
        # Until the baseline has shown which files hold tests, only what is forbidden is refused.
        lenient = Request(kind="verify", allow_test_changes=True)
        untested = Before(lenient, FileRoles(checks.base, (), checks.settings.pytest_args))
        self.prover = Prover(checks, self._finder, untested)

    async def baseline(self, request: Request) -> Baseline:
        before = await take_baseline(self.checks, self._finder, request)
        self.checks.runner.start_standby_on_demand(before.tests.libraries)
        self.prover = Prover(self.checks, self._finder, before)
        return before.as_baseline()

    def workbench(self, done: Patch) -> SandboxWorkbench:
        return SandboxWorkbench(self.prover, done)

    def stack(self, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
        return stack(self.checks.base, done, edits)

    async def format(self, done: Patch, edits: Sequence[Edit]) -> Sequence[Edit]:
        if not self.checks.settings.format:
            return edits
        before, runner = self.checks.base.with_edits(done.edits), self.checks.runner
        resolved = before.patch(edits).edits
        await runner.sync(before)
        launch_for = runner.environment.launch_for
        return [await formatted(launch_for(edit.path), before, edit) for edit in resolved]

    def protected(self, path: str) -> Problem | None:
        try:
            real = self.checks.base.resolve(path)
        except Refused as refusal:
            return refusal
        if "*" in real:
            return Problem(f"{path} is a pattern, not a file.")
        if is_secret(real):
            return Problem(f"{real} holds secrets.")
        before = self.prover.before
        return before.roles.protected(real, before.request.allow_test_changes)

    def is_forbidden(self, patch: Patch) -> bool:
        """Whether the guard alone rules the patch out, so that no test need run."""
        return bool(self.prover.refused(self.prover.inspect(patch).objections))

    async def validate(self, task: Task, done: Patch, patch: Patch) -> Validation:
        return await validate(self.prover, task, done, patch)

    async def prove(self, patch: Patch, tasks: Sequence[Task]) -> Proof:
        return await self.prover.prove(patch, tasks)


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
    regressions = [finding for finding in comparison.regressions if finding not in missed]
    for name in meant_to_fail:
        regressions = [f for f in regressions if not (covers(name, f.id) or covers(f.id, name))]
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
    return [each for each in missed if each.id in before.failures or each.id in run.errors]


def _rejection(before: Before, objections: Sequence[guard.Objection]) -> Validation | None:
    """If the user's goal itself calls for other tests, no retry can do better, so they decide."""
    refused = [each for each in objections if each.is_refused(before.request.allow_test_changes)]
    if not refused:
        return None
    findings = tuple(each.finding() for each in refused)
    is_called_for = asks_for_test_changes(before.goal)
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
