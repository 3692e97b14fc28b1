"""Holds the quick results against plain pytest: a fresh process, in pytest's own order."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from greenloop.core.findings import Finding
from greenloop.core.words import some
from greenloop.impact.incremental import IncrementalResults
from greenloop.runner.ids import family, file_of
from greenloop.runner.messages import Job
from greenloop.runner.results import TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.snapshot import Snapshot

SHORT_SECONDS = 5  # A suite this quick is simply run whole whenever there is a doubt.
_FEW_EDITS = 10  # With more, it is anyone's guess which of them a test depends on.


@dataclass
class Settler:
    runner: Runner
    known: IncrementalResults
    snapshot: Snapshot
    job: Job
    on_failure: Callable[[Finding], None]
    drop_shortcut: Callable[[], str]  # It says in a sentence which one it has turned off.
    disagreement: str = ""

    async def run_whole(self) -> None:
        settling = self.known.settling
        run, wrong = await self._run(self.job)
        had_failed, ran_quickly = settling.session_failure, set(settling.ran_quickly)
        if not any("::" not in name for name in run.denied):  # Or tests are missing from it.
            self._take_collection(run)
        take_plain_run(self.known, run)
        if settling.session_failure and not had_failed:
            self._disagree("A plain run of the whole suite fails, though none of its tests does.")
        await self._explain([test for test in wrong if test in ran_quickly])

    async def confirm(self, tests: list[str]) -> None:
        """Runs only these, for a check that has no time to run the whole suite."""
        _, wrong = await self._run(self.job.among_all(tests))
        ran_quickly = self.known.settling.ran_quickly
        await self._explain([test for test in wrong if test in ran_quickly], ran_by_file=True)

    async def fail_unobserved(self, tests: list[str]) -> bool:
        """Whether these, which failed while they were recorded, also fail when they are not."""
        return not (await self.runner.run(self.snapshot, self.job.among_all(tests))).passed

    async def _run(self, job: Job) -> tuple[TestRun, list[str]]:
        """Returns the tests that it has corrected."""
        seen = TestRun()

        def on_failure(finding: Finding) -> None:
            if finding.kind != "session" and "::" in finding.id:
                seen.failures[finding.id] = finding
                if finding.id in self.known.map.tests and finding.id not in self.known.run.failures:
                    self.on_failure(finding)

        def on_result(result: TestResult) -> None:
            seen.results[result.test] = result

        try:
            supervision = Supervision(on_failure, on_result)
            run = await self.runner.run(self.snapshot, job, supervision=supervision)
        except asyncio.CancelledError:
            self._correct(seen)
            raise
        return run, self._correct(run)

    def _correct(self, truth: TestRun) -> list[str]:
        known, wrong = self.known, []
        known.note_causes(truth)
        for test, result in truth.results.items():
            if test not in known.map.tests:
                continue
            was, is_trusted = known.run.status(test), test not in known.stale_tests
            if not is_trusted or result.is_denied:
                known.note_ending(result, truth.failures.get(test))
            elif was != result.status:
                # Nothing was recorded of what it touched, so it runs on the next save too.
                known.record(result, truth.failures.get(test), None)
            is_news = (was == "failed") != (result.status == "failed") and not result.is_denied
            if is_news and is_trusted and test not in known.map.plain_only:
                wrong.append(test)
        if wrong:
            self._disagree(f"A fresh run disagreed with the quick one about {some(wrong)}.")
        if missed := [test for test in wrong if test not in known.settling.ran_quickly]:
            self._teach(missed)
        return wrong

    def _teach(self, missed: list[str]) -> None:
        edited = sorted(self.known.settling.edited)
        if 0 < len(edited) <= _FEW_EDITS:
            self.known.map.teach(missed, edited)
            self._disagree(f"It was not selected; from now on an edit to {some(edited)} runs it.")
        else:
            self._disagree("It may be flaky, or depend on something outside the workspace.")

    def _take_collection(self, truth: TestRun) -> None:
        """Some ids differ between any two runs, so those are compared by their function."""
        known = self.known

        def failing(run: TestRun, tests: Iterable[str]) -> list[str]:
            return sorted(family(test) for test in tests if test in run.failures)

        new, gone = truth.results.keys() - known.map.tests, known.map.tests - truth.results.keys()
        errors = {place for place, each in truth.errors.items() if each.kind != "session"}
        differing = errors ^ known.run.errors.keys()
        if failing(truth, new) != failing(known.run, gone):
            differing |= {*failing(truth, new), *failing(known.run, gone)}
        if not differing and sorted(map(family, new)) == sorted(map(family, gone)):
            return
        for test in new:
            known.record(truth.results[test], truth.failures.get(test), None)
        known.record_collection(truth)
        if differing:
            names = sorted(name or "pytest itself" for name in differing)
            self._disagree(f"A fresh run disagreed with the quick one about {some(names)}.")

    async def _explain(self, wrong: list[str], ran_by_file: bool = False) -> None:
        """These did run in the quick check, so one of its shortcuts misled it."""
        known, recorded = self.known, self.known.map
        if not wrong:
            return

        async def is_right_among(tests: list[str], record: bool = False) -> bool:
            job = replace(self.job.among_all(tests), record=record)
            run = await self.runner.run(self.snapshot, job)
            return all((test in run.failures) == (test in known.run.failures) for test in wrong)

        files = sorted(set(map(file_of, wrong)))
        may_need_order = any(path not in recorded.ordered_files for path in files)
        is_right_alone = await is_right_among(wrong)
        if is_right_alone and await is_right_among(wrong, record=True):
            lesson = self.drop_shortcut()
        elif is_right_alone:
            recorded.distrust_selections_of(wrong)
            lesson = (
                "It is flaky, or cannot bear being recorded, so it now runs in whole runs only."
            )
        elif may_need_order and (ran_by_file or await is_right_among(recorded.tests_in(files))):
            recorded.keep_in_order(files)
            lesson = "It depends on other tests, so its file now runs whole and in order."
        else:
            recorded.distrust_selections_of(wrong)
            lesson = (
                "It is flaky, or depends on other files' tests, "
                "so it now runs with the whole suite only."
            )
        self._disagree(lesson)

    def _disagree(self, sentence: str) -> None:
        self.disagreement = f"{self.disagreement} {sentence}".lstrip()


def is_short(known: IncrementalResults) -> bool:
    return sum(known.map[test].seconds for test in known.map.tests) < SHORT_SECONDS


def take_plain_run(known: IncrementalResults, run: TestRun) -> None:
    """The known results now equal those of this plain run of the whole suite."""
    settling = known.settling
    was_in_doubt = settling.may_fail_behind_tests or settling.session_failure is not None
    settling.may_fail_behind_tests = was_in_doubt and bool(run.failures or known.run.errors)
    settling.session_failure, settling.has_threshold = run.session_failure, run.has_threshold
    known.run.denied = dict(run.denied)
    settling.finish()
