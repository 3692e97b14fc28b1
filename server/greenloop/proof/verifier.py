"""The proof as the loop sees it: a baseline, a verdict on each attempt, and one on the whole."""

import asyncio
from collections.abc import Sequence

from greenloop.checkers.formatter import formatted
from greenloop.core.behaviour import SlipMaker
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Conflict, Problem, Refused
from greenloop.core.findings import Baseline, Finding
from greenloop.core.plan import Intent, Request, Task
from greenloop.core.verdict import Proof, Validation
from greenloop.proof.baseline import summarise, take_baseline
from greenloop.proof.checks import Checks
from greenloop.proof.evidence import probes_for
from greenloop.proof.guard import FileRoles
from greenloop.proof.pipeline import Prover
from greenloop.proof.validation import ask_for_packages, validate
from greenloop.proof.workbench import SandboxWorkbench, hidden_files, stack
from greenloop.runner.manifests import declare
from greenloop.runner.workshop import Workshop
from greenloop.workspace.merge import rebase
from greenloop.workspace.secrets import is_secret


class PatchVerifier:
    def __init__(self, checks: Checks, slips: SlipMaker) -> None:
        self.checks, self.snapshot, self._slips = checks, checks.base.digest, slips
        self.prover: Prover  # The baseline makes it.

    async def baseline(self, request: Request) -> Baseline:
        before = await take_baseline(self.checks, request)
        self.checks.runner.start_standby_on_demand(before.tests.libraries)
        self.prover = Prover(self.checks, before, self._slips)
        return summarise(self.checks, before)

    async def begin(self, patch: Patch) -> None:
        """Starts the whole run with a patch that is known already, to go on beside the baseline."""
        checks = self.checks
        if checks.is_isolated and checks.settings.proof != "affected":
            roles = FileRoles(checks.base, (), checks.settings.pytest_args)
            probes = await asyncio.to_thread(probes_for, patch, roles)
            checks.begin(checks.base.with_edits(patch.edits), probes)

    def workbench(self, done: Patch, draft: Patch | None = None) -> SandboxWorkbench:
        if not (done.changes or (draft and draft.changes)):  # No edit of the search's is left.
            self.checks.run_inventions(False)
        return SandboxWorkbench(self.prover, done, self._edits_of(draft, done) if draft else ())

    def _edits_of(self, draft: Patch, done: Patch) -> tuple[Edit, ...]:
        """The user may have edited the files before resuming. If that clashes, their text wins."""
        base = self.checks.base
        try:
            drafted = base.with_edits(rebase(draft, base).edits)
        except Conflict as conflict:
            self.checks.say(f"The unfinished edits are left out. {conflict}")
            return ()
        return tuple(base.with_edits(done.edits).patch_to(drafted).edits)

    def stack(self, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
        return stack(self.checks.base, done, edits)

    async def complete(self, done: Patch, edits: Sequence[Edit]) -> Sequence[Edit]:
        before, runner = self.checks.base.with_edits(done.edits), self.checks.runner
        edits = before.patch(edits).edits
        if self.checks.settings.format:
            await runner.sync(before)
            launch_for = runner.environment.launch_for
            edits = [await formatted(launch_for(edit.path), before, edit) for edit in edits]
        if not (packages := self.prover.before.request.packages):
            return edits
        whole = [*done.edits, *edits]
        python = (each.path for each in whole if each.path.endswith(".py"))
        is_for_tests = not any(map(self.prover.before.roles.is_source, python))
        async with await self.open_workshop() as workshop:
            return [*edits, *await declare(workshop, whole, packages, is_for_tests)]

    async def open_workshop(self, is_confined: bool = True) -> Workshop:
        hidden = hidden_files(self.prover)
        return await Workshop.open(self.checks.setup, self.checks.base, hidden, is_confined)

    def ask_for_packages(self, requirements: Sequence[str]) -> Validation | None:
        return ask_for_packages(self.checks, self.prover.before.request, requirements)

    def settle_for(self, patch: Patch, left: Sequence[Finding]) -> Baseline | None:
        before, comparison = self.prover.before, self.prover.pipeline(patch).comparison
        if comparison is None or comparison.regressions or not all(f.is_a_remark for f in left):
            return None
        mended = tuple(f for f in before.targets if f.id not in comparison.checkers.remaining)
        if not mended or not all(each.is_a_remark for each in before.targets):
            return None
        before.targets, before.given_up = mended, len(before.targets) - len(mended)
        return summarise(self.checks, before)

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
        if before.request.goal:  # It may need a new test or setting. The guard judges the edit.
            return None
        return before.roles.protected(real, before.request.tests_may_change)

    async def validate(
        self, task: Task, done: Patch, patch: Patch, intends: Sequence[Intent], is_last: bool
    ) -> Validation:
        verdict = await validate(self.prover.pipeline(patch), task, done, intends, is_last)
        shown = map(SandboxWorkbench(self.prover, done).as_shown, verdict.findings)
        return verdict.model_copy(update={"findings": tuple(shown)})

    async def prove(
        self, patch: Patch, tasks: Sequence[Task], intends: Sequence[Intent] = ()
    ) -> Proof:
        return await self.prover.pipeline(patch).prove(tasks, intends)

    def knows_behaviour(self, patch: Patch) -> bool:
        return self.prover.pipeline(patch).behaviour is not None
