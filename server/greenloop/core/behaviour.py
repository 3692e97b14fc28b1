"""What a patch changes in the behaviour of the code, as calls before and after it have shown."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from greenloop.core.difference import Difference, Function
from greenloop.core.edits import Edit
from greenloop.core.effects import Effect, Effects
from greenloop.core.value import Value
from greenloop.core.words import count, some


class Compared(Function):
    calls: int


class NotCompared(Function):
    reason: str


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

    difference: Effect | Difference
    keeps_before: bool

    @property
    def expected(self) -> str:
        return self.difference.before if self.keeps_before else self.difference.after


class NewTests(Value):
    """What a patch that only adds tests is worth. Lines are file:line, and slips say their own."""

    lines: tuple[str, ...] = ()  # They run these, and no older test does.
    untried: int = 0  # There was no time to trace so many of the older tests.
    caught: tuple[str, ...] = ()  # No older test catches these slips.
    caught_already: int = 0
    missed: tuple[str, ...] = ()  # No test catches these.

    @property
    def in_brief(self) -> str:
        others = "no other test" if not self.untried else "none of the other tests tried"
        words = f"The new tests run {count(len(self.lines), 'line')} that {others} runs"
        if not (self.caught or self.caught_already or self.missed):
            return f"{words}."
        return f"{words}, and catch {count(len(self.caught), 'slip')} that {others} catches."

    @property
    def in_full(self) -> list[str]:
        lists = {
            "Lines that only the new tests run": self.lines,
            "Slips that only the new tests catch": self.caught,
            "Slips in those functions that go unnoticed, and may be harmless": self.missed,
        }
        return [f"{title}: {some(items, 8)}." for title, items in lists.items() if items]


class Behaviour(Value):
    compared: tuple[Compared, ...] = ()
    not_compared: tuple[NotCompared, ...] = ()
    differences: tuple[Difference, ...] = ()
    survivors: tuple[Survivor, ...] = ()
    slips: int = 0  # So many were tried in new code.
    effects: Effects = Effects()
    new_tests: NewTests | None = None
    seconds: float = 0  # What the comparison has added to the proof.

    @property
    def everything(self) -> list[Difference]:
        """The gravest first. A function's result is told once, by a call that can be made again."""
        called = {(each.path, each.function) for each in self.differences}
        effects = self.effects.differences
        new = (e for e in effects if e.border != "result" or (e.path, e.function) not in called)
        return [*new, *self.differences]

    @property
    def unpinned(self) -> list[Difference]:
        return [each for each in self.everything if not each.pinned]

    @property
    def is_uncompared(self) -> bool:
        """Whether there was old behaviour, and none of it could be set beside the new."""
        has_compared = self.compared or self.effects.tests
        return bool(self.not_compared or self.effects.setback) and not has_compared

    @property
    def scope(self) -> list[str]:
        """How far the comparison went, in sentences. Finding nothing is no proof of sameness."""
        sentences = self.new_tests.in_full if self.new_tests else []
        effects, trials = self.effects, []
        if self.compared:
            trials.append(count(sum(each.calls for each in self.compared), "call"))
        if effects.tests:
            trials.append(f"what {count(effects.tests, 'test')} saw")
        if trials and not self.unpinned:
            found = "no difference but what tests pin" if self.everything else "no difference"
            sentences.append(f"Old and new code compared: {found} in {', or in '.join(trials)}.")
        if effects.left_out:
            sentences.append(f"Lesser differences that are not listed: {effects.left_out:,}.")
        if effects.untried:
            more = count(effects.untried, "more test")
            sentences.append(f"{more} might show a difference. Raise behaviour_seconds to see.")
        if effects.setback:
            sentences.append(f"What the tests see was not compared. {effects.setback}")
        if self.slips:
            sentences.append(f"Small slips tried in the new code: {self.slips}.")
        by_reason: dict[str, list[str]] = {}
        for each in self.not_compared:
            by_reason.setdefault(each.reason, []).append(each.function)
        for reason, functions in by_reason.items():
            what = "Not tried with other inputs" if effects.tests else "Not compared"
            sentences.append(f"{what}: {some(functions)}. {reason}")
        return sentences
