"""Three-way merge: carries our change over to text that the user has changed since."""

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict
from greenloop.workspace.diffs import hunks, keep_line_ends, make_patch
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, is_binary, split_lines, with_line_end


def rebase(patch: Patch, snapshot: Snapshot) -> Patch:
    """The same change, against these files. Raises `Conflict` rather than lose a byte of them."""
    return make_patch(_carry(change, snapshot) for change in patch.changes)


def _carry(change: Change, snapshot: Snapshot) -> Change:
    path = change.path
    if snapshot.resolve(path) != path:
        raise Conflict(f"{path} has become a link since the run. Nothing was changed.")
    now = snapshot.read(path)
    if now in (change.before, change.after):
        after = change.after
    elif now is None:
        raise Conflict(f"{path} was moved or removed since the run. Nothing was changed.")
    elif change.before is None or change.after is None or is_binary(now):
        raise Conflict(f"{path} was written since the run. Nothing was changed.")
    else:
        base, ours, theirs = (decode(side, path) for side in (change.before, change.after, now))
        after = theirs.encode(merge(base.text, ours.text, theirs.text, path), path)
    return overwriting(change, snapshot).model_copy(update={"after": after})


def overwriting(change: Change, snapshot: Snapshot) -> Change:
    """The change that gives the same bytes, whatever this snapshot holds in their place."""
    now, was = snapshot.read(change.path), snapshot.is_executable(change.path)
    executable = change.executable if change.sets_mode or now is None else was
    update = {"before": now, "was_executable": was, "executable": executable}
    return change.model_copy(update=update)


def merge(base: str, ours: str, theirs: str, path: str) -> str:
    old, mine, yours = (split_lines(with_line_end(text)) for text in (base, ours, theirs))
    changes = ((hunk, side) for side in (mine, yours) for hunk in hunks(old, side))
    edits = sorted({(h.start, h.end, tuple(side[h.new_start : h.new_end])) for h, side in changes})
    result: list[str] = []
    done, previous = 0, None
    for start, end, lines in edits:
        two_insertions = previous == (start, end)
        unended = bool(result) and start == done and not result[-1].endswith("\n")
        if start < done or two_insertions or unended:
            raise Conflict(
                f"Your edit and ours both change {path} near line {start + 1}. "
                "Nothing was changed; run again on the new text."
            )
        result += [*old[done:start], *lines]
        done, previous = end, (start, end)
    return keep_line_ends(theirs, "".join([*result, *old[done:]]))
