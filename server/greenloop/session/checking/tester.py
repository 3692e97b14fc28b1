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
from greenloop.core.words import some
from greenloop.impact.data_files import comes_or_goes, folders_taken_whole, looks_for
from greenloop.impact.incremental import IncrementalResults
from greenloop.runner.ids import covers, file_of, is_conftest
from greenloop.runner.inputs import top_level_of
from greenloop.runner.launch import Setup, read_env_setting
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore, checks_with
from greenloop.session.checking import doubts
from greenloop.session.checking.scheduler import Audience, Scheduler, warming
from greenloop.session.checking.settler import Settler, take_plain_run
from greenloop.session.checking.tracing import Tested
from greenloop.session.checking.verdict import syntax_verdict, tests_verdict
from greenloop.session.events import Suite
from greenloop.source.syntax import functions
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

MOST_WARM = 6  # Each subproject costs two processes, so with more of them all start afresh.
_LINT_DELAY = 0.15  # The tests have both cores for this long.
_PREVIEW_SECONDS, _PREVIEW_SHARE = 1, 0.1  # For the likeliest tests, before a whole run.


class IncrementalTester:
    """One call at a time. The tests of a cancelled call stay stale, and so run next time."""

    def __init__(self, setup: Setup, markers: str, warm: bool, for_typing: bool = False) -> None:
        """The results of text that is still being typed are never stored."""
        self._for_typing = for_typing
        self._setup, self._markers, self._wants_warm = setup, markers, warm
        self._store = ResultStore(setup.tree.cache)
        self._known = IncrementalResults(setup.tree.cache)
        self._lints = LintResults()
        self._runner: Runner | None = None
        self._opened_with: object = None  # The packages and the env file that the runner has seen.
        self._snapshot: Snapshot | None = None  # The one that `_known` holds for.
        self._analysed: set[str] = set()  # The files whose present version the cache graph has.
        self._preloads = True  # Whether a standby process imports the libraries ahead.
        self._quick: Scheduler | None = None  # That of the last check that came to a verdict.
        self._edited: set[str] = set()  # The files whose change that check was about.
        self._plain_runner: Runner | None = None  # Its sandbox holds nothing of a warm process's.
        self._untold = ""  # What a settling run had found when it was stopped.
        self._unstored, self._storing = False, asyncio.Lock()
        self._green: Snapshot | None = None  # The last without a failing test, until it is stored.

    @property
    def known(self) -> IncrementalResults:
        return self._known

    @property
    def suite(self) -> Suite:
        results = dict(self._known.run.results)
        for test in self._known.stale_tests:
            results.pop(test, None)
        return Suite(tuple(self._known.map.tests), results)

    @property
    def tested(self) -> Tested | None:
        if self._runner is None or self._snapshot is None:
            return None
        return Tested(self._runner, self._known, self._snapshot, Job(markers=self._markers))

    def _keeps_warm(self, runner: Runner) -> bool:
        return self._wants_warm and 0 < len(runner.environment.subprojects) <= MOST_WARM

    async def check(
        self,
        snapshot: Snapshot,
        audience: Audience,
        everything: bool = False,
        names: Sequence[str] = (),
        is_final: bool = False,
    ) -> CheckResult:
        """A final verdict rests on a whole, plain run. The selection only goes before that."""
        runner = await self._open_runner(snapshot)
        await self._take_shared_results(runner, snapshot)
        known, self._quick = self._known, None
        old = self._snapshot or replace(snapshot, entries=known.entries)
        paths = snapshot.entries.differences(old.entries)
        relevant = {path for path in paths if not self.is_noise(path, old, snapshot)}
        impact = await asyncio.to_thread(known.selector.assess, old, snapshot, relevant)
        await runner.sync(snapshot)
        if everything:  # This is a new start, for whoever doubts us.
            runner.drop_warm()
        elif error := await self._syntax_error(runner, snapshot, impact.unparsable):
            return syntax_verdict(error)

        known.move_to(snapshot, impact)
        known.settling.begin_check(relevant)
        self._lints.invalidate(None if everything or is_final else paths)
        self._snapshot = snapshot
        # The map was recorded on these files as they were, so this check need not read them anew.
        just_edited = self._analysed & paths
        self._analysed -= paths
        only = self._tests_named(names, snapshot)
        known.invalidate(tests=only or ())
        if everything:
            known.invalidate_all()
        self._unstored |= bool(paths or known.has_stale_tests or known.run.findings)

        warm = self._keeps_warm(runner) and not everything
        job = Job(record=True, markers=self._markers, in_full=self._wants_warm)
        unaffected, was_failing = doubts.unaffected_failures(known), bool(known.run.findings)
        likelihood, may_fork = impact.likelihood, paths.isdisjoint(runner.swapping.barred)
        scheduler = Scheduler(
            runner, known, snapshot, job, warm, likelihood, only, audience, may_fork
        )
        if is_final and known.map.tests and not (everything or known.must_collect_all):
            whole = sum(known.map[test].seconds for test in known.map.tests)
            scheduler.most_seconds = max(_PREVIEW_SECONDS, whole * _PREVIEW_SHARE)
        await self._test_and_lint(runner, scheduler, snapshot, just_edited)
        self._edited = paths
        doubts.note_what_failures_hide(scheduler, was_failing)
        disagreement = await self._remove_doubts(scheduler, unaffected, is_final)

        if names or known.run.findings:
            await self._store_green()  # A search for the fix may want it at once.
        else:
            self._green = snapshot
        self._quick = None if names else scheduler
        disagreement, self._untold = f"{self._untold} {disagreement}".strip(), ""
        return tests_verdict(scheduler, self._lints.findings, names, disagreement)

    async def _remove_doubts(self, quick: Scheduler, unaffected: set[str], is_final: bool) -> str:
        """Runs plain pytest at once where the quick results cannot stand. Returns what differs."""
        known, settling = self._known, self._known.settling
        settling.ran_quickly.update(quick.ran)
        settler = self._settler(quick.runner, quick, quick.audience.on_failure)
        failed = [each.id for each in known.run.failures.values() if each.kind == "test"]
        if quick.plain_run and (not failed or await settler.fail_unobserved(failed)):
            take_plain_run(known, quick.plain_run)
            return ""
        if not quick.runner.environment.subprojects or _has_a_hang(known):
            return ""
        if is_final or quick.plain_run:
            self._unstored = True
            await settler.run_whole()
            return "" if settling.session_failure else settler.disagreement
        if quick.only is not None:
            return ""
        if doubts.needs_a_plain_run(quick, self._settles_later):
            self._unstored = True
            await settler.run_whole()
            settling.selections_end_badly |= quick.ended_badly and not settling.session_failure
            return "" if settling.session_failure else settler.disagreement
        if neighbours := doubts.files_to_run_in_order(quick, unaffected):
            self._unstored = True
            await settler.confirm(neighbours)
        if doubts.has_lost_a_failure(quick, unaffected, self._settles_later):
            self._unstored = True
            await settler.run_whole()
        return settler.disagreement

    async def _open_runner(self, snapshot: Snapshot) -> Runner:
        setup = self._setup
        inputs = setup.interpreter.fingerprint(), read_env_setting(setup)
        if self._runner and inputs == self._opened_with:
            return self._runner
        if self._snapshot is None:
            await asyncio.to_thread(self._load_results)
        await self._close_runner()
        self._runner = await Runner.open(setup, snapshot, for_patches=self._for_typing)
        self._opened_with, fingerprint = inputs, self._runner.environment.launch.fingerprint
        if fingerprint != self._known.environment:
            self._known.use_environment(fingerprint)
            self._lints.invalidate()
        self._known.use_variables(self._runner.environment.plain.variables)
        self._runner.expected = self._known.run
        self._runner.swapping.beyond_bodies = lambda *edit: self._known.selector.swap_for(*edit)
        return self._runner

    async def _take_shared_results(self, runner: Runner, snapshot: Snapshot) -> None:
        """Another process, such as a check in a terminal, may have tested these very files."""
        series, environment = checks_with(self._markers), self._known.environment
        stamp = self._store.stamp(series, snapshot.digest, environment)
        if stamp is None or stamp in self._store.own_stamps:
            return
        stored = await asyncio.to_thread(self._store.get, series, snapshot.digest, environment)
        theirs = IncrementalResults.from_stored(self._setup.tree.cache, stored)
        theirs.use_variables(runner.environment.plain.variables)
        if stored and not theirs.has_stale_tests:
            theirs.caches, theirs.outlines = self._known.caches, self._known.outlines
            self._known, self._snapshot, runner.expected = theirs, snapshot, theirs.run
            self._lints, self._analysed = LintResults.from_json(stored.details.get("lints")), set()
            self._unstored = True  # The next process starts from the newest that is stored.

    def is_noise(self, path: str, old: Snapshot, new: Snapshot) -> bool:
        """An ignored file that no test is known to read or to look for, such as a log."""
        recorded, tree = self._known.map, self._setup.tree
        if path.endswith((".py", ".so", ".pyd", ".dylib", ".env")) or not tree.is_ignored(path):
            return False
        env_file = self._setup.settings.env_file
        if recorded.is_used(path) or (env_file and tree.root / env_file == tree.root / path):
            return False
        if folders_taken_whole(recorded, path):
            return False
        return not (comes_or_goes(path, old, new) and any(looks_for(recorded, path, old, new)))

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
        gets_to_the_tests = bool(scheduler.ran) or not known.run.errors
        if gets_to_the_tests and (known.stale_tests or known.stale_files):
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
            await runner.get_ready(snapshot, warming(self._markers), libraries)
            await self._analyse(snapshot, self._known.map.sources)
            await self._read_outlines(snapshot)

    async def _read_outlines(self, snapshot: Snapshot) -> None:
        """One file at a time, so that a save need not wait for the rest."""
        recorded, outlines = self._known.map, self._known.outlines
        for path in {*recorded.sources, *recorded.test_files}:
            if path.endswith(".py") and not outlines.has_read(snapshot, path):
                await asyncio.to_thread(outlines.of, snapshot, path)

    def expect_edit(self, path: str) -> None:
        is_loaded = top_level_of(path) in self._known.map.at_import and not is_conftest(path)
        if self._runner and self._snapshot and is_loaded and self._preloads:
            self._runner.expect_edit(self._snapshot, self._markers, path)

    def parse_ahead(self, path: str) -> None:
        """The user has this file open, so do now the parsing that its save would wait for."""
        if self._snapshot and path.endswith(".py"):
            with contextlib.suppress(GreenloopError):
                functions(source_of(self._snapshot.read(path)), path)

    @property
    def _settles_later(self) -> bool:
        settings = self._setup.settings
        is_of_saves = self._markers == settings.save_markers
        return self._wants_warm and is_of_saves and settings.settle_minutes > 0

    @property
    def can_settle(self) -> bool:
        known = self._known
        if self._quick is None or known.settling.is_settled or not self._settles_later:
            return False
        has_tests = bool(self._quick.runner.environment.subprojects)
        return has_tests and not (known.settling.is_out_of_time or _has_a_hang(known))

    async def settle(self, on_failure: Callable[[Finding], None]) -> CheckResult | None:
        """The last check's verdict again, if it has settled now or has been corrected."""
        quick, settings = self._quick, self._setup.settings
        assert quick is not None
        if self._plain_runner is None:
            setup = replace(self._setup, low_priority=True)
            self._plain_runner = await Runner.open(setup, quick.snapshot, for_patches=False)
        settler = self._settler(self._plain_runner, quick, on_failure)
        try:
            async with asyncio.timeout(settings.settle_minutes * 60):
                await settler.run_whole()
        except TimeoutError:
            self._known.settling.is_out_of_time = True
        finally:
            self._untold, self._unstored = f"{self._untold} {settler.disagreement}".strip(), True
        disagreement, self._untold = self._untold, ""
        if not (disagreement or self._known.settling.is_settled):
            return None
        return tests_verdict(quick, self._lints.findings, (), disagreement)

    def _settler(
        self, runner: Runner, quick: Scheduler, on_failure: Callable[[Finding], None]
    ) -> Settler:
        def drop_shortcut() -> str:
            if Strategy.WARM in quick.strategies and self._edited:
                quick.runner.swapping.barred |= self._edited
                return f"Edits to {some(sorted(self._edited))} now import the project afresh."
            if quick.warm and self._preloads:
                self._preloads = False
                quick.runner.drop_standby()
                return "Libraries are no longer imported ahead of the project."
            return "It may be flaky."

        job = Job(markers=self._markers, spread=True, in_full=self._wants_warm)
        return Settler(runner, self._known, quick.snapshot, job, on_failure, drop_shortcut)

    def _load_results(self) -> None:
        stored = self._store.newest(checks_with(self._markers))
        self._known = IncrementalResults.from_stored(self._setup.tree.cache, stored)
        self._lints = LintResults.from_json(stored and stored.details.get("lints"))

    async def store_results(self) -> None:
        async with self._storing:
            await self._store_green()
            if self._unstored and not self._for_typing:
                self._unstored, stored = False, self._known.to_stored()
                stored.details["lints"] = self._lints.to_json()
                await asyncio.to_thread(self._store.put, checks_with(self._markers), stored)
                if self._known.settling.is_settled and self._snapshot:
                    await asyncio.to_thread(self._note_seen, self._snapshot, stored.run)

    def _note_seen(self, snapshot: Snapshot, run: TestRun) -> None:
        """A later proof against these files can then tell whether a failure is old."""
        files = self._setup.tree.digest_without_ignored(snapshot)
        self._store.note_seen(files, run.passed, [finding.id for finding in run.findings])
        self._store.note_failures(snapshot.digest, run.failures)

    async def _store_green(self) -> None:
        green, self._green = self._green, None
        if green and not self._for_typing:
            await asyncio.to_thread(self._store.mark_green, green)

    async def stop_processes(self) -> None:
        if self._runner:
            await self._runner.stop_processes()

    async def _close_runner(self) -> None:
        runners, self._runner, self._plain_runner = (self._runner, self._plain_runner), None, None
        for runner in filter(None, runners):
            await runner.close()

    async def close(self) -> None:
        await self._close_runner()
        await self.store_results()


def _has_a_hang(known: IncrementalResults) -> bool:
    """Then plain pytest would never end."""
    return any(finding.kind == "timeout" for finding in known.run.findings)
