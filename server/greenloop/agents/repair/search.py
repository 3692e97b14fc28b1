"""Tries candidates until the failing tests pass and nothing else breaks, a fault at a time."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenloop.agents.repair.candidate_tester import CandidateTester, CutOff
from greenloop.agents.repair.candidates import Candidate, Candidates, Queue
from greenloop.core.behaviour import Ranking

_MARGIN = 2.0  # a rival may cost so much more than the best; on the same statement, twice that
_FEWEST_RIVALS, _MOST_RIVALS = 30, 120
_NEAR_RIVALS = 15
_PATIENCE = 4.0  # seconds more, on a machine too slow to try the fewest in time
_RIVAL_SECONDS = 1.0  # or as long as it took to find the best, if that is more
_EVERYDAY_COST = 2.2
_BEFORE_LAST_RESORT = 0.7  # of the time
_PARTIAL_COST = 2.6  # only an everyday slip is believed to be one of several on the same path
_FREE_PROOFS = 3  # full runs that are not charged to the budget: a slow suite is no slow search
_SECOND_CHANCES = 12
_MOST_RANKED = 4
_BATCH_SECONDS, _LARGEST_BATCH = 0.5, 24


@dataclass(frozen=True)
class Hit:
    candidate: Candidate
    fixed: frozenset[str]
    whole: bool  # it fixes every failing test that reaches it


@dataclass
class Found:
    steps: list[Candidate] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    tried: int = 0
    out_of_time: bool = False


class Search:
    def __init__(self, tester: CandidateTester, seconds: float, say: Callable[[str], None]) -> None:
        self._tester, self._say = tester, say
        self._told = time.monotonic()
        self._deadline = self._told + seconds
        self._proofs, self._batch = 0, 1
        self._found = Found()

    async def run(self, from_errors: Sequence[Candidate], candidates: Candidates) -> Found:
        tester = self._tester
        while tester.failing:
            apt = [each for each in from_errors if set(each.tests) & set(tester.failing)]
            if not await self._fix_one(Queue(apt, candidates.in_order(tester.failing))):
                break
        self._found.out_of_time = time.monotonic() > self._deadline
        return self._found

    async def _fix_one(self, queue: Queue) -> bool:
        began = time.monotonic()
        late = began + (self._deadline - began) * _BEFORE_LAST_RESORT
        hits: list[Hit] = []
        while time.monotonic() < self._deadline and (candidate := await queue.take()):
            await self._screen(candidate, queue, lambda _: True)
            if hit := await self._try(candidate, queue):
                hits.append(hit)
            if hit and hit.whole:
                await self._seek_rivals(hit, hits, queue, time.monotonic() - began)
                if await self._accept_best(hits, whole_only=True):
                    return True
            elif time.monotonic() > late:
                late = math.inf
                if await self._last_resort(hits, queue):
                    return True
        return await self._last_resort(hits, queue)

    async def _seek_rivals(self, best: Hit, hits: list[Hit], queue: Queue, took: float) -> None:
        """Goes on a little: for a patch that fixes more, or one that the tests like as well."""
        # A cure for only some tests may mask the one fault behind them all, so look harder.
        # And the rarer the slip that a patch undoes, the likelier it is to pass by chance.
        rare = best.candidate.mutation.cost > _EVERYDAY_COST
        effort = 2 if rare else 1
        if len(best.fixed) < len(self._tester.failing):
            effort = 3
        enough = time.monotonic() + effort * min(max(_RIVAL_SECONDS, took), 5 * _RIVAL_SECONDS)
        passed_over, tried = [], 0

        def behind(each: Candidate) -> float:
            return (each.price - best.candidate.price) / (_MARGIN + effort - 1)

        def is_rival(each: Candidate) -> bool:
            return behind(each) <= (2 if each.statement is best.candidate.statement else 1)

        # The likeliest rivals are other changes to the same statement.
        ceiling = best.candidate.price + _MARGIN + effort - 1
        await asyncio.to_thread(queue.bring_forward, best.candidate, ceiling, effort * _NEAR_RIVALS)
        while tried < effort * _MOST_RIVALS and (candidate := await queue.take()):
            patience = _PATIENCE if tried < effort * _FEWEST_RIVALS else 0
            until = min(enough + patience, self._deadline)
            if behind(candidate) > 2 or time.monotonic() > until:
                passed_over.append(candidate)
                break
            if not is_rival(candidate):
                passed_over.append(candidate)
                continue
            tried += 1
            await self._screen(candidate, queue, is_rival)
            if hit := await self._try(candidate, queue):
                hits.append(hit)
                if hit.whole and len(hit.fixed) > len(best.fixed):
                    queue.put_back(passed_over)
                    return await self._seek_rivals(hit, hits, queue, took)
        return queue.put_back(passed_over)

    async def _last_resort(self, hits: list[Hit], queue: Queue) -> bool:
        """The likeliest of those that were cut off get more time; then half a cure will do."""
        until = time.monotonic() + (self._deadline - time.monotonic()) / 3
        for candidate in queue.cut_off[:_SECOND_CHANCES]:
            if time.monotonic() < until:
                queue.cut_off.remove(candidate)
                hits += filter(None, [await self._try(candidate, queue, hasty=False)])
        return await self._accept_best(hits, whole_only=False)

    async def _screen(
        self, candidate: Candidate, queue: Queue, wanted: Callable[[Candidate], bool]
    ) -> None:
        """Looks ahead by as many as are quickly tried, so that an answer is not held up."""
        tester = self._tester
        if not candidate.ran or tester.has_screened(candidate):
            return
        ahead = await queue.peek(self._batch - 1)
        others = (each for each in ahead if each.ran and wanted(each))
        batch = [candidate, *(each for each in others if not tester.has_screened(each))]
        began = time.monotonic()
        await tester.screen(batch)
        fit = int(_BATCH_SECONDS * len(batch) / max(time.monotonic() - began, 1e-3))
        self._batch = max(min(fit, 2 * self._batch, _LARGEST_BATCH), 1)

    async def _try(self, candidate: Candidate, queue: Queue, hasty: bool = True) -> Hit | None:
        self._found.tried += 1
        if time.monotonic() - self._told > 3:
            self._told = time.monotonic()
            self._say(f"Tried {self._found.tried:,} edits; now {candidate}")
        try:
            fixed = await self._tester.fixes(candidate, hasty)
        except CutOff:
            queue.cut_off.append(candidate)
            return None
        reached = set(candidate.tests or self._tester.failing) & set(self._tester.failing)
        return Hit(candidate, fixed, fixed >= reached) if fixed else None

    async def _accept_best(self, hits: list[Hit], whole_only: bool) -> bool:
        """Accepts the best hit that holds up in a full run. Those that do not are removed."""

        def counts(hit: Hit) -> bool:
            return hit.whole or (not whole_only and hit.candidate.mutation.cost <= _PARTIAL_COST)

        hits.sort(key=lambda hit: (-len(hit.fixed), hit.candidate.price))
        while likeliest := next(filter(counts, hits), None):
            if self._proofs >= _FREE_PROOFS and time.monotonic() > self._deadline:
                break
            if not await self._tester.is_acceptable(likeliest.candidate):
                hits.remove(likeliest)
                continue
            began = time.monotonic()
            hit, others = await self._choose([likeliest, *await self._rivals(likeliest, hits)])
            hits.remove(hit)
            self._say(f"Trying {hit.candidate} against all the checks")
            holds = await self._tester.accept(hit.candidate)
            self._proofs += 1
            if self._proofs <= _FREE_PROOFS:
                self._deadline += time.monotonic() - began
            if holds:
                self._found.steps.append(hit.candidate)
                self._found.alternatives += others
                return True
        return False

    async def _rivals(self, hit: Hit, others: Sequence[Hit]) -> list[Hit]:
        """Different changes that pass as well, without other spellings of the same change."""
        effects, found = {hit.candidate.mutation.effect} - {""}, dict[str, Hit]()
        edits = self._tester.edits(hit.candidate)
        for other in others:
            effect = other.candidate.mutation.effect
            is_new = other.fixed == hit.fixed and effect not in effects
            is_new = is_new and self._tester.edits(other.candidate) != edits
            if is_new and await self._tester.is_acceptable(other.candidate):
                effects |= {effect} - {""}
                found.setdefault(str(other.candidate), other)
        return list(found.values())

    async def _choose(self, rivals: Sequence[Hit]) -> tuple[Hit, list[str]]:
        """The one that changes least beyond the failing tests, and what to say of the others."""
        ranking = Ranking(0, {})
        if len(rivals) > 1:
            self._say(f"Comparing {len(rivals)} edits that pass")
            candidates = [each.candidate for each in rivals[:_MOST_RANKED]]
            ranking = await self._tester.rank(candidates, rivals[0].fixed)
        others = []
        for position, hit in enumerate(rivals):
            if contrast := ranking.contrasts.get(position):
                others.append(f"{hit.candidate} ({contrast.as_a_contrast('that one')})")
            elif position != ranking.best:
                others.append(str(hit.candidate))
        return rivals[ranking.best], others
