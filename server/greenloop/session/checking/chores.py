"""What is done between saves, one thing at a time. Whatever the user does comes first."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from greenloop.runner.launch import Setup
from greenloop.session.checking.coverage import CoverageTracer
from greenloop.session.checking.pauses import Pauses
from greenloop.session.checking.tester import IncrementalTester
from greenloop.session.checking.values import ValueTracer
from greenloop.session.events import Emit
from greenloop.session.state import State

STOP_AFTER = 30 * 60.0  # Seconds of quiet before the warm processes are freed.
_SHARE_AFTER = 0.3  # Seconds until other processes get the results. Another save may come first.
_FIRST_LOOK_SECONDS = (
    3  # Coverage gets this long before the verdict is settled, and the rest after.
)


class Chores:
    """Each returns whether it came to its end. If not, it waits for the next pause."""

    def __init__(
        self, state: State, emit: Emit, pauses: Pauses, stop: Callable[[], Awaitable[None]]
    ) -> None:
        """`stop` frees the processes that are kept warm."""
        self._state, self._emit, self._pauses, self._stop = state, emit, pauses, stop
        self._values, self._coverage = ValueTracer(state, emit), CoverageTracer(state, emit)

    async def do(
        self, tester: IncrementalTester, setup: Setup, settle: Callable[[], Awaitable[bool]] | None
    ) -> None:
        """The next check cancels it. `settle` is None if the last one had no verdict."""
        pauses = self._pauses
        has_looked, has_hinted = await self._look(tester, _FIRST_LOOK_SECONDS), settle is None
        await asyncio.sleep(min(self._state.settings.settle_after, _SHARE_AFTER))
        await tester.store_results()
        is_quiet = False
        while True:
            if not is_quiet:
                await pauses.wait_for_one()
            if pauses.wish.is_set() or not has_looked:
                has_looked = await self._look(tester, _FIRST_LOOK_SECONDS)
                is_quiet = is_quiet and has_looked
            elif settle and tester.can_settle:
                is_quiet = await settle()
                has_looked = not is_quiet  # It may have corrected some results.
            elif not has_hinted and self._wants_hints():
                is_quiet = has_hinted = await self._hint(tester, setup)
            elif tester.tested and self._coverage.has_work(tester.tested):
                is_quiet = await self._look(tester, None)
            else:
                await self._rest()
                is_quiet = False

    async def _look(self, tester: IncrementalTester, seconds: float | None) -> bool:
        async def trace() -> bool:
            if tested := tester.tested:
                await self._values.trace(tested)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._coverage.trace(tested, with_programs=seconds is None)
            return True

        self._pauses.wish.clear()
        has_ended = bool(await self._pauses.use(trace()))
        if any(self._state.editor_shows):
            await tester.get_ready()  # Where it cannot be forked, the warm process is used up.
        return has_ended

    def _wants_hints(self) -> bool:
        """While a test fails, the user has been told something more pressing."""
        state, settings = self._state, self._state.settings
        is_green = bool(state.verdict and state.verdict.settled and not state.failing)
        return is_green and settings.behaviour_hints and settings.behaviour_seconds > 0

    async def _hint(self, tester: IncrementalTester, setup: Setup) -> bool:
        from greenloop.session.checking import hints  # A check must not wait for this import.

        assert tester.tested is not None
        work = hints.differences_since_the_commit(setup, tester.tested.snapshot, tester.known)
        if found := await self._pauses.use(work):
            self._emit(found)
        return found is not None

    async def _rest(self) -> None:
        await self._pauses.wait_for_a_wish(STOP_AFTER)
        if not self._pauses.wish.is_set():
            await self._stop()
            await self._pauses.wait_for_a_wish(None)
