"""What follows an attempt. The first row that matches decides."""

import re
from collections.abc import Callable, Sequence

from greenloop.core import events
from greenloop.core.budget import Limits
from greenloop.core.errors import Action, NeedsUser, Problem
from greenloop.core.execution import Attempt, Checkpoint
from greenloop.core.feedback import errors_of
from greenloop.core.findings import remedies_for
from greenloop.core.plan import DoneWhen, Task
from greenloop.core.protocols import Rung, Team
from greenloop.core.state import RunState
from greenloop.core.verdict import Outcome
from greenloop.core.words import some

FAILURES_PER_RUNG = 3
BLOCKS_PER_TASK = 3


class End(Problem):
    def __init__(self, outcome: Outcome, summary: str, *remedies: Action) -> None:
        super().__init__(summary, *remedies)
        self.outcome = outcome


def route(state: RunState, limits: Limits, team: Team) -> list[events.Event] | str:
    """The events that follow the last attempt, or the setback that calls for another plan.

    It raises if the run ends here. Cancellation and set-up errors never get this far.
    """
    attempt, task = state.attempts[-1], state.pending[0]
    output, validation, reason = attempt.output, attempt.validation, attempt.reason
    causes = [cause for task_id, cause in state.amendments if task_id == task.id]
    can_climb = bool(above(team.ladder, state))

    if attempt.succeeded:
        note = output.output if task.kind == "research" else ""
        warning = reason if attempt.status == "partial" else ""
        done = Checkpoint(task=task, patch=attempt.patch, note=note, warning=warning)
        return [events.Finished(checkpoint=done)]
    if state.failures >= limits.iters and not attempt.is_a_request:
        limit = f"The limit of {limits.iters} attempts (max_iters) is reached."
        raise giving_up(state, f"{limit} {reason}")
    if attempt.one_off:
        return [] if can_climb else _settling_for(attempt, state, team) or reason
    if validation and validation.ask:
        raise NeedsUser(reason, Action.APPROVE_ITEMS)
    if attempt.is_a_request:
        return [_after_a_block(attempt, state, team.verifier.protected)]
    if output.status == "FAILED" and output.unclear and "clarified" not in causes:
        task = _clarified(task, state, output.output)
        return [events.Retrying(task=task, cause="clarified", reason=output.output)]
    if validation is None:
        return f"Previous execution failed: {output.output}"
    failed = (a for a in state.attempts[:-1] if a.status == "failure" and not a.is_a_request)
    repeats = list(map(_approach, failed)).count(_approach(attempt))
    if repeats >= 2 and not can_climb:
        stuck = f"{attempt.executor} keeps making the same change, which fails."
        raise giving_up(state, f"{stuck} {reason}")
    if repeats:
        return f"The same change failed in the same way again: {reason}"
    if validation.retry and causes.count("failure") < limits.retries:
        return [events.Retrying(task=task, cause="failure", reason=reason)]
    return reason


def _settling_for(attempt: Attempt, state: RunState, team: Team) -> list[events.Event]:
    """With nobody to do the rest, the linter's fixes are worth having for themselves."""
    request = state.request
    if request.targets or request.diagnostics or not (attempt.diff and attempt.validation):
        return []
    baseline = team.verifier.settle_for(attempt.patch, attempt.validation.findings)
    if baseline is None:
        return []
    task = state.pending[0].model_copy(update={"done_when": DoneWhen(kind="tests_pass")})
    finished = events.Finished(checkpoint=Checkpoint(task=task, patch=attempt.patch))
    return [events.Surveyed(baseline=baseline, snapshot=state.snapshot), finished]


def _after_a_block(
    attempt: Attempt, state: RunState, protected: Callable[[str], Problem | None]
) -> events.Retrying:
    blockers, wanted = attempt.output.blockers, attempt.wanted_files
    advice = " ".join(filter(None, [attempt.reason, *(each.recommendation for each in blockers)]))
    if problem := next(filter(None, map(protected, wanted)), None):
        raise NeedsUser(f"{advice} {problem}", *problem.remedies)
    if not wanted:
        raise NeedsUser(advice)
    if state.blocks >= BLOCKS_PER_TASK:
        raise NeedsUser(f"The task was blocked three times. {advice}")
    reason = f"It may now also edit {some(wanted)}: {attempt.reason}"
    return events.Retrying(task=state.pending[0].widened_by(wanted), cause="widened", reason=reason)


def giving_up(state: RunState, summary: str) -> End:
    last = state.attempts[-1].validation if state.attempts else None
    if last and last.rejected:
        return End("rejected", summary, *remedies_for(last.findings))
    if state.proof and state.proof.outcome == "rejected":
        return End("rejected", summary, *remedies_for(state.proof.findings))
    return End("failed", summary)


def granted(state: RunState, protected: Callable[[str], Problem | None]) -> list[str]:
    """The files that a resumed task had asked for, and that nothing keeps from it any longer."""
    last = state.attempts[-1] if state.attempts else None
    if not (last and state.pending and last.task_id == state.task.id):
        return []
    return [p for p in last.wanted_files if not state.task.may_edit(p) and not protected(p)]


def _clarified(task: Task, state: RunState, doubt: str) -> Task:
    facts = [f"The goal: {state.request.title}", f"Done when {task.done_when}"]
    facts += [f"Must be fixed: {finding}" for finding in state.baseline.targets[:5]]
    facts += [f"Start at: {place}" for place in task.evidence]
    unclear = f"{task.instruction}\n\nThis was found unclear: {doubt}\nSettle it from the evidence:"
    instruction = "\n- ".join([unclear, *facts])
    return task.model_copy(update={"instruction": instruction})


def one_more_task(state: RunState, name: str, instruction: str, *files: str) -> Task:
    number = 1 + sum(len(plan.tasks) for plan in state.plans)
    return Task(
        id=f"PLAN-{number:03}",
        name=name,
        files=tuple(state.done.paths),
        adjacent=files,
        instruction=instruction,
        evidence=state.proof.lines_not_run[:5] if state.proof else (),
        done_when=DoneWhen(kind="tests_pass"),
    )


def _approach(attempt: Attempt) -> object:
    """Its errors and its diff, without what makes no other approach: spacing and comments."""
    shape = []
    for line in attempt.diff.split("\n"):
        if line[:1] in ("+", "-"):
            indent = len(line) - len(line[1:].lstrip())
            if code := re.sub(r"""\s+#[^'"]*$|\s+""", "", " " + line[1:]):
                shape.append((line[0], indent, code))
    return shape, {(error.kind, error.code) for error in errors_of(attempt)}


def usable(ladder: Sequence[Rung], state: RunState) -> list[Rung]:
    """The rungs that could take the next attempt, lowest first."""
    spent = any(attempt.one_off for attempt in state.attempts)
    at_checks = bool(state.baseline.targets) and not state.request.goal
    available = (rung for rung in ladder if rung.name not in state.unavailable)
    return [rung for rung in available if not rung.one_off or (at_checks and not spent)]


def above(ladder: Sequence[Rung], state: RunState) -> list[Rung]:
    names = [rung.name for rung in ladder]
    higher = names[names.index(state.rung) + 1 :] if state.rung in names else names
    return [rung for rung in usable(ladder, state) if rung.name in higher]


def next_rung(ladder: Sequence[Rung], state: RunState, busy: Sequence[Rung] = ()) -> Rung | None:
    rungs = [rung for rung in usable(ladder, state) if rung not in busy]
    higher = [rung for rung in above(ladder, state) if rung not in busy]
    current = next((rung for rung in rungs if rung.name == state.rung), None)
    if higher and (current is None or state.rung_failures >= FAILURES_PER_RUNG):
        return higher[0]
    return current or (rungs[-1] if rungs else None)
