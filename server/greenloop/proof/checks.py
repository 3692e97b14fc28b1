"""Runs the project's checks, confined, on the files without a patch or with one."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from greenloop.checkers import ruff
from greenloop.checkers.checker_set import CheckerSet
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding
from greenloop.core.protocols import Check
from greenloop.impact.incremental import IncrementalResults, load_complete
from greenloop.runner.ids import Tests
from greenloop.runner.launch import Setup
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.store import WHOLE_RUNS, ResultStore, Stored
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.git import Checkout
from greenloop.workspace.snapshot import Snapshot

_PROGRESS_SECONDS = 5


@dataclass(frozen=True)
class Checks:
    setup: Setup
    base: Snapshot  # The files without any patch.
    runner: Runner
    checkers: CheckerSet
    custom: Sequence[Check]  # Those of a Python caller.
    known: IncrementalResults | None  # What the checks on save know of the base, if that is all.
    uses_ruff_settings: bool
    say: Callable[[str], None]
    resources: contextlib.AsyncExitStack  # What is added here is closed with the checks.
    checkout: Checkout | None = None  # Given if the base is a commit, and not the user's files.

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    @property
    def store(self) -> ResultStore:
        return ResultStore(self.setup.tree.cache)

    async def run_suite(self, snapshot: Snapshot, doing: str) -> TestRun:
        """Runs the whole suite in a fresh process, and stores the results."""
        if not self.runner.environment.subprojects:
            return TestRun()
        self.say(doing)
        done, said_at = 0, time.monotonic()

        def report(_: TestResult) -> None:
            nonlocal done, said_at
            done += 1
            if time.monotonic() - said_at > _PROGRESS_SECONDS:
                said_at = time.monotonic()
                self.say(f"{doing} ({done:,} so far)")

        supervision = Supervision(on_result=report)
        run = await self.runner.run(snapshot, Job(spread=True), Strategy.FRESH, supervision)
        stored = Stored(snapshot.digest, self.runner.environment.key, run)
        await asyncio.to_thread(self.store.put, WHOLE_RUNS, stored)
        if snapshot is self.base:  # Only its passes are noted: a failure may be the confinement's.
            files = await asyncio.to_thread(self.setup.tree.digest_without_ignored, snapshot)
            await asyncio.to_thread(self.store.note_seen, files, run.passed, ())
        return run

    async def settled_green(self, snapshot: Snapshot) -> TestRun | None:
        """What the user's own checks have found on these files, if plain pytest has agreed."""
        cache, launch = self.setup.tree.cache, self.runner.environment.unconfined
        known = await asyncio.to_thread(load_complete, cache, snapshot, launch)
        is_green = known is not None and known.settling.is_settled and not known.run.failures
        return known.run if known and is_green else None

    async def run_patched(
        self, snapshot: Snapshot, tests: Tests | None, strategy: Strategy = Strategy.FRESH
    ) -> TestRun:
        """Runs these tests, or all. If pytest will not start now, that is the patch's doing."""
        try:
            if tests is None:
                return await self.run_suite(snapshot, "Running the whole suite with the change")
            if not tests:
                return TestRun()
            job = Job().among_all(tests) if strategy is Strategy.FRESH else Job().only(tests)
            return await self.runner.run(snapshot, job, strategy)
        except GreenloopError as error:
            refusal = Finding(source=TESTS, id=TESTS, kind="crash", message=str(error))
            return TestRun(errors={"": refusal})

    async def lint(self, snapshot: Snapshot, paths: Sequence[str]) -> list[ruff.Lint]:
        if ruff.NAME in self.settings.skip_checks:
            return []
        await self.runner.sync(snapshot)
        launch = self.runner.environment.launch
        return await ruff.lint(launch, snapshot, paths, self.uses_ruff_settings)

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Finding]:
        """Ruff's findings in these files, and those of the custom checks in the whole tree."""
        findings = [each.finding for each in await self.lint(snapshot, paths)]
        for check in self.custom:
            await self.runner.sync(snapshot, clean=True)
            findings += await check.run(self.runner.environment.sandbox.root)
        return findings


@contextlib.asynccontextmanager
async def open_checks(
    setup: Setup,
    base: Snapshot,
    say: Callable[[str], None],
    custom: Sequence[Check] = (),
    checkout: Checkout | None = None,
) -> AsyncIterator[Checks]:
    async with contextlib.AsyncExitStack() as resources:
        runner = await Runner.open(setup, base, for_patches=True)
        resources.push_async_callback(runner.close)
        checkers = CheckerSet(setup, for_patches=True)
        resources.push_async_callback(checkers.close)
        unconfined = runner.environment.unconfined
        known = await asyncio.to_thread(load_complete, setup.tree.cache, base, unconfined)
        has_ruff = ruff.is_configured(base)
        yield Checks(
            setup, base, runner, checkers, custom, known, has_ruff, say, resources, checkout
        )
