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

_MOST_STILL_FAILING = 6  # before it is taken that a candidate fixes no more
_MOST_SENTINELS = 3  # from each full run


class CutOff(Exception):
    """The candidate may loop, or may only have needed more time."""


class CandidateTester:
    def __init__(self, workbench: AgentWorkbench, locator: FaultLocator, failing: Tests) -> None:
        self._workbench, self._locator = workbench, locator
        self.codebase = Codebase(workbench.read, workbench.sources)
        self._all_failing = failing
        self.failing = list(failing)  # Those that the accepted repairs have not fixed.
        self._accepted: list[Splice] = []
        self._sentinels: list[str] = []  # tests that earlier candidates broke
        self._sound: dict[str, bool] = {}  # whether a test passes on its own, with no candidate
        self._screened: dict[Candidate, Screening] = {}

    def edits(self, candidate: Candidate | None = None) -> list[Edit]:
        new = candidate.mutation.splices if candidate else ()
        return self.codebase.edits([*self._accepted, *new])

    async def run(self, tests: Tests, edits: Sequence[Edit], hasty: bool = False) -> Screening:
        all_edits = [*self._workbench.done.edits, *edits]
        return await self._locator.screener.screen(tests, all_edits, hasty)

    async def fixes_all(self, edits: Sequence[Edit]) -> bool:
        passed = (await self.run(self._all_failing, edits)).passed
        return passed.issuperset(self._all_failing)

    def has_screened(self, candidate: Candidate) -> bool:
        return candidate in self._screened

    async def screen(self, candidates: Sequence[Candidate]) -> None:
        """Takes the first look at several at once. Nearly all candidates get no second."""
        looks = await asyncio.gather(*(self._first_look(each, True) for each in candidates))
        self._screened.update(zip(candidates, looks, strict=True))

    def _order(self, candidate: Candidate) -> list[str]:
        return list(dict.fromkeys((*candidate.tests, *self.failing)))

    async def _first_look(self, candidate: Candidate, hasty: bool) -> Screening:
        if any(a.overlaps(b) for a in self._accepted for b in candidate.mutation.splices):
            return Screening()
        try:
            edits = self.edits(candidate)
        except Refused:  # the file's encoding cannot hold it
            return Screening()
        return await self.run(self._order(candidate)[:1], edits, hasty and candidate.ran)

    async def fixes(self, candidate: Candidate, hasty: bool) -> frozenset[str]:
        """The failing tests that pass with it; none if it is seen to break another."""
        first = self._screened.pop(candidate, None) or await self._first_look(candidate, hasty)
        if first.cut_off and hasty:
            raise CutOff
        if not first.passed:
            return frozenset()
        edits, order = self.edits(candidate), self._order(candidate)
        if not await self._keeps_passing(self._sentinels, edits):
            return frozenset()
        related = self._locator.related_tests(candidate.mutation.path, candidate.mutation.line)
        if not await self._keeps_passing(related, edits):
            return frozenset()
        fixed, rest = set(first.passed), order[1:]
        for _ in range(_MOST_STILL_FAILING):
            if not rest:
                break
            screening = await self.run(rest, edits)
            fixed |= screening.passed
            rest = [test for test in rest if test not in fixed]
            if screening.cut_off and len(fixed) > len(rest):
                fixed.update(rest[:1])  # it may only be slow; the full run will tell
            elif screening.cut_off:
                break
            rest = rest[1:]
        return frozenset(fixed)

    async def _keeps_passing(self, tests: Tests, edits: Sequence[Edit]) -> bool:
        while tests := [test for test in tests if self._sound.get(test, True)]:
            passed = (await self.run(tests, edits)).passed
            if not (tests := [test for test in tests if test not in passed]):
                break
            if passed:  # our order is not pytest's, so it is believed only when it fails first
                continue
            broken = tests[0]
            if broken not in self._sound:  # it may need the tests that usually run before it
                self._sound[broken] = bool((await self.run([broken], self.edits())).passed)
            if self._sound[broken]:
                self._sentinels = [broken, *(test for test in self._sentinels if test != broken)]
                return False
        return True

    async def is_acceptable(self, candidate: Candidate) -> bool:
        """Whether it passes the tests that have caught other candidates."""
        edits = self.edits(candidate)
        objections = await asyncio.to_thread(self._workbench.objections, edits)
        return not objections and await self._keeps_passing(self._sentinels, edits)

    async def rank(self, rivals: Sequence[Candidate], fixed: frozenset[str]) -> Ranking:
        """They all fix these tests, and the likeliest comes first."""
        first = rivals[0].mutation
        tests = [test for test in self.failing if test in fixed]
        tests += self._locator.related_tests(first.path, first.line)
        return await self._workbench.rank(self.edits(), [*map(self.edits, rivals)], tests)

    async def accept(self, candidate: Candidate) -> bool:
        """Keeps it if, in a full run in a fresh process, it fixes a test and breaks nothing."""
        edits = self.edits(candidate)
        broken = await self._workbench.regressions(edits)
        self._sentinels += [f.id for f in broken if f.kind in ("test", "timeout")][:_MOST_SENTINELS]
        if broken or not (fixed := await self._workbench.fixed_tests(self.failing, edits)):
            return False
        self._accepted += candidate.mutation.splices
        self._screened.clear()
        self.failing = [test for test in self.failing if test not in fixed]
        self._sentinels += sorted(fixed)[:_MOST_SENTINELS]
        return True
