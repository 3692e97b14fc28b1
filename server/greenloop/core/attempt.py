"""One attempt: call the executor, then judge what it hands back."""

import asyncio
import logging

from pydantic import ValidationError

from greenloop.core import events, routing
from greenloop.core.budget import Limits
from greenloop.core.errors import (
    BudgetSpent,
    GreenloopError,
    Malformed,
    NeedsUser,
    Problem,
    Refused,
)
from greenloop.core.execution import Attempt, Brief, ExecutorOutput
from greenloop.core.feedback import brief_for
from greenloop.core.findings import Finding
from greenloop.core.protocols import AgentWorkbench, Rung, Team
from greenloop.core.state import Recorder, RunState
from greenloop.core.value import explain
from greenloop.core.verdict import Validation
from greenloop.core.words import some

log = logging.getLogger(__name__)


async def make_attempt(rung: Rung, team: Team, limits: Limits, recorder: Recorder) -> Attempt:
    state = recorder.state
    task, done = state.task, state.done
    # Asking and clarifying use up no retry, so each adds an attempt.
    extra = sum(each.is_a_request for each in state.attempts_at(task))
    extra += state.amendments.count((task.id, "clarified"))
    brief = brief_for(task, state, 1 if rung.one_off else 1 + limits.retries + extra, team.warnings)
    number, of, name = brief.attempt, brief.attempts, rung.name
    recorder.emit(events.Attempting(task_id=task.id, attempt=number, attempts=of, executor=name))
    workbench = team.verifier.workbench(done, state.draft)
    inherited = workbench.draft
    try:
        output = _approved(state, workbench) or await _execute(rung, brief, workbench)
        attempt = Attempt(
            task_id=task.id,
            number=brief.attempt,
            executor=rung.name,
            output=output,
            patch=done,
            one_off=rung.one_off,
        )
        if output.status == "FAILED":
            return attempt
        return await _with_verdict(attempt, team, recorder.state)
    except (Problem, asyncio.CancelledError):
        # A limit, the user or the service has stopped it. Whoever goes on starts from these edits.
        if workbench.draft != inherited:
            recorder.emit(events.Drafted(patch=team.verifier.stack(done, workbench.draft)[0]))
        raise


async def _with_verdict(attempt: Attempt, team: Team, state: RunState) -> Attempt:
    """The attempt with its patch, and with a verdict unless it was blocked halfway."""
    output, done = attempt.output, state.done
    try:
        # A revert gives the user's own text back, exactly.
        edits = output.edits if output.reverts else await team.verifier.format(done, output.edits)
        patch, diff = team.verifier.stack(done, edits)
    except Refused as refusal:
        finding = Finding(source="greenloop", id="scope", kind="scope", message=str(refusal))
        refused = Validation(status="failure", reason=str(refusal), retry=True, findings=(finding,))
        return attempt.model_copy(update={"validation": refused})
    attempt = attempt.model_copy(update={"patch": patch, "diff": diff})
    if not output.success:
        return attempt
    return attempt.model_copy(update={"validation": await _judge(attempt, team, state)})


def _approved(state: RunState, workbench: AgentWorkbench) -> ExecutorOutput | None:
    """What the user has approved is judged as it is, unless its files have moved since."""
    if not (state.awaits_approval and any(map(state.request.allows, state.consents))):
        return None
    last, finished = state.attempts[-1], state.done.paths
    if last.patch != state.draft:  # Work has gone on since.
        return None
    fresh = [change for change in last.patch.changes if change.path not in finished]
    if not workbench.draft or any(workbench.read(c.path) != c.before for c in fresh):
        return None
    # Unlike the attempt's own edits, the draft is merged with the user's to the finished files.
    return last.output.model_copy(update={"edits": workbench.draft})


async def _execute(rung: Rung, brief: Brief, workbench: AgentWorkbench) -> ExecutorOutput:
    try:
        return ExecutorOutput.model_validate(await rung.executor.execute(brief, workbench))
    except ValidationError as error:
        cause = f"the result was malformed ({explain(error)})"
    except (Malformed, Refused) as error:
        cause = str(error)
    except (GreenloopError, BudgetSpent, NeedsUser):
        raise
    except Exception as error:
        log.exception("the executor crashed")
        cause = f"the executor crashed ({type(error).__name__}: {error})"
    return ExecutorOutput(success=False, output=workbench.redact(cause))


async def _judge(attempt: Attempt, team: Team, state: RunState) -> Validation:
    """Mechanical checks first. The reviewer sees only what has passed them."""
    task, later = state.task, [t for t in state.pending[1:] if t.kind != "research"]
    if task.kind == "research" and not attempt.diff:
        if attempt.output.output.strip():
            return Validation(status="success", reason="findings recorded")
        return Validation(status="failure", reason="the research found nothing", retry=True)

    failed = (a for a in state.attempts if not (a.succeeded or a.one_off or a.is_a_request))
    twins = [each.validation for each in failed if each.validation and each.patch == attempt.patch]
    if attempt.diff and len(twins) >= 2:
        return twins[-1]  # the same approach is never tried a third time

    validation = await team.verifier.validate(task, state.done, attempt.patch, state.intends)
    if validation.status == "partial" and not later:
        return validation.model_copy(update={"status": "failure", "retry": True})
    if validation.status == "failure":
        return validation
    if attempt.output.alternatives and routing.above(team.ladder, state):
        others = some(attempt.output.alternatives)
        return Validation(status="failure", reason=f"The tests cannot tell it from {others}.")
    if team.reviewer and later:  # the last task is reviewed with the whole patch
        review = await team.reviewer.review(state, task, attempt.diff)
        if not review.approved:
            return Validation(status="failure", reason=f"The reviewer vetoed it: {review.reason}")
    return validation
