"""The files at an earlier moment that need not be a commit, such as when an agent began."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from greenloop.core.value import Value
from greenloop.runner.ids import is_conftest
from greenloop.workspace import git
from greenloop.workspace.authorship import foreign_heads, recent_commits
from greenloop.workspace.entries import Entry
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.taking_in import taking_in
from greenloop.workspace.tree import Tree

_CLOCK_TICK = 0.01  # The clock for files lags behind ours by up to so many seconds.
Versions = dict[str, tuple[str, bool] | None]  # As in a moment. None is a file that is not there.


class Moment(Value):
    """It has only the digests. The contents are among the workspace's blobs."""

    files: dict[str, tuple[str, bool]]  # Each one's digest, and whether it is executable.
    time: float
    head: str
    known: tuple[str, ...] = ()  # The commits that were very new then.
    ignored: dict[str, tuple[str, bool]] = {}  # These are no part of a patch.

    @property
    def digests(self) -> set[str]:
        return {digest for digest, _ in (self.files | self.ignored).values()}

    def with_versions(self, versions: Mapping[str, tuple[str, bool] | None]) -> "Moment":
        files = {path: each for path, each in {**self.files, **versions}.items() if each}
        return self.model_copy(update={"files": files})


class Stretch(NamedTuple):
    """Some work that is to be proven."""

    before: git.Checkout
    now: Snapshot


def versions_in(snapshot: Snapshot, paths: Iterable[str]) -> Versions:
    for content in snapshot.held.values():
        snapshot.blobs.put(content)
    entries = {path: snapshot.entries.get(path) for path in paths}
    return {
        path: (entry.ref, snapshot.is_executable(path)) if entry and entry.kind == "file" else None
        for path, entry in entries.items()
    }


async def this_moment(tree: Tree, now: Snapshot) -> Moment:
    when = time.time()
    head, known = await asyncio.gather(git.head_of(now.root), recent_commits(now.root, when))
    return _moment(tree, now, when, head, known)


async def moment_of_commit(tree: Tree, now: Snapshot, name: str) -> Moment:
    checkout = await git.at_commit(now, name)
    return _moment(tree, checkout.snapshot, checkout.committed_at, checkout.commit, ())


async def moment_past(
    tree: Tree, now: Snapshot, when: float, known: tuple[str, ...]
) -> Moment | None:
    """For a tree that nobody looked at then. A file that has been written since is its commit's."""
    heads = await foreign_heads(now.root, when, known, "")
    if not heads:
        return None
    committed = (await git.at_commit(now, heads[0])).snapshot
    differing = committed.entries.differences(now.entries)
    older = [path for path in differing if _last_touched(now.root / path) < when]
    return _moment(tree, committed, when, heads[0], known).with_versions(versions_in(now, older))


def _last_touched(file: Path) -> float:
    """For one that is gone, its folder's time is all that is known."""
    for each in (file, *file.parents):
        with contextlib.suppress(OSError):
            status = os.lstat(each)
            return max(status.st_mtime, status.st_ctime) + _CLOCK_TICK
    return time.time()


def _moment(
    tree: Tree, snapshot: Snapshot, when: float, head: str, known: tuple[str, ...]
) -> Moment:
    """Python's files never count as ignored, since git may track them all the same."""
    files = {path: each for path, each in versions_in(snapshot, snapshot.files()).items() if each}
    ignored = {path: files.pop(path) for path in list(files) if _is_ignored_data(tree, path)}
    return Moment(files=files, time=when, head=head, known=known, ignored=ignored)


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
    """Ignored files stay as they are now, and so does what other people's commits have brought."""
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
    heads = await foreign_heads(now.root, moment.time, moment.known, moment.head)
    start = git.Checkout(then, tuple(shared), int(moment.time))
    return await taking_in(start, moment.head, heads, now)
