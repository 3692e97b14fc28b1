"""Checks unsaved text in the user's short pauses. It is half-written, so it runs confined."""

import asyncio
import logging
from dataclasses import replace

from greenloop.checking import verdict
from greenloop.checking.cancelling import cancel_once
from greenloop.checking.driver import STOP_AFTER
from greenloop.checking.state import CheckRequest
from greenloop.checking.tester import Tester, Use
from greenloop.core.errors import GreenloopError, Problem
from greenloop.runner.confinement import confinement
from greenloop.runner.launch import Setup
from greenloop.runner.rights import Code
from greenloop.session.events import Emit, TypingChecked, Warned
from greenloop.session.project import Project
from greenloop.session.state import State
from greenloop.workspace.snapshot import Snapshot

PAUSE_SECONDS = 0.5


class TypingChecker:
    """It has processes and results of its own, so a save's check never waits for it."""

    def __init__(self, project: Project, state: State, emit: Emit) -> None:
        self._project, self._state, self._emit = project, state, emit
        self._setup: Setup | None = None
        self._tester: Tester | None = None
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
        tester = await self._tester_for(setup, snapshot)
        if await tester.move_to(snapshot, CheckRequest()):
            return  # Half-typed code leaves the earlier verdict standing.
        if tester.results.footprints.tests:
            await tester.run_likely(CheckRequest())
        if not tester.results.run.results:
            await tester.run(["."])
        result = verdict.of_tests(tester.results, tester.progress, await tester.lints(), ())
        if not any(finding.kind == "syntax" for finding in result.findings):
            result = verdict.resting_on(verdict.without_denials(result), unsaved)
            self._emit(TypingChecked(result, snapshot))
        await tester.get_ready(is_idle=False)

    async def _tester_for(self, setup: Setup, snapshot: Snapshot) -> Tester:
        if self._tester is None or setup != self._setup or self._tester.is_outdated_for(snapshot):
            await self._close_tester()
            confined = replace(setup, code=Code.INVENTED)
            markers = setup.settings.save_markers
            self._setup = setup
            self._tester = Tester(confined, markers, Use.TYPING, lambda _: None)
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
