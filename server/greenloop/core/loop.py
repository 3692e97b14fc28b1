"""The loop: baseline, plan, then execute and verify each task, prove, review, report."""

import asyncio

from greenloop.core import events, routing
from greenloop.core.access import grants_for
from greenloop.core.attempt import make_attempt
from greenloop.core.budget import Limits
from greenloop.core.edits import Patch
from greenloop.core.errors import (
    Action,
    BudgetSpent,
    Busy,
    GreenloopError,
    NeedsUser,
    Problem,
    Unavailable,
    as_problem,
)
from greenloop.core.execution import Attempt
from greenloop.core.feedback import errors_of
from greenloop.core.protocols import Rung, Team
from greenloop.core.routing import End
from greenloop.core.state import Recorder, RunState
from greenloop.core.verdict import HOLDING, Outcome, Proof
from greenloop.core.words import headline, some

_SHOW_IT = "Show that the change works"
_MEND = (
    "The work so far is unproven: {}\n"
    "Supply what is missing. If no honest test can show it, change nothing, and say why."
)
_HEED = (
    "The programmer has added this since the work so far was done:\n{}\n"
    "Make the work follow it. If it does already, change nothing."
)


def ending_for(error: Exception) -> events.Ended:
    """How a run ends when this exception stops it."""
    outcome: Outcome = "error"
    match error:
        case End():
            outcome = error.outcome
        case BudgetSpent():
            outcome = "failed"
        case NeedsUser():
            outcome = "blocked"
    problem = as_problem(error)
    remedies = problem.remedies
    if isinstance(error, BudgetSpent):
        remedies = (*remedies, Action.SPEND_MORE)
    return events.Ended(outcome=outcome, summary=str(problem), remedies=remedies)


class Loop:
    def __init__(self, team: Team, limits: Limits, recorder: Recorder) -> None:
        self._team, self._limits, self._recorder = team, limits, recorder
        self._emit = recorder.emit

    @property
    def _state(self) -> RunState:
        return self._recorder.state

    async def run(self) -> None:
        """Works until the run ends. Whatever happens, the last event is `Ended`."""
        clock = asyncio.timeout(self._limits.seconds)
        try:
            async with clock:
                await self._work()
        except asyncio.CancelledError:
            self._end(events.Ended(outcome="cancelled", summary="Cancelled."))
            raise
        except Exception as error:
            if clock.expired() and not isinstance(error, Problem):
                minutes = self._limits.seconds / 60
                error = BudgetSpent(f"The limit of {minutes:g} minutes (max_minutes) is reached.")
            self._end(ending_for(error))

    async def _work(self) -> None:
        verifier, request = self._team.verifier, self._state.request
        baseline = await verifier.baseline(request)
        if self._team.locator and not baseline.is_confined:
            baseline = await self._team.locator.locate(baseline)
        self._emit(events.Surveyed(baseline=baseline, snapshot=verifier.snapshot))
        if baseline.is_confined:  # No patch could be proven, so none is paid for.
            raise End("blocked", baseline.scope, *grants_for(baseline.needs))
        if not request.goal and not baseline.targets:
            if not baseline.tested:
                raise End("unproven", f"Nothing was shown to work or fail: {baseline.scope}.")
            raise End("passed", f"Nothing to fix: {baseline.scope}.")
        if self._state.plan is None or self._state.plan.question or self._state.setback:
            await self._plan()
        if request.kind == "plan":
            raise End("planned", self._state.plans[-1].summary)
        if paths := routing.granted(self._state, verifier.protected):
            task, reason = self._state.pending[0], f"It may now also edit {some(paths)}."
            self._emit(events.Retrying(task=task.widened_by(paths), cause="widened", reason=reason))
        while True:
            setback = await self._follow_plan() or await self._prove()
            await self._reflect(setback)
            await self._plan()

    async def _plan(self) -> None:
        self._team.listen()
        state = self._state
        plan = state.request.plan if not state.plans else None
        if plan is None:
            plan = await self._team.planner.plan(state, self._team.verifier.workbench(state.done))
        plan = plan.numbered(1 + sum(len(each.tasks) for each in state.plans))
        plan = plan.model_copy(update={"goal": state.request.goal})
        self._emit(events.Planned(plan=plan, reason=state.setback))
        if plan.question:
            raise NeedsUser(plan.question)
        if plan.answer:
            raise End("answered", headline(plan.answer.text, 400))
        if state.request.kind == "ask":
            raise GreenloopError("The planner gave tasks, and no answer. Use `run` for a change.")
        if state.request.approve_plans:
            raise End("planned", plan.summary)

    async def _follow_plan(self) -> str | None:
        """Finishes the pending tasks, or returns the setback that calls for another plan."""
        while self._state.pending:
            await self._attempt()
            step = routing.route(self._state, self._limits, self._team)
            if isinstance(step, str):
                return step
            for event in step:
                self._emit(event)
        return None

    async def _attempt(self) -> None:
        busy: list[Rung] = []
        while True:
            self._team.listen()
            rung = self._take_rung()
            try:
                attempt = await make_attempt(rung, self._team, self._limits, self._recorder)
                return self._emit(events.Attempted(attempt=attempt))
            except Unavailable as trouble:
                busy.append(rung)
                if not (other := routing.next_rung(self._team.ladder, self._state, busy)):
                    raise
                handing_over = events.Escalated(
                    executor=other.name,
                    reason=str(trouble),
                    unavailable=rung.name,
                    is_brief=isinstance(trouble, Busy),
                )
                self._emit(handing_over)

    def _take_rung(self) -> Rung:
        state = self._state
        rung = routing.next_rung(self._team.ladder, state)
        if rung is None:
            message = "The built-in executor only repairs failing checks, once; this needs a model."
            raise NeedsUser(message, Action.SET_API_KEY, Action.CHOOSE_EXECUTOR)
        if state.rung and rung.name != state.rung:
            self._emit(events.Escalated(executor=rung.name, reason=f"{state.rung} did not succeed"))
        return rung

    async def _prove(self, is_reviewed: bool = False) -> str:
        """Ends the run if the whole patch holds up; otherwise returns why it does not."""
        state = self._state
        tasks = [checkpoint.task for checkpoint in state.checkpoints]
        proof = await self._team.verifier.prove(state.done, tasks, state.intends)
        self._emit(events.Proved(proof=proof))
        if proof.outcome == "blocked":  # No other patch could do better.
            raise End("blocked", proof.reason, *grants_for(proof.needs))
        if not proof.holds:
            return f"The final proof failed: {proof.reason}"
        if self._has_more_to_hear():  # No executor has seen those words, so the work is not done.
            instruction = _HEED.format("\n".join(self._state.unheard))
            task = routing.one_more_task(self._state, "Follow what you have added", instruction)
            self._emit(events.SentBack(task=task))
            return await self._follow_plan() or await self._prove()
        if proof.can_be_mended and await self._mend(proof):
            return await self._prove()
        if self._team.reviewer and not is_reviewed:
            review = await self._team.reviewer.review(self._state, None, state.done.diff)
            self._emit(events.Reviewed(review=review))
            if not review.approved:
                return f"The reviewer vetoed the patch: {review.reason}"
            is_stale = proof.behaviour and not self._team.verifier.knows_behaviour(state.done)
            if is_stale or self._has_more_to_hear():
                return await self._prove(is_reviewed=True)
        raise End(proof.outcome, proof.reason)

    def _has_more_to_hear(self) -> bool:
        self._team.listen()
        return bool(self._state.unheard and routing.usable(self._team.ladder, self._state))

    async def _mend(self, proof: Proof) -> bool:
        """Asks once for what an unproven patch lacks. If that fails, it is no worse than it was."""
        state = self._state
        was_asked = any(task.name == _SHOW_IT for plan in state.plans for task in plan.tasks)
        if was_asked or state.struck or not routing.usable(self._team.ladder, state):
            return False
        task = routing.one_more_task(state, _SHOW_IT, _MEND.format(proof.reason), "*test*.py")
        self._emit(events.SentBack(task=task))
        try:
            return await self._follow_plan() is None
        except (End, NeedsUser, BudgetSpent, Unavailable):
            if self._state.awaits_approval:
                raise
            return False

    async def _reflect(self, setback: str) -> None:
        """Says what went wrong, and ends the run if there is to be no other plan."""
        state = self._state
        reflection = await self._team.reflector.reflect(state, setback)
        if state.searched:  # a search hit that did not hold up is no base to build on
            drop = tuple(checkpoint.task.id for checkpoint in state.checkpoints)
            reflection = reflection.model_copy(update={"drop_tasks": drop})
        self._emit(events.Reflected(reflection=reflection, setback=setback))
        if not routing.usable(self._team.ladder, state):
            raise routing.giving_up(self._state, setback)
        if state.replans >= self._limits.replans:
            limit = f"The limit of {self._limits.replans} replans (max_replans) is reached."
            raise routing.giving_up(self._state, f"{limit} {setback}")

    def _end(self, ended: events.Ended) -> None:
        self._team.listen()  # Whoever resumes the run must have these words too.
        proven = ended.outcome in HOLDING and self._state.proof is not None
        patch = self._state.done if proven else best_attempt(self._state)
        if ended.outcome in ("planned", "answered"):
            patch = Patch()
        self._emit(ended.model_copy(update={"patch": patch}))


def best_attempt(state: RunState) -> Patch:
    """What to show when there is no proof: the attempt that came closest since the last success."""
    last = state.attempts[-1] if state.attempts else None
    if state.draft and (last is None or last.is_a_request or last.patch != state.draft):
        return state.draft  # It has not failed: it waits for the user, or was cut short.
    tried: list[Attempt] = []
    for attempt in state.attempts:
        tried = [attempt] if attempt.succeeded else [*tried, attempt]

    def distance(attempt: Attempt) -> tuple[bool, bool, int]:
        errors = errors_of(attempt)
        broken = any(error.kind in ("syntax", "collection", "crash") for error in errors)
        return bool(attempt.validation and attempt.validation.rejected), broken, len(errors)

    candidates = [attempt for attempt in tried if attempt.diff and attempt.status == "failure"]
    if candidates:
        return min(reversed(candidates), key=distance).patch
    return tried[0].patch if tried and tried[0].succeeded else state.done
