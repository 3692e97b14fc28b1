"""Words a result for the lightbulb: "Apply proven fix: `<` → `<=` (214 tests pass)"."""

import re
from collections.abc import Mapping

from greenloop.core.edits import Change
from greenloop.core.state import RunState
from greenloop.core.words import count
from greenloop.workspace.diffs import hunks, line_mapper
from greenloop.workspace.text import decode, with_line_end

_TOKEN = re.compile(r"\w+|[-+*/%&|^<>=!]+|\s+|.")


def offer_title(state: RunState, earlier: Mapping[str, str]) -> str:
    """`earlier` has each open file's text when it last broke nothing."""
    changes, proof = state.patch.changes, state.proof
    what = _in_brief(changes[0]) if len(changes) == 1 else count(len(changes), "file")
    if state.outcome != "verified" or proof is None:
        return f"Apply unproven change: {what}"
    facts = f"{count(proof.passed, 'test')} {'passes' if proof.passed == 1 else 'pass'}"
    if proof.warnings:
        facts += f", with {count(len(proof.warnings), 'warning')} to review"
    reverts = state.reverts or all(_restores(each, earlier.get(each.path)) for each in changes)
    return f"{'Revert your edit' if reverts else 'Apply proven fix'}: {what} ({facts})"


def _restores(change: Change, earlier: str | None) -> bool:
    if earlier is None or change.before is None or change.after is None:
        return False
    before, after = (with_line_end(decode(side).text) for side in (change.before, change.after))
    line_then = line_mapper(after, earlier)
    changed = hunks(before.split("\n"), after.split("\n"))
    lines = [line + 1 for hunk in changed for line in range(hunk.new_start, hunk.new_end)]
    return bool(lines) and all(line_then(line) is not None for line in lines)


def _in_brief(change: Change) -> str:
    before, after = (decode(side or b"").text.split("\n") for side in (change.before, change.after))
    changed = hunks(before, after)
    if (
        len(changed) == 1
        and changed[0].end - changed[0].start == changed[0].new_end - changed[0].new_start == 1
    ):
        old, new = (
            _TOKEN.findall(before[changed[0].start]),
            _TOKEN.findall(after[changed[0].new_start]),
        )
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
