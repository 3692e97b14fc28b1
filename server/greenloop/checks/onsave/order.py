"""The order in which tests run on a save."""

from collections import Counter
from collections.abc import Iterable

from greenloop.checks.onsave.ledger import Ledger
from greenloop.checks.suite import family, file_of

OVERHEAD = 0.003  # what even an empty test costs


def by_promise(tests: Iterable[str], ledger: Ledger, likelihood: Counter[str]) -> list[str]:
    """Likelihood against cost, with one of each function's parameters before a second.

    Tests that depend on their neighbours come last, in the order of their file.
    """

    def price(test: str) -> float:
        known = ledger.tests[test]
        weight: float = 3.0 ** (likelihood[test] + 2 * (test in ledger.failures))
        return (known.seconds + known.setup + OVERHEAD) / weight

    known = [test for test in tests if test in ledger.tests]
    bound = {test for test in known if file_of(test) in ledger.ordered_files}
    turns: Counter[str] = Counter()
    ranked = []
    for cost, test in sorted((price(test), test) for test in known if test not in bound):
        turns[family(test)] += 1
        ranked.append((cost * turns[family(test)], test))
    in_order = (t for path in sorted(ledger.ordered_files) for t in ledger.by_file.get(path, ()))
    return [test for _, test in sorted(ranked)] + [test for test in in_order if test in bound]
