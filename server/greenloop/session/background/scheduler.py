"""Traces values and coverage, and looks for hints, whenever the user is doing nothing else."""

import asyncio
import contextlib
import logging

from greenloop.checking.cancelling import cancel_once
from greenloop.core.errors import GreenloopError
from greenloop.session.background.coverage import CoverageTracer
from greenloop.session.background.values import ValueTracer
from greenloop.session.events import DifferencesFound, Emit
from greenloop.session.state import State
from greenloop.session.watcher import Watcher

# Coverage gets so long before the verdict is confirmed, and the rest after.
_FIRST_LOOK_SECONDS = 3


class Scheduler:
    def __init__(self, state: State, emit: Emit, watcher: Watcher) -> None:
        self._state, self._emit, self._watcher = state, emit, watcher
        self._values, self._coverage = ValueTracer(state, emit), CoverageTracer(state, emit)
        self._is_closed = False
        self._hinted_at = ""  # The digest of the files for which hints were last sought.
        self._looks: list[DifferencesFound] = []  # A short one at those files, and a long one.
        self._tasks: set[asyncio.Task[None]] = set()  # Also those that are still winding up.

    def start(self, delay: float = 0) -> None:
        """Whatever was left unfinished is taken up again."""
        self.stop()
        if self._state.is_warm and self._state.checked and not self._is_closed:
            self._tasks.add(task := asyncio.create_task(self._work(delay)))
            task.add_done_callback(self._tasks.discard)

    def stop(self) -> None:
        for task in self._tasks:
            cancel_once(task)

    async def make_way(self) -> None:
        """What their tests hold outside the sandbox must be freed before others need it."""
        if self._tasks and (self._watcher.reaches_outside or self._is_closed):
            self.stop()
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        self._is_closed = True
        await self.make_way()

    async def _work(self, delay: float) -> None:
        await asyncio.sleep(delay)
        state = self._state
        if state.running and self._watcher.reaches_outside:
            return
        is_confirming = bool(state.verdict and state.verdict.is_confirming)
        try:
            await self._trace(_FIRST_LOOK_SECONDS)
            if not is_confirming and not state.running:
                await self._hint(look=0)
                await self._trace(None)
                await self._hint(look=1)
        except (GreenloopError, OSError) as error:  # The next check will meet it, and report it.
            logging.getLogger(__name__).info("background work has failed: %s", error)

    async def _trace(self, seconds: float | None) -> None:
        async with self._watcher.driver.borrow() as tested:
            if tested:
                await self._values.trace(tested)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._coverage.trace(tested)

    async def _hint(self, look: int) -> None:
        """While a test fails, the user has been told something more pressing."""
        state, settings, setup = self._state, self._state.settings, self._watcher.setup
        is_green = bool(state.verdict and state.verdict.settled and not state.failing)
        if not (is_green and settings.behaviour_hints and settings.behaviour_seconds > 0):
            return
        async with self._watcher.driver.borrow() as tested:
            pass  # The comparison has sandboxes of its own, so no save has to wait for it.
        if tested and tested.snapshot.digest != self._hinted_at:
            self._hinted_at, self._looks = tested.snapshot.digest, []
        if setup and tested and len(self._looks) == look:
            from greenloop.session.background import hints  # A check must not wait for this import.

            found = await hints.differences_since_the_commit(setup, tested, *self._looks)
            self._looks.append(found)
            self._emit(found)
