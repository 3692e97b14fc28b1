"""One workspace folder: its settings, its files, its interpreter and its history."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from greenloop.checks.interpreter import Interpreter, find_interpreter
from greenloop.checks.onsave.checker import Checker
from greenloop.checks.subprojects import find_subprojects
from greenloop.config import Layer, Settings, load_settings
from greenloop.core import events
from greenloop.core.errors import GreenloopError
from greenloop.core.protocols import Check
from greenloop.history.journal import Journal
from greenloop.history.log import open_log
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import data_folder
from greenloop.workspace.sweep import sweep
from greenloop.workspace.tree import Tree
from greenloop.workspace.write import recover

if TYPE_CHECKING:
    from greenloop.checks.verifier import Prover


class Project:
    def __init__(
        self,
        root: str | os.PathLike[str],
        flags: Layer | None = None,
        buffers: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        """`buffers` gives the text of the files that are open in an editor, by relative path."""
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise GreenloopError(f"{root} is not a folder. Give the project's folder, with -C.")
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
        self.checker: Checker | None = None  # the one that an editor's saves keep up to date
        self._flags, self._buffers = flags, buffers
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
        settings, self.warnings = load_settings(
            self.root, self.editor_settings, self.user_settings, self._flags
        )
        self.warnings += filter(None, (self._recovered, self.journal.notice))
        return settings

    async def interpreter(self, settings: Settings, snapshot: Snapshot) -> Interpreter:
        ignored = self.tree.walker.ignored
        folders = await asyncio.to_thread(find_subprojects, snapshot, settings, ignored)
        return await find_interpreter(self.root, settings.python, folders)

    async def snapshot(self, changed: Collection[str] | None = None) -> Snapshot:
        """The disk and the unsaved buffers. With `changed`, only those paths are read again."""
        if changed is None:
            self._recover()  # another process may have died since we started
        buffers = dict(self._buffers())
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

    @contextlib.asynccontextmanager
    async def prover(
        self,
        snapshot: Snapshot,
        settings: Settings,
        emit: events.Emit,
        checks: Sequence[Check] = (),
        background: bool = False,
    ) -> AsyncIterator["Prover"]:
        # A check needs neither of these, and they are slow to load.
        from greenloop.checks.lab import open_lab
        from greenloop.checks.verifier import Prover

        def say(message: str) -> None:
            emit(events.Progress(message=message))

        interpreter = await self.interpreter(settings, snapshot)
        await asyncio.to_thread(sweep)
        async with contextlib.AsyncExitStack() as resources:
            ledger = self.checker.ledger if self.checker else None
            lab = open_lab(
                self.tree, snapshot, interpreter, settings, say, checks, background, ledger
            )
            yield Prover(await resources.enter_async_context(lab), resources)

    def close(self) -> None:
        self.journal.close()
