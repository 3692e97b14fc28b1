"""What an editor needs to show a run's change in its own diff editor."""

from typing import Any

from greenloop.core.actions import Action
from greenloop.core.state import RunState
from greenloop.core.words import headline, printable
from greenloop.history.run_report import proof_lines
from greenloop.lsp.client import inert
from greenloop.lsp.wording import choices_for, summary_of
from greenloop.session.next_actions import patch_to_review
from greenloop.workspace.text import is_binary, legible, read_text


def review(folder: str, state: RunState) -> dict[str, Any]:
    proof = [summary_of(state)]
    if state.proof and state.outcome in ("verified", "unproven"):
        proof = proof_lines(state.proof, state)
    offered = [each for action, each in choices_for(state).items() if action is not Action.REVIEW]
    return {
        "folder": folder,
        "run_id": state.run_id,
        "title": inert(headline(state.request.title, 50)),
        "outcome": state.outcome,
        "proof": [printable(line) for line in proof],
        "files": [
            {"path": c.path, "before": _text(c.before, c.path), "after": _text(c.after, c.path)}
            for c in patch_to_review(state).changes
        ],
        "choices": [each.as_data(folder, state) for each in offered],
    }


def _text(data: bytes | None, path: str) -> str | None:
    if data is None:
        return None
    return f"(binary, {len(data):,} bytes)\n" if is_binary(data) else legible(read_text(data, path))
