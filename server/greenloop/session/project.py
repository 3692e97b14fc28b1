"""One workspace's resources: its settings, its files, its interpreter and its history."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from greenloop.config import Layer, Settings, load_settings
from greenloop.core import events
from greenloop.core.errors import GreenloopError
from greenloop.core.protocols import Check, Executor, Planner
from greenloop.core.state import Listener, Recorder, RunState
from greenloop.history.journal import Journal
from greenloop.history.log import log_event, open_log
from greenloop.runner.interpreter import find_interpreter
from greenloop.runner.launch import Setup
from greenloop.runner.subprojects import find_subprojects
from greenloop.source.newer_python import newer_python
from greenloop.workspace.places import data_folder
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import real_path
from greenloop.workspace.tree import Tree
from greenloop.workspace.write import recover


@dataclass(frozen=True)
class Extensions:
    """A Python caller's own parts, in place of ours or beside them."""

    planner: Planner | None = None
    executor: Executor | None = None
    checks: Sequence[Check] = ()


class Project:
    def __init__(
        self,
        root: str | os.PathLike[str],
        flags: Layer | None = None,
        buffers: Mapping[str, str] | None = None,
        extensions: Extensions | None = None,
    ) -> None:
        """`buffers` is a live view of the text that an editor has open, by relative path."""
        self.root = real_path(Path(root).expanduser())
        if not self.root.is_dir():
            raise GreenloopError(f"{root} is not a folder. Give the project's folder.")
        try:
            self.log_file = open_log()
            self.tree = Tree(self.root)
        except OSError as error:
            raise GreenloopError(
                f"The cache cannot be written: {error}. Set GREENLOOP_HOME to a writable folder."
            ) from None
        self.journal = Journal(data_folder() / "journal.sqlite3", self.root)
        self.editor_settings: Layer = {}
        self.user_settings: Layer = {}
        self.warnings: list[str] = []
        self.flags, self.extensions, self._buffers = flags, extensions or Extensions(), buffers
        self._queue = asyncio.Lock()
        self._recovered = ""
        self._recover()

    def _recover(self) -> None:
        try:
            self._recovered = recover(self.root) or self._recovered
        except OSError as error:
            raise GreenloopError(
                f"An interrupted write cannot be taken back: {error}. Correct that and try again."
            ) from None

    def settings(self) -> Settings:
        """Read anew each time, so that a corrected file takes effect without a restart."""
        layers = self.editor_settings, self.user_settings, self.flags
        settings, self.warnings = load_settings(self.root, *layers)
        self.warnings += filter(None, (self._recovered, self.journal.notice))
        return settings

    async def setup(self, settings: Settings, snapshot: Snapshot) -> Setup:
        tree = self.tree
        folders = await asyncio.to_thread(find_subprojects, snapshot, settings, tree.is_ignored)
        interpreter = await find_interpreter(self.root, settings.python, folders)
        pythons = interpreter, *dict(interpreter.subprojects).values()
        newer_python.choose(self, ((each.version, each.path) for each in pythons))
        return Setup(tree, interpreter, settings)

    def recorder(self, run: RunState | None, listener: Listener | None) -> Recorder:
        """An event reaches the journal before anyone else hears of it."""
        return Recorder(filter(None, (self.journal.listen, log_event, listener)), run)

    async def snapshot(self, changed: Collection[str] | None = None) -> Snapshot:
        """The disk and the unsaved buffers. With `changed`, only those paths are read again."""
        if changed is None:
            self._recover()  # another process may have died since we started
        buffers = dict(self._buffers or {})
        if changed is not None and len(changed) < 10 and self.tree.idle:
            return self.tree.snapshot(buffers, changed)  # quicker than a hop to another thread
        return await asyncio.to_thread(self.tree.snapshot, buffers, changed)

    @contextlib.asynccontextmanager
    async def turn(self, emit: events.Emit) -> AsyncIterator[None]:
        """A workspace has one run at a time, in whichever process; the others queue."""
        lock = FileLock(self.tree.cache / "run.lock", thread_local=False)
        told = self._queue.locked()
        waiting = events.Waiting(reason="Queued behind another run in this workspace")
        if told:
            emit(waiting)
        async with self._queue:
            while not lock.is_locked:
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    if not told:
                        told = True
                        emit(waiting)
                    await asyncio.sleep(0.1)
            try:
                yield
            finally:
                lock.release()

    def close(self) -> None:
        newer_python.choose(self, ())
        self.journal.close()
