"""Tries candidate edits against a few tests, many times a second where forking allows."""

import contextlib
from collections.abc import Sequence

from greenloop.checks.driver import CannotSwap, Policy, drive
from greenloop.checks.lab import Lab
from greenloop.checks.messages import Job
from greenloop.checks.standby import Standby
from greenloop.checks.suite import Suite, file_of
from greenloop.checks.warm import Warm, warmed
from greenloop.workspace.snapshot import Snapshot

CANDIDATE_MEMORY = 2**30


class QuickTests:
    """Only a filter: whatever passes here is run again in a fresh process before it counts."""

    def __init__(self, lab: Lab, before: Suite) -> None:
        self._lab, self._before = lab, before
        self._resources = contextlib.AsyncExitStack()
        self._warm: Warm | None = None
        self._standby = Standby(lab.launch)
        self._started = False

    async def close(self) -> None:
        await self._standby.close()
        await self._resources.aclose()

    async def run(self, snapshot: Snapshot, paths: Sequence[str], tests: Sequence[str]) -> Suite:
        """Runs the tests in order, up to the first failure. `paths` differ from the base."""
        lab = self._lab
        if not self._started:
            self._started = True
            await lab.hold(lab.base)
            files = {file_of(test) for test in (*self._before.failures, *self._before.passed)}
            held = warmed(lab.launch, lab.base, Job(files=tuple(files)))
            self._warm = await self._resources.enter_async_context(held)
        await lab.hold(snapshot, thorough=False)
        job = Job(terse=True, first=len(tests)).only(list(tests))
        policy = Policy(
            enough=lambda suite: bool(suite.findings),
            limit=self._limit,
            memory=min(CANDIDATE_MEMORY, lab.launch.settings.test_memory * 2**20),
        )
        warm = self._warm if self._warm and self._warm.link.alive else None
        collected = all("::" in test and test in self._before.results for test in tests)
        if warm and collected and (swaps := warm.swaps_for(snapshot, paths)) is not None:
            with contextlib.suppress(CannotSwap):
                return await drive(warm.source(swaps), job, lab.launch, policy)
        return await drive(self._standby.source(paths), job, lab.launch, policy)

    def _limit(self, test: str) -> float:
        """A candidate that loops is cut off by the test's own history, not by the setting."""
        result = self._before.results.get(test)
        if result is None or (result.status == "failed" and result.seconds > 5):
            return 2
        slowest_setup = max((r.seconds for r in self._before.results.values()), default=0)
        # A test that failed early says little about how long it takes to pass.
        return 0.5 + 4 * result.seconds + min(slowest_setup, 1 if result.status == "failed" else 0)
