"""Runs some tests of a check, in a warm process if there is one, and takes in their results."""

import asyncio
import math
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from greenloop.checking.events import Emit, TestEnded, TestFailed, TestIsSlow
from greenloop.checking.results import Progress, Results
from greenloop.core.findings import Finding
from greenloop.runner.ids import file_of
from greenloop.runner.requests import SomeTests
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.source.outline import MODULE
from greenloop.workspace.snapshot import Snapshot

_IN_ORDER = 60  # So many run out of pytest's order. More would set up fixtures again and again.
_MOST_SECONDS = 0.6  # Tests that fail, or that find a cache empty, take longer than they did.
_SHARED_SECONDS = 3  # Tests that take longer are worth spreading over `workers` processes.


@dataclass(frozen=True)
class LikelyRun:
    runner: Runner
    results: Results
    progress: Progress
    snapshot: Snapshot
    emit: Emit
    puts_off_slow_tests: bool
    optional: Set[str] = frozenset()  # These are left for later if the run takes too long.

    async def run(self, request: SomeTests) -> None:
        known = self.results.run.results
        self.runner.expected = TestRun(results={t: known[t] for t in request.tests if t in known})
        shares = (replace(request, tests=tests) for tests in self._shares(request.tests))
        whole = TestRun()
        for run in await asyncio.gather(*map(self._run_share, shares)):
            whole = whole.joined_with(run)
            self.progress.strategies.add(run.strategy)
        left = self.optional - whole.results.keys() if self.progress.is_cut_short else set()
        self.results.take_partial_run(whole, [test for test in request.tests if test not in left])
        self.progress.leaks |= whole.leaks

    def _shares(self, tests: Sequence[str]) -> list[Sequence[str]]:
        """One for each worker. A file's tests stay together, since they share its fixtures."""
        workers = self.runner.environment.launch.settings.workers
        footprints = self.results.footprints
        each_test = (test for name in tests for test in footprints.tests_in(name) or [name])
        if workers == 1 or sum(footprints[test].seconds for test in each_test) < _SHARED_SECONDS:
            return [tests]
        numbers = {path: n % workers for n, path in enumerate(dict.fromkeys(map(file_of, tests)))}
        return [[t for t in tests if numbers[file_of(t)] == n] for n in set(numbers.values())]

    async def _run_share(self, request: SomeTests) -> TestRun:
        results, failures = self.results, dict[str, Finding]()
        # A name that stands for new tests is never struck off, so all of those get to run.
        awaited = {name for name in request.tests if not name.endswith(MODULE)} - self.optional
        deadline = math.inf

        def on_failure(finding: Finding) -> None:
            failures[finding.id] = finding
            self.emit(TestFailed(finding, self.snapshot))

        def on_result(result: TestResult) -> None:
            nonlocal deadline
            deadline = min(deadline, time.monotonic() - result.seconds + _MOST_SECONDS)
            awaited.discard(result.test)
            self.progress.ran[result.test] = result.status
            results.footprints.record(result)
            results.take_result(result, failures.get(result.test))
            self.emit(TestEnded(result))

        def is_overdue(_: TestRun) -> bool:
            self.progress.is_cut_short |= time.monotonic() > deadline and not awaited
            return self.progress.is_cut_short

        supervision = Supervision(
            stop_when=is_overdue if self.optional else None,
            on_failure=on_failure,
            on_result=on_result,
            on_slow=lambda finding: self.emit(TestFailed(finding, self.snapshot)),
            on_long=lambda test: self.emit(TestIsSlow(test)),
            defer_after=self._defer_after if self.puts_off_slow_tests else None,
        )
        # Any other name than a known test's is of something new or gone, so its file has changed.
        files = {file_of(name) for name in request.tests if name not in results.footprints.tests}
        request = replace(request, first=_IN_ORDER, files=None if "." in files else sorted(files))
        run = await self.runner.run(self.snapshot, request, Strategy.REDEFINED, supervision)
        results.take_collection(run, run.collected_files)
        results.footprints.record_imports(run.imports, are_all=False)
        return run

    def _defer_after(self, test: str) -> float:
        """A test that takes far longer than usual is put off, so that it holds no other back."""
        footprints = self.results.footprints
        if test in footprints.unrecorded or test not in footprints.tests:
            return math.inf
        return 0.2 + 5 * footprints[test].seconds + 2 * footprints[test].setup
