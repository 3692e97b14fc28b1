"""The order of the likely tests, and how many fit before the provisional verdict."""

from greenloop.runner.results import TestResult as Result
from greenloop.selection.footprints import Footprints
from greenloop.selection.queue import most_telling_first, within


def timed(**seconds):
    """A value is a test's own seconds, or those and the seconds of its shared fixtures."""
    footprints = Footprints()
    for name, times in seconds.items():
        own, setup = times if isinstance(times, tuple) else (times, 0)
        footprints.record(Result(name, "passed", own, setup))
    return footprints


def test_likelihood_is_weighed_against_cost():
    footprints = timed(cheap=0.01, slow=5, database=(0.01, 2), edited=0.1)
    points = {"cheap": 2, "slow": 4, "database": 2, "edited": 6}
    assert most_telling_first(points, footprints) == ["edited", "cheap", "slow", "database"]


def test_the_cases_of_one_test_do_not_crowd_out_the_others():
    cases = {f"t.py::a[{n}]": 0.01 for n in range(5)} | {"t.py::b": 0.015}
    queue = most_telling_first(dict.fromkeys(cases, 4), timed(**cases))
    assert queue.index("t.py::b") == 1


def test_the_queue_is_cut_but_for_the_first_few_and_the_required():
    footprints = timed(a=0.2, b=0.2, c=0.2, d=0.2, e=0.5, f=(0.01, 9), g=0.1, failing=7)
    assert within(1, [*"abcdefg", "failing"], footprints, {"failing"}) == [*"abcdg", "failing"]
    assert within(0, [*"abcd"], footprints) == [*"abc"]


def test_a_shared_fixture_is_paid_for_once():
    footprints = timed(**dict.fromkeys("abcde", (0.1, 9)))
    assert within(1, [*"abcde"], footprints) == [*"abcde"]
