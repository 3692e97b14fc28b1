"""Tries candidates until the failing tests pass and nothing else breaks, a fault at a time."""

import asyncio
import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from greenloop.agents.repair.candidate_tester import CandidateTester
from greenloop.agents.repair.candidates import Candidate, CandidateQueue
from greenloop.core.behaviour import Ranking
from greenloop.core.findings import Suspect

_MARGIN = 2.0  # An alternative may cost so much more than the fix; on its statement, twice that.
_MOST_ALTERNATIVES = 30  # So many are tried on the fix's statement, and as many elsewhere.
_ALTERNATIVES_SECONDS = 4.0
_MOST_COMPARED = 4
_EVERYDAY_COST = 2.6
_SHARE_BEFORE_A_PARTIAL_FIX = 0.7  # The rest of the time is kept for the fault that it leaves.
_FREE_PROOFS = 3  # These are not charged to the budget, or a slow suite would end the search.
_PROGRESS_SECONDS = 3


@dataclass(frozen=True)
class Fix:
    candidate: Candidate
    tests: frozenset[str]  # The failing tests that pass with it.
    is_complete: bool  # It fixes every failing test that reaches it.

    @property
    def is_everyday(self) -> bool:
        return self.candidate.mutation.cost <= _EVERYDAY_COST


class Search:
    def __init__(self, tester: CandidateTester, seconds: float, say: Callable[[str], None]) -> None:
        self._tester, self._say = tester, say
        self._last_progress = time.monotonic()
        self._deadline = time.monotonic() + seconds
        self._proofs = self.tried = 0
        self.steps: list[Candidate] = []
        self.alternatives: list[str] = []

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    async def run(self, from_errors: Sequence[Candidate], suspects: Sequence[Suspect]) -> None:
        while failing := self._tester.failing:
            queue = CandidateQueue(self._tester.codebase, from_errors, suspects, failing)
            if not await self._fix_one(queue):
                break

    async def _fix_one(self, queue: CandidateQueue) -> bool:
        now = time.monotonic()
        settle_at = now + (self._deadline - now) * _SHARE_BEFORE_A_PARTIAL_FIX
        fixes: list[Fix] = []
        # Making candidates parses files, and the server must answer meanwhile.
        while not self.is_out_of_time and (each := await asyncio.to_thread(queue.pop)):
            if fix := await self._try(each):
                fixes.append(fix)
                if fix.is_complete:
                    fixes += await self._look_further(fix, queue)
            if await self._accept_best(fixes, allow_partial=time.monotonic() > settle_at):
                return True
        return await self._accept_best(fixes, allow_partial=True)

    async def _look_further(self, first: Fix, queue: CandidateQueue) -> list[Fix]:
        """Goes on briefly, for an edit that fixes more, or one that the tests like as well."""
        # A rare edit is likelier to pass by chance, and one that leaves some tests failing may
        # only mask the fault behind them all. Both call for a longer look.
        effort = 1 if first.is_everyday and len(first.tests) == len(self._tester.failing) else 3
        until = min(time.monotonic() + effort * _ALTERNATIVES_SECONDS, self._deadline)
        best, margin, found = first.candidate, _MARGIN + effort - 1, []
        for take in (
            functools.partial(queue.pop_at, best.statement, best.cost + 2 * margin),
            functools.partial(queue.pop, best.cost + margin),
        ):
            for _ in range(effort * _MOST_ALTERNATIVES):
                if time.monotonic() > until or not (candidate := await asyncio.to_thread(take)):
                    break
                if fix := await self._try(candidate):
                    found.append(fix)
        return found

    async def _try(self, candidate: Candidate) -> Fix | None:
        self.tried += 1
        if time.monotonic() - self._last_progress > _PROGRESS_SECONDS:
            self._last_progress = time.monotonic()
            self._say(f"Tried {self.tried:,} edits; now {candidate}")
        fixed = await self._tester.fixed_by(candidate)
        reached = candidate.tests or self._tester.failing
        return Fix(candidate, fixed, fixed.issuperset(reached)) if fixed else None

    async def _accept_best(self, fixes: list[Fix], allow_partial: bool) -> bool:
        """Accepts the best fix that holds up in a full run, and removes those that do not."""

        def is_eligible(fix: Fix) -> bool:
            # Only an everyday slip is believed to be one of several on the same path.
            return fix.is_complete or (allow_partial and fix.is_everyday)

        fixes.sort(key=lambda fix: (-len(fix.tests), fix.candidate.cost))
        while likeliest := next(filter(is_eligible, fixes), None):
            if self._proofs >= _FREE_PROOFS and self.is_out_of_time:
                break
            if not await self._tester.is_acceptable(likeliest.candidate):
                fixes.remove(likeliest)
                continue
            began = time.monotonic()
            alternatives = await self._alternatives_to(likeliest, fixes)
            fix, others = await self._choose([likeliest, *alternatives])
            fixes.remove(fix)
            self._say(f"Trying {fix.candidate} against all the checks")
            holds = await self._tester.accept(fix.candidate)
            self._proofs += 1
            if self._proofs <= _FREE_PROOFS:
                self._deadline += time.monotonic() - began
            if holds:
                self.steps.append(fix.candidate)
                self.alternatives += others
                return True
        return False

    async def _alternatives_to(self, fix: Fix, others: Sequence[Fix]) -> list[Fix]:
        """Other changes that fix the same tests. Another spelling of one change is left out."""
        effects, found = {fix.candidate.mutation.effect} - {""}, dict[str, Fix]()
        edits = self._tester.edits(fix.candidate)
        for other in others:
            effect = other.candidate.mutation.effect
            is_new = other.tests == fix.tests and effect not in effects
            is_new = is_new and self._tester.edits(other.candidate) != edits
            if is_new and await self._tester.is_acceptable(other.candidate):
                effects |= {effect} - {""}
                found.setdefault(str(other.candidate), other)
        return list(found.values())

    async def _choose(self, fixes: Sequence[Fix]) -> tuple[Fix, list[str]]:
        """Picks the fix that changes least beyond the failing tests, and describes the others."""
        ranking = Ranking(0, {})
        if len(fixes) > 1:
            self._say(f"Comparing {len(fixes)} edits that pass")
            candidates = [each.candidate for each in fixes[:_MOST_COMPARED]]
            ranking = await self._tester.rank(candidates, fixes[0].tests)
        others = []
        for position, fix in enumerate(fixes):
            if contrast := ranking.contrasts.get(position):
                others.append(f"{fix.candidate} ({contrast.as_a_contrast('that one')})")
            elif position != ranking.best:
                others.append(str(fix.candidate))
        return fixes[ranking.best], others
