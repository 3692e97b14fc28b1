"""The Python API."""

import asyncio
import functools
import os
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec

from greenloop.core.consent import with_test_changes
from greenloop.core.errors import Action, GreenloopError, with_advice
from greenloop.core.plan import Request
from greenloop.core.protocols import Check, Executor, Planner
from greenloop.core.state import RunState
from greenloop.core.verdict import GOOD
from greenloop.session.next_actions import reason_to_read_first
from greenloop.session.project import Extensions
from greenloop.session.session import Session

P = ParamSpec("P")
_ADVICE = {
    Action.SET_API_KEY: "Set ANTHROPIC_API_KEY to a valid key.",
    Action.CHOOSE_EXECUTOR: "Or pass an `executor`.",
    Action.CHOOSE_PYTHON: "Or pass another interpreter as `python`.",
    Action.APPROVE_TEST_CHANGES: "To consent, pass `allow_test_changes=True`.",
    Action.ALLOW_ITEMS: "To consent, pass the id or the kind of each of `consents` in `allow`.",
    Action.APPROVE_ITEMS: "To consent, pass the id or the kind of each of `consents` in `allow`.",
}


async def arun(
    goal: str,
    workspace: str | os.PathLike[str] = ".",
    max_iters: int | None = None,
    *,
    python: str | os.PathLike[str] | None = None,
    planner: Planner | None = None,
    executor: Executor | str | None = None,
    checks: Sequence[Check] = (),
    allow_test_changes: bool = False,
    allow: Sequence[str] = (),
    apply: bool = False,
) -> RunState:
    """Works towards a goal in a sandbox, and returns the final state.

    No file changes unless `apply` is set and the outcome is `verified` or `passed`. Bad input and
    set-up problems are the outcome `error`, with the reason in `summary`. `max_iters` defaults to
    the setting of that name, which is 10.
    """
    flags = {"max_iters": max_iters, "python": python and os.fspath(python)}
    named, own = (executor, None) if isinstance(executor, str) else (None, executor)
    consents = with_test_changes(allow, allow_test_changes)
    request = Request(kind="run", goal=goal, executor=named, allow=consents)
    state = RunState(request=request)
    try:
        async with Session(workspace, flags, Extensions(planner, own, checks)) as session:
            state = await session.runs.start(request).wait()
            if apply and state.diff and state.outcome in GOOD:
                if reason := reason_to_read_first(state, asked_for=True):
                    summary = f"Not applied, because {reason}. {state.summary}"
                    state = state.model_copy(update={"summary": summary})
                else:
                    state = await session.apply(state.run_id)
    except GreenloopError as error:
        update = {"outcome": "error", "summary": str(error), "remedies": error.remedies}
        state = state.model_copy(update=update)
    return state.model_copy(update={"summary": with_advice(state.summary, state.remedies, _ADVICE)})


def _blocking(function: Callable[P, Coroutine[None, None, RunState]]) -> Callable[P, RunState]:
    @functools.wraps(function, assigned=("__module__", "__doc__"))
    def run(*arguments: P.args, **options: P.kwargs) -> RunState:
        work = function(*arguments, **options)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return asyncio.run(work)
        with ThreadPoolExecutor(1) as thread:  # A notebook's own loop is running in this thread.
            return thread.submit(asyncio.run, work).result()

    run.__qualname__ = run.__name__  # So that pickle and multiprocessing find it.
    return run


run = _blocking(arun)
