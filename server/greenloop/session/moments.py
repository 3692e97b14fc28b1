"""The files at an earlier moment that need not be a commit, such as when an agent began."""

import time
from dataclasses import replace

from greenloop.core.edits import Edit
from greenloop.core.value import Value
from greenloop.runner.ids import is_conftest
from greenloop.workspace import git
from greenloop.workspace.entries import Entry
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree


class Moment(Value):
    """It has only the digests. The contents are among the workspace's blobs."""

    files: dict[str, tuple[str, bool]]  # Each one's digest, and whether it is executable.
    time: float
    head: str
    ignored: dict[str, tuple[str, bool]] = {}  # These are no part of a patch.

    @property
    def digests(self) -> set[str]:
        return {digest for digest, _ in (self.files | self.ignored).values()}


async def this_moment(tree: Tree, now: Snapshot) -> Moment:
    return _moment(tree, now, time.time(), await git.head_of(now.root))


async def moment_of_commit(tree: Tree, now: Snapshot, name: str) -> Moment:
    checkout = await git.at_commit(now, name)
    for content in checkout.snapshot.held.values():
        now.blobs.put(content)
    return _moment(tree, checkout.snapshot, checkout.committed_at, checkout.commit)


def _moment(tree: Tree, snapshot: Snapshot, when: float, head: str) -> Moment:
    """Python's files never count as ignored, since git may track them all the same."""
    files = {p: (snapshot.entries[p].ref, snapshot.is_executable(p)) for p in snapshot.files()}
    ignored = {path: files.pop(path) for path in list(files) if _is_ignored_data(tree, path)}
    return Moment(files=files, time=when, head=head, ignored=ignored)


def _is_ignored_data(tree: Tree, path: str) -> bool:
    return tree.is_ignored(path) and not path.endswith(".py")


def with_ignored_as_at(moment: Moment, tree: Tree, snapshot: Snapshot) -> Snapshot:
    changes: dict[str, Entry | None] = {}
    changes |= dict.fromkeys(path for path in snapshot.files() if _is_ignored_data(tree, path))
    for path, (digest, is_executable) in moment.ignored.items():
        if path in changes or path not in snapshot.entries:
            changes[path] = Entry("file", digest, is_executable)
    return replace(snapshot, entries=snapshot.entries.changed(changes))


async def as_it_was(moment: Moment, tree: Tree, now: Snapshot) -> git.Checkout:
    """Ignored files stay as they are now, and so does what a pull or a checkout has brought."""
    changes: dict[str, Entry | None] = {}
    for path in now.files():
        if not tree.is_ignored(path) or is_conftest(path):
            changes[path] = None
    shared = []
    for path, (digest, is_executable) in moment.files.items():
        if path in now.entries and now.entries[path].kind != "file":
            shared.append(path)
        elif path in now.entries or not tree.is_ignored(path):
            changes[path] = Entry("file", digest, is_executable)
    then = replace(now, entries=now.entries.changed(changes))

    commit, paths = await git.brought_in(now.root, moment.head, moment.time)
    if paths:
        theirs = (await git.at_commit(now, commit)).snapshot
        then = then.with_edits(
            Edit(path=path, content=theirs.read(path), executable=theirs.is_executable(path))
            for path in paths
            if path not in theirs.entries or theirs.entries[path].kind == "file"
        )
    return git.Checkout(then, tuple(shared), int(moment.time))
