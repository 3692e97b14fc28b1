"""The Python API."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from greenloop.api.delivery import apply_to_disk
from greenloop.api.project import Project
from greenloop.api.runs import start_run
from greenloop.api.team import Parts
from greenloop.core.errors import GreenloopError
from greenloop.core.plan import Request
from greenloop.core.protocols import Check, Executor, Planner
from greenloop.core.state import RunState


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
    apply: bool = False,
) -> RunState:
    """Works towards a goal in a sandbox, and returns the final state.

    No file changes unless `apply` is set and the outcome is `verified`. Bad input and set-up
    problems are the outcome `error`, with the reason in `summary`. `max_iters` defaults to the
    setting of that name, which is 10.
    """
    flags = {"max_iters": max_iters, "python": python and os.fspath(python)}
    named, own = (executor, None) if isinstance(executor, str) else (None, executor)
    state = RunState(
        request=Request(
            kind="run", goal=goal, executor=named, allow_test_changes=allow_test_changes
        )
    )
    try:
        with contextlib.closing(Project(workspace, flags)) as project:
            parts = Parts(planner, own, checks)
            state = await start_run(project, state.request, parts=parts).wait()
            if apply and state.outcome == "verified" and not state.needs_reading:
                state = await apply_to_disk(project, state, allow_unproven=False, commit=False)
    except GreenloopError as error:
        return state.model_copy(update={"outcome": "error", "summary": str(error)})
    return state


def run(
    goal: str,
    workspace: str | os.PathLike[str] = ".",
    max_iters: int | None = None,
    *,
    python: str | os.PathLike[str] | None = None,
    planner: Planner | None = None,
    executor: Executor | str | None = None,
    checks: Sequence[Check] = (),
    allow_test_changes: bool = False,
    apply: bool = False,
) -> RunState:
    """`arun`, for callers that do not use asyncio."""
    work = arun(
        goal,
        workspace,
        max_iters,
        python=python,
        planner=planner,
        executor=executor,
        checks=checks,
        allow_test_changes=allow_test_changes,
        apply=apply,
    )
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:  # a notebook's own loop is running in this one
        return thread.submit(asyncio.run, work).result()
