"""The proof, as a row of steps. Each takes frozen values and returns one."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from greenloop.core.edits import Patch
from greenloop.core.findings import TESTS, Finding
from greenloop.core.plan import Task
from greenloop.core.verdict import Proof
from greenloop.proof import guard
from greenloop.proof.baseline import Before
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison, compare, run_both_sides
from greenloop.proof.confined_tests import ConfinedTest, ConfinedTestFinder
from greenloop.proof.decision import Facts, decide
from greenloop.proof.done_when import aims_of, unmet
from greenloop.proof.evidence import gather_evidence
from greenloop.proof.original_tests import Tampering, observe_tampering
from greenloop.proof.reruns import Rerunner


class Prover:
    """Proves patches against one baseline.

    The costly steps are done once for each content, so the run that judged the last attempt also
    serves the final proof.
    """

    def __init__(self, checks: Checks, finder: ConfinedTestFinder, before: Before) -> None:
        self.checks, self.before, self._finder = checks, before, finder
        self._rerunner = Rerunner(checks)
        self._last_inspected: tuple[Patch, guard.Inspection] | None = None
        self._comparisons: dict[str, Comparison] = {}
        self._tampering: dict[str, Tampering] = {}

    async def prove(self, patch: Patch, tasks: Sequence[Task]) -> Proof:
        checks, before, sides = self.checks, self.before, self.sides(patch)

        # 1. Read the patch for anything that would weaken the checks.
        inspection = await asyncio.to_thread(self.inspect, patch)
        facts = Facts(inspection.objections, self.refused(inspection.objections))
        if not patch.changes:
            facts = replace(facts, unmet=[unmet("Nothing was changed.")])
        if facts.against:
            return decide(facts)

        # 2 to 4. Run both sides, compare them, and run the doubtful tests again.
        comparison = await self.compare(patch)

        # 5. Run the original tests, if the patch has edited them.
        tampering = await self.observe_tampering(patch)
        comparison = replace(comparison, flaky=[*comparison.flaky, *tampering.flaky])
        objections = [*inspection.objections, *tampering.objections]
        facts = Facts(objections, self.refused(objections), comparison)
        if facts.refused:
            return decide(facts)

        # 6. Check that it does what it was meant to.
        aims = aims_of(before, tasks)
        missed, excused = await self.excuse_confined(aims.unmet(comparison, sides.patched))
        facts = replace(facts, aims=aims, unmet=missed)
        facts = replace(facts, confinement_notes=self._confinement_notes(facts.against))
        if facts.against:
            return decide(facts)

        # 7. Find the tests that the confinement kept from judging it.
        confined = await self._confined_tests(comparison, excused)
        blocking = [each for each in confined if each.is_affected_by(patch)]
        facts = replace(facts, confined=confined, blocking=blocking)

        # 8. Gather the evidence for it, and decide.
        evidence = await gather_evidence(checks, before.roles, patch, sides, comparison)
        objections += evidence.special_cases
        return decide(replace(facts, evidence=evidence, objections=objections))

    async def compare(self, patch: Patch) -> Comparison:
        sides = self.sides(patch)
        if sides.patched.digest not in self._comparisons:
            inspection = await asyncio.to_thread(self.inspect, patch)
            runs = await run_both_sides(self.checks, self.before, sides)
            comparison = compare(runs, inspection, sides.tests_may_change)
            comparison = await self._rerunner.rerun_doubtful(comparison, sides, inspection)
            self._comparisons[sides.patched.digest] = comparison
        return self._comparisons[sides.patched.digest]

    def has_compared(self, patch: Patch) -> bool:
        return self.sides(patch).patched.digest in self._comparisons

    async def observe_tampering(self, patch: Patch) -> Tampering:
        digest = self.sides(patch).patched.digest
        if digest not in self._tampering:
            found = self.inspect(patch), await self.compare(patch)
            tampering = await observe_tampering(self.checks, self.before.roles, patch, *found)
            self._tampering[digest] = tampering
        return self._tampering[digest]

    def sides(self, patch: Patch) -> Sides:
        base, roles = self.checks.base, self.before.roles
        tests_only = base.with_edits(e for e in patch.edits if not roles.is_source(e.path))
        allowed = self.before.request.allow_test_changes
        return Sides(base, base.with_edits(patch.edits), tests_only, allowed)

    def inspect(self, patch: Patch) -> guard.Inspection:
        last = self._last_inspected
        if last is None or last[0] != patch:
            last = patch, guard.inspect(patch, self.before.roles, self.before.goal)
            self._last_inspected = last
        return last[1]

    def refused(self, objections: Sequence[guard.Objection]) -> list[Finding]:
        allowed = self.before.request.allow_test_changes
        return [each.finding() for each in objections if each.is_refused(allowed)]

    async def excuse_confined(
        self, missed: Sequence[Finding]
    ) -> tuple[list[Finding], list[ConfinedTest]]:
        """Sets apart the tests that no patch could make pass under confinement."""
        old = {finding.id: finding for finding in self.before.tests.findings}
        unchanged = [old[f.id] for f in missed if f.id in old and f.code == old[f.id].code]
        excused = [*self.before.confined_targets, *await self._finder.among(unchanged)]
        return [f for f in missed if all(f.id != each.test for each in excused)], excused

    async def _confined_tests(
        self, comparison: Comparison, excused: Sequence[ConfinedTest]
    ) -> list[ConfinedTest]:
        diff = comparison.tests
        old_ids = {diff.earlier_ids.get(finding.id, finding.id) for finding in diff.old}
        if not self.checks.known:  # Then the flaky ones have been seen to pass confined.
            old_ids -= set(comparison.flaky)
        failures = [finding for finding in comparison.runs.before.findings if finding.id in old_ids]
        for test in comparison.absent:
            failures.append(Finding(source=TESTS, id=test, kind="test", code="skipped", message=""))
        found = {each.test: each for each in await self._finder.among(failures)}
        # A test that the patch was meant to fix matters, whatever it runs.
        found |= {each.test: replace(each, touched=None) for each in excused}
        return list(found.values())

    def _confinement_notes(self, against: Sequence[Finding]) -> list[str]:
        """A patch is never run unconfined, so whether that would help can only be hinted at."""
        notes = [self.checks.runner.environment.launch.confinement]
        settings = (self._finder.likely_setting(f) for f in against if f.source == TESTS)
        if setting := next(filter(None, settings), None):
            notes.append(f"If the change needs what the confinement keeps from it, see {setting}.")
        return notes
