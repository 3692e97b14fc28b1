"""Starts, resumes and cancels runs. Whatever goes wrong, a run ends with an outcome."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence

from greenloop.checking.cancelling import cancel_once, was_cancelled
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.consent import require_ids_or_kinds
from greenloop.core.errors import Action, GreenloopError, Problem
from greenloop.core.loop import ending_for
from greenloop.core.plan import Flags, Plan, Request, Task
from greenloop.core.state import Recorder, RunState
from greenloop.history.journal import StoredRun
from greenloop.history.plans import read_plan, save_plan, saved_goal
from greenloop.session.events import Emit, RunFinished, RunProgressed, RunRestored, Warned
from greenloop.session.follow_up import start_after
from greenloop.session.moments import Stretch
from greenloop.session.next_actions import wants_approval
from greenloop.session.parts import names_in, request_for_a_part
from greenloop.session.pins import request_to_pin
from greenloop.session.plain_fix import as_plain_fix
from greenloop.session.project import Project
from greenloop.session.state import State
from greenloop.session.steering import Inbox

log = logging.getLogger(__name__)
MAX_GOAL_CHARACTERS = 100_000
_RECENT = 50  # A run that is going is among so many of the latest.
_OUT_OF_MONEY = (
    "A repair on save stopped at its limit on cost (daily_cost, max_cost). The free search goes on."
)


class Run:
    """A handle on a run that has started."""

    def __init__(self, recorder: Recorder, task: asyncio.Task[None]) -> None:
        self._recorder, self._task = recorder, task
        self.id = recorder.state.run_id

    @property
    def state(self) -> RunState:
        return self._recorder.state

    def cancel(self) -> None:
        if self.state.outcome is None:
            cancel_once(self._task)

    @property
    def is_cancelled(self) -> bool:
        return was_cancelled(self._task)

    async def wait(self) -> RunState:
        """Returns once every process of the run has ended. Cancelling the wait cancels the run."""
        try:
            await asyncio.wait([self._task])
        except asyncio.CancelledError:
            self.cancel()
            await asyncio.wait([self._task])
            raise
        return self.state


class Runs:
    def __init__(
        self, project: Project, state: State, emit: Emit, make_way: Callable[[], Awaitable[None]]
    ) -> None:
        self._project, self._state, self._emit, self.make_way = project, state, emit, make_way
        self._active: dict[str, Run] = {}

    def find(self, run_id: str | None) -> StoredRun:
        """By default, the last run that ended in this session, or else the last of all."""
        latest = self._state.latest
        return self._project.journal.find(run_id or (latest.run_id if latest else None))

    def recorder(self, run: RunState | None = None) -> Recorder:
        def listen(event: events.Event, state: RunState) -> None:
            if not isinstance(event, events.Applying):  # That one is for the journal alone.
                self._emit(RunProgressed(event, state))

        return self._project.recorder(run, listen)

    def start(self, request: Request, subject: bytes | Stretch = b"") -> Run:
        """For `verify`, `subject` is the diff, or the two states of the files."""
        if request.kind in ("run", "plan") and not request.goal.strip() and request.plan is None:
            raise GreenloopError("The goal is empty. Say what should change.", Action.FIX)
        if request.kind == "ask" and not request.goal.strip():
            raise GreenloopError("The question is empty. Say what you want to know.")
        if len(request.goal) + len(request.guidance) > MAX_GOAL_CHARACTERS:
            raise GreenloopError(
                f"The goal is over {MAX_GOAL_CHARACTERS:,} characters. Put the detail in a file."
            )
        require_ids_or_kinds(request.allow)
        run_id = time.strftime("%m%d-") + secrets.token_hex(3)
        if request.after:
            started = start_after(self.find(request.after), run_id, request)
        else:
            started = events.Started(run_id=run_id, request=as_plain_fix(request) or request)
        for run in self._active.values():  # A double click must not be paid for twice.
            is_going = not (run.is_cancelled or run.state.outcome)
            is_the_same = run.state.request == started.request and not subject
            if is_going and is_the_same and not request.background:
                return run
        return self._launch(self.recorder(), started, subject)

    def prove_a_part(self, run_id: str | None, only: Sequence[str]) -> Run:
        return self.start(request_for_a_part(self.find(run_id).state, only))

    def pin(self, run_id: str | None, old: bool, only: str = "") -> Run:
        """Has tests written for the differences that a run's proof has shown."""
        return self.start(request_to_pin(self.find(run_id).state, old, only))

    def retry(self, run_id: str | None, guidance: str = "") -> Run:
        request = self.find(run_id).state.request
        if request.kind == "verify":
            raise GreenloopError("That patch was not made here, so there is nothing to retry.")
        guidance = "\n".join(filter(None, (request.guidance, guidance)))
        return self.start(request.model_copy(update={"guidance": guidance, "background": False}))

    def resume(
        self,
        run_id: str | None,
        guidance: str = "",
        allow: Sequence[str] = (),
        *,
        unsaved_plan: str | None = None,
        tasks: Sequence[Task] | None = None,
        refusal: str = "",
        executor: str | None = None,
        flags: Flags = (),
    ) -> Run:
        """Goes on from the last finished task, or follows a plan as the user has edited it.

        `tasks` take the place of those in the plan's file.
        """
        require_ids_or_kinds(allow)
        stored = self.find(run_id)
        run, status, plan = stored.state, stored.entry.status, None
        if status == "running" or run.run_id in self._active:
            raise GreenloopError(f"Run {run.run_id} is still running. Wait for it, or cancel it.")
        if run.request.kind == "verify" or run.holds or status == "answered":
            raise GreenloopError(f"Run {run.run_id} is complete.", Action.SHOW_RUN)
        if refusal and not wants_approval(run):
            raise GreenloopError(f"Run {run.run_id} waits for no consent, so none can be refused.")
        if status == "planned":
            file, first = save_plan(run), 1 + sum(len(each.tasks) for each in run.plans[:-1])
            plan = read_plan(file, unsaved_plan)
            if tasks is not None:
                if all(task.kind == "research" for task in tasks):
                    raise GreenloopError("No task that is left would change anything. Keep one.")
                plan = Plan.model_validate({**dict(plan), "tasks": tasks})
            plan = plan.numbered(first)
        elif tasks is not None:
            raise GreenloopError(f"Run {run.run_id} has no plan that is waiting. Just resume it.")
        resumed = events.Resumed(
            checkpoints=run.checkpoints,
            guidance=guidance,
            plan=plan,
            goal=plan.goal if plan and plan.goal != saved_goal(run) else "",
            allow=tuple(allow),
            refusal=refusal,
            executor=executor or "",
            flags=flags,
        )
        return self._launch(self.recorder(run), resumed)

    def steer(self, run_id: str | None, words: str) -> str:
        """Adds to a run that is going, by default the latest. Its next step hears of it."""
        if not words.strip() or len(words) > MAX_GOAL_CHARACTERS:
            raise GreenloopError(f"Say what to add, in at most {MAX_GOAL_CHARACTERS:,} characters.")
        journal = self._project.journal
        recent = journal.entries(_RECENT)
        going = [each for each in recent if each.status == "running" and each.kind != "verify"]
        going.sort(key=lambda entry: entry.kind == "ask")
        entry = journal.find(run_id).entry if run_id or not going else going[0]
        waiting = Inbox(self._project.tree.cache, entry.run_id).put(words.strip())
        # This is asked last, so that no words are left for a run that has just ended.
        if entry.kind == "verify" or journal.find(entry.run_id).entry.status != "running":
            with contextlib.suppress(FileNotFoundError):
                waiting.unlink()
                raise GreenloopError(f"Run {entry.run_id} is not at work. Follow it up instead.")
        return entry.run_id

    def cancel(self, run_id: str | None = None) -> list[str]:
        """Cancels one run, or all. Returns their ids."""
        runs = [run for run in self._active.values() if run_id in (None, run.id)]
        if run_id and not runs and self.find(run_id).entry.status == "running":
            raise GreenloopError(f"Run {run_id} is another process's. Cancel it there.")
        for run in runs:
            run.cancel()
        return [run.id for run in runs]

    def cancel_repairs(self) -> None:
        """Whatever the user does comes before a search that a save has started."""
        for run in self._active.values():
            if run.state.request.background:
                run.cancel()

    async def wait_for_cancelled(self) -> None:
        for run in [run for run in self._active.values() if run.is_cancelled]:
            await run.wait()

    def discard(self, run_id: str | None) -> str:
        stored = self.find(run_id)
        run = stored.state
        if run.fate == "applied" or stored.entry.status == "running":
            message = f"Run {run.run_id} is applied or unfinished. Undo or cancel it instead."
            raise GreenloopError(message)
        self.recorder(run).emit(events.Settled(fate="discarded"))
        return run.run_id

    def choose(self, run_id: str | None, left_out: Sequence[str]) -> str:
        """Every way to apply the run then takes only the rest."""
        run = self.find(run_id).state
        if not run.holds or run.fate == "applied":
            raise GreenloopError("Only a result that waits to be applied has parts to choose from.")
        if unknown := set(left_out).difference(names_in(run.patch)):
            raise GreenloopError(f"The change has no {min(unknown)}.")
        self.recorder(run).emit(events.Chose(left_out=tuple(left_out)))
        return run.run_id

    def restore(self, run_id: str | None) -> str:
        """Takes back a discarding."""
        run = self.find(run_id).state
        if run.fate != "discarded":
            raise GreenloopError(f"Run {run.run_id} is not discarded, so there is none to restore.")
        self._emit(RunRestored(run))
        self.recorder(run).emit(events.Settled(fate="discarded", restores=True))
        return run.run_id

    def _launch(
        self, recorder: Recorder, first: events.Event, subject: bytes | Stretch = b""
    ) -> Run:
        settings = self._project.settings()
        self.cancel_repairs()
        recorder.emit(first)
        task = asyncio.create_task(self._work(recorder, settings, subject))
        # A task that is cancelled before its first step never runs a `finally`.
        task.add_done_callback(lambda _: self._finish(recorder))
        run = self._active[recorder.state.run_id] = Run(recorder, task)
        return run

    async def _work(self, recorder: Recorder, settings: Settings, subject: bytes | Stretch) -> None:
        from greenloop.session.work import Work  # A check must not wait for this import.

        try:
            self._project.journal.prune(settings.history_days, settings.history_megabytes)
            await self.make_way()
            await Work(self._project, recorder, settings).do(subject)
        except Exception as error:
            _end(recorder, ending_for(error))

    def _finish(self, recorder: Recorder) -> None:
        _end(recorder, events.Ended(outcome="cancelled", summary="Cancelled."))
        run = recorder.state
        del self._active[run.run_id]
        self._emit(RunFinished(run))
        if not run.request.background or run.outcome == "verified":
            return
        if not run.usage.tokens:  # Nobody asked for it, and it cost nothing.
            with contextlib.suppress(GreenloopError):
                self._project.journal.forget(run.run_id)
        if self._state.settings.paid_repair_on_save and run.plan:
            if run.outcome == "error":
                self._emit(Warned(Problem(run.summary, *run.remedies)))
            elif Action.RAISE_COST_LIMIT in run.remedies:
                self._emit(Warned(Problem(_OUT_OF_MONEY)))

    async def close(self) -> None:
        self.cancel()
        for run in list(self._active.values()):
            await run.wait()


def _end(recorder: Recorder, ended: events.Ended) -> None:
    if recorder.state.outcome is None:
        try:
            recorder.emit(ended)
        except GreenloopError:  # The journal itself is what failed.
            log.exception("the run's end was not recorded")
