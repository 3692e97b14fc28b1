"""The examples that are worth varying, and whose turn it is. A fuzzer calls these its corpus."""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from greenloop.proof.behaviour.examples import Example
from greenloop.proof.behaviour.focus import Focus
from greenloop.proof.behaviour.worlds import Trial

_FAIR_SECONDS = 0.1  # A test that has had this long is half as likely to be explored again.
_SLOW_CALL = 0.01  # A call that takes this many seconds is half as likely to be varied.
_MUCH_SHORTER = 0.7
_HALVING_RANK = 6  # The test that was scouted in this place is half as likely as the first.


@dataclass(frozen=True)
class Parent:
    trial: Trial
    lines: frozenset[int]  # Those of the old side are negative.
    weight: float
    seconds: float

    @property
    def example(self) -> Example:
        return self.trial.example


class Corpus:
    def __init__(self, focus: Focus, rng: random.Random) -> None:
        self._focus, self._rng = focus, rng
        self._parents: list[Parent] = []
        self._shortest: dict[object, float] = defaultdict(lambda: math.inf)  # By the way taken.
        self._visits: Counter[int] = Counter()
        self._spent: dict[str, float] = defaultdict(float)  # Seconds of exploring, by test.
        self.has_a_lead = False  # On some example, the two sides hold different values.

    def __len__(self) -> int:
        return len(self._parents)

    @property
    def seconds_spent(self) -> float:
        return sum(self._spent.values())

    def charge(self, test: str, seconds: float) -> None:
        self._spent[test] += seconds

    def consider(self, trial: Trial) -> None:
        """Keeps it if a test has it so, or if its way through the changed code is new.

        One that is much shorter than any on its way is kept too: it runs sooner, and an edit to it
        is likelier to touch what matters.
        """
        example, old, new = trial
        lines = frozenset((*new.path, *new.later, *(-step for step in (*old.path, *old.later))))
        self._visits.update(lines)
        way = lines, new.instructions, old.status, new.status, _differing_locals(trial)
        if len(example.source) > _MUCH_SHORTER * self._shortest[way] and not example.is_as_tested:
            return
        self._shortest[way] = min(self._shortest[way], len(example.source))
        self.has_a_lead |= bool(_differing_locals(trial))
        seconds = max(old.seconds, new.seconds)
        weight = self._promise(trial, lines) / (1 + seconds / _SLOW_CALL)
        self._parents.append(Parent(trial, lines, weight, seconds))

    def _promise(self, trial: Trial, lines: frozenset[int]) -> float:
        example, old, new = trial
        promise = 1.0 if lines else 0.1
        if self._focus.old.changed_in(old) or self._focus.new.changed_in(new):
            promise *= 4
        if _differing_locals(trial):  # The sides have parted, and it only has yet to show.
            promise *= 8
        if not old.status == new.status == "returned":
            promise *= 0.3
        if example.is_as_tested:  # Its offspring are mostly valid.
            promise *= 2
        return promise

    def best_first(self) -> list[Trial]:
        return [each.trial for each in sorted(self._parents, key=self._weight, reverse=True)]

    def _weight(self, parent: Parent) -> float:
        """Those that run seldom-run lines are preferred."""
        rarest = min(map(self._visits.__getitem__, parent.lines), default=100)
        return parent.weight / math.sqrt(rarest)

    def choose(self, number: int) -> list[Parent]:
        """They all belong to one test."""
        weights = list(map(self._weight, self._parents))
        # Each test has its turn. By the sum of their weights, one with many offspring takes all.
        best: dict[str, float] = defaultdict(float)
        for parent, weight in zip(self._parents, weights, strict=True):
            best[parent.example.test] = max(best[parent.example.test], weight)
        # They are in the order in which they were scouted, which has the most relevant first.
        chances = [
            weight / (1 + self._spent[test] / _FAIR_SECONDS) / (_HALVING_RANK + rank)
            for rank, (test, weight) in enumerate(best.items())
        ]
        (test,) = self._rng.choices(list(best), chances)
        kin = [i for i, each in enumerate(self._parents) if each.example.test == test]
        chosen = self._rng.choices(kin, [weights[i] for i in kin], k=number)
        return [self._parents[index] for index in chosen]


def _differing_locals(trial: Trial) -> frozenset[str]:
    old, new = trial.old.locals, trial.new.locals
    return frozenset(name for name in old.keys() & new.keys() if old[name] != new[name])
