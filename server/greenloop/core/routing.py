"""What follows an attempt. The first row that matches decides."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from greenloop.core.budget import Limits
from greenloop.core.errors import Action, Problem
from greenloop.core.execution import Attempt
from greenloop.core.feedback import errors_of
from greenloop.core.plan import DoneWhen, Task
from greenloop.core.protocols import Rung
from greenloop.core.state import RunState
from greenloop.core.words import some

FAILURES_PER_RUNG = 3
BLOCKS_PER_TASK = 3


@dataclass(frozen=True)
class Step:
    action: Literal["next", "retry", "widen", "clarify", "climb", "replan", "ask", "stop"]
    reason: str = ""
    remedies: tuple[Action, ...] = ()


def route(
    state: RunState, limits: Limits, can_climb: bool, protected: Callable[[str], Problem | None]
) -> Step:
    """The step after the state's last attempt. Cancellation and set-up errors never get here."""
    attempt, task = state.attempts[-1], state.pending[0]
    output, validation = attempt.output, attempt.validation
    causes = [cause for task_id, cause in state.amendments if task_id == task.id]

    if attempt.succeeded:
        return Step("next")
    if state.failures >= limits.iters and not attempt.is_a_request:
        return Step("stop", f"The limit of {limits.iters} attempts (max_iters) is reached.")
    if attempt.one_off:
        return Step("climb" if can_climb else "replan", attempt.reason)
    if validation and validation.ask:
        return Step("ask", validation.reason, (Action.APPROVE_ITEMS,))
    if output.status == "BLOCKED" and not validation:
        return _after_block(attempt, state.blocks, protected)
    if output.status == "FAILED" and output.unclear and "clarified" not in causes:
        return Step("clarify", output.output)
    if validation is None:
        return Step("replan", f"Previous execution failed: {output.output}")
    repeats = len(same_approach(attempt, state.attempts[:-1]))
    if repeats >= 2 and not can_climb:
        return Step("stop", f"{attempt.executor} keeps making the same change, which fails.")
    if repeats:
        return Step("replan", f"The same change failed in the same way again: {validation.reason}")
    if validation.retry and causes.count("failure") < limits.retries:
        return Step("retry", validation.reason)
    return Step("replan", validation.reason)


def _after_block(attempt: Attempt, blocks: int, protected: Callable[[str], Problem | None]) -> Step:
    blockers = attempt.output.blockers
    advice = " ".join(filter(None, [attempt.reason, *(each.recommendation for each in blockers)]))
    wanted = attempt.wanted_files
    for path in wanted:
        if problem := protected(path):
            return Step("ask", f"{advice} {problem}", problem.remedies)
    if not wanted:
        return Step("ask", advice)
    if blocks >= BLOCKS_PER_TASK:
        return Step("ask", f"The task was blocked three times. {advice}")
    return Step("widen", f"It may now also edit {some(wanted)}: {attempt.reason}")


def granted(state: RunState, protected: Callable[[str], Problem | None]) -> list[str]:
    """The files that a resumed task had asked for, and that nothing keeps from it any longer."""
    last = state.attempts[-1] if state.attempts else None
    if not (last and state.pending and last.task_id == state.task.id):
        return []
    return [p for p in last.wanted_files if not state.task.may_edit(p) and not protected(p)]


def clarified(task: Task, state: RunState, doubt: str) -> Task:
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


def shape(diff: str) -> tuple[str, ...]:
    """A diff without what does not make it another approach: context, spacing and comments."""
    lines = []
    for line in diff.split("\n"):
        if line[:1] in ("+", "-"):
            indent = len(line) - len(line[1:].lstrip())
            if code := re.sub(r"""\s+#[^'"]*$|\s+""", "", " " + line[1:]):
                lines.append(f"{line[0]}{indent}{code}")
    return tuple(lines)


def same_approach(attempt: Attempt, others: Sequence[Attempt]) -> list[Attempt]:
    """The failed attempts with the same patch and the same errors."""

    def mark(each: Attempt) -> object:
        return shape(each.diff), {(error.kind, error.code) for error in errors_of(each)}

    failed = (other for other in others if not other.succeeded and not other.is_a_request)
    return [other for other in failed if other.validation and mark(other) == mark(attempt)]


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


def next_rung(ladder: Sequence[Rung], state: RunState) -> Rung | None:
    rungs, higher = usable(ladder, state), above(ladder, state)
    current = next((rung for rung in rungs if rung.name == state.rung), None)
    if higher and (current is None or state.rung_failures >= FAILURES_PER_RUNG):
        return higher[0]
    return current or (rungs[-1] if rungs else None)
