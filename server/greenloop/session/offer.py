"""The words for the patch on offer: what it changes, and what its proof has found."""

import re
from collections.abc import Callable

from greenloop.core.edits import Change
from greenloop.core.state import RunState
from greenloop.core.words import count
from greenloop.workspace.diffs import hunks, line_mapper
from greenloop.workspace.text import read_text, source_of

_TOKEN = re.compile(r"\w+|[-+*/%&|^<>=!]+|\s+|.")


def what_changes(run: RunState) -> str:
    changes = run.patch.changes
    return _in_brief(changes[0]) if len(changes) == 1 else count(len(changes), "file")


def proven_title(run: RunState, unbroken_text: Callable[[str], str]) -> str:
    """`unbroken_text` gives a file's text when it last broke nothing, if that is known."""
    changes, proof = run.patch.changes, run.proof
    if proof is None or not proof.holds:
        return ""
    what = what_changes(run)
    if run.outcome == "passed":
        return f"Apply change: {what} (no test could show it, and none got worse)"
    if run.outcome != "verified":
        return f"Apply unproven change: {what}"
    facts = f"{count(proof.passed, 'test')} {'passes' if proof.passed == 1 else 'pass'}"
    if proof.warnings:
        facts += f", with {count(len(proof.warnings), 'warning')} to review"
    reverts = run.reverts or all(_restores(c, unbroken_text(c.path)) for c in changes)
    return f"{'Revert your edit' if reverts else 'Apply proven fix'}: {what} ({facts})"


def _restores(change: Change, earlier: str) -> bool:
    if not earlier or change.before is None or change.after is None:
        return False
    before, after = source_of(change.before), source_of(change.after)
    line_then = line_mapper(after, earlier)
    changed = hunks(before.split("\n"), after.split("\n"))
    lines = [line + 1 for hunk in changed for line in range(hunk.new_start, hunk.new_end)]
    return bool(lines) and all(line_then(line) is not None for line in lines)


def _in_brief(change: Change) -> str:
    sides = (read_text(side, change.path) for side in (change.before, change.after))
    before, after = (side.split("\n") for side in sides)
    changed = hunks(before, after)
    sizes = [(hunk.end - hunk.start, hunk.new_end - hunk.new_start) for hunk in changed]
    if sizes == [(1, 1)]:
        old = _TOKEN.findall(before[changed[0].start])
        new = _TOKEN.findall(after[changed[0].new_start])
        parts = hunks(old, new)
        start, end, new_end = parts[0].start, parts[-1].end, parts[-1].new_end
        while start > 0 and not all(
            "".join(side).strip() for side in (old[start:end], new[start:new_end])
        ):
            start -= 1
        was, now = "".join(old[start:end]).strip(), "".join(new[start:new_end]).strip()
        if max(len(was), len(now)) <= 40:
            return f"`{was}` → `{now}`"
    return change.path
