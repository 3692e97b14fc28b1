"""What an editor needs to show a run's change in its own diff editor."""

from typing import Any

from greenloop import api
from greenloop.core.state import RunState
from greenloop.core.words import headline, printable
from greenloop.lsp.choices import choices, shown_patch
from greenloop.lsp.client import inert
from greenloop.lsp.folder import Folder
from greenloop.workspace.text import decode, is_binary


def review(folder: Folder, state: RunState) -> dict[str, Any]:
    proof = [state.summary]
    if state.proof and state.outcome in ("verified", "unproven"):
        proof = api.proof_lines(state.proof, state)
    offered = [each for each in choices(state) if each.name != "review"]
    return {
        "folder": folder.uri,
        "run_id": state.run_id,
        "title": inert(headline(state.request.title, 50)),
        "outcome": state.outcome,
        "proof": [printable(line) for line in proof],
        "files": [
            {"path": change.path, "before": _text(change.before), "after": _text(change.after)}
            for change in shown_patch(state).changes
        ],
        "choices": [each.as_data(folder.uri, state) for each in offered],
    }


def _text(data: bytes | None) -> str | None:
    if data is None:
        return None
    return f"(binary, {len(data):,} bytes)\n" if is_binary(data) else decode(data).text
