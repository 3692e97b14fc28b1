"""Reports as files, which any editor can open."""

from pathlib import Path

from greenloop import api
from greenloop.core.findings import Finding
from greenloop.core.state import RunState
from greenloop.lsp.choices import shown_patch
from greenloop.lsp.folder import Folder
from greenloop.lsp.hover import expected_and_actual
from greenloop.workspace.text import decode, lines_of

_KEPT = 20


def write_page(folder: Folder, name: str, text: str) -> Path:
    pages = folder.project.tree.cache / "reports"
    pages.mkdir(exist_ok=True)
    for stale in sorted(pages.iterdir(), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
        stale.unlink(missing_ok=True)
    (pages / name).write_text(text, "utf-8", "replace")
    return pages / name


def failure_page(folder: Folder, finding: Finding) -> str:
    parts = [f"# {api.plain(finding.id)}"]
    parts += [api.block(text) for text in (expected_and_actual(finding), finding.message) if text]
    if finding.frames:
        parts.append("## How it got there")
    for frame in finding.frames:
        document, file = folder.places.document(frame.path), folder.project.root / frame.path
        text = (
            document.text if document else decode(file.read_bytes()).text if file.is_file() else ""
        )
        source = "".join(lines_of(text)[frame.line - 1 : frame.line]).strip()
        parts += [
            api.plain(f"{frame.path}:{frame.line}, in {frame.function}"),
            api.block(source, "python"),
        ]
        parts += [api.block(frame.values)] if frame.values else []
    if finding.output:
        parts += ["## What it printed", api.block(finding.output)]
    return "\n\n".join(parts) + "\n"


def approval_page(state: RunState) -> str:
    parts = ["# This changes what a test expects", api.plain(state.summary)]
    parts += [api.block(shown_patch(state).diff, "diff"), "Approve or discard it by a code action."]
    return "\n\n".join(parts) + "\n"


def history_page(entries: list[api.Entry]) -> str:
    rows = [
        f"| {e.run_id} | {e.status} | {e.fate or ''} | ${e.dollars:.2f} "
        f"| {api.plain(e.title[:100])} |"
        for e in entries
    ]
    return "\n".join(
        ["# Runs", "", "| Run | Outcome | Then | Cost | Goal |", "|---|---|---|---|---|", *rows, ""]
    )
