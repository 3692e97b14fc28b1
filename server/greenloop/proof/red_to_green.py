"""Confirms which tests a patch has turned from red to green."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenloop.core.words import count
from greenloop.proof.candidate import Candidate
from greenloop.proof.changes.coverage import ChangeCoverage
from greenloop.proof.comparison import Comparison
from greenloop.proof.reruns import MOST_RERUNS
from greenloop.runner.ids import covers, family
from greenloop.runner.results import TestRun

_MORE_ROUNDS = 3  # These are for tests that turned green without being seen to run the change.


@dataclass(frozen=True)
class RedToGreen:
    fixed: Sequence[str] = ()
    flaky: Sequence[str] = ()
    order_dependent: Sequence[str] = ()  # These are fixed, but only within the whole suite.

    def has_any_of(self, names: Sequence[str]) -> bool:
        return any(covers(name, test) for name in names for test in self.fixed)


async def confirm_red_to_green(
    candidate: Candidate, comparison: Comparison, coverage: ChangeCoverage, extended: Sequence[str]
) -> RedToGreen:
    """Asks anew which tests pass with the change and fail without it.

    Both sides run the same selection, so a test that merely needs its neighbours earns nothing.
    The `extended` tests are old ones that are said to ask for more now. They count as new.
    """
    checks, sides = candidate.checks, candidate.sides
    diff, after = comparison.tests, comparison.after
    old = list(diff.fixed[:MOST_RERUNS])
    new = [*diff.added, *extended] if sides.tests_only.digest != sides.patched.digest else []
    if not old and not new:
        return RedToGreen()

    async def red_without_change(tests: list[str]) -> list[str]:
        groups = [(sides.base, tests)]
        if sides.tests_only.digest != sides.base.digest:
            groups = [(sides.base, [test for test in tests if test in old])]
            groups.append((sides.tests_only, [test for test in tests if test not in old]))
        red = []
        for snapshot, group in groups:
            earlier = {test: diff.earlier_ids.get(test, test) for test in group}
            run = await checks.run_tests(snapshot, list(earlier.values()))
            red += [test for test in group if _is_red(earlier[test], run)]
        return red

    checks.say(f"Running {count(len(old + new), 'test')} again, with and without the change")
    red = await red_without_change(old + new)
    alone = await checks.run_tests(sides.patched, red)
    fixed = [test for test in red if _is_green(test, alone)]
    red_alone = [test for test in red if test not in fixed]
    ran = [*(after.results[test].touched for test in fixed), after.imports]
    if fixed and not any(map(coverage.is_reached_by, ran)):
        for _ in range(_MORE_ROUNDS):
            again = await checks.run_tests(sides.patched, fixed)
            fixed = await red_without_change([test for test in fixed if _is_green(test, again)])

    # Order may matter to the rest, so whole runs have the last word. But a test that was red only
    # in a selection may merely have missed its neighbours, and is not worth them.
    doubtful = [test for test in old if test not in fixed and test not in red_alone]
    doubtful += [test for test in red_alone if comparison.is_whole_before or test not in old]
    in_order = doubtful
    # An old test that the patch mends by editing it is red only as it was.
    before = sides.base if all(test in old for test in doubtful) else sides.tests_only
    with_change, without = (sides.patched, _is_green), (before, _is_red)
    for snapshot, ends_as_it_should in (with_change, without, without, with_change):
        if in_order:
            whole = await checks.run_tests(snapshot, comparison.selected)
            in_order = [test for test in in_order if ends_as_it_should(test, whole)]
    flaky = [test for test in doubtful if test not in in_order and test in old]
    fixed += in_order
    if fixed and not flaky:
        fixed += diff.fixed[MOST_RERUNS:]
    return RedToGreen(fixed, flaky, in_order)


def _is_red(test: str, run: TestRun) -> bool:
    if test in run.results:
        return run.status(test) == "failed"
    return bool(run.errors) or any(family(each) == family(test) for each in run.failures)


def _is_green(test: str, run: TestRun) -> bool:
    if test in run.results:
        return run.status(test) == "passed"
    siblings = [result for each, result in run.results.items() if family(each) == family(test)]
    return bool(siblings) and all(result.status != "failed" for result in siblings)
