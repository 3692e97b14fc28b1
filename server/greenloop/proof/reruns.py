"""Runs doubtful tests again. No test blames a patch before it has run twice on each side.

The second run carries no probes, since a test that fails only while it is observed has not failed.
"""

from dataclasses import replace

from greenloop.core.words import count
from greenloop.proof.candidate import Candidate
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison
from greenloop.proof.matching import flaky_tests
from greenloop.proof.without_change import part_of
from greenloop.runner.ids import Tests
from greenloop.runner.requests import Detail, SomeTests
from greenloop.runner.results import Strategy, TestRun

MOST_RERUNS = 20


async def rerun_without_probes(candidate: Candidate, comparison: Comparison) -> None:
    """This is for the failures that `rerun_broken` leaves out. A compiler may refuse a probe."""
    checks, diff, probed = candidate.checks, comparison.tests, comparison.after
    if not any(each.kind in ("collection", "session") for each in diff.broken):
        was = {finding.id: finding.code for finding in comparison.before.findings}
        new = [f for f in diff.broken if f.kind != "timeout" and f.id not in was]
        new = [f for f in new if f.kind == "crash" or f.id not in diff.earlier_ids]
        new += (f for f in diff.old if was.get(f.id, f.code) != f.code)
        tests = [each.id for each in new if each.id in probed.failures][:MOST_RERUNS]
        if not (await checks.run_tests(candidate.patched, tests)).passed:
            return
    plain = await checks.run_tests(candidate.patched, comparison.selected)
    # What a test ran counts only if it has passed both times.
    hits = {test: probed.results[test].touched for test in probed.passed}
    results = {test: r._replace(touched=hits.get(test)) for test, r in plain.results.items()}
    comparison.after = replace(plain, results=results, imports=probed.imports)
    comparison.tests = comparison.match(comparison.before, comparison.after)


async def rerun_broken(candidate: Candidate, comparison: Comparison) -> None:
    checks, diff = candidate.checks, comparison.tests
    blamed = [f.id for f in diff.broken if f.kind == "test" and f.id in diff.earlier_ids]
    sample = blamed[:MOST_RERUNS]
    if not sample:
        return
    checks.say(f"Running {count(len(sample), 'test')} again, with and without the change")
    earlier_ids = [diff.earlier_ids[test] for test in sample]
    # The side that ran last goes first, or a test that fails every other time seems steady.
    if checks.base_runner is checks.runner:
        again = await checks.run_tests(candidate.patched, sample)
        unsteady = await _unsteady_on_base(checks, earlier_ids, comparison.before)
    else:
        unsteady = await _unsteady_on_base(checks, earlier_ids, comparison.before)
        again = await checks.run_tests(candidate.patched, sample)
    doubtful = [t for t in sample if t not in again.failures or diff.earlier_ids[t] in unsteady]

    # Alone, a test may miss its neighbours or be rid of them, so a whole run has the last word.
    # If both sides have turned round, chance is likelier than that, so it gets a second.
    flaky: list[str] = []
    for _ in range(2 if unsteady and again.passed else 1):
        if doubtful and not flaky:
            whole = await checks.run_tests(candidate.patched, comparison.selected)
            changed = flaky_tests(comparison.after.statuses, whole.statuses)
            flaky = [test for test in changed if test in blamed]
    if unsteady or (set(doubtful) - set(flaky) and not comparison.is_whole_before):
        await _rerun_base(checks, comparison)
    comparison.flaky = flaky = list(dict.fromkeys([*flaky, *comparison.flaky]))
    comparison.tests.broken = [f for f in comparison.tests.broken if f.id not in flaky]
    comparison.order_dependent = [test for test in doubtful if test not in flaky]


async def _unsteady_on_base(checks: Checks, tests: Tests, before: TestRun) -> set[str]:
    """Those that end otherwise when they run on the base again."""
    if asked := [test for test in tests if test not in checks.steady]:
        strategy = Strategy.FRESH if checks.base_runner is checks.runner else Strategy.WARM
        request = SomeTests(asked, detail=Detail.BRIEF)
        again = await checks.base_runner.run(checks.base, request, strategy)
        if again.errors.keys() <= before.errors.keys():
            checks.steady.update(t for t in asked if again.status(t) == before.status(t))
    return set(tests) - checks.steady


async def _rerun_base(checks: Checks, comparison: Comparison) -> None:
    now = part_of(await checks.run_tests(checks.base, comparison.selected), comparison.selected)
    earlier = comparison.before.statuses if comparison.is_whole_before else {}
    moved = {test for test, was in earlier.items() if now.status(test) != was}
    comparison.flaky += flaky_tests(earlier, now.statuses)
    comparison.before, comparison.is_whole_before = now, True
    comparison.tests = comparison.match(now, comparison.after)
    comparison.tests.fixed = [test for test in comparison.tests.fixed if test not in moved]


async def rerun_skipped(candidate: Candidate, comparison: Comparison) -> None:
    """A test may skip itself by chance, or after some neighbour, whatever the patch does."""
    checks, diff = candidate.checks, comparison.tests
    skipped = [each.id for each in diff.lost if comparison.after.status(each.id) == "skipped"]
    if len(skipped) > MOST_RERUNS:
        return
    doubtful = set((await checks.run_tests(candidate.patched, skipped)).passed)
    flaky: set[str] = set()
    for snapshot, status in ((checks.base, "skipped"), (candidate.patched, "passed")):
        if doubtful - flaky:
            whole = await checks.run_tests(snapshot, comparison.selected)
            flaky |= {test for test in doubtful if whole.status(test) == status}
    diff.lost = [each for each in diff.lost if each.id not in flaky]
    comparison.flaky += sorted(flaky)
