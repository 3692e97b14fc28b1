"""Runs one check's stale tests, in the jobs that show a failure soonest."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from greenloop.core.findings import Finding
from greenloop.impact.dependency_map import History
from greenloop.impact.incremental import IncrementalResults
from greenloop.impact.order import OVERHEAD_SECONDS, likeliest_first
from greenloop.runner.ids import family, file_of
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.snapshot import Snapshot

FIRST_TESTS = 60  # So many run out of order. More would set up module fixtures again and again.
FIRST_FILES = 2  # So many are collected ahead of the rest, when collection is needed.
CHEAP_SECONDS = 0.5
LONG_SECONDS = 3  # A longer selection is worth spreading over several processes.


def warming(markers: str) -> Job:
    """The job of the process that is kept warm for checks."""
    return Job(markers=markers, exact=True)


class Audience(NamedTuple):
    """Who hears of a check's tests as they run."""

    on_failure: Callable[[Finding], None] = lambda _: None
    on_result: Callable[[TestResult], None] = lambda _: None
    on_long: Callable[[str], None] | None = None


@dataclass
class Scheduler:
    runner: Runner
    known: IncrementalResults
    snapshot: Snapshot
    job: Job  # Every job of this check is a variation of this one.
    warm: bool  # Without this, nobody is waiting for a first failure, so pytest's order is kept.
    likelihood: Counter[str]
    only: set[str] | None
    audience: Audience
    may_fork: bool  # False if a warm process has misled us about one of the edited files before.
    most_seconds: float = math.inf  # Where a whole run follows, only the likeliest go before it.
    ran: dict[str, str] = field(default_factory=dict)  # Statuses, in the order of running.
    strategies: set[Strategy] = field(default_factory=set)
    leaks: set[str] = field(default_factory=set)
    plain_run: TestRun | None = None  # Given if a job turned out to be the whole suite, afresh.
    ended_badly: bool = False
    is_judged_at_end: bool = False
    leaves_tests_out: bool = False  # Some that are due can be run only with the whole suite.
    newly_skipped: list[str] = field(default_factory=list)

    async def run_stale_tests(self) -> None:
        known = self.known
        known.invalidate_errors()
        must_collect = known.must_collect_all or bool(known.stale_files)
        # A body that no test runs must still compile, and only the project's Python can tell.
        must_compile = any(file_of(key) in known.map.sources for key in known.stale_functions)
        if not (must_collect or must_compile or self._due_tests()):
            return
        if must_collect or not self.runner.is_warm_for(self.snapshot, self.job):
            if self.warm and known.map.tests:
                await self._preview()
            if not await self._warm_up():
                await self._collect_and_run(Strategy.STANDBY, records_imports=must_collect)
        elif must_compile and not self._due_tests():
            await self._collect_and_run(Strategy.WARM, records_imports=True)
        if tests := self._due_tests():
            await self._run_collected(tests)

    async def _warm_up(self) -> bool:
        """One collection serves both the rest of this check and the saves to come.

        But a process on standby is sooner, since it has loaded pytest and the libraries.
        """
        known = self.known
        if not self.warm or not self.may_fork:
            return False
        if known.run.errors:  # No process stays warm while an error lasts.
            return False
        if self.runner.has_standby and not self._is_long(self._due_tests()):
            return False
        collection = await self.runner.warm_up(self.snapshot, warming(self.job.markers))
        if collection:
            known.record_collection(collection)
            known.record_modules(collection, self.ran)
        return collection is not None

    def _due_tests(self) -> list[str]:
        known, recorded = self.known, self.known.map
        due = {*known.stale_tests, *known.run.failures}
        due.update(recorded.tests_in(set(map(file_of, due)) & recorded.ordered_files))
        due.difference_update(self.ran)
        if self.only is not None:
            due &= self.only
        if not due.isdisjoint(recorded.plain_only) and len(due) < len(recorded.tests):
            self.leaves_tests_out, due = True, due - recorded.plain_only
        return self._in_time(likeliest_first(due, recorded, self.likelihood, known.run.failures))

    def _in_time(self, tests: list[str]) -> list[str]:
        if self.most_seconds == math.inf:
            return tests
        seconds, setup = self._seconds(self.ran), 0.0
        for number, test in enumerate(tests):
            seconds += self.known.map[test].seconds
            setup = max(setup, self.known.map[test].setup)
            if seconds + setup > self.most_seconds:
                return tests[:number]
        return tests

    def _is_ordered(self, test: str) -> bool:
        return file_of(test) in self.known.map.ordered_files

    async def _preview(self) -> None:
        """Collecting everything can take seconds, so edited and likely files go ahead of it.

        Without the other files' imports a test can end otherwise, so most of these run again.
        """
        known, edited = self.known, sorted(self.known.stale_files)
        movable = [test for test in self._due_tests() if not self._is_ordered(test)]
        likely = [t for t in movable[:FIRST_TESTS] if self.likelihood[t] or t in known.run.failures]
        files = {*edited, *_files_of(likely)[:FIRST_FILES]}
        first = [test for test in movable if file_of(test) in files][:FIRST_TESTS]
        if not files:
            return
        job = replace(self.job, tests=(*first, *edited), first=len(first), files=tuple(files))
        run = await self._run(replace(job, skips_imports=True), Strategy.STANDBY)
        are_cheap = self._seconds(run.results) < CHEAP_SECONDS
        again = [test for test, finding in run.failures.items() if finding.kind == "test"]
        if are_cheap:
            again += (test for test in run.results if test not in run.failures)
        known.invalidate(tests=again)
        for test in again:
            self.ran.pop(test, None)

    async def _collect_and_run(self, strategy: Strategy, records_imports: bool) -> None:
        """Runs the due tests, and any that the map does not know, in one process."""
        known, tests = self.known, self._due_tests()
        movable = (test for test in tests[:FIRST_TESTS] if not self._is_ordered(test))
        first = [test for test in movable if self.warm and self.likelihood[test]]
        skip = tuple(known.map.tests - set(tests))
        spread = not known.map.tests or (known.run.uses_xdist and self._is_long(tests))
        job = replace(self.job, skip=skip, spread=spread, skips_imports=not records_imports)
        if first or skip:
            job = replace(job, tests=(*first, "."), first=len(first))
        if skip and not spread:
            job = replace(job, spare=known.families_apart_from({*tests, *known.stale_tests}))
        run = await self._run(job, strategy)
        if run.strategy is Strategy.WARM:
            return
        if run.distributed:  # pytest-xdist's workers report only what was chosen.
            run = replace(run, collected=list(dict.fromkeys([*run.collected, *skip])))
        known.record_collection(run)
        if records_imports and not run.distributed:
            known.record_modules(run, self.ran)
        if job.is_whole and run.strategy is Strategy.FRESH:
            self.plain_run = run

    async def _run_collected(self, tests: list[str]) -> None:
        if self._is_long(tests):
            likely = (test for test in tests[:FIRST_TESTS] if self.likelihood[test] > 2)
            await self._run_selection([test for test in likely if not self._is_ordered(test)])
            await self._run_in_parallel([test for test in tests if test not in self.ran])
        else:
            await self._run_selection(tests)

    async def _run_in_parallel(self, tests: list[str]) -> None:
        workers = self.runner.environment.launch.settings.workers
        if workers == 1:  # Then it is the project's own options that ask for pytest-xdist.
            if tests:
                run = await self._run(
                    replace(self.job.among_all(tests), spread=True), Strategy.FRESH
                )
                self._account_for(tests, run)
            return
        by_file = defaultdict(list)
        for test in tests:
            by_file[file_of(test)].append(test)
        shares: list[list[str]] = [[] for _ in range(workers)]
        loads = [0.0] * workers
        for group in sorted(by_file.values(), key=self._seconds, reverse=True):
            lightest = loads.index(min(loads))
            shares[lightest] += group
            loads[lightest] += self._seconds(group) + OVERHEAD_SECONDS * len(group)
        await asyncio.gather(*map(self._run_selection, shares))

    async def _run_selection(self, tests: list[str]) -> None:
        if not tests:
            return
        first = min(FIRST_TESTS, len(tests)) if self.warm else 0
        job = replace(self.job.among_all(tests), first=first)
        run = await self._run(job, Strategy.WARM)
        if run.strategy is Strategy.WARM:
            self._account_for(tests, run)
            return
        self.known.record_collection(run)
        if self.runner.is_warm_for(self.snapshot, job):  # The process refused a swap that we sent.
            self.runner.drop_warm()

    def _account_for(self, asked: Sequence[str], run: TestRun) -> None:
        """A test that gave no result has an id that differs between processes, or is gone."""
        self.known.record_errors(run)
        unanswered = [test for test in asked if test not in self.ran]
        families = set(map(family, self.ran)) if unanswered else set()
        for test in unanswered:
            if family(test) in families:
                self.known.forget(test)
            else:
                self.known.invalidate(files=[file_of(test)])

    async def _run(self, job: Job, strategy: Strategy) -> TestRun:
        history: History = {}  # If several processes share the job, each is taken to have run all.
        failures: dict[str, Finding] = {}
        audience = self.audience

        def on_failure(finding: Finding) -> None:
            failures[finding.id] = finding
            if job.files is None or finding.kind != "collection":
                audience.on_failure(finding)

        def on_result(result: TestResult) -> None:
            self.ran[result.test] = result.status
            self.known.record(result, failures.get(result.test), history)
            audience.on_result(result)

        defer_after = self._defer_after if self.warm and not job.spread else None
        supervision = Supervision(
            on_failure, on_result, audience.on_failure, audience.on_long, defer_after=defer_after
        )
        if not self.warm:
            strategy = Strategy.FRESH
        run = await self.runner.run(self.snapshot, job, strategy, supervision)
        self.strategies.add(run.strategy)
        self.leaks |= run.leaks
        self.known.note_causes(run)
        self.is_judged_at_end |= run.is_judged_at_end
        self.known.settling.has_threshold |= run.has_threshold
        self.known.map.record_imports(run.imports)
        if job.files is None:
            self.ended_badly |= run.ended_badly or run.session_failure is not None
            self.newly_skipped += run.newly_skipped
        if self.only is None:
            self._blame_as_pytest_does(run)
        return run

    def _blame_as_pytest_does(self, run: TestRun) -> None:
        """A failed teardown of a file's own fixture falls on its last test, so order matters."""
        recorded = self.known.map
        blamed = [
            result.test
            for result in run.results.values()
            if result.suspects
            and _files_of(result.suspects) == [file_of(result.test)]
            and not self._is_ordered(result.test)
        ]
        recorded.keep_in_order(_files_of(blamed))
        misplaced = [test for test in blamed if recorded.tests_in([file_of(test)])[-1] != test]
        again = recorded.tests_in(_files_of(misplaced))
        self.known.invalidate(tests=again)
        for test in again:
            self.ran.pop(test, None)

    def _defer_after(self, test: str) -> float:
        if test not in self.known.run.results or self._is_ordered(test):
            return math.inf
        record = self.known.map[test]
        return 0.2 + 5 * record.seconds + 2 * record.setup

    def _seconds(self, tests: Iterable[str]) -> float:
        return sum(self.known.map[test].seconds for test in tests)

    def _is_long(self, tests: Sequence[str]) -> bool:
        if self.runner.environment.launch.settings.workers == 1 and not self.known.run.uses_xdist:
            return False
        untimed = sum(test not in self.known.run.results for test in tests)
        return untimed > FIRST_TESTS or self._seconds(tests) > LONG_SECONDS


def _files_of(tests: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(file_of, tests)))
