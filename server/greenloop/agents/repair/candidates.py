"""Puts candidates in the order to try them: likely slips on likely lines first."""

import ast
import asyncio
import contextlib
import heapq
import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from greenloop.agents.repair import families
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.mutation import Mutation
from greenloop.core.findings import Suspect

_CHEAPEST = 1  # no family has a lower cost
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


class Queue:
    def __init__(self, first: Sequence[Candidate], rest: Iterator[Candidate]) -> None:
        self._first, self._rest = deque(first), rest
        self.cut_off: list[Candidate] = []  # those that were stopped for their time or memory

    async def take(self) -> Candidate | None:
        if self._first:
            return self._first.popleft()
        # Making candidates parses files, and the server must answer meanwhile.
        return await asyncio.to_thread(next, self._rest, None)

    def put_back(self, candidates: Sequence[Candidate]) -> None:
        self._first.extendleft(reversed(candidates))


class Candidates:
    def __init__(self, codebase: Codebase, suspects: Sequence[Suspect]) -> None:
        self._codebase = codebase
        self._suspects = [each for each in suspects if each.path.endswith(".py")]
        self._made: dict[ast.AST, list[Mutation]] = {}

    def in_order(self, failing: Sequence[str]) -> Iterator[Candidate]:
        """A line's candidates are made only when the turn of the best possible one has come."""
        left = set(failing)
        traced = {test for suspect in self._suspects for test in suspect.tests}
        suspects = [
            each
            for each in self._suspects
            if not each.tests or left.intersection(each.tests) or not left & traced
        ]
        top = max((each.score for each in suspects), default=0) or 1
        serial = itertools.count()
        heap: list[tuple[float, int, Suspect | Candidate]] = []
        for rank, suspect in enumerate(suspects):
            doubt = 1.5 * math.log(top / max(suspect.score, 1e-4)) + 0.4 * math.log(1 + rank)
            doubt += _AT_IMPORT * (not suspect.tests)
            heapq.heappush(heap, (doubt + _CHEAPEST, next(serial), suspect))
        opened: set[ast.AST] = set()
        meanings: set[str | None] = {None}
        while heap:
            price, _, each = heapq.heappop(heap)
            if isinstance(each, Suspect):
                for candidate in self._at(each, price - _CHEAPEST, opened):
                    heapq.heappush(heap, (candidate.price, next(serial), candidate))
            elif each.statement:
                source = self._codebase.source(each.mutation.path)
                meaning = source.meaning(each.statement, each.mutation)
                if meaning not in meanings:
                    meanings.add(meaning)
                    yield replace(each, tests=tuple(t for t in each.tests if t in left))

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
        mutations = self._made[statement]
        crowd = 0.5 * math.log(max(len(mutations) / 150, 1))  # a table of a thousand constants
        for mutation in mutations:
            price = doubt + crowd + mutation.cost + 0.1 * min(abs(mutation.line - suspect.line), 3)
            yield Candidate(mutation, price, suspect.tests, statement, bool(suspect.tests))
