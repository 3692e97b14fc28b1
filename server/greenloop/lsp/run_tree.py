"""A run as a tree of plain text: its tasks, their attempts, and the verdicts and reflections."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from greenloop.core.errors import Action
from greenloop.core.execution import Attempt
from greenloop.core.plan import Task
from greenloop.core.state import RunState
from greenloop.core.verdict import Reflection
from greenloop.core.words import clip, headline, printable
from greenloop.history.run_report import proof_lines
from greenloop.lsp.wording import CHOICES, choices_for, summary_of

Node = dict[str, Any]
Look = Literal["running", "pending", "good", "bad", "warning", "thought", "note"]
_LOOKS: dict[str, Look] = {"running": "running", "planned": "pending"}
_LOOKS |= dict.fromkeys(("verified", "passed", "success"), "good")
_LOOKS["answered"] = "note"
_LOOKS |= dict.fromkeys(("failed", "failure", "rejected", "error"), "bad")


def run_tree(folder: str, state: RunState, status: str | None, doing: str, fate: str) -> Node:
    status = status or state.outcome or ("interrupted" if state.fate else "running")
    cost = f"${state.usage.dollars:.2f}" if state.usage.dollars else ""
    spent = cost or (f"{state.usage.tokens:,} tokens" if state.usage.tokens else "")
    children = [*_steps(state, status == "running", doing)]
    if state.proof:
        lines = [_node(line, "note") for line in proof_lines(state.proof, state)]
        children.append(_node("Proof", look_of(state.proof.outcome), state.proof.outcome, lines))
    if state.review:
        look: Look = "good" if state.review.approved else "bad"
        children.append(_node("Model's review", look, state.review.reason))
    if state.message:
        children.append(_node("In the executor's own words", "note", state.message))
    if status == "running" and not state.pending:
        children.append(_node(doing or "Working", "running"))
    elif state.outcome not in (None, "planned", "verified"):
        children.append(_node(summary_of(state), look_of(status)))
    if state.usage.tokens:
        children.append(_node(f"Cost: {spent}", "note", str(state.usage)))
    detail = " · ".join(filter(None, (fate or status, spent)))
    offered = choices_for(state, status) | {Action.SHOW_RUN: CHOICES[Action.SHOW_RUN]}
    about = [state.request.title, summary_of(state), str(state.usage) if state.usage.tokens else ""]
    return _node(state.request.title, look_of(status, state.fate), detail, children) | {
        "tooltip": _tooltip(*about),
        "folder": folder,
        "run_id": state.run_id,
        "choices": [choice.as_data(folder, state) for choice in offered.values()],
    }


def look_of(word: str, fate: str | None = None) -> Look:
    if fate in ("discarded", "undone"):  # A tick would say that it is there to be had.
        return "note"
    return _LOOKS.get(word, "warning")


def _tooltip(*parts: str) -> str:
    return printable(clip("\n".join(filter(None, parts)), 2000))


def _node(label: str, look: Look, detail: str = "", children: Iterable[Node] = ()) -> Node:
    return {
        "label": printable(headline(label)),
        "detail": printable(headline(detail)),
        "tooltip": _tooltip(label, detail),
        "look": look,
        "open": True,
        "children": list(children),
    }


def _steps(state: RunState, running: bool, doing: str) -> Iterator[Node]:
    """Each plan is followed by the reflection that ended it."""
    plans = [plan for plan in state.plans if plan.tasks]
    tried = {attempt.task_id for attempt in state.attempts}
    for number, plan in enumerate(plans):
        for task in plan.tasks:
            if plan is plans[-1] or task.id in tried:
                yield _task(state, task, running, doing)
        last = None if plan is plans[-1] else number + 1
        yield from map(_reflection, state.reflections[number:last])


def _task(state: RunState, task: Task, running: bool, doing: str) -> Node:
    attempts = [each for each in state.attempts if each.task_id == task.id]
    children = [_attempt(number, each) for number, each in enumerate(attempts, 1)]
    look: Look = "bad" if attempts else "pending"
    if any(checkpoint.task.id == task.id for checkpoint in state.checkpoints):
        look = "good"
    elif running and state.pending and state.pending[0].id == task.id:
        look = "running"
        children.append(_node(doing or "Working", look))
    done_when = f"Done when {task.done_when}" if task.done_when else ""
    tooltip = _tooltip(f"{task.id} ({task.kind})", task.instruction, done_when)
    return _node(task.name, look, ", ".join(task.files), children) | {"tooltip": tooltip}


def _attempt(number: int, attempt: Attempt) -> Node:
    findings = attempt.validation.findings if attempt.validation else ()
    children = [_node(str(each), "note") for each in findings[:10] if not each.old]
    node = _node(f"Attempt {number}", look_of(attempt.status), attempt.reason, children)
    tooltip = _tooltip(f"{attempt.status}, by {attempt.executor}", attempt.reason)
    return node | {"tooltip": tooltip, "open": False}


def _reflection(reflection: Reflection) -> Node:
    lines = (reflection.root_cause, f"Next: {reflection.alternative}")
    return _node("Reflection", "thought", children=(_node(line, "note") for line in lines))
