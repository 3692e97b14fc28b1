"""Three-way merge: carries our change over to text that the user has changed since."""

from collections.abc import Sequence

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Action, Conflict
from greenloop.workspace.diffs import Hunk, hunks, keep_line_ends, make_patch
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, is_binary, split_lines, with_line_end

_CLASH_MARK = "<<<<<<< Yours\n"
_Edit = tuple[int, int, tuple[str, ...]]  # The old lines from one index to another, and the new.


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


def _groups(old: list[str], mine: list[str], yours: list[str]) -> list[list[_Edit]]:
    """Both sides' edits. Those that touch one another are in one group, which is a clash."""
    changes = ((hunk, side) for side in (mine, yours) for hunk in hunks(old, side))
    edits = sorted({(h.start, h.end, tuple(side[h.new_start : h.new_end])) for h, side in changes})
    groups: list[list[_Edit]] = []
    for start, end, lines in edits:
        touches = any(
            start < stop or (start, end) == (at, stop) or (start == stop and _is_unended(others))
            for at, stop, others in (groups[-1] if groups else ())
        )
        if touches:
            groups[-1].append((start, end, lines))
        else:
            groups.append([(start, end, lines)])
    return groups


def settles(result: str, base: str, ours: str, theirs: str) -> bool:
    """A merge editor puts the old lines where a clash is still open, and may save them unasked."""
    texts = (base, ours, theirs, result)
    old, mine, yours, merged = (split_lines(with_line_end(text)) for text in texts)
    edits = hunks(old, merged)
    return _CLASH_MARK.strip() not in result and all(
        any(_overlaps(hunk, start, end) for hunk in edits for start, end, _ in group)
        for group in _groups(old, mine, yours)
        if len(group) > 1
    )


def merge(base: str, ours: str, theirs: str, path: str, marks_clashes: bool = False) -> str:
    """`theirs` is the user's text."""
    old, mine, yours = (split_lines(with_line_end(text)) for text in (base, ours, theirs))
    result: list[str] = []
    done = 0
    for group in _groups(old, mine, yours):
        (start, _, lines), end = group[0], max(stop for _, stop, _ in group)
        if len(group) > 1:
            if not marks_clashes:
                message = f"Your edit and ours both change {path} near line {group[-1][0] + 1}."
                raise Conflict(f"{message} Nothing was changed.", Action.MERGE)
            first, second = (_in_place_of(old, side, start, end) for side in (yours, mine))
            lines = (_CLASH_MARK, *first, "=======\n", *second, ">>>>>>> greenloop's\n")
        result += [*old[done:start], *lines]
        done = end
    return keep_line_ends(theirs, "".join([*result, *old[done:]]))


def _overlaps(hunk: Hunk, start: int, end: int) -> bool:
    if start == end:
        return hunk.start <= start <= hunk.end
    return hunk.start < end and start < hunk.end


def _is_unended(lines: Sequence[str]) -> bool:
    return bool(lines) and not lines[-1].endswith("\n")


def _in_place_of(old: list[str], side: list[str], start: int, end: int) -> list[str]:
    """What one side has made of these lines."""
    lines = old[start:end]
    for hunk in reversed(hunks(old, side)):
        if start <= hunk.start and hunk.end <= end:
            lines[hunk.start - start : hunk.end - start] = side[hunk.new_start : hunk.new_end]
    return [line.removesuffix("\n") + "\n" for line in lines]
