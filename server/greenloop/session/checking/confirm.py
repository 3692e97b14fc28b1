"""Holds a quick verdict against a fresh process, and turns off a shortcut that misled it."""

from dataclasses import replace
from typing import NamedTuple

from greenloop.core.words import some
from greenloop.runner.ids import file_of
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy
from greenloop.session.checking.scheduler import Scheduler

CHEAP_SECONDS = 5


class Correction(NamedTuple):
    message: str
    may_preload: bool


def is_cheap_to_confirm(quick: Scheduler) -> bool:
    """Whether a failure ran without some of its neighbours, and they are quick to run."""
    tests, recorded = _neighbours_of_failures(quick), quick.known.map
    seconds = sum(recorded[test].seconds for test in tests)
    return seconds < CHEAP_SECONDS and any(test not in quick.ran for test in tests)


def _neighbours_of_failures(quick: Scheduler) -> list[str]:
    files = {file_of(test) for test, status in quick.ran.items() if status == "failed"}
    return quick.known.map.tests_in(files)


async def confirm(quick: Scheduler, edited: set[str], preloads: bool) -> Correction | None:
    """Corrects the known results, if the fresh process disagrees with them."""
    known, runner = quick.known, quick.runner
    hung = {test for test, finding in known.run.failures.items() if finding.kind == "timeout"}
    # A failure runs again among its neighbours, since it may only have missed them.
    tests = [test for test in (*quick.ran, *_neighbours_of_failures(quick)) if test not in hung]
    if not tests:
        return None
    job = Job(markers=quick.job.markers, low_priority=quick.warm)
    truth = await runner.run(quick.snapshot, job.only(tests), clean=False)
    mapped = (test for test in truth.results if test in known.map.tests)
    wrong = [t for t in mapped if (t in truth.failures) != (known.run.status(t) == "failed")]
    if not wrong:
        return None

    same_order = job.only([test for test in quick.ran if test not in hung])
    same_order = replace(same_order, first=len(quick.ran) if quick.warm else 0)
    replay = await runner.run(quick.snapshot, same_order, clean=False)
    for test in wrong:  # Nothing was recorded of what it touched, so it runs on the next save too.
        known.record(truth.results[test]._replace(touched=None), truth.failures.get(test), None)
    if all(replay.status(test) == quick.ran.get(test, "missing") for test in wrong):
        known.map.keep_in_order(map(file_of, wrong))
        lesson = "It depends on other tests, so its file now runs whole and in order."
    elif Strategy.WARM in quick.strategies:
        runner.never_swap(edited)
        lesson = f"Edits to {some(sorted(edited))} now import the project afresh."
    elif quick.warm and preloads:
        preloads = False
        runner.drop_standby()
        lesson = "Libraries are no longer imported ahead of the project."
    else:
        lesson = "It may be flaky."
    message = f"A fresh run disagreed with the quick one about {some(wrong)}. {lesson}"
    return Correction(message, preloads)
