"""Runs the project's checks, confined, on the files without a patch or with one."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from greenloop.checkers import ruff
from greenloop.checkers.checker_set import CheckerSet
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding
from greenloop.core.protocols import Check
from greenloop.runner.ids import Tests
from greenloop.runner.launch import Launch, Setup
from greenloop.runner.pace import Pace
from greenloop.runner.requests import Recorder, SomeTests, WholeSuite
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.git import Checkout
from greenloop.workspace.snapshot import Snapshot

_PROGRESS_SECONDS = 5


@dataclass(frozen=True)
class Hints:
    """What the checks on save know of the base. It tells where to begin, and decides nothing."""

    run: TestRun
    is_complete: bool  # Otherwise more tests may fail than this run says.
    users_of: Callable[[str], Collection[str]]  # The tests that have entered a function.
    likely_to_break: Callable[[Snapshot], list[str]]


@dataclass(frozen=True)
class Checks:
    setup: Setup
    base: Snapshot  # The files without any patch.
    runner: Runner
    base_runner: Runner  # If the patch is known from the start, this has a sandbox of its own.
    checkers: CheckerSet
    custom: Sequence[Check]  # Those of a Python caller.
    hints: Hints | None
    say: Callable[[str], None]
    resources: contextlib.AsyncExitStack  # What is added here is closed with the checks.
    checkout: Checkout | None = None  # Given if the base is a commit, and not the user's files.
    # These tests have repeated their result on the base, and need not for the next patch.
    steady: set[str] = field(default_factory=set)
    _begun: dict[str, asyncio.Task[TestRun]] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    @functools.cached_property
    def uses_ruff_settings(self) -> bool:
        return ruff.is_configured(self.base)

    @property
    def store(self) -> ResultStore:
        return ResultStore(self.setup.tree.cache)

    @property
    def is_isolated(self) -> bool:
        """Whether two runs can go on at once, and neither notice the other."""
        return self.runner.environment.launch.is_isolated

    def run_inventions(self, is_so: bool) -> None:
        """While the code under test is of our own invention, it has none of the user's grants."""
        self.runner.environment.runs_inventions = self.checkers.runs_inventions = is_so

    def _runner_for(self, snapshot: Snapshot) -> Runner:
        return self.base_runner if snapshot.digest == self.base.digest else self.runner

    async def run_suite(
        self, snapshot: Snapshot, doing: str = "", probes: Recorder | None = None
    ) -> TestRun:
        """Runs the whole suite in a fresh process."""
        if not self.runner.environment.subprojects:
            return TestRun()
        side = "without" if snapshot is self.base else "with"
        doing = doing or f"Running the whole suite {side} the change"
        self.say(doing)
        pace = Pace(lambda words: self.say(f"{doing} ({words})"), _PROGRESS_SECONDS)
        supervision = Supervision(on_result=pace.on_result, on_collected=pace.on_collected)
        request = WholeSuite(recorder=probes)
        run = await self._runner_for(snapshot).run(snapshot, request, Strategy.FRESH, supervision)
        if snapshot is self.base:
            files = await asyncio.to_thread(self.setup.tree.digest_without_ignored, snapshot)
            await asyncio.to_thread(self.store.note_seen, files, run.passed, ())
            await asyncio.to_thread(self.store.note_failures, snapshot.digest, run.failures)
        return run

    def begin(self, patched: Snapshot, probes: Recorder | None) -> None:
        """Starts the whole run with the change now, for `run_tests` to join."""
        task = asyncio.create_task(self.run_suite(patched, probes=probes))
        self._begun[patched.digest] = task
        self.resources.push_async_callback(end, task)

    async def run_tests(
        self,
        snapshot: Snapshot,
        tests: Tests | None,
        probes: Recorder | None = None,
        strategy: Strategy = Strategy.FRESH,
    ) -> TestRun:
        """None is the whole suite. If pytest will not start now, that is the patch's doing."""
        try:
            if tests is None:
                begun = self._begun.pop(snapshot.digest, None)
                return await (begun or self.run_suite(snapshot, probes=probes))
            if not tests:
                return TestRun()
            request = SomeTests(tests, recorder=probes)
            request = request if strategy is Strategy.FRESH else request.alone()
            return await self._runner_for(snapshot).run(snapshot, request, strategy)
        except GreenloopError as error:
            refusal = Finding(source=TESTS, id=TESTS, kind="crash", message=str(error))
            return TestRun(errors={"": refusal})

    async def lint(self, snapshot: Snapshot, paths: Sequence[str]) -> list[ruff.Lint]:
        if ruff.NAME in self.settings.skip_checks:
            return []
        runner = self._runner_for(snapshot)
        await runner.sync(snapshot)
        return await ruff.lint(runner.environment.launch, snapshot, paths, self.uses_ruff_settings)

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Finding]:
        """Ruff's findings in these files, and those of the custom checks in the whole tree."""
        python = self.setup.tree.python_files(paths)
        findings = [each.finding for each in await self.lint(snapshot, python)]
        for check in self.custom:
            runner = self._runner_for(snapshot)
            await runner.sync(snapshot, clean=True)
            findings += await check.run(runner.environment.sandbox.root)
        return findings


async def end(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


@contextlib.asynccontextmanager
async def open_checks(
    setup: Setup,
    base: Snapshot,
    say: Callable[[str], None],
    load_hints: Callable[[Launch], Hints | None],
    custom: Sequence[Check] = (),
    checkout: Checkout | None = None,
    patched: Snapshot | None = None,
) -> AsyncIterator[Checks]:
    """`patched` is given if the patch is known already."""
    async with contextlib.AsyncExitStack() as resources:
        runner = base_runner = await Runner.open(setup, patched or base, for_patches=True)
        resources.push_async_callback(runner.close)
        # A package that the patch brings is part of the change, so the other side lacks it.
        if patched or setup.interpreter.layer:
            as_it_is = replace(setup, interpreter=setup.interpreter.with_layer(None))
            base_runner = await Runner.open(as_it_is, base, for_patches=True)
            resources.push_async_callback(base_runner.close)
        checkers = CheckerSet(setup, for_patches=True)
        resources.push_async_callback(checkers.close)
        hints = None
        if not patched or setup.settings.proof == "affected":
            hints = await asyncio.to_thread(load_hints, runner.environment.launch)
        yield Checks(
            setup, base, runner, base_runner, checkers, custom, hints, say, resources, checkout
        )
