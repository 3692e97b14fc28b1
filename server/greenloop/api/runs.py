"""Starts and resumes runs. Whatever goes wrong, a run ends with an outcome and a report."""

import asyncio
import dataclasses
import logging
import secrets
import time
from collections.abc import Callable, Coroutine, Sequence

from greenloop.agents.direct import means_fix_checks
from greenloop.api.project import Project
from greenloop.api.team import Parts, assemble, line_up
from greenloop.api.unasked import SparingReviewer, allowance
from greenloop.api.verifying import verify
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.errors import Conflict, GreenloopError, NeedsUser
from greenloop.core.feedback import recurring
from greenloop.core.loop import Loop
from greenloop.core.plan import Plan, Request
from greenloop.core.state import Listener, Record, RunState
from greenloop.core.verdict import Outcome
from greenloop.history.journal import Story
from greenloop.history.log import log_event
from greenloop.workspace.merge import rebase
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
MAX_GOAL_CHARACTERS = 100_000
_RECENT_RUNS = 20  # how far back a mistake counts as recurring


class Run:
    def __init__(self, record: Record, work: Callable[[], Coroutine[None, None, None]]) -> None:
        self._record = record
        self.id = record.state.run_id
        self._task = asyncio.create_task(self._guard(work))
        self._task.add_done_callback(lambda _: self._end("cancelled", "Cancelled."))

    @property
    def state(self) -> RunState:
        return self._record.state

    def cancel(self) -> None:
        if not self._task.cancelling() and self.state.outcome is None:
            self._task.cancel()

    async def wait(self) -> RunState:
        """Returns once every process of the run has ended. Cancelling the wait cancels the run."""
        try:
            await asyncio.wait([self._task])
        except asyncio.CancelledError:
            self.cancel()
            await asyncio.wait([self._task])
            raise
        return self.state

    async def _guard(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        try:
            await work()
        except NeedsUser as question:
            self._end("blocked", str(question))
        except GreenloopError as error:
            self._end("error", str(error))
        except OSError as error:
            self._end("error", f"{error}. Check the disk's space and permissions.")
        except Exception as error:
            log.exception("the run crashed")
            self._end("error", f"{type(error).__name__}: {error}. The log has the traceback.")

    def _end(self, outcome: Outcome, summary: str) -> None:
        if self.state.outcome is None:
            try:
                self._record.emit(events.Ended(outcome=outcome, summary=summary))
            except GreenloopError:  # the journal itself is what failed
                log.exception("the run's end was not recorded")


def record_for(
    project: Project, listeners: Sequence[Listener], state: RunState | None = None
) -> Record:
    return Record([project.journal.listen, log_event, *listeners], state)


def start_run(
    project: Project,
    request: Request,
    listeners: Sequence[Listener] = (),
    parts: Parts | None = None,
    patch: bytes = b"",
) -> Run:
    """`patch` is the diff that a `verify` request is about."""
    if request.kind in ("run", "plan") and not request.goal.strip() and request.plan is None:
        raise GreenloopError("The goal is empty. Say what should change, or use `greenloop fix`.")
    if len(request.goal) + len(request.guidance) > MAX_GOAL_CHARACTERS:
        raise GreenloopError(
            f"The goal is over {MAX_GOAL_CHARACTERS:,} characters. Put the detail in a file."
        )
    if means_fix_checks(request.goal):
        request = request.model_copy(update={"goal": ""})
    settings = project.settings()
    record = record_for(project, listeners)
    record.emit(
        events.Started(run_id=time.strftime("%m%d-") + secrets.token_hex(3), request=request)
    )
    project.journal.prune(settings.history_days, settings.history_megabytes)
    if request.kind == "verify":
        return Run(record, lambda: verify(project, record, settings, patch))
    return Run(record, lambda: _loop(project, record, settings, parts or Parts()))


def resume_run(
    project: Project,
    story: Story,
    listeners: Sequence[Listener] = (),
    guidance: str = "",
    plan: Plan | None = None,
    allow_test_changes: bool = False,
) -> Run:
    """Goes on from the last finished task. `guidance` answers a question that the run asked."""
    state, status = story.state, story.entry.status
    if status == "running":
        raise GreenloopError(f"Run {state.run_id} is still running. Wait for it, or cancel it.")
    if state.request.kind == "verify" or status in ("verified", "unproven", "passed"):
        raise GreenloopError(f"Run {state.run_id} is complete. See it with `greenloop show`.")
    settings = project.settings()
    record = record_for(project, listeners, state)
    first = 1 + sum(len(each.tasks) for each in state.plans[:-1])
    plan = plan.numbered(first) if plan and status == "planned" else None
    record.emit(
        events.Resumed(
            checkpoints=state.checkpoints,
            guidance=guidance,
            plan=plan,
            allow_test_changes=allow_test_changes,
        )
    )
    return Run(record, lambda: _loop(project, record, settings, Parts()))


async def _loop(project: Project, record: Record, settings: Settings, parts: Parts) -> None:
    request = record.state.request
    if request.background and not allowance(project.journal, settings).dollars:
        settings = settings.model_copy(update={"paid_repair_on_save": False})
    lineup = line_up(settings, request, parts)
    async with project.turn(record.emit):
        # Only now is it known what the run before this one has spent.
        limits = allowance(project.journal, settings) if request.background else settings.limits
        snapshot = await project.snapshot()
        _carry_over(record, snapshot)
        checks, background = parts.checks, request.background
        async with project.prover(snapshot, settings, record.emit, checks, background) as prover:
            free = lineup.rungs == ("builtin",)
            past = () if free else (s.state for s in project.journal.stories(_RECENT_RUNS))
            team = assemble(lineup, prover, settings, limits, parts, record.emit, recurring(past))
            if background and team.reviewer:
                team = dataclasses.replace(team, reviewer=SparingReviewer(team.reviewer))
            await Loop(team, limits, record).run()


def _carry_over(record: Record, snapshot: Snapshot) -> None:
    """Moves a resumed run's finished work onto the files as they are now."""
    state = record.state
    if state.checkpoints and state.snapshot != snapshot.digest:
        try:
            moved = [
                c.model_copy(update={"patch": rebase(c.patch, snapshot)}) for c in state.checkpoints
            ]
        except Conflict as conflict:
            raise NeedsUser(str(conflict)) from None
        record.emit(events.Resumed(checkpoints=tuple(moved)))
