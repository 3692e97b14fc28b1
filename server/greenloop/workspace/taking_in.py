"""The files as they would be had other people's commits been taken in, and nothing else done."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.workspace import process
from greenloop.workspace.git import Checkout, answer_to, head_of, output_of
from greenloop.workspace.snapshot import Snapshot

_SUBMODULE = "160000"


class _Version(NamedTuple):
    """A file in a commit."""

    repository: Path
    commit: str
    path: str
    mode: str
    blob: str

    async def read(self, likely: bytes | None) -> bytes | None:
        """A pull may bring thousands of files, so git is asked only for those that we lack."""
        if not self.mode.startswith("100"):
            return None
        if likely is not None:
            kind = "sha1" if len(self.blob) == 40 else "sha256"
            if hashlib.new(kind, b"blob %d\0" % len(likely) + likely).hexdigest() == self.blob:
                return likely
        asked = "cat-file", "--filters", f"{self.commit}:./{self.path}"
        return await output_of(self.repository, *asked, is_a_submodule=True)


async def taking_in(start: Checkout, head: str, heads: Sequence[str], now: Snapshot) -> Checkout:
    """`start` was built on `head`, and the files are now built on `heads`."""
    for number, theirs in enumerate(heads):
        if theirs == head or not head:
            continue
        shared = await _merge_base(now.root, theirs, heads[:number] or [head])
        changes = await _changes(now.root, shared if number else head, theirs, "")
        if shared == theirs:  # `git reset` goes back to an earlier commit, and leaves the files.
            was = start.snapshot
            changes = {p: each for p, each in changes.items() if was.read(p) != now.read(p)}
        start = await _with_changes(start, changes, now)
    return start


async def _merge_base(root: Path, commit: str, others: Sequence[str]) -> str:
    try:
        return await answer_to(root, "merge-base", commit, *others)
    except GreenloopError:  # They have no history in common.
        return await answer_to(root, "hash-object", "-t", "tree", "--stdin")


async def _changes(root: Path, old: str, new: str, within: str) -> dict[str, Sequence[_Version]]:
    """Each path's two versions. `within` is the folder of a submodule, with its slash."""
    asked = "diff", "--raw", "-z", "--no-abbrev", "--no-renames", "--relative", old, new, "--"
    fields = os.fsdecode(await output_of(root / within, *asked, is_a_submodule=True)).split("\0")
    changes: dict[str, Sequence[_Version]] = {}
    for facts, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, old_blob, new_blob, _ = facts[1:].split()
        if old_mode != _SUBMODULE or new_mode != _SUBMODULE:
            sides = (old, path, old_mode, old_blob), (new, path, new_mode, new_blob)
            changes[within + path] = [_Version(root / within, *each) for each in sides]
        elif (root / within / path).is_dir() and await head_of(root / within / path) == new_blob:
            changes |= await _changes(root, old_blob, new_blob, f"{within}{path}/")
    return changes


async def _with_changes(
    start: Checkout, changes: dict[str, Sequence[_Version]], now: Snapshot
) -> Checkout:
    edits, has_clashes = [], start.has_clashes
    for path, (old, new) in changes.items():
        entries = (each.entries.get(path) for each in (start.snapshot, now))
        if any(each and each.kind != "file" for each in entries):
            continue
        ours, present = start.snapshot.read(path), now.read(path)
        base, theirs = await old.read(ours), await new.read(present)
        if ours and b"\n=======" in ours and b"\n>>>>>>> " in ours and ours != base:
            # The merge was begun earlier, and this is git's own attempt at the file.
            edits.append(Edit(path=path, content=theirs if theirs != present else base))
            has_clashes |= path.endswith(".py")
        elif ours in (base, theirs):
            is_executable = new.mode == "100755" and os.name != "nt"
            edits.append(Edit(path=path, content=theirs, executable=is_executable))
        else:
            one, other = await _merged(base, ours, theirs)
            has_clashes |= one != other and path.endswith(".py")
            # To have chosen a side in a clash is a change, so the other side stands for the start.
            edits.append(Edit(path=path, content=other if one == present else one))
    snapshot = start.snapshot.with_edits(edits)
    return replace(start, snapshot=snapshot, has_clashes=has_clashes)


async def _merged(
    base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> list[bytes | None]:
    """With our side of each clash, and with theirs."""
    if ours is None or theirs is None:
        return [ours, theirs]
    with tempfile.TemporaryDirectory() as folder:
        files = {"ours": ours, "base": base or b"", "theirs": theirs}
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        merged: list[bytes | None] = []
        for side in ("ours", "theirs"):
            done = await process.run(["git", "merge-file", "-p", f"--{side}", *files], Path(folder))
            merged.append(files[side] if done.status else done.out)  # It refuses a binary file.
        return merged
