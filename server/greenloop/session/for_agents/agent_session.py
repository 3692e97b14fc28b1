"""The sessions that agents use, one for each work tree. They share the cores and the memory."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any

from greenloop.config import Layer
from greenloop.core.words import headline
from greenloop.grants import last_change
from greenloop.runner.launch import Setup
from greenloop.runner.rights import reaches_outside
from greenloop.session.for_agents.checks import Checks
from greenloop.session.for_agents.proofs import Proofs
from greenloop.session.session import Session
from greenloop.session.state import State
from greenloop.session.views import status_of
from greenloop.workspace.secrets import HiddenFiles, Redactor, redactor_for
from greenloop.workspace.snapshot import Snapshot

_PROGRESS_SECONDS = 0.5
# No change on disk starts anything, and nothing is ever paid for.
_FLAGS: Layer = {
    "check_on_save": False,
    "repair_on_save": False,
    "behaviour_hints": False,
    "review": False,
}
_OF_THE_TESTS = {
    *("test_runner", "pytest_args", "pytest_cwd", "env", "env_file", "save_markers"),
    *("test_timeout", "checks", "skip_checks"),
}


class AgentSession:
    def __init__(
        self, root: Path, python: str, cores: asyncio.Semaphore, live: bool, editor: Checks | None
    ) -> None:
        self._flags = {**_FLAGS, "python": python or None}
        self.session, self.is_live = Session(root, self._flags, live=live), live
        self.cores, self._own, self._editors = cores, Checks(self.session), editor
        self._setup: Setup | None = None  # Only for a comparison with the editor's.
        self.proofs = Proofs(self.session, cores, self._suspect)
        self.users, self.used_at = 0, 0.0
        self._configured_at: int | None = None
        self._redactor: Redactor | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def configure(self) -> None:
        if self._configured_at != (changed_at := last_change()):
            # A whole run that nobody has asked for could meet the agent's own in one database.
            is_shared = reaches_outside(self.session.project.settings())
            self._flags["settle_minutes"] = 0 if is_shared else None
            self.session.configure({}, {})
            self._own.forget()
            self._configured_at = changed_at

    async def checks(self) -> Checks:
        """The editor's, if it tests the saved files just as we would. Proofs are always our own."""
        editors, project = self._editors, self.session.project
        if editors is None or (theirs := editors.session.setup) is None:
            return self._own
        if self._setup is None or self._setup.settings != project.settings():
            self._setup = await project.setup(project.settings(), await project.snapshot())
        ours, their = (
            (each.interpreter.fingerprint(), each.settings.model_dump(include=_OF_THE_TESTS))
            for each in (self._setup, theirs)
        )
        state = editors.session.state
        is_alike = ours == their and state.checks_on_save and not state.unsaved
        return editors if is_alike else self._own

    def mask_for(self, now: Snapshot) -> Callable[[str], str]:
        """It takes secrets and hidden files' lines out of what an agent is told."""
        tree = self.session.project.tree
        # A redactor is slow to make, and keeps itself up to date.
        redact = self._redactor = self._redactor or redactor_for(tree, now, {})
        hidden = HiddenFiles(tree, now)
        return lambda text: redact(hidden.unquoted(text))

    def _suspect(self, tests: list[str]) -> None:
        for checks in filter(None, (self._own, self._editors) if tests else ()):
            checks.session.suspect(tests)
            checks.forget()

    def in_the_background(self, work: Coroutine[Any, Any, None]) -> None:
        """The session stays open until this is done."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    @property
    def is_busy(self) -> bool:
        return bool(self.users or self._tasks or self.proofs.is_busy)

    async def close(self) -> None:
        await self.proofs.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.session.close()


class AgentSessions:
    """Those that are not live keep no warm processes, and do nothing between requests."""

    def __init__(self, is_live: bool, editor: Session | None = None) -> None:
        self._is_live = is_live
        self._editors = {editor.project.root: Checks(editor)} if editor else {}
        self.open: dict[tuple[Path, str], AgentSession] = {}
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)  # Proofs take turns, in order.

    @contextlib.asynccontextmanager
    async def of(self, root: Path, python: str) -> AsyncIterator[AgentSession]:
        if (root, python) not in self.open:
            editor = self._editors.get(root)
            self.open[root, python] = AgentSession(root, python, self._cores, self._is_live, editor)
        opened = self.open[root, python]
        opened.users += 1
        try:
            opened.configure()
            yield opened
        finally:
            opened.users, opened.used_at = opened.users - 1, time.monotonic()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self.open.values()))


@contextlib.asynccontextmanager
async def reporting_progress(state: State, tell: Callable[[str], None]) -> AsyncIterator[None]:
    """Reports a session's progress to a caller who waits."""

    async def keep_telling() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            is_busy = state.is_checking or state.requested_runs
            tell(headline(status_of(state).detail if is_busy else "Tracing the tests", 300))

    task = asyncio.create_task(keep_telling())
    try:
        yield
    finally:
        task.cancel()
