"""The sessions that agents use, one for each work tree. They share the cores and the memory."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any

from greenloop.config import Layer
from greenloop.grants import last_change
from greenloop.runner.rights import reaches_outside
from greenloop.session.for_agents.after_edit import EditChecker
from greenloop.session.for_agents.proofs import Proofs
from greenloop.session.for_agents.questions import Questions
from greenloop.session.session import Session
from greenloop.workspace import process
from greenloop.workspace.secrets import HiddenFiles, Redactor, redactor_for
from greenloop.workspace.snapshot import Snapshot

# No change on disk starts anything, and nothing is ever paid for.
_FLAGS: Layer = {
    "check_on_save": False,
    "repair_on_save": False,
    "behaviour_hints": False,
    "review": False,
}


class AgentSession:
    """Whoever runs tests in it must hold `turn`, since agents ask several things at once."""

    def __init__(self, root: Path, python: str, cores: asyncio.Semaphore, is_live: bool) -> None:
        self._flags = {**_FLAGS, "python": python or None}
        self.session, self.is_live = Session(root, self._flags, live=is_live), is_live
        self.turn, self.cores = asyncio.Lock(), cores
        self.questions, self.edits = Questions(self.session), EditChecker(self.session)
        self.proofs = Proofs(self.session, cores, self._suspect)
        self.users, self.used_at = 0, 0.0
        self._configured_at: int | None = None
        self._redactor: Redactor | None = None
        self._errands: set[asyncio.Task[None]] = set()

    def configure(self) -> None:
        if self._configured_at != (changed_at := last_change()):
            # A whole run that nobody has asked for could meet the agent's own in one database.
            is_shared = reaches_outside(self.session.project.settings())
            self._flags["settle_minutes"] = 0 if is_shared else None
            self.session.configure({}, {})
            self.edits.forget()
            self._configured_at = changed_at

    def mask_for(self, now: Snapshot) -> Callable[[str], str]:
        """It takes secrets and hidden files' lines out of what an agent is told."""
        tree = self.session.project.tree
        # A redactor is slow to make, and keeps itself up to date.
        redact = self._redactor = self._redactor or redactor_for(tree, now, {})
        hidden = HiddenFiles(tree, now)
        return lambda text: redact(hidden.unquoted(text))

    def _suspect(self, tests: list[str]) -> None:
        if tests:
            self.session.suspect(tests)
            self.edits.forget()

    def see_to(self, errand: Coroutine[Any, Any, None]) -> None:
        """The session stays open until this is done."""
        self._errands.add(task := asyncio.create_task(errand))
        task.add_done_callback(self._errands.discard)

    @property
    def is_busy(self) -> bool:
        return bool(self.users or self._errands or self.proofs.is_busy)

    async def close(self) -> None:
        await self.proofs.close()
        await asyncio.gather(*self._errands, return_exceptions=True)
        await self.session.close()


class AgentSessions:
    """Those that are not live keep no warm processes, and do nothing between requests."""

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self._open: dict[tuple[Path, str], AgentSession] = {}
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)  # Proofs take turns, in order.

    @contextlib.asynccontextmanager
    async def of(self, root: Path, python: str) -> AsyncIterator[AgentSession]:
        if (root, python) not in self._open:
            self._open[root, python] = AgentSession(root, python, self._cores, self._is_live)
        opened = self._open[root, python]
        opened.users += 1
        try:
            opened.configure()
            yield opened
        finally:
            opened.users, opened.used_at = opened.users - 1, time.monotonic()

    @property
    def is_busy(self) -> bool:
        return any(each.is_busy for each in self._open.values())

    async def tidy_up(self) -> None:
        """Closes those whose trees are gone, and the longest unused while memory is short."""
        by_age = sorted(self._open.items(), key=lambda pair: pair[1].used_at)
        for key, each in by_age:
            most = each.session.state.settings.daemon_megabytes * 2**20
            is_spare = each is not by_age[-1][1] and not each.is_busy
            is_short = is_spare and await asyncio.to_thread(process.memory_of_all) > most
            if (is_short or not key[0].is_dir()) and not each.is_busy:
                await self._open.pop(key).close()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._open.values()))
