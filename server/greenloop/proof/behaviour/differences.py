"""Whether two observations of one example really differ, and of what kind the difference is."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from greenloop.core.difference import RAISES
from greenloop.proof.behaviour.focus import Focus, Side, Subject
from greenloop.proof.behaviour.worlds import Trial
from greenloop.runner.evaluator import LINES_PER_FILE, RESULT, Observation

_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)")
_MAKES_SETS = ("set", "frozenset", "union", "intersection", "difference", "listdir", "glob")
_SEES_LINES = ("f_lineno", "tb_lineno", "lineno", "stack", "extract_stack", "logging", "logger")


@dataclass(frozen=True)
class Kind:
    """Two differences of one kind have one cause, as far as can be told from their paths."""

    subject: Subject
    endings: tuple[str, str]  # On each side: which exception it raises, if any.
    branch: tuple[int, int] | None  # Where the two sides go on, if a changed line parts them.
    old_lines: frozenset[int]  # The changed lines that it ran.
    new_lines: frozenset[int]
    instructions: frozenset[int]  # A test may show one half of a new `a or b`, and not the other.

    @property
    def outline(self) -> object:
        return self.subject, self.endings, self.branch

    def covers(self, other: "Kind") -> bool:
        has_its_lines = other.old_lines <= self.old_lines and other.new_lines <= self.new_lines
        has_its_lines &= other.instructions <= self.instructions
        return has_its_lines and other.outline == self.outline


class Judge:
    def __init__(self, focus: Focus, is_source: Callable[[str], bool]) -> None:
        self._focus, self._is_source = focus, is_source
        self._has_sets = focus.mentions(*_MAKES_SETS) or focus.has_set_displays
        self._sees_lines = focus.mentions(*_SEES_LINES)

    def is_valid(self, trial: Trial) -> bool:
        for seen in (trial.old, trial.new):
            if not seen.has_ended:
                return False
            if seen.status == "raised" and not trial.example.is_as_tested:
                if seen.raised_in and not self._is_source(seen.raised_in):
                    return False  # A helper of the tests has checked what no longer holds.
                if trial.example.is_guessed and seen is trial.old and not seen.is_deliberate:
                    return False  # The old code never took this type.
        return True

    def differing_places(self, trial: Trial) -> list[str]:
        """A place that only one side has, such as a new attribute, is no difference."""
        old, new = trial.old, trial.new
        if old.facts == new.facts or not self.is_valid(trial):
            return []
        if old.status == new.status == "raised" and not (old.is_deliberate or new.is_deliberate):
            return []  # Both choke on the input, and nobody relies on how.
        shared = (place for place in new.facts if place in old.facts)
        return [place for place in shared if not self._is_alike(trial, place)]

    def _is_alike(self, trial: Trial, place: str) -> bool:
        old, new = trial.old.facts[place], trial.new.facts[place]
        if old == new or (place != RESULT and old.startswith(RAISES) and new.startswith(RAISES)):
            return True
        if self._has_sets and sorted(old) == sorted(new):
            return True  # It may be no more than the order of a set.
        olds, news = _NUMBER.split(old), _NUMBER.split(new)
        if len(olds) != len(news) or olds[::2] != news[::2]:
            return False
        pairs = zip(olds[1::2], news[1::2], strict=True)
        return all(a == b or _is_rounding(a, b) or self._is_a_line(a, b, trial) for a, b in pairs)

    def _is_a_line(self, old: str, new: str, trial: Trial) -> bool:
        def has_run(number: str, seen: Observation) -> bool:
            return any(str(step % LINES_PER_FILE) == number for step in seen.path)

        return self._sees_lines and has_run(old, trial.old) and has_run(new, trial.new)

    def reached(self, trial: Trial) -> list[Subject]:
        """What it may have a bearing on, with the likeliest cause of a difference first."""
        focus = self._focus
        ran = dict.fromkeys([*focus.new.subjects_in(trial.new), *focus.old.subjects_in(trial.old)])
        changed_lines = sorted(focus.new.changed_in(trial.new))
        owners = [focus.new.owners[step] for step in changed_lines]
        owners += (focus.old.owners[step] for step in sorted(focus.old.changed_in(trial.old)))
        comparable = [each for each in (*owners, *ran) if each.is_comparable]
        return list(dict.fromkeys([*comparable, *focus.definitions, *ran]))

    def kind_of(self, trial: Trial) -> Kind:
        old, new = self._focus.old, self._focus.new
        was, now = (s.facts[RESULT] if s.status == "raised" else "" for s in (trial.old, trial.new))
        lines = old.changed_in(trial.old), new.changed_in(trial.new)
        return Kind(
            self.reached(trial)[0], (was, now), self._branch(trial), *lines, trial.new.instructions
        )

    def _branch(self, trial: Trial) -> tuple[int, int] | None:
        olds = _unchanged_steps(self._focus.old, trial.old)
        news = _unchanged_steps(self._focus.new, trial.new)
        for (old, after_old), (new, after_new) in zip(olds, news, strict=False):
            if self._focus.old.counterparts.get(old, 0) != new:
                return (old, new) if after_old or after_new else None
        return None


def _unchanged_steps(side: Side, seen: Observation) -> list[tuple[int, bool]]:
    """Each with whether it comes right after a changed line. The end of the path is step 0."""
    steps, follows_a_change = [], False
    for step in (*seen.path, 0):
        is_changed = side.counterparts.get(step, 0) is None
        if not is_changed:
            steps.append((step, follows_a_change))
        follows_a_change = is_changed
    return steps


def _is_rounding(old: str, new: str) -> bool:
    are_floats = all("." in each or "e" in each for each in (old, new))
    return are_floats and math.isclose(float(old), float(new), rel_tol=1e-9, abs_tol=1e-12)
