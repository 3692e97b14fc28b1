"""Tries candidates until the failing tests pass and nothing else breaks, a fault at a time."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from greenloop.agents.repair.candidates import Candidate, Candidates
from greenloop.agents.repair.trier import CutOff, Trier

_MARGIN = 2.0  # a rival may cost so much more than the best; on the same statement, twice that
_FEWEST_RIVALS, _MOST_RIVALS = 30, 120
_PATIENCE = 4.0  # seconds more, on a machine too slow to try the fewest in time
_RIVAL_SECONDS = 1.0  # or as long as it took to find the best, if that is more
_PARTIAL_COST = 3.5  # only an everyday slip is believed to be one of several on the same path
_FREE_PROOFS = 3  # full runs that are not charged to the budget: a slow suite is no slow search
_SECOND_CHANCES = 12


@dataclass(frozen=True)
class Hit:
    candidate: Candidate
    cured: frozenset[str]
    whole: bool  # it cures every failing test that reaches it


@dataclass
class Found:
    steps: list[Candidate] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    tried: int = 0
    out_of_time: bool = False


class Search:
    def __init__(self, trier: Trier, seconds: float, say: Callable[[str], None]) -> None:
        self._trier, self._say = trier, say
        self._told = time.monotonic()
        self._deadline = self._told + seconds
        self._proofs = 0
        self._found = Found()

    async def run(self, pointed: Sequence[Candidate], candidates: Candidates) -> Found:
        trier = self._trier
        while trier.failing:
            apt = [each for each in pointed if set(each.tests) & set(trier.failing)]
            if not await self._fix_one(itertools.chain(apt, candidates.in_order(trier.failing))):
                break
        self._found.out_of_time = time.monotonic() > self._deadline
        return self._found

    async def _fix_one(self, queue: Iterator[Candidate]) -> bool:
        began = time.monotonic()
        halfway = (began + self._deadline) / 2
        hits: list[Hit] = []
        cut_off: list[Candidate] = []
        best, rivals, enough = None, 0, math.inf
        for candidate in queue:
            now = time.monotonic()
            if now > self._deadline:
                break
            if best:
                behind = candidate.price - best.candidate.price
                late = now > enough + (_PATIENCE if rivals < _FEWEST_RIVALS else 0)
                if late or rivals > _MOST_RIVALS or behind > 2 * _MARGIN:
                    if await self._settle(hits, whole_only=True):
                        return True
                    best = None
                elif behind > _MARGIN and candidate.statement is not best.candidate.statement:
                    continue
            elif now > halfway:
                halfway = math.inf
                if await self._last_resort(hits, cut_off):
                    return True
            rivals += 1
            try:
                hit = await self._try(candidate, hasty=True)
            except CutOff:
                cut_off.append(candidate)
                continue
            hits += [hit] if hit else []
            if hit and hit.whole and not best:
                best, rivals, now = hit, 0, time.monotonic()
                enough = now + max(_RIVAL_SECONDS, min(now - began, 5 * _RIVAL_SECONDS))
        return await self._settle(hits, whole_only=True) or await self._last_resort(hits, cut_off)

    async def _last_resort(self, hits: list[Hit], cut_off: list[Candidate]) -> bool:
        """The likeliest of those that were cut off get more time; then half a cure will do."""
        until = time.monotonic() + (self._deadline - time.monotonic()) / 3
        for candidate in cut_off[:_SECOND_CHANCES]:
            if time.monotonic() < until:
                cut_off.remove(candidate)
                hits += filter(None, [await self._try(candidate, hasty=False)])
        return await self._settle(hits, whole_only=False)

    async def _try(self, candidate: Candidate, hasty: bool) -> Hit | None:
        self._found.tried += 1
        if time.monotonic() - self._told > 3:
            self._told = time.monotonic()
            self._say(f"Tried {self._found.tried:,} edits; now {candidate}")
        cured = await self._trier.cures(candidate, hasty)
        reached = set(candidate.tests or self._trier.failing) & set(self._trier.failing)
        return Hit(candidate, cured, cured >= reached) if cured else None

    async def _settle(self, hits: list[Hit], whole_only: bool) -> bool:
        """Accepts the best hit that holds up in a full run. Those that do not are removed."""
        hits.sort(key=lambda hit: (-len(hit.cured), hit.candidate.price))
        for hit in list(hits):
            candidate = hit.candidate
            if not hit.whole and (whole_only or candidate.mutation.cost > _PARTIAL_COST):
                continue
            if self._proofs >= _FREE_PROOFS and time.monotonic() > self._deadline:
                break
            hits.remove(hit)
            if not await self._trier.guarded(candidate):
                continue
            others = await self._alternatives(hit, hits)
            self._say(f"Trying {candidate} against all the checks")
            began = time.monotonic()
            holds = await self._trier.holds(candidate)
            self._proofs += 1
            self._deadline += (time.monotonic() - began) * (self._proofs <= _FREE_PROOFS)
            if holds:
                self._trier.accept(candidate, hit.cured)
                self._found.steps.append(candidate)
                self._found.alternatives += others
                return True
        return False

    async def _alternatives(self, hit: Hit, others: Sequence[Hit]) -> list[str]:
        """Different changes that pass as well, without other spellings of the same change."""
        effects, found = {hit.candidate.mutation.effect} - {""}, []
        for other in others:
            effect = other.candidate.mutation.effect
            is_new = other.cured == hit.cured and effect not in effects
            if is_new and await self._trier.guarded(other.candidate):
                effects |= {effect} - {""}
                found.append(str(other.candidate))
        return list(dict.fromkeys(found))
