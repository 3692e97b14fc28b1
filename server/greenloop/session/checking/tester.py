"""Gives pytest's and ruff's verdict on a snapshot, by running only what is out of date."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence, Set
from dataclasses import replace

from greenloop.checkers import ruff
from greenloop.checkers.ruff import LintResults
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding
from greenloop.core.verdict import CheckResult
from greenloop.impact.incremental import IncrementalResults
from greenloop.impact.selection import assess
from greenloop.runner.ids import covers, file_of
from greenloop.runner.launch import Setup
from greenloop.runner.messages import Job
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore, checks_with
from greenloop.session.checking.confirm import confirm, is_cheap_to_confirm
from greenloop.session.checking.scheduler import Scheduler
from greenloop.session.checking.verdict import syntax_verdict, tests_verdict
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.syntax import functions
from greenloop.workspace.text import source_of

MOST_WARM = 6  # Each subproject costs two processes, so with more of them all start afresh.
_LINT_DELAY = 0.15  # The tests have both cores for this long.


class IncrementalTester:
    """One call at a time. The tests of a cancelled call stay stale, and so run next time."""

    def __init__(self, setup: Setup, markers: str, warm: bool) -> None:
        self._setup, self._markers, self._wants_warm = setup, markers, warm
        self._store = ResultStore(setup.tree.cache)
        self._known = IncrementalResults(setup.tree.cache)
        self._lints = LintResults()
        self._runner: Runner | None = None
        self._opened_with: object = None  # The packages and the env file that the runner has seen.
        self._snapshot: Snapshot | None = None  # The one that `_known` holds for.
        self._analysed: set[str] = set()  # The files whose present version the cache graph has.
        self._preloads = True  # Whether a standby process imports the libraries ahead.
        self._unconfirmed: tuple[Scheduler, set[str]] | None = None
        self._unstored, self._storing = False, asyncio.Lock()
        self._green: Snapshot | None = None  # The last without a failing test, until it is stored.

    def _keeps_warm(self, runner: Runner) -> bool:
        return self._wants_warm and 0 < len(runner.environment.subprojects) <= MOST_WARM

    async def check(
        self,
        snapshot: Snapshot,
        on_failure: Callable[[Finding], None],
        everything: bool = False,
        names: Sequence[str] = (),
    ) -> CheckResult:
        runner = await self._open_runner(snapshot)
        known, self._unconfirmed = self._known, None
        old = self._snapshot or replace(snapshot, entries=known.entries)
        paths = snapshot.entries.differences(old.entries)
        relevant = {path for path in paths if not self._is_noise(path)}
        impact = await asyncio.to_thread(assess, known.map, old, snapshot, relevant)
        await runner.sync(snapshot)
        if everything:  # This is a new start, for whoever doubts us.
            runner.drop_warm()
        elif error := await self._syntax_error(runner, snapshot, impact.unparsable):
            return syntax_verdict(error)

        known.move_to(snapshot, impact)
        self._lints.invalidate(None if everything else paths)
        self._snapshot, self._unstored = snapshot, True
        # The map was recorded on these files as they were, so this check need not read them anew.
        just_edited = self._analysed & paths
        self._analysed -= paths
        only = self._tests_named(names, snapshot)
        known.invalidate(tests=only or ())
        if everything:
            known.invalidate_all()

        warm, job = self._keeps_warm(runner), Job(record=True, markers=self._markers)
        likelihood = impact.likelihood
        scheduler = Scheduler(runner, known, snapshot, job, warm, likelihood, only, on_failure)
        await self._test_and_lint(runner, scheduler, snapshot, just_edited)

        if names or known.run.findings:
            await self._store_green()  # A search for the fix may want it at once.
        else:
            self._green = snapshot
        if scheduler.took_shortcuts:
            self._unconfirmed = scheduler, paths
        if not warm and is_cheap_to_confirm(scheduler) and (corrected := await self.confirm()):
            return corrected
        return tests_verdict(scheduler, self._lints.findings, names)

    async def _open_runner(self, snapshot: Snapshot) -> Runner:
        setup, env_file = self._setup, self._setup.settings.env_file
        inputs = setup.interpreter.fingerprint(), env_file and snapshot.entries.get(env_file)
        if self._runner and inputs == self._opened_with:
            return self._runner
        if self._snapshot is None:
            await asyncio.to_thread(self._load_results)
        await self._close_runner()
        self._runner = await Runner.open(setup, snapshot, for_patches=False)
        self._opened_with, fingerprint = inputs, self._runner.environment.launch.fingerprint
        if fingerprint != self._known.environment:
            self._known.use_environment(fingerprint)
            self._lints.invalidate()
        return self._runner

    def _is_noise(self, path: str) -> bool:
        """An ignored file that no test is known to read, such as a log."""
        if path.endswith((".py", ".so", ".pyd", ".dylib", ".env")):
            return False
        is_read = self._known.map.users_of(path) or path in self._known.map.at_import
        return not is_read and self._setup.tree.is_ignored(path)

    async def _syntax_error(
        self, runner: Runner, snapshot: Snapshot, unparsable: Sequence[str]
    ) -> Finding | None:
        """Ruff has the last word, since the project's Python may know syntax that ours does not."""
        recorded = self._known.map
        used = unparsable
        if recorded.tests:
            used = [
                p
                for p in used
                if p in recorded.test_files or f"{p}::<module>" in recorded.at_import
            ]
        if not used:
            return None
        lints = await ruff.lint(runner.environment.launch, snapshot, used, configured=False)
        return next((each.finding for each in lints if each.finding.kind == "syntax"), None)

    def _tests_named(self, names: Sequence[str], snapshot: Snapshot) -> set[str] | None:
        """The named tests, and those that run a named file. None sets no limit."""
        recorded, wanted = self._known.map, set[str]()
        for name in names:
            found = {test for test in recorded.tests if covers(name, test)}
            if not found and not any(covers(file_of(name), path) for path in snapshot.entries):
                message = f"{name} is not in the workspace. Name a file, a folder or a test."
                raise GreenloopError(message)
            if not found:
                used = (key for key in recorded.names if covers(name, file_of(key)))
                found = {test for key in used for test in recorded.users_of(key)}
            if not found:
                return None
            wanted |= found
        return wanted or None

    async def _test_and_lint(
        self, runner: Runner, scheduler: Scheduler, snapshot: Snapshot, just_edited: set[str]
    ) -> None:
        tests = asyncio.create_task(self._test(scheduler, snapshot, just_edited))
        try:
            await asyncio.wait([tests], timeout=_LINT_DELAY)
            await self._lints.refresh(self._setup.tree, runner.environment.launch, snapshot)
            await tests
        finally:
            tests.cancel()
            await asyncio.wait([tests])
            if not tests.cancelled():
                tests.exception()  # If the linter failed too, its error is the one to report.

    async def _test(self, scheduler: Scheduler, snapshot: Snapshot, just_edited: set[str]) -> None:
        known = self._known
        await scheduler.run_stale_tests()
        if known.stale_functions and len(scheduler.ran) < len(known.map.tests):
            await self._analyse(snapshot, known.map.sources - just_edited)
        known.follow_caches(scheduler.ran)
        if not known.run.errors and (known.stale_tests or known.stale_files):
            await scheduler.run_stale_tests()
        known.end_check(scheduler.ran)

    async def _analyse(self, snapshot: Snapshot, paths: Set[str]) -> None:
        if new := paths - self._analysed:
            await asyncio.to_thread(self._known.caches.learn, snapshot, new)
            self._analysed |= new

    async def get_ready(self) -> None:
        """Gets the processes, and what is known of the files, ready for the next save."""
        runner, snapshot = self._runner, self._snapshot
        if runner and snapshot and self._keeps_warm(runner):
            libraries = self._known.run.libraries if self._preloads else ()
            await runner.get_ready(snapshot, Job(markers=self._markers), libraries)
            await self._analyse(snapshot, self._known.map.sources)

    def parse_ahead(self, path: str) -> None:
        """The user has this file open, so do now the parsing that its save would wait for."""
        if self._snapshot and path.endswith(".py"):
            with contextlib.suppress(GreenloopError):
                functions(source_of(self._snapshot.read(path)), path)

    async def confirm(self) -> CheckResult | None:
        """The corrected verdict, if a fresh process disagrees with the last quick one."""
        if self._unconfirmed is None:
            return None
        scheduler, edited = self._unconfirmed
        correction = await confirm(scheduler, edited, self._preloads)
        self._unconfirmed = None
        if correction is None:
            return None
        self._preloads, self._unstored = correction.may_preload, True
        verdict = tests_verdict(scheduler, self._lints.findings, ())
        return verdict.model_copy(update={"disagreement": correction.message})

    def _load_results(self) -> None:
        stored = self._store.newest(checks_with(self._markers))
        self._known = IncrementalResults.from_stored(self._setup.tree.cache, stored)
        self._lints = LintResults.from_json(stored and stored.details.get("lints"))

    async def store_results(self) -> None:
        async with self._storing:
            await self._store_green()
            if self._unstored:
                self._unstored, stored = False, self._known.to_stored()
                stored.details["lints"] = self._lints.to_json()
                await asyncio.to_thread(self._store.put, checks_with(self._markers), stored)

    async def _store_green(self) -> None:
        green, self._green = self._green, None
        if green:
            await asyncio.to_thread(self._store.mark_green, green)

    async def stop_processes(self) -> None:
        if self._runner:
            await self._runner.stop_processes()

    async def _close_runner(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            await runner.close()

    async def close(self) -> None:
        await self._close_runner()
        await self.store_results()
