"""Puts candidates in the order to try them: likely slips on likely lines first."""

import ast
import bisect
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from greenloop.agents.repair import families
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutation
from greenloop.core.findings import Suspect

_LOWEST_COST = 1  # No family makes a cheaper mutation.
_UNFAMILIAR = 2  # The weight of whether the file has the new wording elsewhere.
_AT_IMPORT = 1.2  # Such a candidate needs a new import, which takes many times longer to try.


@dataclass(frozen=True)
class Candidate:
    mutation: Mutation
    cost: float  # This adds up how unlikely the slip, its line and its wording are.
    tests: tuple[str, ...]  # The failing tests that are known to reach it.
    statement: ast.AST | None = None  # This is None if an error message suggested it.

    @property
    def is_traced(self) -> bool:
        """Whether a failing test ran its line. A line that runs only at import is not traced."""
        return bool(self.statement and self.tests)

    def __str__(self) -> str:
        return str(self.mutation)


class CandidateQueue:
    """A priority queue. A line's candidates are made only once the best of them could be next."""

    def __init__(
        self,
        codebase: Codebase,
        from_errors: Sequence[Candidate],
        suspects: Sequence[Suspect],
        failing: Collection[str],
    ) -> None:
        self._codebase, self._failing = codebase, set(failing)
        self._expanded: set[ast.AST] = set()
        self._seen: set[str | Mutation | None] = set()
        self._waiting: list[tuple[float, Suspect | Candidate]] = []  # The cheapest comes first.
        for candidate in from_errors:
            if self._failing.intersection(candidate.tests):
                self._push(candidate.cost, candidate)
        if any(self._failing.intersection(each.tests) for each in suspects):
            suspects = [s for s in suspects if not s.tests or self._failing.intersection(s.tests)]
        top = max((each.score for each in suspects), default=0) or 1
        for rank, suspect in enumerate(suspects):
            penalty = 1.5 * math.log(top / max(suspect.score, 1e-4)) + 0.4 * math.log(1 + rank)
            self._push(penalty + (0 if suspect.tests else _AT_IMPORT) + _LOWEST_COST, suspect)

    def pop(self, ceiling: float = math.inf) -> Candidate | None:
        """Takes the cheapest candidate, unless it costs more than the ceiling."""
        while self._waiting and self._waiting[0][0] <= ceiling:
            cost, each = self._waiting.pop(0)
            if isinstance(each, Suspect):
                self._expand(each, cost - _LOWEST_COST)
            elif self._is_new(each):
                return each
        return None

    def pop_at(self, statement: ast.AST | None, ceiling: float) -> Candidate | None:
        """Takes one statement's cheapest out of turn. When its turn comes, it is no longer new."""
        cheap = (each for cost, each in self._waiting if cost <= ceiling)
        here = (e for e in cheap if isinstance(e, Candidate) and e.statement is statement)
        return next(filter(self._is_new, here), None)

    def _push(self, cost: float, each: Suspect | Candidate) -> None:
        bisect.insort(self._waiting, (cost, each), key=lambda entry: entry[0])

    def _expand(self, suspect: Suspect, penalty: float) -> None:
        source = self._codebase.source(suspect.path)
        statement = source.statement_at(suspect.line)
        if statement is None or statement in self._expanded:
            return
        self._expanded.add(statement)
        familiarity = self._codebase.familiarity(suspect.path)
        tests = tuple(test for test in suspect.tests if test in self._failing)
        for mutation in families.mutations(Scope(self._codebase, source, statement)):
            wording = _UNFAMILIAR * (1 - familiarity.gain(mutation.splices[0]))
            cost = penalty + mutation.cost + wording
            self._push(cost, Candidate(mutation, cost, tests, statement))

    def _is_new(self, candidate: Candidate) -> bool:
        """Different mutations can give the same code, and that is tried only once."""
        mutation, statement = candidate.mutation, candidate.statement
        if mutation in self._seen:  # This spares the parse that a fingerprint takes.
            return False
        source = self._codebase.source(mutation.path)
        key = source.fingerprint(statement, mutation) if statement else mutation
        is_new = key is not None and key not in self._seen
        self._seen |= {mutation, key}
        return is_new
