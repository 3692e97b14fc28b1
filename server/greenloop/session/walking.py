"""Starts a walk through a test, on the files that were last checked."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from greenloop.checking.tested import Tested
from greenloop.core.errors import Action, GreenloopError
from greenloop.runner.ids import covers
from greenloop.runner.requests import Inspector
from greenloop.runner.results import TestResult
from greenloop.session.background.values import tests_that_run
from greenloop.session.walk import Walk

Borrow = Callable[[], AbstractAsyncContextManager[Tested | None]]


def _known(tested: Tested | None) -> Tested:
    if tested is None:
        raise GreenloopError("No test has run yet.", Action.CHECK)
    return tested


async def tests_to_choose_from(
    borrow: Borrow, names: Sequence[str], place: tuple[str, int] | None
) -> list[str]:
    """Those with these names, or else those that run this line. Those that fail come first."""
    async with borrow() as borrowed:
        tested = _known(borrowed)
        if place and not names:
            found = await tests_that_run(tested, *place, is_one_enough=False)
        else:
            known = filter(tested.can_trace, tested.results.run.results)
            named = (test for test in known if any(covers(name, test) for name in names))
            found = tested.telling_first(named)
    if not found:
        what = f"runs {place[0]}:{place[1]}" if place and not names else "has that name"
        raise GreenloopError(f"No test that comes to an end {what}.")
    return found


async def begin_walk(borrow: Borrow, test: str, place: tuple[str, int] | None) -> Walk:
    async with borrow() as borrowed:
        tested = _known(borrowed)
    snapshot, mask = tested.snapshot, tested.runner.environment.launch.presentable

    async def rerun(inspector: Inspector) -> TestResult:
        """The user may have saved since, and the walk goes on with the files as they were."""
        async with borrow() as now:
            run = await replace(_known(now), snapshot=snapshot).inspect([test], inspector)
        if test not in run.results:
            raise GreenloopError(f"{test} did not run. {next(iter(run.findings), '')}")
        return run.results[test]

    result = await rerun(Inspector(at=place, step=0))
    if not tested.ends_as_known(result):
        raise GreenloopError(
            f"Alone and observed, {test} ends otherwise than in its check. Use a debugger for it."
        )
    return Walk(result, snapshot, rerun, mask)
