"""Clashes that the user settles by hand. They do that in our files, so that theirs stay proven."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Action, Conflict
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.merge import merge, overwriting, rebase, settles
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, read_text


class Clash(NamedTuple):
    path: str
    base: Path
    yours: Path
    proposed: Path
    result: Path

    @property
    def is_settled(self) -> bool:
        files = self.result, self.base, self.proposed, self.yours
        return settles(*(read_text(file.read_bytes(), self.path) for file in files))


def clashes_in(patch: Patch, snapshot: Snapshot, cache: Path) -> list[Clash]:
    found = []
    for change in patch.changes:
        try:
            rebase(make_patch([change]), snapshot)
        except Conflict as conflict:
            if Action.MERGE in conflict.remedies:
                found.append(_written(change, snapshot.read(change.path) or b"", cache))
    return found


def _written(change: Change, now: bytes, cache: Path) -> Clash:
    """A result is kept for as long as the three texts that it was made from are the same."""
    sides = change.before or b"", now, change.after or b""
    folder = cache / "merges" / hashlib.sha256(repr((change.path, sides)).encode()).hexdigest()[:16]
    name = Path(change.path).name
    clash = Clash(change.path, *(folder / each / name for each in Clash._fields[1:]))
    if not clash.result.exists():
        base, yours, ours = (decode(side, change.path) for side in sides)
        marked = merge(base.text, ours.text, yours.text, change.path, marks_clashes=True)
        for file, content in zip(clash[1:], (*sides, yours.encode(marked, name)), strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    return clash


def as_merged(patch: Patch, snapshot: Snapshot, cache: Path) -> Patch:
    """The patch against these files, with each clash as the user has settled it."""
    clashes = clashes_in(patch, snapshot, cache)
    settled = {each.path: each.result.read_bytes() for each in clashes if each.is_settled}
    others = rebase(make_patch(c for c in patch.changes if c.path not in settled), snapshot)
    merged = (
        overwriting(change, snapshot).model_copy(update={"after": settled[change.path]})
        for change in patch.changes
        if change.path in settled
    )
    return make_patch([*others.changes, *merged])
