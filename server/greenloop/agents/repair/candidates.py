"""Puts candidates in the order to try them: likely slips on likely lines first."""

import ast
import asyncio
import contextlib
import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from greenloop.agents.repair import families
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.source import Mutation
from greenloop.core.findings import Suspect

_CHEAPEST = 1  # no family has a lower cost
_UNFAMILIAR = 2  # The cost of wording that the file has nowhere else, against its usual wording.
_AT_IMPORT = 1.2  # such a candidate needs a new import, which takes many times longer


@dataclass(frozen=True)
class Candidate:
    mutation: Mutation
    price: float  # its cost, and how unlikely its line is
    tests: tuple[str, ...]  # the failing tests that are known to reach it
    statement: ast.AST | None = None
    ran: bool = False  # they ran its line themselves, rather than an import did

    def __str__(self) -> str:
        return str(self.mutation)


class Order:
    """A line's candidates are made only when the turn of the best possible one has come."""

    def __init__(
        self,
        codebase: Codebase,
        make: Callable[[Suspect, float, set[ast.AST]], Iterator[Candidate]],
        failing: set[str],
    ) -> None:
        self._codebase, self._make, self._failing = codebase, make, failing
        self._heap: list[tuple[float, int, Suspect | Candidate]] = []
        self._serial = itertools.count()
        self._opened: set[ast.AST] = set()
        self._meanings: set[str | None] = {None}

    def add(self, price: float, each: Suspect | Candidate) -> None:
        heapq.heappush(self._heap, (price, next(self._serial), each))

    def take(self, most: int) -> list[Candidate]:
        taken: list[Candidate] = []
        while self._heap and len(taken) < most:
            price, _, each = heapq.heappop(self._heap)
            if isinstance(each, Suspect):
                for candidate in self._make(each, price - _CHEAPEST, self._opened):
                    self.add(candidate.price, candidate)
            else:
                taken += self._if_new(each)
        return taken

    def pull(self, statement: ast.AST, ceiling: float, most: int) -> list[Candidate]:
        """Out of turn. When their turn comes, they are no longer new."""
        near = (each for price, _, each in sorted(self._heap) if price <= ceiling)
        own = (e for e in near if isinstance(e, Candidate) and e.statement is statement)
        return list(itertools.islice((new for each in own for new in self._if_new(each)), most))

    def _if_new(self, candidate: Candidate) -> list[Candidate]:
        source, statement = self._codebase.source(candidate.mutation.path), candidate.statement
        meaning = source.meaning(statement, candidate.mutation) if statement else None
        if meaning in self._meanings:
            return []
        self._meanings.add(meaning)
        return [replace(candidate, tests=tuple(t for t in candidate.tests if t in self._failing))]


class Queue:
    def __init__(self, first: Sequence[Candidate], rest: Order) -> None:
        self._first, self._rest = deque(first), rest
        self.cut_off: list[Candidate] = []  # those that were stopped for their time or memory

    async def take(self) -> Candidate | None:
        return self._first.popleft() if await self.peek(1) else None

    async def peek(self, most: int) -> list[Candidate]:
        if (wanted := most - len(self._first)) > 0:
            # Making candidates parses files, and the server must answer meanwhile.
            self._first += await asyncio.to_thread(self._rest.take, wanted)
        return list(itertools.islice(self._first, most))

    def put_back(self, candidates: Sequence[Candidate]) -> None:
        self._first.extendleft(reversed(candidates))

    def bring_forward(self, best: Candidate, ceiling: float, most: int) -> None:
        """The cheapest others on its statement come next, up to this price."""
        if best.statement:
            near = [each for each in self._first if each.statement is best.statement]
            rest = [each for each in self._first if each.statement is not best.statement]
            near += self._rest.pull(best.statement, ceiling, max(most - len(near), 0))
            self._first = deque([*near, *rest])


class Candidates:
    def __init__(self, codebase: Codebase, suspects: Sequence[Suspect]) -> None:
        self._codebase = codebase
        self._suspects = [each for each in suspects if each.path.endswith(".py")]
        self._made: dict[ast.AST, list[Mutation]] = {}

    def in_order(self, failing: Sequence[str]) -> Order:
        left = set(failing)
        traced = {test for suspect in self._suspects for test in suspect.tests}
        suspects = self._suspects
        if left & traced:
            suspects = [s for s in suspects if not s.tests or left.intersection(s.tests)]
        top = max((each.score for each in suspects), default=0) or 1
        order = Order(self._codebase, self._at, left)
        for rank, suspect in enumerate(suspects):
            doubt = 1.5 * math.log(top / max(suspect.score, 1e-4)) + 0.4 * math.log(1 + rank)
            order.add(doubt + (0 if suspect.tests else _AT_IMPORT) + _CHEAPEST, suspect)
        return order

    def _at(self, suspect: Suspect, doubt: float, opened: set[ast.AST]) -> Iterator[Candidate]:
        source = self._codebase.source(suspect.path)
        statement = source.statement_at(suspect.line)
        if statement is None or statement in opened:
            return
        opened.add(statement)
        if statement not in self._made:
            self._made[statement] = []
            with contextlib.suppress(RecursionError):  # generated code can nest without end
                self._made[statement] = families.mutations(self._codebase, source, statement)
        mutations, familiarity = self._made[statement], self._codebase.familiarity(suspect.path)
        crowd = 0.5 * math.log(max(len(mutations) / 150, 1))  # a table of a thousand constants
        for mutation in mutations:
            distance = 0.1 * min(abs(mutation.line - suspect.line), 3)
            strangeness = _UNFAMILIAR * (1 - familiarity.gain(mutation.splices[0]))
            price = doubt + crowd + mutation.cost + distance + strangeness
            yield Candidate(mutation, price, suspect.tests, statement, bool(suspect.tests))
