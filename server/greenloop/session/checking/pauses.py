"""Finds the user's pauses, and gives them to work that must yield to anything the user does."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any, TypeVar

from greenloop.session.cancelling import cancel_once
from greenloop.session.state import State

T = TypeVar("T")
_SHORTEST_WAIT = 0.05


class Pauses:
    def __init__(self, state: State) -> None:
        self._state = state
        self._is_disturbed = False
        self._work: asyncio.Task[Any] | None = None
        self.wish = asyncio.Event()  # The user has opened a file, or has asked for values.

    async def wait_for_one(self) -> None:
        """Returns once nothing has been typed, and no run has been going, for `settle_after`.

        It returns at once when the user wants something shown.
        """
        while True:
            self._is_disturbed = bool(self._state.running)
            await self.wait_for_a_wish(max(self._state.settings.settle_after, _SHORTEST_WAIT))
            if self.wish.is_set() or not (self._is_disturbed or self._state.running):
                return

    async def wait_for_a_wish(self, seconds: float | None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wish.wait()

    async def use(self, work: Coroutine[None, None, T]) -> T | None:
        """None if the pause ended first."""
        self._work = task = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            self.disturb()
        return None if task.cancelled() else task.result()

    def disturb(self) -> None:
        self._is_disturbed = True
        cancel_once(self._work)

    async def end(self) -> None:
        """Returns once the work has stopped, and its tests have been torn down."""
        self.disturb()
        if self._work and not self._work.done():
            await asyncio.wait([self._work])
