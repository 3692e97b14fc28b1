"""How each test last ended, and which tests the edits since then have made likely to fail."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from greenloop.checkers.ruff import LintResults
from greenloop.core.findings import Finding
from greenloop.runner.ids import file_of, needs_whole_suite
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.selection.footprints import Footprints
from greenloop.selection.likely import EDITED, FAR, RUNS_IT, Points, add_points
from greenloop.selection.queue import most_telling_first
from greenloop.source.outline import MODULE, key_of
from greenloop.workspace.entries import Entries


@dataclass
class Progress:
    """What one check has done so far."""

    ran: dict[str, str] = field(default_factory=dict)  # The statuses of its tests.
    leaks: set[str] = field(default_factory=set)
    strategies: set[Strategy] = field(default_factory=set)
    left: list[str] = field(default_factory=list)  # Likely tests for which there was no time.
    is_cut_short: bool = False
    is_whole: bool = False


@dataclass
class Results:
    footprints: Footprints = field(default_factory=Footprints)
    entries: Entries = field(default_factory=Entries)  # The files that were checked last.
    environment: str = ""
    run: TestRun = field(default_factory=TestRun)  # Gathered from many runs, a few tests at a time.
    due: Points = field(default_factory=dict)  # A test stays here until it has run.
    is_confirmed: bool = False  # `run` is a whole run on these very files.
    # These have ended otherwise among the likely tests than in a whole run. With its status.
    order_dependent: dict[str, str] = field(default_factory=dict)
    lints: LintResults = field(default_factory=LintResults)

    def add_due(self, points: Points) -> None:
        add_points(self.due, points)

    def use_environment(self, environment: str) -> None:
        """With other packages or settings no result holds, but the footprints are still hints."""
        if environment != self.environment:
            self.add_due(dict.fromkeys(self.run.results, FAR))
            self.add_due(dict.fromkeys(self.run.failures, RUNS_IT))
            self.environment, self.run = environment, TestRun()
            self.lints.invalidate()

    def move_to(self, entries: Entries, changed: Collection[str], confirms_later: bool) -> None:
        self.entries, self.is_confirmed = entries, False
        for test in [test for test in self.order_dependent if file_of(test) in changed]:
            del self.order_dependent[test]
        if changed and not confirms_later:  # Only a whole run could show that it has gone.
            self.run.errors = self.run.errors_before_the_end

    def queue(self, confirms_later: bool, runs_unrecorded: bool) -> tuple[list[str], set[str]]:
        """The likely tests in order, and those of them that must run whatever they take."""
        run, footprints = self.run, self.footprints
        required = {test for test, points in self.due.items() if points >= EDITED}
        required.update(run.failures, filter(None, run.denied))
        any_import = key_of(next(iter(footprints.test_files), "."), MODULE)
        required.update(
            any_import if needs_whole_suite(at) else at for at in run.errors_before_the_end
        )
        points = dict.fromkeys(required, RUNS_IT) | self.due
        if runs_unrecorded:
            required |= footprints.unrecorded
            points = dict.fromkeys(required, FAR) | points
        for test, status in self.order_dependent.items():
            # Without a whole run to come, a failure that stood until then would stand for good.
            if status != "failed" or confirms_later:
                points.pop(test, None)
                self.due.pop(test, None)
        return most_telling_first(points, footprints), required

    def take_result(self, result: TestResult, failure: Finding | None) -> None:
        test, run = result.test, self.run
        note = result.note if result.is_denied else ""
        run.results[test] = result._replace(touched=None, note=note, printed="")
        run.failures.pop(test, None)
        if failure and not result.is_denied:
            run.failures[test] = failure
        self.due.pop(test, None)

    def take_collection(self, run: TestRun, files: Collection[str] | None) -> None:
        """These files, or else all, hold just the tests that this run has collected."""
        if not run.collected and (run.errors or run.denied):  # pytest may not have got that far.
            return
        if files is not None:
            files = set(files) - run.errors.keys()  # Their footprints will serve again.
        for test in self.footprints.record_collection(run.collected, files):
            self.forget(test)

    def take_partial_run(self, run: TestRun, asked: Collection[str]) -> None:
        """What a run of some tests has shown, besides their results."""
        known, files, errors = self.run, set(map(file_of, asked)), run.errors_before_the_end
        for place in known.errors_before_the_end:  # Each has had its chance to show again.
            del known.errors[place]
        known.errors |= errors
        for test in (test for path in errors for test in self.footprints.tests_in(path)):
            known.results.pop(test, None)
            known.failures.pop(test, None)
        known.denied = {t: n for t, n in known.denied.items() if "::" in t and t not in run.results}
        known.denied |= run.denied
        known.missing_modules = {
            name: module
            for name, module in known.missing_modules.items()
            if file_of(name) not in files
        } | run.missing_modules
        has_got_to_the_tests = all(path in files for path in errors)
        if not has_got_to_the_tests:
            known.failures = {t: each for t, each in known.failures.items() if t in run.results}
            return
        for name in asked:
            self.due.pop(name, None)
            # It has gone, or its id differs from one process to the next.
            is_missing = name in self.footprints.tests and name not in run.results
            if is_missing and file_of(name) not in errors and not run.denied:
                self.footprints.forget(name)
                self.forget(name)

    def learn_from(self, whole: TestRun, ran: Mapping[str, str]) -> bool:
        """Returns whether the whole run contradicts how these had ended on the same files."""
        contradicted = {
            test: whole.status(test)
            for test, status in ran.items()
            if test in whole.results and (status == "failed") != (test in whole.failures)
        }
        steady = {t: was for t, was in self.order_dependent.items() if whole.status(t) == was}
        self.order_dependent = steady | contradicted
        return bool(contradicted or (ran and self.run.errors.keys() - whole.errors.keys() - {""}))

    def take_whole_run(self, run: TestRun) -> None:
        self.take_collection(run, None)
        self.run, self.due = TestRun(), {}
        for test, result in run.results.items():
            self.take_result(result, run.failures.get(test))
        self.run.errors, self.run.denied = dict(run.errors), dict(run.denied)
        self.run.missing_modules, self.run.libraries = dict(run.missing_modules), run.libraries
        # Plain pytest would never end on a test that hangs.
        hangs = any(each.kind == "timeout" for each in run.findings)
        self.is_confirmed = not (hangs or run.denied)

    def forget(self, test: str) -> None:
        for each in (self.run.results, self.run.failures, self.run.denied, self.due):
            each.pop(test, None)
