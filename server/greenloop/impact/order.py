"""The order in which tests run on a save."""

from collections import Counter
from collections.abc import Container, Iterable

from greenloop.impact.dependency_map import DependencyMap
from greenloop.runner.ids import family, file_of

OVERHEAD_SECONDS = 0.003  # What even an empty test costs.


def likeliest_first(
    tests: Iterable[str], recorded: DependencyMap, likelihood: Counter[str], failing: Container[str]
) -> list[str]:
    """Weighs likelihood against cost, and takes one of each function's parameters before a second.

    Tests that depend on their neighbours come last, in the order of their file.
    """

    def cost(test: str) -> float:
        points = likelihood[test] + (2 if test in failing else 0)
        record = recorded[test]
        return float((record.seconds + record.setup + OVERHEAD_SECONDS) / 3.0**points)

    known = [test for test in tests if test in recorded.tests]
    ordered = {test for test in known if file_of(test) in recorded.ordered_files}
    turns: Counter[str] = Counter()
    ranked = []
    for price, test in sorted((cost(test), test) for test in known if test not in ordered):
        turns[family(test)] += 1
        ranked.append((price * turns[family(test)], test))
    last = [test for test in recorded.tests_in(sorted(recorded.ordered_files)) if test in ordered]
    return [test for _, test in sorted(ranked)] + last
