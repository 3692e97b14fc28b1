"""Runs doubtful tests again. No test blames a patch before it has run twice on each side.

The second run carries no probes, since a test that fails only while it is observed has not failed.
"""

from collections.abc import Sequence
from dataclasses import replace

from greenloop.core.words import count
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison, part_of
from greenloop.proof.guard import Inspection
from greenloop.proof.matching import Successor, flaky_tests
from greenloop.runner.requests import Detail, SomeTests
from greenloop.runner.results import Strategy, TestRun

MOST_RERUNS = 20


class Rerunner:
    """It remembers which tests have repeated their result on the base, for the next patch."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self._steady: set[str] = set()

    async def rerun_doubtful(
        self, comparison: Comparison, sides: Sides, inspection: Inspection
    ) -> Comparison:
        comparison = await self._rerun_failures(comparison, sides, inspection.successor)
        return await self._rerun_skipped(comparison, sides)

    async def _rerun_skipped(self, comparison: Comparison, sides: Sides) -> Comparison:
        """A test may skip itself by chance, or after some neighbour, whatever the patch does."""
        checks, runs, diff = self._checks, comparison.runs, comparison.tests
        skipped = [each.id for each in diff.lost if runs.after.status(each.id) == "skipped"]
        if not 0 < len(skipped) <= MOST_RERUNS:
            return comparison
        doubtful = set((await checks.run_patched(sides.patched, skipped)).passed)
        moody: set[str] = set()
        for snapshot, status in ((checks.base, "skipped"), (sides.patched, "passed")):
            if doubtful - moody:
                whole = await checks.run_patched(snapshot, runs.selected)
                moody |= {test for test in doubtful if whole.status(test) == status}
        diff = replace(diff, lost=[each for each in diff.lost if each.id not in moody])
        return replace(comparison, tests=diff, flaky=[*comparison.flaky, *sorted(moody)])

    async def _rerun_failures(
        self, comparison: Comparison, sides: Sides, successor: Successor
    ) -> Comparison:
        checks = self._checks
        if await self._probes_may_be_at_fault(comparison, sides):
            plain = await checks.run_patched(sides.patched, comparison.runs.selected)
            runs = replace(comparison.runs, after=_with_hits_of(comparison.runs.after, plain))
            comparison = replace(comparison, runs=runs, tests=runs.compare(successor))

        runs, diff = comparison.runs, comparison.tests
        blamed = [f.id for f in diff.broken if f.kind == "test" and f.id in diff.earlier_ids]
        sample = blamed[:MOST_RERUNS]
        if not sample:
            return comparison
        checks.say(f"Running {count(len(sample), 'test')} again, with and without the change")
        earlier_ids = [diff.earlier_ids[test] for test in sample]
        # The side that ran last goes first, or a test that fails every other time seems steady.
        if checks.base_runner is checks.runner:
            again = await checks.run_patched(sides.patched, sample)
            unsteady = await self._unsteady_on_base(earlier_ids, runs.before)
        else:
            unsteady = await self._unsteady_on_base(earlier_ids, runs.before)
            again = await checks.run_patched(sides.patched, sample)
        doubtful = [t for t in sample if t not in again.failures or diff.earlier_ids[t] in unsteady]

        # Alone, a test may miss its neighbours or be rid of them, so a whole run has the last word.
        # If both sides have turned round, chance is likelier than that, so it gets a second.
        flaky: list[str] = []
        is_reversed = bool(unsteady and again.passed)
        for _ in range(2 if is_reversed else 1):
            if doubtful and not flaky:
                whole = await checks.run_patched(sides.patched, runs.selected)
                flaky = [t for t in flaky_tests(runs.after.statuses, whole.statuses) if t in blamed]
        if unsteady or (set(doubtful) - set(flaky) and not runs.is_whole_before):
            comparison = await self._with_new_baseline(comparison, successor)
        flaky = list(dict.fromkeys([*flaky, *comparison.flaky]))
        broken = [finding for finding in comparison.tests.broken if finding.id not in flaky]
        ordered = [test for test in doubtful if test not in flaky]
        diff = replace(comparison.tests, broken=broken)
        return replace(comparison, tests=diff, flaky=flaky, order_dependent=ordered)

    async def _probes_may_be_at_fault(self, comparison: Comparison, sides: Sides) -> bool:
        """This is for the failures that are not run again below. A compiler may refuse a probe."""
        runs, diff = comparison.runs, comparison.tests
        if not runs.is_probed:
            return False
        if any(each.kind in ("collection", "session") for each in diff.broken):
            return True
        was = {finding.id: finding.code for finding in runs.before.findings}
        new = [f for f in diff.broken if f.kind != "timeout" and f.id not in was]
        new = [f for f in new if f.kind == "crash" or f.id not in diff.earlier_ids]
        new += (f for f in diff.old if was.get(f.id, f.code) != f.code)
        tests = [each.id for each in new if each.id in runs.after.failures][:MOST_RERUNS]
        return bool(tests and (await self._checks.run_patched(sides.patched, tests)).passed)

    async def _unsteady_on_base(self, names: Sequence[str], before: TestRun) -> set[str]:
        """Those tests and files that end otherwise when they run on the base again."""
        checks = self._checks
        if asked := [name for name in names if name not in self._steady]:
            strategy = Strategy.FRESH if checks.base_runner is checks.runner else Strategy.WARM
            request = SomeTests(asked, detail=Detail.BRIEF)
            again = await checks.base_runner.run(checks.base, request, strategy)
            if again.errors.keys() <= before.errors.keys():
                self._steady.update(n for n in asked if again.status(n) == before.status(n))
        return set(names) - self._steady

    async def _with_new_baseline(self, comparison: Comparison, successor: Successor) -> Comparison:
        checks, runs = self._checks, comparison.runs
        now = part_of(await checks.run_patched(checks.base, runs.selected), runs.selected)
        earlier = runs.before.statuses if runs.is_whole_before else {}
        moved = {test for test, was in earlier.items() if now.status(test) != was}
        flaky = [*flaky_tests(earlier, now.statuses), *comparison.flaky]
        runs = replace(runs, before=now, is_whole_before=True)
        diff = runs.compare(successor)
        diff = replace(diff, fixed=[test for test in diff.fixed if test not in moved])
        return replace(comparison, runs=runs, tests=diff, flaky=flaky)


def _with_hits_of(probed: TestRun, plain: TestRun) -> TestRun:
    """What a test ran counts only if it has passed both times."""
    hits = {test: probed.results[test].touched for test in probed.passed}
    results = {test: r._replace(touched=hits.get(test)) for test, r in plain.results.items()}
    return replace(plain, results=results, imports=probed.imports)
