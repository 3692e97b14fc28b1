"""Runs doubtful tests again. No test blames a patch before it has run twice on each side."""

from collections.abc import Sequence
from dataclasses import replace

from greenloop.core.words import count
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison, part_of
from greenloop.proof.guard import Inspection
from greenloop.proof.matching import Successor, flaky_tests
from greenloop.runner.messages import Job
from greenloop.runner.results import TestRun

MOST_RERUNS = 20


class Rerunner:
    """It remembers which tests have repeated their result on the base, for the next patch."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self._steady: set[str] = set()

    async def rerun_doubtful(
        self, comparison: Comparison, sides: Sides, inspection: Inspection
    ) -> Comparison:
        checks, runs, diff = self._checks, comparison.runs, comparison.tests
        blamed = [f.id for f in diff.broken if f.kind == "test" and f.id in diff.earlier_ids]
        sample = blamed[:MOST_RERUNS]
        others: list[str] = []
        if checks.known and checks.runner.environment.launch.confined:
            # The baseline may come from unconfined checks on save, so all that differs is in doubt.
            others = [f.id for f in (*diff.lost, *diff.broken) if f.id not in blamed][:MOST_RERUNS]
        if not sample and not others:
            return comparison

        tests = count(len(sample + others), "test")
        checks.say(f"Running {tests} again, with and without the change")
        again = await checks.run_patched(sides.patched, sample)
        earlier_ids = [diff.earlier_ids[test] for test in sample]
        unsteady = await self._unsteady_on_base([*earlier_ids, *others], runs.before)
        doubtful = [t for t in sample if t not in again.failures or diff.earlier_ids[t] in unsteady]

        # Alone, a test may miss its neighbours or be rid of them, so a whole run has the last word.
        flaky: list[str] = []
        if doubtful:
            whole = await checks.run_patched(sides.patched, runs.selected)
            flaky = [t for t in flaky_tests(runs.after.statuses, whole.statuses) if t in blamed]
        if unsteady:
            comparison = await self._with_new_baseline(comparison, inspection.successor)
        flaky = list(dict.fromkeys([*flaky, *comparison.flaky]))
        broken = [finding for finding in comparison.tests.broken if finding.id not in flaky]
        diff, ordered = (
            replace(comparison.tests, broken=broken),
            [t for t in doubtful if t not in flaky],
        )
        return replace(comparison, tests=diff, flaky=flaky, order_dependent=ordered)

    async def _unsteady_on_base(self, names: Sequence[str], before: TestRun) -> set[str]:
        """Those tests and files that end otherwise when they run on the base again."""
        if asked := [name for name in names if name not in self._steady]:
            again = await self._checks.runner.run(
                self._checks.base, Job(terse=True).among_all(asked)
            )
            if again.errors.keys() <= before.errors.keys():
                self._steady.update(n for n in asked if again.status(n) == before.status(n))
        return set(names) - self._steady

    async def _with_new_baseline(self, comparison: Comparison, successor: Successor) -> Comparison:
        checks, runs = self._checks, comparison.runs
        if runs.selected is None:
            doing = "Running the whole suite again without the change"
            now = await checks.run_suite(checks.base, doing)
        else:
            now = await checks.runner.run(checks.base, Job().among_all(runs.selected))
            now = part_of(now, runs.selected)
        moved = {test for test, was in runs.before.statuses.items() if now.status(test) != was}
        flaky = flaky_tests(runs.before.statuses, now.statuses)
        diff = replace(runs, before=now).compare(successor)
        diff = replace(diff, fixed=[test for test in diff.fixed if test not in moved])
        absent, flaky = sorted(moved.difference(flaky)), [*flaky, *comparison.flaky]
        return replace(
            comparison, runs=replace(runs, before=now), tests=diff, flaky=flaky, absent=absent
        )
