"""Puts one candidate through ever costlier tests, on top of the repairs accepted so far."""

import asyncio
from collections.abc import Sequence

from greenloop.agents.repair.candidates import Candidate
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.localization.locator import FaultLocator
from greenloop.agents.repair.screening import Screening
from greenloop.agents.repair.source import Splice
from greenloop.core.behaviour import Ranking
from greenloop.core.edits import Edit
from greenloop.core.errors import Refused
from greenloop.core.protocols import AgentWorkbench
from greenloop.runner.ids import Tests

_MOST_STILL_FAILING = 6  # After so many, a candidate is taken to fix no more.
_MOST_KEPT = 3  # So many tests of each full run are tried early on later candidates.


class CandidateTester:
    def __init__(self, workbench: AgentWorkbench, locator: FaultLocator, failing: Tests) -> None:
        self._workbench, self._locator = workbench, locator
        self.codebase = Codebase(workbench.read, workbench.sources())
        self._all_failing = failing
        self.failing = list(failing)  # Those that the accepted repairs have not fixed.
        self._accepted: list[Splice] = []
        self._often_broken: list[str] = []  # Other candidates broke these, so they run early.
        self._passes_alone: dict[str, bool] = {}

    def edits(self, candidate: Candidate | None = None) -> list[Edit]:
        new = candidate.mutation.splices if candidate else ()
        return self.codebase.edits([*self._accepted, *new])

    async def _run(self, tests: Tests, edits: Sequence[Edit], hasty: bool = False) -> Screening:
        all_edits = [*self._workbench.done.edits, *edits]
        return await self._locator.screener.screen(tests, all_edits, hasty)

    async def fixes_all(self, edits: Sequence[Edit]) -> bool:
        passed = (await self._run(self._all_failing, edits)).passed
        return passed.issuperset(self._all_failing)

    async def fixed_by(self, candidate: Candidate) -> frozenset[str]:
        """The failing tests that pass with it; none if it is seen to break another."""
        if any(a.overlaps(b) for a in self._accepted for b in candidate.mutation.splices):
            return frozenset()
        try:
            edits = self.edits(candidate)
        except Refused:  # The file's encoding cannot hold it.
            return frozenset()
        # Nearly all candidates fail the first test, so that one runs alone, in the quickest way.
        order = list(dict.fromkeys((*candidate.tests, *self.failing)))
        first = await self._run(order[:1], edits, hasty=candidate.is_traced)
        if not first.passed or not await self._keeps_passing(self._often_broken, edits):
            return frozenset()
        related = self._locator.related_tests(candidate.mutation.path, candidate.mutation.line)
        if not await self._keeps_passing(related, edits):
            return frozenset()
        fixed, rest = set(first.passed), order[1:]
        for _ in range(_MOST_STILL_FAILING):
            if not rest:
                break
            screening = await self._run(rest, edits)
            fixed |= screening.passed
            rest = [test for test in rest if test not in fixed]
            if screening.cut_off and len(fixed) > len(rest):
                fixed.update(rest[:1])  # It may only be slow, and the full run will tell.
            elif screening.cut_off:
                break
            rest = rest[1:]
        return frozenset(fixed)

    async def _keeps_passing(self, tests: Tests, edits: Sequence[Edit]) -> bool:
        while tests := [test for test in tests if self._passes_alone.get(test, True)]:
            passed = (await self._run(tests, edits)).passed
            if not (tests := [test for test in tests if test not in passed]):
                break
            if passed:  # Our order is not pytest's, so a test is believed only if it fails first.
                continue
            broken = tests[0]
            if broken not in self._passes_alone:  # It may need the tests that run before it.
                self._passes_alone[broken] = bool((await self._run([broken], self.edits())).passed)
            if self._passes_alone[broken]:
                self._often_broken = list(dict.fromkeys((broken, *self._often_broken)))
                return False
        return True

    async def is_acceptable(self, candidate: Candidate) -> bool:
        """Whether it passes the tests that have caught other candidates."""
        edits = self.edits(candidate)
        objections = await asyncio.to_thread(self._workbench.objections, edits)
        return not objections and await self._keeps_passing(self._often_broken, edits)

    async def rank(self, candidates: Sequence[Candidate], fixed: frozenset[str]) -> Ranking:
        """They all fix these tests, and the likeliest comes first."""
        first = candidates[0].mutation
        tests = [test for test in self.failing if test in fixed]
        tests += self._locator.related_tests(first.path, first.line)
        return await self._workbench.rank(self.edits(), [*map(self.edits, candidates)], tests)

    async def accept(self, candidate: Candidate) -> bool:
        """Keeps it if, in a full run in a fresh process, it fixes a test and breaks nothing."""
        edits = self.edits(candidate)
        broken = await self._workbench.regressions(edits)
        tests = [each.id for each in broken if each.kind in ("test", "timeout")]
        self._often_broken += tests[:_MOST_KEPT]
        if broken or not (fixed := await self._workbench.fixed_tests(self.failing, edits)):
            return False
        self._accepted += candidate.mutation.splices
        self.failing = [test for test in self.failing if test not in fixed]
        self._often_broken += sorted(fixed)[:_MOST_KEPT]
        return True
