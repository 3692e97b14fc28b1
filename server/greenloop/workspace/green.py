"""Remembers the files as they were when the tests last passed."""

import contextlib

from greenloop.core.errors import GreenloopError
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import recall, store
from greenloop.workspace.tree import Tree


def remember_green(tree: Tree, snapshot: Snapshot) -> None:
    """It lists every Python file, so it is called when nobody is waiting."""
    for content in snapshot.held.values():
        snapshot.blobs.put(content)
    sources = {path: entry.ref for path, entry in snapshot.entries.items() if path.endswith(".py")}
    with contextlib.suppress(OSError):
        store(tree.cache / "green.json", sources)


def changed_since_green(tree: Tree, snapshot: Snapshot) -> dict[str, bytes]:
    """The earlier content of each Python file that has been edited since."""
    earlier = {}
    for path, digest in recall(tree.cache / "green.json").items():
        entry = snapshot.entries.get(path)
        if entry and entry.kind == "file" and entry.ref != digest:
            with contextlib.suppress(GreenloopError, OSError):  # it has been pruned
                earlier[path] = snapshot.blobs.get(str(digest))
    return earlier
