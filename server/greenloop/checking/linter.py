"""Runs ruff beside a check's tests, without holding up the first of them."""

import asyncio
import contextlib
from collections.abc import Sequence

from greenloop.checkers.ruff import LintResults
from greenloop.core.findings import Finding
from greenloop.runner.launch import Launch
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree

DELAY = 0.1  # The first tests have the machine to themselves for so long.


class Linter:
    def __init__(self, lints: LintResults, tree: Tree, launch: Launch, snapshot: Snapshot) -> None:
        """The launch's sandbox must hold the snapshot."""
        self._lints, self._is_wanted = lints, asyncio.Event()
        self._task = asyncio.create_task(self._lint(tree, launch, snapshot))
        # If the tests fail to start too, theirs is the error to report.
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _lint(self, tree: Tree, launch: Launch, snapshot: Snapshot) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DELAY):
                await self._is_wanted.wait()
        await self._lints.refresh(tree, launch, snapshot)

    def hurry(self) -> None:
        """For tests that will end before ruff does. They are still sent off first."""
        asyncio.get_running_loop().call_later(0.002, self._is_wanted.set)

    async def findings(self) -> Sequence[Finding]:
        self._is_wanted.set()
        await asyncio.shield(self._task)
        return self._lints.findings

    def cancel(self) -> None:
        self._task.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.wait([self._task])
