"""The proof, as a row of steps."""

import asyncio
import time
from collections.abc import Sequence

from greenloop.config import Settings
from greenloop.core.behaviour import Behaviour, NewTests, SlipMaker
from greenloop.core.edits import Edit, Patch
from greenloop.core.findings import Finding
from greenloop.core.plan import Intent, Task
from greenloop.core.verdict import Proof
from greenloop.proof import guard, reruns
from greenloop.proof.baseline import Before
from greenloop.proof.behaviour.new_tests import judge_new_tests
from greenloop.proof.behaviour.seeds import KnownTests
from greenloop.proof.behaviour.step import compare_behaviour
from greenloop.proof.behaviour.survivors import slips_in_new_code
from greenloop.proof.candidate import Candidate
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison, run_both_sides
from greenloop.proof.confinement import confinement_notes, denial_in
from greenloop.proof.decision import Facts, decide
from greenloop.proof.done_when import aims_of, unmet
from greenloop.proof.effects.step import Runners, compare_effects
from greenloop.proof.evidence import Evidence, gather_evidence, probes_for
from greenloop.proof.hidden_findings import hiding_settings, hiding_suppressions
from greenloop.proof.old_failures import not_shown_to_be_old, that_never_began, untried_env_file
from greenloop.proof.original_tests import observe_tampering
from greenloop.proof.permissions import refusals, sort_losses
from greenloop.proof.safe_fixes import made_by_ruff
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.ids import Tests, covers, file_of


class Pipeline(Candidate):
    """Each costly step is taken once, so the run that judged an attempt also serves the proof."""

    def __init__(self, checks: Checks, before: Before, patch: Patch, slips: SlipMaker) -> None:
        super().__init__(checks, before, patch)
        self.comparison: Comparison | None = None
        self.behaviour: Behaviour | None = None
        self._slips = slips
        self._inspection: guard.Inspection | None = None
        self._by_ruff: frozenset[str] | None = None
        self._objections: list[guard.Objection] | None = None
        self._evidence: Evidence | None = None
        self._extended: set[str] = set()  # The old tests that `_evidence` has taken for new.

    async def prove(self, tasks: Sequence[Task] = (), intends: Sequence[Intent] = ()) -> Proof:
        checks, request = self.checks, self.request
        if not self.patch.changes:
            return decide(Facts(unmet=[unmet("Nothing was changed.")]))

        # 1. Read the patch for anything that would weaken the checks.
        read = (await asyncio.to_thread(self.inspect)).objections
        facts = Facts(read, refusals(self, read))
        # If it only lacks consent it is run all the same, so that every item is listed at once.
        if any(finding.consent is None for finding in facts.refused):
            return decide(facts)

        # 2. Run both sides, and then the original tests and settings if the patch has edited them.
        comparison, objections = await self.compare(), await self.objections()
        facts = Facts(objections, refusals(self, objections), comparison)
        if facts.refused:
            return decide(facts)

        # 3. Check that it does what it was meant to, and that the tests were free to judge it.
        facts.aims = aims_of(self.before, tasks)
        facts.unmet = facts.aims.unmet(comparison, self.patched)
        facts.denial = denial_in(checks, comparison.after.denied | comparison.checkers.denied)
        facts.confinement_notes = confinement_notes(checks)
        if facts.against or facts.denial:
            return decide(facts)

        # 4. Ask whether what fails on both sides really is old.
        facts.never_began = that_never_began(comparison)
        blocked = comparison.after.about(facts.never_began)
        await require_dependencies(blocked, checks.setup.interpreter, self.patched)
        facts.not_old = await not_shown_to_be_old(self, comparison)
        facts.untried_env_file = untried_env_file(self)
        if facts.against:
            return decide(facts)

        # 5. Gather the evidence for it.
        facts.evidence = await self.evidence(facts.aims.new_tests)
        facts.objections = [*objections, *facts.evidence.special_cases]

        # 6. See what else it changes, and decide. A fix after a save does not wait for this.
        facts.unmet = await self.unwanted_differences(intends)
        is_on = checks.settings.behaviour_seconds and not request.background
        if is_on or request.propose or self._must_keep_behaviour(intends):
            facts.behaviour = await self.compare_behaviour()
        return decide(facts)

    def inspect(self) -> guard.Inspection:
        if self._inspection is None:
            self._inspection = guard.inspect(self.patch, self.roles)
        return self._inspection

    async def read_objections(self) -> list[guard.Objection]:
        """The guard's, but for ruff's own fixes. No test may be running in ruff's sandbox."""
        read = (await asyncio.to_thread(self.inspect)).objections
        if self._by_ruff is None:
            paths = {each.path for each in read if each.changes_a_test}
            changes = [change for change in self.patch.changes if change.path in paths]
            self._by_ruff = await made_by_ruff(self.checks, changes)
        return [o for o in read if o.kind != "test-change" or o.path not in self._by_ruff]

    async def compare(self) -> Comparison:
        if self.comparison is None:
            inspection = await asyncio.to_thread(self.inspect)
            probes = await asyncio.to_thread(probes_for, self.patch, self.roles)
            comparison = await run_both_sides(self, inspection.successor, probes)
            if probes:
                await reruns.rerun_without_probes(self, comparison)
            await reruns.rerun_broken(self, comparison)
            await reruns.rerun_skipped(self, comparison)
            sort_losses(self, comparison, await self.read_objections())
            self.comparison = comparison
        return self.comparison

    async def objections(self) -> list[guard.Objection]:
        """What running the checks has shown takes the place of what the guard only suspected."""
        if self._objections is None:
            comparison, read = await self.compare(), await self.read_objections()
            seen = await observe_tampering(self, self.inspect(), read, comparison)
            seen += hiding_suppressions(self, read, comparison)
            seen += await hiding_settings(self, read, comparison)
            places = {(each.path, each.line, each.kind) for each in seen}
            self._objections = [o for o in read if (o.path, o.line, o.kind) not in places] + seen
        return self._objections

    async def evidence(self, said_to_need_it: Tests = ()) -> Evidence:
        comparison = await self.compare()
        extended = [
            test
            for test in comparison.after.passed
            if any(covers(name, test) for name in said_to_need_it)
            and file_of(test) in self.patch.paths
            and comparison.tests.earlier_ids.get(test) == test
            and test not in comparison.tests.fixed
        ]
        if self._evidence is None or not self._extended.issuperset(extended):
            self._evidence = await gather_evidence(self, comparison, extended)
            self._extended = set(extended)
        return self._evidence

    def _must_keep_behaviour(self, intends: Sequence[Intent]) -> bool:
        return self.request.same_behaviour or "refactoring" in intends

    async def unwanted_differences(self, intends: Sequence[Intent]) -> list[Finding]:
        if not self._must_keep_behaviour(intends):
            return []
        found = []
        for each in (await self.compare_behaviour()).everything:
            place = {"id": each.call, "path": each.path, "line": each.line}
            finding = unmet(f"It was to keep the behaviour, but {each}.")
            found.append(finding.model_copy(update=place))
        return found

    async def compare_behaviour(self) -> Behaviour:
        if self.behaviour is None:
            checks, evidence, comparison = self.checks, await self.evidence(), await self.compare()
            checks.say("Looking for what else the change does")
            after, users_of = comparison.after, checks.hints.users_of if checks.hints else None
            seconds = checks.settings.behaviour_seconds or Settings().behaviour_seconds
            near = [*evidence.reaching, *(t for t, each in after.results.items() if each.touched)]
            runners, began = Runners(checks.base_runner, checks.runner), time.monotonic()
            effects = await compare_effects(runners, self.sides, after, near, seconds)
            found = await compare_behaviour(
                checks.setup,
                self.roles,
                self.sides,
                KnownTests(after.passed, evidence.red_to_green.fixed, evidence.reaching, users_of),
                seconds,
                lambda: slips_in_new_code(self.patch.changes, set(evidence.ran), self._slips),
            )
            new_tests = await self._judge_new_tests(comparison)
            took = round(time.monotonic() - began, 2)
            rest = {"new_tests": new_tests, "effects": effects, "seconds": took}
            self.behaviour = found.model_copy(update=rest)
        return self.behaviour

    async def _judge_new_tests(self, comparison: Comparison) -> NewTests | None:
        """For a goal that only adds tests, "nothing broke" says next to nothing."""
        new, is_source = comparison.tests.added, self.roles.is_source
        if not (new and self.request.goal) or any(map(is_source, self.patch.paths)):
            return None
        old = [test for test in comparison.after.passed if test not in new]
        return await judge_new_tests(self.checks, self.patched, new, old, is_source, self._slips)


class Prover:
    """Keeps a pipeline for each patch against one baseline."""

    def __init__(self, checks: Checks, before: Before, slips: SlipMaker) -> None:
        self.checks, self.before, self._slips = checks, before, slips
        self._pipelines: dict[tuple[Edit, ...], Pipeline] = {}

    def pipeline(self, patch: Patch) -> Pipeline:
        if patch.edits not in self._pipelines:
            self._pipelines[patch.edits] = Pipeline(self.checks, self.before, patch, self._slips)
        return self._pipelines[patch.edits]
