"""Runs tests again that a check has judged, only to watch them. No verdict comes of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from greenloop.checking.results import Results
from greenloop.runner.lines import LinesRun, lines_in, recorder_of_lines
from greenloop.runner.requests import FOOTPRINTS, Detail, Inspector, SomeTests
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.source.outline import Definition, key_of
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Tested:
    """What the last check has left."""

    runner: Runner
    results: Results
    snapshot: Snapshot
    markers: str

    def users_of(self, path: str, function: Definition) -> set[str]:
        return set(self.results.footprints.users_of(key_of(path, function.qualified)))

    def can_trace(self, test: str) -> bool:
        """One that hangs or crashes would only do so again."""
        run, failure = self.results.run, self.results.run.failures.get(test)
        return test in run.results and (failure is None or failure.kind == "test")

    def telling_first(self, tests: Iterable[str]) -> list[str]:
        """Those that fail, and then the quickest."""
        failures, footprints = self.results.run.failures, self.results.footprints
        return sorted(tests, key=lambda t: (t not in failures, footprints[t].seconds, t))

    def ends_as_known(self, result: TestResult) -> bool:
        return result.status == self.results.run.status(result.test)

    def _request(self, tests: Sequence[str]) -> SomeTests:
        request = SomeTests(tests, markers=self.markers, recorder=FOOTPRINTS, detail=Detail.BRIEF)
        return request.alone()

    async def run_on(
        self, snapshot: Snapshot, tests: Sequence[str], is_invented: bool = True
    ) -> TestRun:
        """On other files than the check's. Unless the user has had those, they get no grant."""
        environment = self.runner.environment
        environment.runs_inventions = is_invented
        try:
            launch = environment.launch
            if is_invented and launch.settings.confine and not launch.is_isolated:
                return TestRun()  # Nothing on this system can confine them.
            return await self.runner.run(snapshot, self._request(tests), Strategy.WARM)
        finally:
            environment.runs_inventions = False

    async def inspect(self, tests: Sequence[str], inspector: Inspector) -> TestRun:
        request = replace(self._request(tests), inspector=inspector)
        return await self.runner.run(self.snapshot, request, Strategy.REDEFINED)

    async def lines_run(
        self,
        tests: Sequence[str],
        paths: Sequence[str] | None = None,
        on_result: Callable[[TestResult], None] | None = None,
    ) -> LinesRun:
        """In these files, or in all. Those that fail run first."""
        if not tests:
            return {}
        names = {name for test in tests for name in self.results.footprints[test].names}
        functions = (n for n in names if paths is None or n.partition("::")[0] in paths)
        request = replace(
            self._request(tests),
            first=len(self.results.run.failures.keys() & tests),
            recorder=recorder_of_lines(self.snapshot, functions),
        )
        supervision = Supervision(on_result=on_result)
        return lines_in(
            await self.runner.run(self.snapshot, request, Strategy.REDEFINED, supervision)
        )
