"""Reports as files, which any editor can open."""

from pathlib import Path

from greenloop.core.state import RunState
from greenloop.history.journal import Entry
from greenloop.history.markdown import block, plain
from greenloop.lsp.folder import Folder
from greenloop.lsp.hover import expected_and_actual
from greenloop.session.next_actions import patch_to_review
from greenloop.session.state import Found
from greenloop.workspace.text import lines_of

_KEPT = 20


def write_page(folder: Folder, name: str, text: str) -> Path:
    pages = folder.project.tree.cache / "reports"
    pages.mkdir(exist_ok=True)
    for stale in sorted(pages.iterdir(), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
        stale.unlink(missing_ok=True)
    (pages / name).write_text(text, "utf-8", "replace")
    return pages / name


def failure_page(folder: Folder, found: Found) -> str:
    finding, snapshot = found
    parts = [f"# {plain(finding.id)}"]
    parts += [block(text) for text in (expected_and_actual(finding), finding.message) if text]
    if finding.frames:
        parts.append("## How it got there")
    for frame in finding.frames:
        text = folder.locations.checked_text(snapshot, frame.path)
        source = "".join(lines_of(text)[frame.line - 1 : frame.line]).strip()
        parts += [
            plain(f"{frame.path}:{frame.line}, in {frame.function}"),
            block(source, "python"),
        ]
        parts += [block(frame.values)] if frame.values else []
    if finding.output:
        parts += ["## What it printed", block(finding.output)]
    return "\n\n".join(parts) + "\n"


def approval_page(state: RunState) -> str:
    parts = ["# This changes what a test expects", plain(state.summary)]
    parts += [block(patch_to_review(state).diff, "diff"), "Approve or discard it by a code action."]
    return "\n\n".join(parts) + "\n"


def history_page(entries: list[Entry]) -> str:
    rows = [
        f"| {e.run_id} | {e.status} | {e.fate or ''} | ${e.dollars:.2f} | {plain(e.title[:100])} |"
        for e in entries
    ]
    return "\n".join(
        ["# Runs", "", "| Run | Outcome | Then | Cost | Goal |", "|---|---|---|---|---|", *rows, ""]
    )
