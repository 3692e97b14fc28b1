"""Checks unsaved text in the user's short pauses. It is half-written, so it runs confined."""

import asyncio
import logging
from dataclasses import replace

from greenloop.core.errors import GreenloopError, Problem
from greenloop.runner.confinement import confinement
from greenloop.runner.launch import Setup
from greenloop.runner.rights import Code
from greenloop.session.cancelling import cancel_once
from greenloop.session.checking.chores import STOP_AFTER
from greenloop.session.checking.scheduler import Audience
from greenloop.session.checking.tester import IncrementalTester
from greenloop.session.checking.verdict import resting_on, without_denials
from greenloop.session.events import Emit, TypingChecked, Warned
from greenloop.session.project import Project
from greenloop.session.state import State
from greenloop.source.syntax import functions
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

PAUSE_SECONDS = 0.5


class TypingChecker:
    """It has processes and results of its own, so a save's check never waits for it."""

    def __init__(self, project: Project, state: State, emit: Emit) -> None:
        self._project, self._state, self._emit = project, state, emit
        self._setup: Setup | None = None
        self._tester: IncrementalTester | None = None
        self._task: asyncio.Task[None] | None = None
        self._freeing: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    def typed(self, setup: Setup | None) -> None:
        """`setup` is that of the checks on save. Until one of those has run, nothing does."""
        self.cancel()
        if setup and self._state.checks_on_save and self._state.settings.check_while_typing:
            self._task = asyncio.create_task(self._work(setup))

    def cancel(self) -> None:
        cancel_once(self._task)

    async def _work(self, setup: Setup) -> None:
        await asyncio.sleep(PAUSE_SECONDS)
        system = await asyncio.to_thread(confinement)
        if not system.available:
            why = f"check_while_typing needs confinement, so it does nothing: {system.why_not}"
            self._emit(Warned(Problem(why)))
            return
        if self._freeing:
            self._freeing.cancel()
        self._freeing = asyncio.create_task(self._free_when_idle())
        async with self._turn:
            try:
                await self._check(setup)
            except (GreenloopError, OSError) as error:  # A save will meet it, and report it.
                logging.getLogger(__name__).info("no check while typing: %s", error)

    async def _free_when_idle(self) -> None:
        await asyncio.sleep(STOP_AFTER)
        async with self._turn:
            if self._tester:
                await self._tester.stop_processes()

    async def _check(self, setup: Setup) -> None:
        unsaved, saved = sorted(self._state.unsaved), self._state.checked
        if not unsaved or saved is None:
            return
        snapshot = await self._project.snapshot(unsaved)
        if not await asyncio.to_thread(_compiles, snapshot, unsaved):
            return
        tester = await self._tester_for(setup)
        result = await tester.check(snapshot, Audience())
        if not result.syntax_error:
            self._emit(TypingChecked(resting_on(without_denials(result), unsaved), snapshot))
        await tester.get_ready()

    async def _tester_for(self, setup: Setup) -> IncrementalTester:
        if self._tester is None or setup != self._setup:
            await self._close_tester()
            confined = replace(setup, code=Code.INVENTED)
            markers = setup.settings.save_markers
            self._setup = setup
            self._tester = IncrementalTester(confined, markers, warm=True, for_typing=True)
        return self._tester

    async def _close_tester(self) -> None:
        tester, self._tester = self._tester, None
        if tester:
            await tester.close()

    async def close(self) -> None:
        self.cancel()
        if self._freeing:
            self._freeing.cancel()
        async with self._turn:
            await self._close_tester()


def _compiles(snapshot: Snapshot, paths: list[str]) -> bool:
    python = (path for path in paths if path.endswith(".py"))
    return all(functions(source_of(snapshot.read(path)), path) is not None for path in python)
