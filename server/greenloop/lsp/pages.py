"""Reports as files that any editor can open, or as data for one with a diff view of its own."""

import ast
import contextlib
import pprint
import sys

from greenloop.core.difference import Difference
from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Action
from greenloop.core.state import RunState
from greenloop.core.words import block, headline, plain, printable
from greenloop.history.journal import Entry
from greenloop.history.run_report import proof_lines
from greenloop.history.summary import Json
from greenloop.lsp.client import inert
from greenloop.lsp.folder import Folder
from greenloop.lsp.hover import as_markdown, expected_and_actual
from greenloop.lsp.wording import choices_for, summary_of
from greenloop.session.next_actions import patch_to_review
from greenloop.session.parts import names_in, starts_in
from greenloop.session.state import Found
from greenloop.workspace.text import is_binary, legible, lines_of, read_text


def failure_page(folder: Folder, found: Found) -> str:
    finding, snapshot = found
    parts = [f"# {plain(finding.id)}"]
    parts += [as_markdown(expected_and_actual(finding, sys.maxsize)), block(finding.message)]
    if finding.frames:
        parts.append("## How it got there")
    for frame in finding.frames:
        text = folder.checked_text(snapshot, frame.path)
        source = "".join(lines_of(text)[frame.line - 1 : frame.line]).strip()
        parts.append(plain(f"{frame.path}:{frame.line}, in {frame.function}"))
        parts.append(block(source, "python"))
        parts += [block(frame.values)] if frame.values else []
    if finding.traceback:
        parts += ["## The whole traceback", block(finding.traceback)]
    if printed := finding.printed or finding.output:
        parts += ["## What it printed", block(printed)]
    return "\n\n".join(filter(None, parts)) + "\n"


def tests_page(title: str, tests: list[Json], not_run: list[int]) -> str:
    rows = [f"| {plain(t['id'])} | {t['status']} | {t['seconds'] * 1000:,.0f} ms |" for t in tests]
    parts = [f"# {plain(title)}", "", "| Test | Result | Time |", "|---|---|---|", *rows, ""]
    if not_run:
        parts += [f"Lines that no test runs: {', '.join(map(str, not_run))}.", ""]
    return "\n".join(parts)


def approval_page(run: RunState) -> str:
    parts = ["# This needs your consent", plain(run.summary)]
    parts += [block(patch_to_review(run).diff, "diff"), "Approve or discard it by a code action."]
    return "\n\n".join(parts) + "\n"


def history_page(entries: list[Entry]) -> str:
    rows = [
        f"| {e.run_id} | {e.status} | {e.fate or ''} | ${e.dollars:.2f} | {plain(e.title[:100])} |"
        for e in entries
    ]
    header = ["# Runs", "", "| Run | Outcome | Then | Cost | Goal |", "|---|---|---|---|---|"]
    return "\n".join([*header, *rows, ""])


def review(folder: str, run: RunState) -> Json:
    proof = [summary_of(run)]
    if run.proof and run.holds:
        proof = proof_lines(run.proof, run)
    offered = [each for action, each in choices_for(run).items() if action is not Action.REVIEW]
    return {
        "run_id": run.run_id,
        "title": inert(headline(run.request.title, 50)),
        "outcome": run.outcome,
        "proof": [printable(line) for line in proof],
        "files": [_sides(change) for change in patch_to_review(run).changes],
        "choices": [each.as_data(folder, run) for each in offered],
    }


def sides_to_choose_from(run: RunState) -> list[Json]:
    """Each file's `parts` say where the new text differs, and whether that hunk is taken."""
    files = []
    for change in patch_to_review(run).changes:
        names = names_in(Patch(changes=(change,)))
        parts = [
            {"name": name, "line": line, "is_taken": name not in run.left_out}
            for name, lines in zip(names, starts_in(change), strict=True)
            for line in lines
            if run.holds and run.fate is None and not run.request.against
        ]
        files.append(_sides(change) | {"parts": parts})
    return files


def sides_of_a_difference(difference: Difference) -> Json:
    def laid_out(text: str) -> str:
        """With each item on a line of its own, a diff points at the one that differs."""
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return pprint.pformat(ast.literal_eval(text), width=50, sort_dicts=False)
        return text

    title = headline(f"{difference.call} {difference.observed}", 80)
    before, after = (printable(laid_out(each)) for each in (difference.before, difference.after))
    return {"title": printable(title), "before": f"{before}\n", "after": f"{after}\n"}


def _sides(change: Change) -> Json:
    path = change.path
    return {"path": path, "before": _text(change.before, path), "after": _text(change.after, path)}


def _text(data: bytes | None, path: str) -> str | None:
    if data is None:
        return None
    return f"(binary, {len(data):,} bytes)\n" if is_binary(data) else legible(read_text(data, path))
