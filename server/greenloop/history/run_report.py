"""A whole run as Markdown: its plans, attempts, verdicts, reflections, diff, proof and cost."""

from greenloop.core import events
from greenloop.core.errors import Advice, with_advice
from greenloop.core.plan import Plan
from greenloop.core.state import RunState
from greenloop.core.verdict import Proof, Reflection
from greenloop.core.words import block, plain, some
from greenloop.history.attempt_report import attempt_report
from greenloop.history.journal import StoredRun

NOT_CHECKED = "This is a model's answer. Its places exist; nothing else in it was checked."


def run_report(stored: StoredRun, advice: Advice) -> str:
    state, entry = stored.state, stored.entry
    fate = f", {state.fate}" if state.fate else ""
    cost = f", {state.usage}" if state.usage.tokens else ", no model used"
    summary = with_advice(state.summary, state.remedies, advice)
    parts = [
        f"# {plain(entry.title)}",
        f"**{entry.status}**{fate}. {plain(summary)}",
        f"Run {entry.run_id}: {stored.seconds:.1f} s{cost}.",
    ]
    if state.request.after:
        parts.append(f"It follows up run {plain(state.request.after)}.")
    if state.answer:
        parts += ["## The answer", NOT_CHECKED, *map(plain, str(state.answer).split("\n"))]
    if state.message:
        parts += ["## In the executor's own words", *map(plain, state.message.split("\n"))]
    if state.diff:
        parts.append("## Diff" if state.holds else "## The best attempt (not proven)")
        parts.append(block(state.diff, "diff"))
    if state.proof:
        lines = proof_lines(state.proof, state)
        parts += ["## Proof", "\n".join(f"- {plain(line)}" for line in lines)]
    plans = 0
    for _, event in stored.timeline:
        match event:
            case events.Surveyed():
                parts += ["## Before", plain(event.baseline.scope)]
                parts += ["\n".join(f"- {plain(str(f))}" for f in event.baseline.targets[:20])]
            case events.Planned() if not event.plan.answer:
                plans += 1
                parts += [f"## Plan {plans}", plan_report(event.plan)]
            case events.Attempted():
                attempt = event.attempt
                verdict = attempt.validation.status if attempt.validation else attempt.output.status
                executor = plain(attempt.executor)
                parts.append(f"### {attempt.task_id}, attempt {attempt.number}, by {executor}")
                parts += [plain(attempt.output.output), f"**{verdict}**: {plain(attempt.reason)}"]
                if attempt.diff and attempt.diff != state.diff:
                    parts.append(block(attempt.diff, "diff"))
            case events.Escalated():
                parts += [f"Handed over to {plain(event.executor)}: {plain(event.reason)}"]
            case events.Reflected():
                parts += ["## Reflection", reflection_report(event.reflection)]
            case events.Reviewed():
                word = "No objection" if event.review.approved else "Veto"
                parts += ["## Review", f"{word}: {plain(event.review.reason)}"]
            case events.Resumed():
                parts += ["## Resumed", plain(event.guidance)]
    return "\n\n".join(filter(None, parts)) + "\n"


def attempt_reports(stored: StoredRun, thinking: bool) -> list[str]:
    made = ((at, e, state) for at, e, state in stored.replay() if isinstance(e, events.Attempted))
    return [attempt_report(event.attempt, state, at, thinking) for at, event, state in made]


def proof_lines(proof: Proof, state: RunState) -> list[str]:
    """The proof in plain sentences, for every front end."""
    lines = [proof.reason]
    if proof.behaviour:
        lines += (text for text in map(str, proof.behaviour.unpinned) if text not in proof.reason)
        lines += map(str, proof.behaviour.survivors)
    if proof.scope:
        lines.append(f"Scope: {proof.scope}.")
    read = [each for each in proof.lines_run if ".py:" not in each]
    if ran := [each for each in proof.lines_run if each not in read]:
        lines.append(f"Changed lines that a passing test ran: {some(ran, 8)}.")
    if read:
        lines.append(f"Changes in files that a passing test read: {some(read, 8)}.")
    if proof.lines_not_run:
        lines.append(f"Changed lines that no passing test ran: {some(proof.lines_not_run, 8)}.")
    if proof.behaviour:
        lines += proof.behaviour.scope
    if proof.flaky:
        lines.append(f"Flaky, so neither blamed nor credited: {some(proof.flaky, 8)}.")
    if old := [finding.id for finding in proof.findings if finding.old]:
        lines.append(f"Failing before the change too: {some(old, 5)}.")
    lines += [*(f"Warning: {warning}" for warning in proof.warnings), *proof.notes]
    if state.reverts:
        lines.append("It reverts part of your own edit.")
    elif state.searched:
        lines.append("It was found by trying small edits, so read it before you take it.")
    last = state.executor_output
    if last and last.alternatives and proof.holds:
        lines.append(f"The tests cannot tell it from: {some(last.alternatives, 5)}.")
    return lines


def plan_report(plan: Plan) -> str:
    parts = [plain(plan.question or plan.summary)]
    for task in plan.tasks:
        facts = {
            "Instruction": task.instruction,
            "Files": ", ".join(task.files),
            "Adjacent files": some(task.adjacent, 8),
            "Evidence": ", ".join(task.evidence),
            "Done when": str(task.done_when or ""),
            "Context": task.context,
        }
        parts += [f"**{task.id}** ({task.kind}) {plain(task.name)}"]
        parts += ["\n".join(f"- {name}: {plain(text)}" for name, text in facts.items() if text)]
    return "\n\n".join(filter(None, parts))


def reflection_report(reflection: Reflection) -> str:
    lines = [f"- Root cause: {plain(reflection.root_cause)}"]
    lines += [f"- Alternative: {plain(reflection.alternative)}"]
    for title, items in (("Tried", reflection.steps), ("Failed checks", reflection.failed_checks)):
        lines += [f"- {title}:", *(f"  - {plain(item)}" for item in items)] if items else []
    return "\n".join(lines)
