"""Holds what a check needs between saves: the results so far, the sandboxes and the processes."""

import asyncio
from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from enum import Enum, auto

from greenloop.checkers import ruff
from greenloop.checking import linter
from greenloop.checking.events import Emit, Suite
from greenloop.checking.likely_run import LikelyRun
from greenloop.checking.results import Progress, Results
from greenloop.checking.state import CheckRequest
from greenloop.checking.storage import last_stored, load_results, writer_of
from greenloop.checking.tested import Tested
from greenloop.checking.whole_run import run_whole
from greenloop.core.findings import Finding
from greenloop.runner.frameworks import decides_the_framework
from greenloop.runner.launch import Setup, framework_in, read_env_setting
from greenloop.runner.requests import FOOTPRINTS, Detail, SomeTests, WarmUp, WholeSuite
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.selection.likely import likely_tests
from greenloop.selection.queue import seconds_for_likely_tests, within
from greenloop.source.outline import outline
from greenloop.workspace.snapshot import Snapshot

MOST_WARM = 6  # Each subproject costs three processes, so with more of them all start afresh.
_LONG_SECONDS = 5  # In a shorter suite, the likely tests cannot overrun their time by much.
# After the provisional verdict, the other likely tests get so long, or a tenth of the suite's time.
_REST_SECONDS = 3
_MOST_PARSED = 20  # After a larger change, it is left to pytest to find a syntax error.


class Use(Enum):
    ONCE = auto()  # A command or a hook.
    SAVES = auto()  # It keeps warm processes, and a second sandbox for whole runs.
    TYPING = auto()  # It keeps warm processes, but never runs the whole suite, and stores nothing.


class Tester:
    """One call at a time, but for `run_whole`. The tests of a cancelled call stay due."""

    def __init__(self, setup: Setup, markers: str, use: Use, emit: Emit) -> None:
        self._setup, self._markers, self._use, self._emit = setup, markers, use, emit
        self._detail = Detail.USUAL if use is Use.ONCE else Detail.FULL
        self.results, self.progress = Results(), Progress()
        self._snapshot: Snapshot | None = None
        # The last files with no failure, until they are stored.
        self._green: Snapshot | None = None
        self._runner: Runner | None = None
        self._whole_runner: asyncio.Task[Runner] | None = None
        self._opened_with: object = None
        self._linter: linter.Linter | None = None
        self._preloads = True  # Whether a standby process imports the libraries ahead.
        self._storing, self._is_unstored = asyncio.Lock(), False
        self._stored_at = -1  # When the stored results that it knows of were written.

    @property
    def tested(self) -> Tested | None:
        if self._runner is None or self._snapshot is None:
            return None
        return Tested(self._runner, self.results, self._snapshot, self._markers)

    @property
    def suite(self) -> Suite:
        return Suite(tuple(self.results.footprints.tests), dict(self.results.run.results))

    @property
    def has_tests(self) -> bool:
        return bool(self._runner and self._runner.environment.subprojects)

    @property
    def confirms_later(self) -> bool:
        settings = self._setup.settings
        is_of_saves = self._use is Use.SAVES and self._markers == settings.save_markers
        return is_of_saves and settings.settle_minutes > 0 and self.has_tests

    def is_outdated_for(self, snapshot: Snapshot) -> bool:
        """Whether packages, the env file or the test runner have changed since it was opened."""
        if self._runner is None:
            return False
        if any(map(decides_the_framework, snapshot.entries.differences(self.results.entries))):
            for launch in self._runner.environment.subprojects:
                if framework_in(launch.folder, self._setup, snapshot) != launch.framework:
                    return True
        return self._opened_with != self._environment_now()

    def _environment_now(self) -> object:
        return self._setup.interpreter.fingerprint(), read_env_setting(self._setup)

    async def move_to(self, snapshot: Snapshot, request: CheckRequest) -> Finding | None:
        """Makes these the files to test, unless it returns a syntax error in them."""
        if self._linter:
            self._linter.cancel()
        if self._snapshot is None or request.is_quick:
            await self._load_what_others_found()
        if (runner := self._runner) is None:
            self._opened_with, is_typing = self._environment_now(), self._use is Use.TYPING
            runner = self._runner = await Runner.open(self._setup, snapshot, for_patches=is_typing)
        self.results.use_environment(runner.environment.launch.fingerprint)
        old = self._snapshot or replace(snapshot, entries=self.results.entries)
        paths = snapshot.entries.differences(old.entries)
        if request.forgets:
            self.results = Results(environment=self.results.environment)
            runner.drop_warm()
        elif error := await self._syntax_error(runner, snapshot, paths):
            return error
        results = self.results
        if results.footprints.tests and paths:
            results.add_due(likely_tests(results.footprints, old, snapshot, paths))
        results.move_to(snapshot.entries, paths, self.confirms_later)
        results.lints.invalidate(None if request.is_final else paths)
        self._snapshot, self.progress, self._is_unstored = snapshot, Progress(), True
        await runner.sync(snapshot)
        launch = runner.environment.launch
        self._linter = linter.Linter(results.lints, self._setup.tree, launch, snapshot)
        return None

    async def _load_what_others_found(self) -> None:
        """A whole run in a terminal outranks all that a warm process has gathered."""
        where = self._setup.tree, self._markers
        if not self._storing.locked() and self._stored_at != (stored_at := last_stored(*where)):
            self.results = await asyncio.to_thread(load_results, *where)
            self._snapshot, self._stored_at = None, stored_at

    async def _syntax_error(
        self, runner: Runner, snapshot: Snapshot, paths: Collection[str]
    ) -> Finding | None:
        """Ruff has the last word, since the project's Python may know syntax that ours does not."""
        footprints = self.results.footprints
        if footprints.tests:
            paths = [p for p in paths if p in footprints.files or p in footprints.test_files]
        python = [path for path in paths if path.endswith(".py")]
        if len(python) > _MOST_PARSED:
            return None
        if broken := [path for path in python if outline(snapshot.source(path), path) is None]:
            await runner.sync(snapshot)
            lints = await ruff.lint(runner.environment.launch, snapshot, broken, configured=False)
            return next((each.finding for each in lints if each.finding.kind == "syntax"), None)
        return None

    async def lints(self) -> Sequence[Finding]:
        return await self._linter.findings() if self._linter else ()

    async def run_likely(self, request: CheckRequest) -> None:
        """Before a final verdict they are only a preview, so none of them has to run."""
        results, footprints = self.results, self.results.footprints
        # Whoever gives a command is not left to wait for the first results of some tests.
        runs_unrecorded = request.is_a_command or not self.confirms_later
        queue, required = results.queue(self.confirms_later, runs_unrecorded)
        seconds = seconds_for_likely_tests(footprints)
        chosen = within(seconds, queue, footprints, () if request.is_final else required)
        if self._linter and sum(footprints[test].seconds for test in chosen) < linter.DELAY / 4:
            self._linter.hurry()
        is_long = self.confirms_later and footprints.seconds > _LONG_SECONDS
        await self.run(chosen, set(chosen) - required if is_long else set())
        if runs_unrecorded and not request.is_final:  # It may have come across new tests.
            await self.run(sorted(footprints.unrecorded.difference(chosen)))
        self.progress.left = [test for test in queue if test in results.due]
        footprints.outdated.update(footprints.tests & self.progress.left)
        if self.confirms_later:  # They must not hold up the next save.
            results.due = {}
        self._note_if_green()

    def _note_if_green(self) -> None:
        if not self.results.run.findings:
            self._green = self._snapshot

    async def run_the_rest(self) -> None:
        """They are left to the whole run if they would use up what the next save needs."""
        if self._runner and not self._runner.has_a_precious_process:
            footprints = self.results.footprints
            seconds = max(_REST_SECONDS, footprints.seconds / 10)
            await self.run(within(seconds, self.progress.left, footprints))

    async def run(self, tests: Sequence[str], optional: Set[str] = frozenset()) -> None:
        runner, snapshot, is_live = self._runner, self._snapshot, self._use is not Use.ONCE
        if tests and runner and snapshot and self.has_tests:
            likely = LikelyRun(
                runner, self.results, self.progress, snapshot, self._emit, is_live, optional
            )
            await likely.run(
                SomeTests(tests, markers=self._markers, recorder=FOOTPRINTS, detail=self._detail)
            )

    async def run_whole(self, snapshot: Snapshot, is_awaited: bool) -> TestRun:
        runner = await self._runner_for_whole(snapshot) if self._use is Use.SAVES else self._runner
        assert runner is not None
        request = WholeSuite(markers=self._markers, detail=self._detail)
        return await run_whole(runner, self.results, snapshot, request, self._emit, is_awaited)

    async def _runner_for_whole(self, snapshot: Snapshot) -> Runner:
        """A save cancels the run, but must not cancel the copying: that might then never end."""
        if self._whole_runner is None or _has_failed(self._whole_runner):
            setup = replace(self._setup, low_priority=True)
            opening = Runner.open(setup, snapshot, for_patches=False)
            self._whole_runner = asyncio.create_task(opening)
        return await asyncio.shield(self._whole_runner)

    def take_whole_run(self, run: TestRun) -> None:
        """For a run on the present files. If it contradicts the likely tests, a process may lie."""
        if self.results.learn_from(run, self.progress.ran) and self._runner:
            self._runner.drop_warm()
            if Strategy.STANDBY in self.progress.strategies and self._preloads:
                self._preloads = False
                self._runner.drop_standby()
        self.results.take_whole_run(run)
        self.progress, self._is_unstored = (
            Progress(run.statuses, set(run.leaks), is_whole=True),
            True,
        )
        self._note_if_green()

    async def get_ready(self, is_idle: bool) -> None:
        """Gets the processes ready for the next save."""
        runner, snapshot = self._runner, self._snapshot
        if runner and snapshot and 0 < len(runner.environment.subprojects) <= MOST_WARM:
            fixtures = self.results.footprints.fixtures_to_set_up_ahead()
            request = WarmUp(markers=self._markers, recorder=FOOTPRINTS, fixtures=fixtures)
            await runner.get_ready(snapshot, request, self._preloads, is_idle)

    async def store(self) -> None:
        if self._use is Use.TYPING:
            return
        async with self._storing:
            if self._snapshot and self._is_unstored:
                self._is_unstored = False
                write = writer_of(self.results, self._setup.tree, self._snapshot, self._markers)
                await asyncio.to_thread(write)
                self._stored_at = last_stored(self._setup.tree, self._markers)
            if self._green:
                green, self._green = self._green, None
                await asyncio.to_thread(ResultStore(self._setup.tree.cache).mark_green, green)

    async def stop_processes(self) -> None:
        if self._runner:
            await self._runner.stop_processes()

    async def close_runners(self) -> None:
        runner, whole = self._runner, self._whole_runner
        self._runner = self._whole_runner = None
        if runner:
            await runner.close()
        if whole:
            whole.cancel()
            await asyncio.wait([whole])
            if not _has_failed(whole):
                await whole.result().close()

    async def close(self) -> None:
        if self._linter:
            await self._linter.close()
        await self.close_runners()
        await self.store()


def _has_failed(task: asyncio.Task[Runner]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
