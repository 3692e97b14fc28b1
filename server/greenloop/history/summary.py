"""The JSON of `--json` and `greenloop/verdict`."""

from collections.abc import Callable, Iterable
from typing import Any

from greenloop.core.access import Need
from greenloop.core.errors import Advice, with_advice
from greenloop.core.findings import Finding
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult

VERSION = 1
Json = dict[str, Any]
_NOT_IN_A_PROOF = {"findings", "behaviour", "can_be_mended", "needs"}


def bare_summary(kind: str, outcome: str | None, summary: str, run_id: str | None = None) -> Json:
    about = {"version": VERSION, "kind": kind, "run_id": run_id}
    return about | {"outcome": outcome, "summary": summary, "diff": "", "findings": []}


def map_strings(function: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(function, each) for key, each in value.items()}
    if isinstance(value, list):
        return [map_strings(function, each) for each in value]
    return function(value) if isinstance(value, str) else value


def findings_as_json(findings: Iterable[Finding]) -> list[Json]:
    fields = {"source", "id", "path", "line", "message", "code", "old"}
    frames = {"__all__": {"path", "line", "function"}}
    wanted: Any = dict.fromkeys(fields, True) | {"frames": frames}
    return [finding.model_dump(mode="json", include=wanted) for finding in findings]


def check_summary(result: CheckResult, check_id: str, advice: Advice) -> Json:
    summary = with_advice(result.summary, result.remedies, advice)
    return bare_summary("check", result.outcome, summary, check_id) | {
        "findings": findings_as_json(result.findings),
        "scope": result.scope,
        "tests_run": result.ran,
        "tests_total": result.total,
        "pending": list(result.pending),
        "settled": result.settled,
        "denied": list(result.denied),
        "needs": [need.model_dump() for need in result.needs],
        "unsaved": list(result.unsaved),
        "disagreement": result.disagreement or None,
    }


def needs_of(state: RunState) -> tuple[Need, ...]:
    """What a blocked run waits to be granted."""
    if state.outcome != "blocked":
        return ()
    return state.baseline.needs or (state.proof.needs if state.proof else ())


def open_findings(state: RunState) -> tuple[Finding, ...]:
    """What is wrong with the run's diff in place; with none, what it set out to fix."""
    if state.proof and (state.patch == state.done or state.request.kind == "verify"):
        return state.proof.findings
    same = (each for each in state.attempts if each.diff and each.patch == state.patch)
    shown = [each.validation for each in same if each.validation]
    return shown[-1].findings if shown and shown[-1].findings else state.baseline.targets


def run_summary(state: RunState, advice: Advice) -> Json:
    summary = with_advice(state.summary, state.remedies, advice)
    proof, reflection = state.proof, state.reflection
    kind = "pin" if state.request.pins else state.request.kind
    return bare_summary(kind, state.outcome, summary, state.run_id) | {
        "diff": state.diff,
        "findings": findings_as_json(open_findings(state)),
        "files": state.patch.paths,
        "applied": state.fate == "applied",
        "commits": list(state.commits),
        "found_by_search": state.searched,
        "reverts": state.reverts,
        "plan": state.plan and state.plan.model_dump(mode="json", exclude={"answer"}),
        "answer": state.answer and state.answer.model_dump(mode="json"),
        "message": state.message,
        "after": state.request.after or None,
        "attempts": [
            {
                "task_id": attempt.task_id,
                "number": attempt.number,
                "executor": attempt.executor,
                "status": attempt.output.status,
                "verdict": attempt.validation and attempt.validation.status,
                "reason": attempt.reason,
                "alternatives": list(attempt.output.alternatives),
            }
            for attempt in state.attempts
        ],
        "reflection": reflection and reflection.model_dump(mode="json", exclude={"drop_tasks"}),
        "proof": proof and proof.model_dump(mode="json", exclude=_NOT_IN_A_PROOF),
        "behaviour": proof and proof.behaviour and proof.behaviour.model_dump(mode="json"),
        "consent": [item.model_dump() for item in state.consents],
        "needs": [need.model_dump() for need in needs_of(state)],
        "usage": state.usage.model_dump(),
    }
