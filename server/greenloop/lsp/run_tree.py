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
from greenloop.lsp.folder import Folder
from greenloop.lsp.wording import CHOICES, choices_for, summary_of

Node = dict[str, Any]
Look = Literal["running", "pending", "good", "bad", "warning", "thought", "note"]
_LOOKS: dict[str, Look] = {"running": "running", "planned": "pending"}
_LOOKS |= dict.fromkeys(("verified", "passed", "success"), "good")
_LOOKS["answered"] = "note"
_LOOKS |= dict.fromkeys(("failed", "failure", "rejected", "error"), "bad")


def run_tree(folder: Folder, run: RunState, status: str | None = None) -> Node:
    status = status or run.outcome or ("interrupted" if run.fate else "running")
    cost = f"${run.usage.dollars:.2f}" if run.usage.dollars else ""
    spent = cost or (f"{run.usage.tokens:,} tokens" if run.usage.tokens else "")
    progress = str(folder.state.progress.get(run.run_id, "")) or "Working"
    at_work = [_node(progress, "running")] if status == "running" else []
    children = [*_steps(run, at_work)]
    if run.proof:
        lines = [_node(line, "note") for line in proof_lines(run.proof, run)]
        children.append(_node("Proof", look_of(run.proof.outcome), run.proof.outcome, lines))
    if run.review:
        look: Look = "good" if run.review.approved else "bad"
        children.append(_node("Model's review", look, run.review.reason))
    if run.message:
        children.append(_node("In the executor's own words", "note", run.message))
    if at_work and not run.pending:
        children += at_work
    elif run.outcome not in (None, "planned", "verified"):
        children.append(_node(summary_of(run), look_of(status)))
    if run.usage.tokens:
        children.append(_node(f"Cost: {spent}", "note", str(run.usage)))
    detail = " · ".join(filter(None, (folder.state.fate_of(run) or status, spent)))
    offered = choices_for(run, status) | {Action.SHOW_RUN: CHOICES[Action.SHOW_RUN]}
    about = [run.request.title, summary_of(run), str(run.usage) if run.usage.tokens else ""]
    return _node(run.request.title, look_of(status, run.fate), detail, children) | {
        "tooltip": _tooltip(*about),
        "folder": folder.uri,
        "run_id": run.run_id,
        "choices": [choice.as_data(folder.uri, run) for choice in offered.values()],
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


def _steps(run: RunState, at_work: list[Node]) -> Iterator[Node]:
    """Each plan is followed by the reflection that ended it."""
    plans = [plan for plan in run.plans if plan.tasks]
    tried = {attempt.task_id for attempt in run.attempts}
    for number, plan in enumerate(plans):
        for task in plan.tasks:
            if plan is plans[-1] or task.id in tried:
                yield _task(run, task, at_work)
        last = None if plan is plans[-1] else number + 1
        yield from map(_reflection, run.reflections[number:last])


def _task(run: RunState, task: Task, at_work: list[Node]) -> Node:
    attempts = [each for each in run.attempts if each.task_id == task.id]
    children = [_attempt(number, each) for number, each in enumerate(attempts, 1)]
    look: Look = "bad" if attempts else "pending"
    if any(checkpoint.task.id == task.id for checkpoint in run.checkpoints):
        look = "good"
    elif at_work and run.pending and run.pending[0].id == task.id:
        look = "running"
        children += at_work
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
