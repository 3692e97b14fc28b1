"""Puts one candidate through ever dearer tests, on top of the repairs accepted so far."""

import asyncio
from collections.abc import Sequence

from greenloop.agents.repair.candidates import Candidate
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.mutation import Splice
from greenloop.core.edits import Edit
from greenloop.core.errors import Refused
from greenloop.core.protocols import Bench, Glance

_MOST_STILL_FAILING = 6  # before it is taken that a candidate cures no more
_MOST_GUARDS = 3  # from each full run


class CutOff(Exception):
    """The candidate may loop, or may only have needed more time."""


class Trier:
    def __init__(self, bench: Bench, codebase: Codebase, failing: Sequence[str]) -> None:
        self._bench, self._codebase = bench, codebase
        self.failing = list(failing)
        self._accepted: list[Splice] = []
        self._guards: list[str] = []  # tests that earlier candidates broke
        self._sound: dict[str, bool] = {}  # whether a test passes on its own, with no candidate
        self._screened: dict[Candidate, Glance] = {}

    def edits(self, candidate: Candidate | None = None) -> list[Edit]:
        new = candidate.mutation.splices if candidate else ()
        return self._codebase.edits([*self._accepted, *new])

    def has_screened(self, candidate: Candidate) -> bool:
        return candidate in self._screened

    async def screen(self, candidates: Sequence[Candidate]) -> None:
        """Takes the first look at several at once. Nearly all candidates get no second."""
        looks = await asyncio.gather(*(self._first_look(each, True) for each in candidates))
        self._screened.update(zip(candidates, looks, strict=True))

    def _order(self, candidate: Candidate) -> list[str]:
        return list(dict.fromkeys((*candidate.tests, *self.failing)))

    async def _first_look(self, candidate: Candidate, hasty: bool) -> Glance:
        if any(a.overlaps(b) for a in self._accepted for b in candidate.mutation.splices):
            return Glance(frozenset())
        try:
            edits = self.edits(candidate)
        except Refused:  # the file's encoding cannot hold it
            return Glance(frozenset())
        return await self._bench.glance(self._order(candidate)[:1], edits, hasty and candidate.ran)

    async def cures(self, candidate: Candidate, hasty: bool) -> frozenset[str]:
        """The failing tests that pass with it; none if it is seen to break another."""
        first = self._screened.pop(candidate, None) or await self._first_look(candidate, hasty)
        if first.cut_off and hasty:
            raise CutOff
        if not first.passed:
            return frozenset()
        edits, order = self.edits(candidate), self._order(candidate)
        if not await self._spares(self._guards, edits):
            return frozenset()
        witnesses = self._bench.witnesses(candidate.mutation.path, candidate.mutation.line)
        if not await self._spares(witnesses, edits):
            return frozenset()
        cured, rest = set(first.passed), order[1:]
        for _ in range(_MOST_STILL_FAILING):
            if not rest:
                break
            glance = await self._bench.glance(rest, edits)
            cured |= glance.passed
            rest = [test for test in rest if test not in cured]
            if glance.cut_off and len(cured) > len(rest):
                cured.update(rest[:1])  # it may only be slow; the full run will tell
            elif glance.cut_off:
                break
            rest = rest[1:]
        return frozenset(cured)

    async def _spares(self, tests: Sequence[str], edits: Sequence[Edit]) -> bool:
        while tests := [test for test in tests if self._sound.get(test, True)]:
            passed = (await self._bench.glance(tests, edits)).passed
            if not (tests := [test for test in tests if test not in passed]):
                break
            if passed:  # our order is not pytest's, so it is believed only when it fails first
                continue
            broken = tests[0]
            if broken not in self._sound:  # it may need the tests that usually run before it
                self._sound[broken] = bool(
                    (await self._bench.glance([broken], self.edits())).passed
                )
            if self._sound[broken]:
                self._guards = [broken, *(test for test in self._guards if test != broken)]
                return False
        return True

    async def guarded(self, candidate: Candidate) -> bool:
        """Whether it passes the tests that have caught other candidates."""
        edits = self.edits(candidate)
        return not await asyncio.to_thread(self._bench.objections, edits) and await self._spares(
            self._guards, edits
        )

    async def accept(self, candidate: Candidate) -> bool:
        """Keeps it if, in a full run in a fresh process, it cures a test and breaks nothing."""
        edits = self.edits(candidate)
        broken = await self._bench.regressions(edits)
        self._guards += [f.id for f in broken if f.kind in ("test", "timeout")][:_MOST_GUARDS]
        if broken or not (cured := await self._bench.cured(self.failing, edits)):
            return False
        self._accepted += candidate.mutation.splices
        self._screened.clear()
        self.failing = [test for test in self.failing if test not in cured]
        self._guards += sorted(cured)[:_MOST_GUARDS]
        return True
