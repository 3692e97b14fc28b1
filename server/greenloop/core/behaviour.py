"""What a patch changes in the behaviour of the code, as calls before and after it have shown."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from greenloop.core.edits import Edit
from greenloop.core.value import Value
from greenloop.core.words import count, headline, some, where_they_differ

RAISES = "raises "
_LONGEST = 200


class Function(Value):
    function: str
    path: str
    line: int


class Compared(Function):
    calls: int


class NotCompared(Function):
    reason: str


class Difference(Function):
    call: str
    before: str  # A value, or such as `raises ValueError`.
    after: str
    pinned: bool  # A test that passes only with the patch shows this kind of difference.
    observed: str = ""  # What differs, if not the result as a whole: a part of it, or an effect.
    setup: str = ""  # The statements that come before the call.
    depth: int = 0  # So many of their `with` blocks are still open at the call.
    test: str = ""  # The test whose fixtures and imports it uses.
    raises: str = ""  # The exception with which the call ends on both sides, if any.

    def __str__(self) -> str:
        before, after = where_they_differ(self.before, self.after, _LONGEST)
        if before.startswith(RAISES) or after.startswith(RAISES):
            was = (
                before.replace(RAISES, "raised ", 1)
                if before.startswith(RAISES)
                else f"returned {before}"
            )
            now = after if after.startswith(RAISES) else f"returns {after}"
            return self._about(f"{was}, now {now}")
        return self._about(f"was {before}, is now {after}")

    def as_a_contrast(self, other: str) -> str:
        """For a difference from code that is only thought of, which `other` names."""
        sides = where_they_differ(self.before, self.after, _LONGEST)
        first, second = (each if each.startswith(RAISES) else f"is {each}" for each in sides)
        return self._about(f"{first}, but {second} with {other}")

    def _about(self, predicate: str) -> str:
        subject = self.observed or self.call
        if self.call not in subject:
            subject = f"{self.call}: {subject}"
        sentence = f"{subject} {predicate}"
        steps = [line.strip() for line in self.setup.split("\n") if not line.startswith("from ")]
        if any(steps):
            sentence += f" (after {headline('; '.join(steps).replace(':;', ':'), _LONGEST)})"
        return sentence


class Survivor(Difference):
    """A slip in new code that no test notices. `before` is without it, and `after` with it."""

    edit: str
    tests: int  # So many pass with it.
    untried: int

    def __str__(self) -> str:
        tests = "every test"
        if self.untried:
            tests = f"the likeliest {self.tests:,} of {self.tests + self.untried:,} tests"
        contrast = self.as_a_contrast("that slip")
        return f"{self.edit} at {self.path}:{self.line} passes {tests}: {contrast}"


class Slip(NamedTuple):
    label: str
    line: int
    edit: Edit


# From a file's path and content, and some of its lines, to the slips that could be made there.
SlipMaker = Callable[[str, bytes, Collection[int]], list[Slip]]


class Ranking(NamedTuple):
    """Of fixes that pass the same tests. Each is known by its index."""

    best: int
    contrasts: dict[int, Difference]  # A call that tells another from the best, if one was found.


class Pin(Value):
    """What a new test is to assert: one side of a difference."""

    difference: Difference
    keeps_before: bool

    @property
    def expected(self) -> str:
        return self.difference.before if self.keeps_before else self.difference.after


class Behaviour(Value):
    compared: tuple[Compared, ...] = ()
    not_compared: tuple[NotCompared, ...] = ()
    differences: tuple[Difference, ...] = ()
    survivors: tuple[Survivor, ...] = ()
    slips: int = 0  # So many were tried in new code.
    seconds: float = 0  # What the comparison has added to the proof.

    @property
    def unpinned(self) -> list[Difference]:
        return [each for each in self.differences if not each.pinned]

    @property
    def scope(self) -> list[str]:
        """How far the comparison went, in sentences. Finding nothing is no proof of sameness."""
        sentences = []
        if self.compared and not self.unpinned:
            calls = count(sum(each.calls for each in self.compared), "call")
            found = "no difference but what tests pin" if self.differences else "no difference"
            sentences.append(f"Old and new code compared: {found} in {calls}.")
        if self.slips:
            sentences.append(f"Small slips tried in the new code: {self.slips}.")
        by_reason: dict[str, list[str]] = {}
        for each in self.not_compared:
            by_reason.setdefault(each.reason, []).append(each.function)
        for reason, functions in by_reason.items():
            sentences.append(f"Not compared: {some(functions)}. {reason}")
        return sentences
