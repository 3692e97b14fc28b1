"""Traces the values of the failing tests, and of a test or a line that the user names."""

import time
from collections.abc import Sequence

from greenloop.checking.tested import Tested
from greenloop.core.errors import Problem
from greenloop.core.findings import group_by_cause
from greenloop.runner.ids import covers
from greenloop.runner.lines import tests_that_ran
from greenloop.runner.messages import TracedCall
from greenloop.runner.requests import Inspector
from greenloop.session.events import Emit, ValuesSeen, ValuesWanted, Warned
from greenloop.session.state import State
from greenloop.source.outline import function_at
from greenloop.workspace.diffs import line_mapper

Place = tuple[str, int]  # A path and a line.
_MOST_TESTS = 10
_SECONDS_FOR_A_CHOICE = 0.5  # After that, the tests that were found so far are offered.


class ValueTracer:
    def __init__(self, state: State, emit: Emit) -> None:
        self._state, self._emit = state, emit
        self._shown_for: object = None

    async def trace(self, tested: Tested) -> None:
        state, wanted = self._state, self._state.values_wanted
        failing = self._failing(tested)
        inputs = tested.snapshot.digest, wanted, failing
        if not state.shows_values or (state.values and inputs == self._shown_for):
            return
        place = _place_now(wanted, tested)
        tests = await choose_tests(tested, wanted.tests, place, is_one_enough=True)
        if place and not (tests or wanted.tests):
            message = f"No test runs {place[0]}:{place[1]} in a function, so it has no values."
            self._emit(Warned(Problem(message)))
        tests = tests[: _MOST_TESTS if wanted.tests else 1]
        calls = await calls_of(tested, list(dict.fromkeys([*tests, *failing])), place)
        if wanted == state.values_wanted:
            self._shown_for = inputs
            self._emit(ValuesSeen(tested.snapshot, calls))

    def _failing(self, tested: Tested) -> list[str]:
        """The first of each cause, and then those that the user has in front of them."""
        if not self._state.settings.show_values:
            return []
        failures = [f for f in tested.results.run.failures.values() if tested.can_trace(f.id)]
        failures.sort(key=lambda each: (each.path not in self._state.buffers, each.path, each.line))
        firsts = [cause[0] for cause in group_by_cause(failures)]
        in_view = [each for each in failures if each.path in self._state.buffers]
        return list(dict.fromkeys(each.id for each in (*firsts, *in_view)))[:_MOST_TESTS]


async def choose_tests(
    tested: Tested, names: Sequence[str], place: Place | None, is_one_enough: bool = False
) -> list[str]:
    """Those with these names, or else those that run this line. Those that fail come first."""
    if names or not place:
        named = {t for name in names for t in tested.results.run.results if covers(name, t)}
        return tested.telling_first(filter(tested.can_trace, named))
    path, line = place
    function = function_at(tested.snapshot.source(path), path, line)
    users = tested.users_of(path, function) if function else ()
    tests = tested.telling_first(filter(tested.can_trace, users))
    if function and line < function.body:
        return tests
    reaching: list[str] = []
    batch, deadline = _MOST_TESTS, time.monotonic() + _SECONDS_FOR_A_CHOICE
    while tests and not (reaching and (is_one_enough or time.monotonic() > deadline)):
        traced = await tested.lines_run(tests[:batch], (path,))
        reaching += tests_that_ran(traced, tested.snapshot, path, line)
        tests, batch = tests[batch:], 4 * batch
    return tested.telling_first(reaching)


def _place_now(wanted: ValuesWanted, tested: Tested) -> Place | None:
    if not wanted.path:
        return None
    line = line_mapper(wanted.text, tested.snapshot.source(wanted.path))(wanted.line)
    return (wanted.path, line) if line else None


async def calls_of(
    tested: Tested, tests: list[str], place: Place | None
) -> list[tuple[str, TracedCall]]:
    """A function that several of the tests run shows the values of the first."""
    results = (await tested.inspect(tests, Inspector(place))).results if tests else {}
    # If a test ends otherwise under the inspector, these are not the values of its result.
    by_test = {test: each.values for test, each in results.items() if tested.ends_as_known(each)}
    calls: list[tuple[str, TracedCall]] = []
    taken: set[Place] = set()
    for test in tests:
        for call in by_test.get(test, ()):
            lines = {(call.path, line) for line in call.lines}
            if taken.isdisjoint(lines):
                calls.append((test, call))
        taken.update((call.path, line) for _, call in calls for line in call.lines)
    return calls
