"""The proof, as a row of steps. Each takes frozen values and returns one."""

import asyncio
import functools
import time
from collections.abc import Sequence
from dataclasses import replace

from greenloop.config import Settings
from greenloop.core.behaviour import Behaviour, NewTests, SlipMaker
from greenloop.core.difference import Difference
from greenloop.core.edits import Patch
from greenloop.core.findings import Finding
from greenloop.core.plan import Intent, Task
from greenloop.core.verdict import Proof
from greenloop.core.words import some
from greenloop.proof import guard
from greenloop.proof.baseline import Before
from greenloop.proof.behaviour.new_tests import judge_new_tests
from greenloop.proof.behaviour.seeds import KnownTests
from greenloop.proof.behaviour.step import compare_behaviour
from greenloop.proof.behaviour.survivors import slips_in_new_code
from greenloop.proof.checker_comparison import Sides, sides_of
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison, compare, run_both_sides, with_losses
from greenloop.proof.decision import Facts, decide
from greenloop.proof.denial import denial_in
from greenloop.proof.done_when import aims_of, unmet
from greenloop.proof.effects.step import Runners, compare_effects
from greenloop.proof.evidence import Evidence, gather_evidence, probes_for
from greenloop.proof.hidden_findings import hiding_settings, hiding_suppressions
from greenloop.proof.old_failures import not_shown_to_be_old, that_never_began, untried_env_file
from greenloop.proof.original_tests import Tampering, observe_tampering
from greenloop.proof.permissions import Permissions
from greenloop.proof.reruns import Rerunner
from greenloop.proof.safe_fixes import made_by_ruff
from greenloop.runner.confinement import confinement
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.ids import covers, file_of


class Prover:
    """Proves patches against one baseline.

    The costly steps are done once for each content, so the run that judged the last attempt also
    serves the final proof.
    """

    def __init__(self, checks: Checks, before: Before, slips: SlipMaker) -> None:
        self.checks, self.before, self._slips = checks, before, slips
        self._rerunner = Rerunner(checks)
        self.sides = functools.lru_cache(maxsize=2)(self._sides)
        self.inspect = functools.lru_cache(maxsize=2)(self._inspect)
        self._by_ruff: dict[Patch, frozenset[str]] = {}
        self._comparisons: dict[str, Comparison] = {}
        self._tampering: dict[str, Tampering] = {}
        self._evidence: dict[str, tuple[Sequence[str], Evidence]] = {}
        self._behaviour: dict[str, Behaviour] = {}

    async def prove(
        self, patch: Patch, tasks: Sequence[Task], intends: Sequence[Intent] = ()
    ) -> Proof:
        checks, before, sides = self.checks, self.before, self.sides(patch)
        permissions = self.permissions(patch)

        # 1. Read the patch for anything that would weaken the checks.
        inspection = await asyncio.to_thread(self.inspect, patch)
        facts = Facts(inspection.objections, permissions.refused(inspection.objections))
        if not patch.changes:
            return decide(replace(facts, unmet=[unmet("Nothing was changed.")]))
        # If it only lacks consent it is run all the same, so that every item is listed at once.
        if any(finding.consent is None for finding in facts.refused):
            return decide(facts)

        # 2 to 4. Run both sides, compare them, and run the doubtful tests again.
        comparison = await self.compare(patch)

        # 5. Run the original tests and the old settings, if the patch has edited them.
        inspection = await self.inspect_knowing_ruff(patch)
        tampering = await self.observe_tampering(patch)
        comparison = replace(comparison, flaky=[*comparison.flaky, *tampering.flaky])
        objections = tampering.added_to(inspection.objections)
        facts = Facts(objections, permissions.refused(objections), comparison)
        if facts.refused:
            return decide(facts)

        # 6. Check that it does what it was meant to.
        aims = aims_of(before, tasks)
        facts = replace(facts, aims=aims, unmet=aims.unmet(comparison, sides.patched))

        # 7. See whether the confinement has kept tests from judging it.
        denials = {**comparison.runs.after.denied, **dict(comparison.runs.checkers.denied)}
        denial, note = denial_in(checks, denials), self._confinement_note()
        facts = replace(facts, denial=denial, confinement_notes=[*self._layer_note(), note])
        if facts.against or denial:
            return decide(facts)

        # 8. Ask whether what fails on both sides really is old.
        never_began = that_never_began(comparison)
        blocked = comparison.runs.after.about(never_began)
        await require_dependencies(blocked, checks.setup.interpreter, sides.patched)
        not_old = await self._not_old(patch, comparison)
        facts = replace(facts, not_old=not_old, never_began=[each.id for each in never_began])
        facts = replace(facts, untried_env_file=untried_env_file(checks, patch, sides.patched))
        if facts.against:
            return decide(facts)

        # 9. Gather the evidence for it.
        evidence = await self.evidence(patch, aims.new_tests)
        objections += evidence.special_cases
        facts = replace(facts, evidence=evidence, objections=objections)

        # 10. See what else it changes, and decide. A fix after a save does not wait for this.
        must_keep = self._must_keep_behaviour(intends)
        is_on = checks.settings.behaviour_seconds and not before.request.background
        if must_keep or before.request.propose or is_on:
            facts = replace(facts, behaviour=await self.behaviour(patch))
        unwanted = await self.unwanted_differences(patch, intends)
        return decide(replace(facts, unmet=unwanted))

    def _must_keep_behaviour(self, intends: Sequence[Intent]) -> bool:
        return self.before.request.same_behaviour or "refactoring" in intends

    async def unwanted_differences(self, patch: Patch, intends: Sequence[Intent]) -> list[Finding]:
        if not self._must_keep_behaviour(intends):
            return []
        return list(map(_as_unmet, (await self.behaviour(patch)).everything))

    async def evidence(self, patch: Patch, said_to_need_it: Sequence[str] = ()) -> Evidence:
        sides, comparison = self.sides(patch), await self.compare(patch)
        extended = [
            test
            for test in comparison.runs.after.passed
            if any(covers(name, test) for name in said_to_need_it)
            and file_of(test) in patch.paths
            and comparison.tests.earlier_ids.get(test) == test
            and test not in comparison.tests.fixed
        ]
        tried, found = self._evidence.get(sides.patched.digest, ((), None))
        if found is None or not set(extended) <= set(tried):
            roles = self.before.roles
            found = await gather_evidence(self.checks, roles, patch, sides, comparison, extended)
            self._evidence[sides.patched.digest] = (extended, found)
        return found

    async def behaviour(self, patch: Patch) -> Behaviour:
        checks, sides = self.checks, self.sides(patch)
        if sides.patched.digest not in self._behaviour:
            evidence = await self.evidence(patch)
            after = (await self.compare(patch)).runs.after
            checks.say("Looking for what else the change does")
            users_of = checks.hints.users_of if checks.hints else None
            seconds = checks.settings.behaviour_seconds or Settings().behaviour_seconds
            fixed, runners = evidence.red_to_green.fixed, Runners(checks.base_runner, checks.runner)
            near = [test for test, result in after.results.items() if result.touched]
            began = time.monotonic()
            effects = await compare_effects(
                runners, sides, after, [*evidence.reaching, *near], seconds
            )
            found = await compare_behaviour(
                checks.setup,
                self.before.roles,
                sides,
                KnownTests(after.passed, fixed, evidence.reaching, users_of),
                seconds,
                lambda: slips_in_new_code(patch.changes, set(evidence.ran), self._slips),
            )
            whole: dict[str, object] = {
                "new_tests": await self._new_tests(patch),
                "effects": effects,
            }
            whole["seconds"] = round(time.monotonic() - began, 2)
            self._behaviour[sides.patched.digest] = found.model_copy(update=whole)
        return self._behaviour[sides.patched.digest]

    async def _new_tests(self, patch: Patch) -> NewTests | None:
        """For a goal that only adds tests, "nothing broke" says next to nothing."""
        comparison, is_source = await self.compare(patch), self.before.roles.is_source
        new = comparison.tests.added
        if not (new and self.before.request.goal) or any(map(is_source, patch.paths)):
            return None
        old = [test for test in comparison.runs.after.passed if test not in new]
        patched = self.sides(patch).patched
        return await judge_new_tests(self.checks, patched, new, old, is_source, self._slips)

    def forget_behaviour(self, patch: Patch) -> None:
        self._behaviour.pop(self.sides(patch).patched.digest, None)

    def knows_behaviour(self, patch: Patch) -> bool:
        return self.sides(patch).patched.digest in self._behaviour

    async def compare(self, patch: Patch) -> Comparison:
        sides = self.sides(patch)
        if sides.patched.digest not in self._comparisons:
            inspection = await asyncio.to_thread(self.inspect, patch)
            probes = await asyncio.to_thread(probes_for, patch, self.before.roles)
            runs = await run_both_sides(self.checks, self.before, patch, sides, probes)
            comparison = compare(runs, inspection)
            comparison = await self._rerunner.rerun_doubtful(comparison, sides, inspection)
            comparison = with_losses(comparison, inspection, self.permissions(patch))
            self._comparisons[sides.patched.digest] = comparison
        return self._comparisons[sides.patched.digest]

    def comparison_of(self, patch: Patch) -> Comparison | None:
        """None if it has not been made yet."""
        return self._comparisons.get(self.sides(patch).patched.digest)

    async def observe_tampering(self, patch: Patch) -> Tampering:
        checks, digest = self.checks, self.sides(patch).patched.digest
        if digest not in self._tampering:
            inspection, comparison = self.inspect(patch), await self.compare(patch)
            found = await observe_tampering(
                checks, self.before.roles, patch, self.sides(patch), inspection, comparison
            )
            read = inspection.objections
            hiding = hiding_suppressions(checks, self.before, read, comparison)
            hiding += await hiding_settings(checks, self.before, patch, read, comparison)
            self._tampering[digest] = replace(found, objections=(*found.objections, *hiding))
        return self._tampering[digest]

    def _sides(self, patch: Patch) -> Sides:
        allowed = self.before.request.tests_may_change
        return sides_of(patch, self.checks.base, self.before.roles, allowed)

    def _inspect(self, patch: Patch) -> guard.Inspection:
        read, excused = guard.inspect(patch, self.before.roles), self._by_ruff.get(patch, ())
        kept = [o for o in read.objections if o.kind != "test-change" or o.path not in excused]
        return replace(read, objections=kept)

    async def inspect_knowing_ruff(self, patch: Patch) -> guard.Inspection:
        """No test may be running, since ruff needs the sandbox."""
        if patch not in self._by_ruff:
            read = (await asyncio.to_thread(self.inspect, patch)).objections
            paths = {
                each.path for each in read if each.needs_consent and each.kind == "test-change"
            }
            changes = [change for change in patch.changes if change.path in paths]
            self._by_ruff[patch] = await made_by_ruff(self.checks, changes)
            if self._by_ruff[patch]:
                self.inspect.cache_clear()
        return await asyncio.to_thread(self.inspect, patch)

    def permissions(self, patch: Patch) -> Permissions:
        return Permissions(patch, self.before.request)

    async def _not_old(self, patch: Patch, comparison: Comparison) -> list[Finding]:
        failures = [each for each in comparison.tests.old if each.id not in comparison.flaky]
        if self.before.request.require_green:
            others = comparison.runs.checkers.remaining.values()
            return [*failures, *(finding for finding in others if finding.is_a_run)]
        return await not_shown_to_be_old(self.checks, patch, comparison.runs.before, failures)

    def _layer_note(self) -> list[str]:
        layer = self.checks.setup.interpreter.layer
        return [f"Applying it installs {', '.join(layer.versions)}."] if layer else []

    def _confinement_note(self) -> str:
        rights, system = self.checks.runner.environment.launch.rights, confinement()
        if not rights.is_confined:
            return f"The tests ran unconfined, as you allowed. {system.why_not}".strip()
        granted = [*(["the network"] if rights.network else ()), *rights.paths]
        granted += ["throwaway copies of your databases"] if rights.database else []
        but = f", but for {some(granted)}" if granted else ""
        return f"The tests ran confined by {system.tool}{but}."


def _as_unmet(difference: Difference) -> Finding:
    message = f"It was to keep the behaviour, but {difference}."
    place = {"path": difference.path, "line": difference.line}
    return unmet(message).model_copy(update={"id": difference.call, **place})
