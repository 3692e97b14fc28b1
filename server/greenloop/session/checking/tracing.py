"""Runs tests again that a check has judged, only to watch them. No verdict comes of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from greenloop.impact.incremental import IncrementalResults
from greenloop.runner.messages import Job
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.source.syntax import Function, keys_of
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Tested:
    """What the last check has left."""

    runner: Runner
    known: IncrementalResults
    snapshot: Snapshot
    job: Job

    def users_of(self, path: str, function: Function) -> set[str]:
        users = map(self.known.map.users_of, keys_of(path, function.qualified))
        return set(next(filter(None, users), ()))

    def can_trace(self, test: str) -> bool:
        """One that hangs or crashes would only do so again."""
        known, failure = self.known, self.known.run.failures.get(test)
        if test in known.stale_tests or test in known.map.plain_only:
            return False
        return test in known.run.results and (failure is None or failure.kind == "test")

    def telling_first(self, tests: Iterable[str]) -> list[str]:
        """Those that fail, and then the quickest."""
        failures, recorded = self.known.run.failures, self.known.map
        return sorted(tests, key=lambda test: (test not in failures, recorded[test].seconds, test))

    def ends_as_known(self, result: TestResult) -> bool:
        return result.status == self.known.run.status(result.test)

    async def run_on(
        self, snapshot: Snapshot, tests: Sequence[str], is_invented: bool = True
    ) -> TestRun:
        """On other files than the check's. Unless the user has had those, they get no grant."""
        environment, job = self.runner.environment, replace(self.job, terse=True).among_all(tests)
        environment.runs_inventions = is_invented
        try:
            launch = environment.launch
            if is_invented and launch.settings.confine and not launch.is_isolated:
                return TestRun()  # Nothing on this system can confine them.
            return await self.runner.run(snapshot, job, Strategy.WARM)
        finally:
            environment.runs_inventions = False

    async def lines_run(
        self, tests: Sequence[str], paths: tuple[str, ...] | None = None
    ) -> dict[str, Mapping[str, Set[int]]]:
        """By test, and then by file. A test that could not be traced is left out."""
        lines: dict[str, Mapping[str, Set[int]]] = {}

        def on_result(result: TestResult) -> None:
            if result.touched:
                lines[result.test] = sum(result.others.values(), result.touched).lines

        if tests:
            job = replace(self.job, record=True, trace=True, trace_files=paths, terse=True)
            await self.run(job.among_all(tests), on_result)
        return lines

    async def run(
        self, job: Job, on_result: Callable[[TestResult], None], strategy: Strategy = Strategy.WARM
    ) -> None:
        await self.runner.run(self.snapshot, job, strategy, Supervision(on_result=on_result))
