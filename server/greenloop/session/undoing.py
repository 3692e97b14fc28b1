"""What takes an applied patch back, and how much of that the editor's own undo has done."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.state import RunState
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.merge import overwriting, rebase
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, is_shown_as, line_ends
from greenloop.workspace.write import set_modes_and_folders


class Undoing(NamedTuple):
    patch: Patch
    left: Patch  # The part of the applied patch that stays.


def undoing_of(
    run: RunState, snapshot: Snapshot, may_leave: bool, overwrite: Collection[str]
) -> Undoing:
    """Only our change is reverted. What the user has typed since stays, but in `overwrite`.

    A file in which the two clash is left as it is if `may_leave`, and is otherwise a `Conflict`.
    """
    if not _written(run).changes:
        raise GreenloopError(f"Run {run.run_id} is not applied, so there is nothing to undo.")
    changes: list[Change] = []
    left: list[Change] = []
    for change in _written(run).changes:
        reverse, now = change.reverse(), snapshot.read(change.path)
        if reverse.before is None and has_arrived(reverse, snapshot):
            is_on_disk = (snapshot.root / change.path).exists()  # Its tab may have stayed open.
            changes.append(overwriting(reverse, snapshot) if is_on_disk else reverse)
        elif _is_saved_from(now, change) or is_emptied(change, snapshot):
            changes.append(overwriting(reverse, snapshot))
        else:
            try:
                changes += rebase(Patch(changes=(reverse,)), snapshot).changes
            except Conflict:
                if change.path in overwrite:
                    changes.append(overwriting(reverse, snapshot))
                elif may_leave:
                    left.append(change)
                else:
                    raise
    return Undoing(make_patch(changes), make_patch(left))


def finish_undoing(root: Path, run: RunState, undoing: Undoing) -> None:
    """Sees to the files that needed no write, since the editor's undo had taken them back."""
    written = {c.path for c in undoing.patch.changes if c.before != c.after}
    done = written | {*undoing.left.paths}
    set_modes_and_folders(root, (c.reverse() for c in _written(run).changes if c.path not in done))


def _written(run: RunState) -> Patch:
    written = run.applied if run.fate == "applied" else run.applying
    return written if written.changes else run.left


def _is_saved_from(now: bytes | None, change: Change) -> bool:
    """Whether these are the change's bytes, but for what an editor does when it saves them.

    It adds a last line end, evens out mixed ones, and gives a new file its own.
    """
    if now is None or change.after is None or now == change.after:
        return now == change.after
    ours, theirs = decode(change.after, change.path), decode(now, change.path)
    if not is_shown_as(ours.text, theirs.text):
        return False
    ends = line_ends(ours.text)
    is_converted = len(ends) == 1 and ends != line_ends(theirs.text)
    return change.before is None or (ours.encoding == theirs.encoding and not is_converted)


def has_arrived(change: Change, snapshot: Snapshot) -> bool:
    if change.before == change.after:
        return snapshot.is_executable(change.path) == change.executable
    now = snapshot.read(change.path)
    return now != change.before and _is_saved_from(now, change)


def is_emptied(change: Change, snapshot: Snapshot) -> bool:
    """An editor's undo takes back the text of a new file, and may leave the file."""
    blank = (b"", b"\n", b"\r\n")
    is_new_text = change.before is None and change.after not in blank
    return is_new_text and snapshot.read(change.path) in blank
