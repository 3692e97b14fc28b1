"""Puts the likely tests in order, the most telling first, and cuts the queue to fit a time."""

from collections import Counter
from collections.abc import Container, Sequence

from greenloop.runner.ids import family
from greenloop.selection.footprints import Footprints
from greenloop.selection.likely import Points

_OVERHEAD_SECONDS = 0.001  # What pytest spends on even an empty test.
_FEWEST = 3  # So many run, however slow they are.


def most_telling_first(points: Points, footprints: Footprints) -> list[str]:
    """Weighs likelihood against cost. Each function has one of its cases before any has two."""

    def price(test: str) -> float:
        seconds, setup = footprints[test].seconds, footprints.setup_of(test)
        return (seconds + setup + _OVERHEAD_SECONDS) / 3.0 ** points[test]

    turns: Counter[str] = Counter()
    ranked = []
    for cost, test in sorted((price(test), test) for test in points):
        turns[family(test)] += 1
        ranked.append((cost * turns[family(test)], test))
    return [test for _, test in sorted(ranked)]


def seconds_for_likely_tests(footprints: Footprints) -> float:
    """With more, pytest on one file would end sooner. The rest run right after the verdict."""
    return min(max(footprints.seconds / 10, 0.2), 0.5)


def within(
    seconds: float, queue: Sequence[str], footprints: Footprints, required: Container[str] = ()
) -> list[str]:
    """The start of the queue that takes about so long, and the required tests besides."""
    chosen: list[str] = []
    taken, paid = 0, 0.0
    for test in queue:
        setup, is_sure = footprints.setup_of(test), test in required or taken < _FEWEST
        # Shared fixtures are set up once. Without them the first few could not run at all.
        unpaid = 0 if is_sure else max(setup - paid, 0)
        cost = footprints[test].seconds + _OVERHEAD_SECONDS + unpaid
        if is_sure or cost <= seconds:
            chosen.append(test)
            paid = max(paid, setup)
            if test not in required:
                taken, seconds = taken + 1, seconds - cost
    return chosen
