"""A whole run as data, for an editor that shows it on one page. Every string is plain text."""

import time
from collections.abc import Iterator, Sequence

from greenloop.core import events
from greenloop.core.difference import Difference
from greenloop.core.edits import Change
from greenloop.core.errors import Action
from greenloop.core.plan import Plan
from greenloop.core.state import RunState
from greenloop.core.verdict import Proof
from greenloop.core.words import clip, printable
from greenloop.history.journal import StoredRun
from greenloop.history.run_report import NOT_CHECKED, proof_lines
from greenloop.history.summary import Json, map_strings, open_findings
from greenloop.lsp.run_tree import look_of
from greenloop.lsp.wording import Choice, choices_for, summary_of
from greenloop.session.next_actions import patch_to_review
from greenloop.session.parts import hunks_in
from greenloop.session.state import State
from greenloop.workspace.diffs import grouped_hunks, numbered_lines
from greenloop.workspace.text import bare, is_binary, legible

_MOST_LINES = 2000  # Of one file's diff. The editor's own diff view has the rest.
_MOST_FINDINGS = 20
_ON_THE_PAGE = (
    Action.REVIEW,
    Action.EDIT_PLAN,
    Action.SHOW_RUN,
    Action.SHOW_ANSWER,
    Action.SHOW_REFLECTION,
)


def panel(folder: str, thread: Sequence[StoredRun], state: State) -> Json:
    """The last of the thread is the run in hand, and the others are those that it follows."""
    stored = thread[-1]
    run, status = stored.state, stored.entry.status
    choices = choices_for(run, status)
    seconds = stored.seconds + (time.time() - stored.timeline[-1][0] if status == "running" else 0)
    proof = _proof_of_the_result(stored)
    page = {
        "title": run.request.title,
        "status": status,
        "look": look_of(status, run.fate),
        "fate": state.fate_of(run),
        "summary": summary_of(run) if run.outcome else str(state.progress.get(run.run_id, "")),
        "seconds": seconds,
        "cost": str(run.usage) if run.usage.tokens else "no model used",
        "answer": f"{run.answer}\n\n{NOT_CHECKED}" if run.answer else "",
        "message": run.message,
        "earlier": [_turn(each, state) for each in thread[:-1]],
        "steps": list(_steps(stored)),
        "findings": [] if run.holds or not run.attempts else _findings(run),
        "consents": [item.model_dump() for item in run.consents],
        "proof": proof and _proof(proof, run),
        "files": [_file(change, proof) for change in patch_to_review(run).changes],
    }
    differences = [] if proof is None else _differences(folder, proof, run)
    return {
        **map_strings(printable, page),
        "folder": folder,
        "run_id": run.run_id,
        "plan": _plan(run.plan) if run.plan and Action.RUN_PLAN in choices else None,
        "differences": differences,
        "left_out": list(run.left_out),
        "choices": [c.as_data(folder, run) for a, c in choices.items() if a not in _ON_THE_PAGE],
    }


def _turn(stored: StoredRun, state: State) -> Json:
    run, status = stored.state, stored.entry.status
    said = [str(run.answer or run.summary), run.message]
    ending = _step(f"{status} {state.fate_of(run)}".strip(), look_of(status, run.fate), *said)
    return {"title": run.request.title, "steps": list(_steps(stored)), "ending": ending}


def _proof_of_the_result(stored: StoredRun) -> Proof | None:
    """A second proof, at `apply`, counts its lines in other files than the run's diff does."""
    run, latest, of_the_result = stored.state, None, None
    for _, event in stored.timeline:
        if isinstance(event, events.Proved):
            latest = event.proof
        elif isinstance(event, events.Ended):
            of_the_result = latest
    return of_the_result if run.holds or run.request.kind == "verify" else None


def _plan(plan: Plan) -> Json:
    """Each `task` is what `greenloop.resume` takes back, as the user has edited it."""
    tasks = [
        {"task": t.model_dump(mode="json"), "done_when": str(t.done_when or "")} for t in plan.tasks
    ]
    return {"summary": printable(plan.summary), "tasks": tasks}


def _step(title: str, look: str, *texts: str, diff: str = "") -> Json:
    return {"title": title, "look": look, "texts": [*filter(None, texts)], "diff": diff}


def _steps(stored: StoredRun) -> Iterator[Json]:
    for _, event, before in stored.replay():
        state = before.after(event)
        match event:
            case events.Planned(plan=plan) | events.Resumed(plan=Plan() as plan) if plan.tasks:
                title = "Plan" if isinstance(event, events.Planned) else "The plan as you ran it"
                tasks = [f"{n}. {t.name}: {t.instruction}" for n, t in enumerate(plan.tasks, 1)]
                is_news = isinstance(event, events.Planned) or plan.tasks != before.pending
                if is_news and state.request.goal:
                    yield _step(title, "note", plan.summary, *tasks)
            case events.Resumed() if state.exchanges != before.exchanges:
                exchange = state.exchanges[-1]
                yield _step("Question", "thought", exchange.question, f"You: {exchange.answer}")
            case events.Resumed() if event.refusal or event.allow:
                allowed = [each.message for each in before.consents if state.request.allows(each)]
                if allowed:
                    yield _step("You allowed", "note", *allowed)
                if event.refusal:
                    yield _step("You refused", "note", event.refusal)
            case events.Steered():
                yield _step("You added", "note", event.words)
            case events.SentBack():
                yield _step("One more task", "note", event.task.instruction)
            case events.Attempted(attempt=attempt):
                name = before.pending[0].name if before.pending else attempt.task_id
                title = f"{name}: attempt {attempt.number}, by {attempt.executor}"
                diff = clip(attempt.diff, 40 * _MOST_LINES)
                look = "thought" if attempt.is_a_request else look_of(attempt.status)
                yield _step(title, look, attempt.reason, diff=diff)
            case events.Escalated():
                yield _step(f"Handed over to {event.executor}", "note", event.reason)
            case events.Reflected(reflection=thought):
                yield _step(
                    "Reflection", "thought", thought.root_cause, f"Next: {thought.alternative}"
                )
            case events.Reviewed(review=review):
                yield _step("A model's review", "good" if review.approved else "bad", review.reason)


def _findings(run: RunState) -> list[str]:
    new = [each for each in open_findings(run) if not (each.old or each.consent)]
    more = [f"And {len(new) - _MOST_FINDINGS:,} more."] if len(new) > _MOST_FINDINGS else []
    return [*map(str, new[:_MOST_FINDINGS]), *more]


def _proof(proof: Proof, run: RunState) -> Json:
    """What has a place of its own on the page is left out of its sentences."""
    behaviour = proof.behaviour
    apart = {*map(str, (*behaviour.unpinned, *behaviour.survivors))} if behaviour else set()
    bare_proof = proof.model_copy(update={"warnings": (), "lines_run": (), "lines_not_run": ()})
    facts = [line for line in proof_lines(bare_proof, run)[1:] if line not in apart]
    if run.request.kind == "verify" and not proof.holds:
        facts = [*_findings(run), *facts]
    lines = {"lines_run": len(proof.lines_run), "lines_not_run": list(proof.lines_not_run)}
    return {"facts": facts, "warnings": list(proof.warnings), **lines}


def _differences(folder: str, proof: Proof, run: RunState) -> list[Json]:
    def described(difference: Difference) -> Json:
        pin = Choice("pin", "Pin as a test", "", "pin", {"call": difference.call})
        can_be_pinned = not difference.pinned and run.holds and run.fate != "discarded"
        choice = pin.as_data(folder, run) if can_be_pinned else None
        sides = difference.model_dump(include=set(Difference.model_fields))
        compare = Choice("compare", "Old beside new", "", "compare", {"difference": sides})
        about = {"text": printable(str(difference)), "pinned": difference.pinned}
        return {**about, "choice": choice, "compare": compare.as_data(folder, run)}

    behaviour = proof.behaviour
    return [*map(described, (*behaviour.everything, *behaviour.survivors))] if behaviour else []


def _file(change: Change, proof: Proof | None) -> Json:
    """Each hunk's `name` is what `only` takes."""
    path = change.path
    kind = "new" if change.before is None else "removed" if change.after is None else ""
    if is_binary(change.before or b"") or is_binary(change.after or b""):
        return {"path": path, "note": f"{kind} binary".strip(), "hunks": []}
    was_run = dict.fromkeys(proof.lines_run, True) if proof else {}
    was_run |= dict.fromkeys(proof.lines_not_run if proof else (), False)
    old, new, groups = grouped_hunks(change)
    hunks, room, is_divisible = [], _MOST_LINES, hunks_in(change) > 1
    for number, group in enumerate(groups, 1):
        lines = [
            {
                "old": was,
                "new": now,
                "text": legible(bare(text)),
                "ran": was_run.get(f"{path}:{now}"),
            }
            for was, now, text in numbered_lines(old, new, group)
        ]
        name = f"{path}:{number}" if is_divisible else path
        hunks.append({"name": name, "lines": lines[:room], "cut": len(lines[room:])})
        room = max(room - len(lines), 0)
    return {"path": path, "note": kind or ("" if groups else "mode"), "hunks": hunks}
