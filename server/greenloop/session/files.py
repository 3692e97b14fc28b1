"""Follows the user's files: which have been saved, and which another program has changed."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable, Iterable

from greenloop.core.errors import GreenloopError
from greenloop.session.events import DiskChanged, Emit, FilesSaved
from greenloop.session.project import Project
from greenloop.session.state import State
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
_QUIET_MS = 100  # A burst of changes on disk has ended after this long without one.


class Files:
    def __init__(self, project: Project, state: State, emit: Emit) -> None:
        self._project, self._state, self._emit = project, state, emit
        self.seen: Snapshot | None = None  # By the last check.
        self.unsaved: list[str] = []  # Where that one differs from the disk.
        self.left_out: list[str] = []  # Where it has the disk's text, and the editor another.
        self.pending: set[str] | None = None  # For the next check to read. None is the whole tree.
        self._looking = asyncio.Lock()
        self._closed = asyncio.Event()

    def expect(self, paths: Iterable[str] | None) -> None:
        if paths is None:
            self.pending = None
        elif self.pending is not None:
            self.pending.update(paths)

    def catch_up(self, now: Snapshot | None) -> None:
        """Whoever has just looked at the whole disk spares the next check that walk."""
        self.expect(now.entries.differences(self._project.tree.entries) if now else None)

    async def take_snapshot(self) -> Snapshot:
        async with self._looking:
            paths, self.pending = self.pending, set()
            buffers = list(self._state.unsaved)
            try:
                self.seen = seen = await self._project.snapshot(paths)
            except BaseException:
                self.expect(paths)
                raise
            disk = self._project.tree.entries
            self.unsaved = sorted(p for p in buffers if seen.entries.get(p) != disk.get(p))
            self.left_out = []
            return seen

    def leave_out_unsaved(self) -> Snapshot:
        """The files that the last snapshot has found on disk."""
        self.left_out, self.unsaved = self.unsaved, []
        self.seen = self._project.tree.snapshot(changed=())
        return self.seen

    async def look_again(self, paths: set[str] | None) -> tuple[Snapshot, set[str]] | None:
        """The files as they are now, and those that differ on disk from what was last checked."""
        if saved := [p for p in paths or () if self._has_been_saved(p)]:
            self._emit(FilesSaved(saved))
        async with self._looking:
            if self.seen is None:
                return None
            with contextlib.suppress(GreenloopError):
                now = await self._project.snapshot(paths)
                return now, now.entries.differences(self.seen.entries) - self._state.unsaved.keys()
        return None

    def _has_been_saved(self, path: str) -> bool:
        """Not every editor reports its saves."""
        text = self._state.unsaved.get(path)
        return text is not None and self._project.tree.is_saved(path, text)

    async def watch(self, on_change: Callable[[set[str] | None], Awaitable[None]]) -> None:
        import watchfiles  # A one-off check must not wait for this import.

        root, tree = self._project.root, self._project.tree

        def relative(path: str) -> str:
            return path[len(str(root)) + 1 :].replace(os.sep, "/")

        try:
            async for batch in watchfiles.awatch(
                root,
                watch_filter=lambda _, path: tree.watches(relative(path)),
                step=_QUIET_MS,
                debounce=10_000,
                stop_event=self._closed,
                rust_timeout=0,
                ignore_permission_denied=True,
            ):
                paths = {relative(path) for _, path in batch}
                self._emit(DiskChanged(paths))
                await on_change(paths)
        except (OSError, RuntimeError) as error:
            log.warning("changes made outside the editor will be missed: %s", error)

    def close(self) -> None:
        self._closed.set()
