"""One attempt: call the executor, then judge what it hands back."""

import asyncio
import logging

from pydantic import ValidationError

from greenloop.core import events, routing
from greenloop.core.budget import Limits
from greenloop.core.errors import Malformed, Problem, Refused
from greenloop.core.execution import Attempt, Blocker, ExecutorOutput
from greenloop.core.feedback import AgentBrief, brief_for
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
    brief = brief_for(state, 1 if rung.one_off else 1 + limits.retries + extra, team.warnings)
    number, of, name = brief.attempt, brief.attempts, rung.name
    recorder.emit(events.Attempting(task_id=task.id, attempt=number, attempts=of, executor=name))
    workbench = team.verifier.workbench(done, state.draft)
    inherited = workbench.draft
    try:
        output = _as_it_stands(state, workbench) or await _execute(rung, brief, workbench)
        attempt = Attempt(
            task_id=task.id,
            number=number,
            executor=name,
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
        edits = output.edits if output.reverts else await team.verifier.complete(done, output.edits)
        patch, diff = team.verifier.stack(done, edits)
    except Refused as refusal:
        finding = Finding(source="greenloop", id="scope", kind="scope", message=str(refusal))
        refused = Validation(status="failure", reason=str(refusal), retry=True, findings=(finding,))
        return attempt.model_copy(update={"validation": refused})
    attempt = attempt.model_copy(update={"patch": patch, "diff": diff})
    verdict = team.verifier.ask_for_packages(output.packages)
    if verdict is None and output.success:
        verdict = await _judge(attempt, team, state)
    return attempt.model_copy(update={"validation": verdict})


def _as_it_stands(state: RunState, workbench: AgentWorkbench) -> ExecutorOutput | None:
    """Finished work that has only waited for a yes is judged again, and not paid for again."""
    last, finished = state.attempts[-1] if state.attempts else None, state.done.paths
    if last is None or last.patch != state.draft or not last.is_a_request or state.unheard:
        return None
    if any(item.id in dict(state.request.refused) for item in state.consents):
        return None
    has_its_files = last.output.is_complete and all(map(state.task.may_edit, last.wanted_files))
    fresh = [change for change in last.patch.changes if change.path not in finished]
    has_moved = any(workbench.read(change.path) != change.before for change in fresh)
    if not (last.output.success or has_its_files) or has_moved or not workbench.draft:
        return None
    # Unlike the attempt's own edits, the draft is merged with the user's to the finished files.
    finishing = {"success": True, "status": "SUCCESS", "blockers": (), "edits": workbench.draft}
    return last.output.model_copy(update=finishing)


def asking_for_files(
    output: ExecutorOutput, state: RunState, bench: AgentWorkbench
) -> ExecutorOutput:
    """A program cannot ask before it writes, so an edit outside the task is the request."""
    outside = tuple(edit.path for edit in output.edits if not state.task.may_edit(edit.path))
    if not (output.success and outside) or state.task.kind == "research":
        return output
    if any(not (f.consent and state.request.goal) for f in bench.objections(output.edits)):
        return output
    blocker = Blocker(reason="It has edited files outside the task.", files=outside)
    asking = {"success": False, "status": "BLOCKED", "blockers": (blocker,), "is_complete": True}
    return output.model_copy(update=asking)


async def _execute(rung: Rung, brief: AgentBrief, workbench: AgentWorkbench) -> ExecutorOutput:
    try:
        return ExecutorOutput.model_validate(await rung.executor.execute(brief, workbench))
    except ValidationError as error:
        cause = f"the result was malformed ({explain(error)})"
    except (Malformed, Refused) as error:
        cause = str(error)
    except Problem:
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

    if task.id in state.sent_back and not attempt.diff:
        return Validation(status="success", reason="nothing more was changed")

    validation = await team.verifier.validate(
        task, state.done, attempt.patch, state.intends, is_last=not later
    )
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
