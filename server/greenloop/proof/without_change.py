"""Runs on the files without the patch only what must be compared. The rest is taken to pass."""

import asyncio
from dataclasses import replace

from greenloop.core.words import count
from greenloop.proof.candidate import Candidate
from greenloop.proof.guard import special_cases
from greenloop.runner.ids import Tests, family, file_of
from greenloop.runner.requests import SomeTests
from greenloop.runner.results import Strategy, TestResult, TestRun

# Tests that pass with the change can only earn it credit, so they get little time without it.
_SPARE_SHARE, _SPARE_SECONDS = 0.05, 1.0


async def run_without_change(
    candidate: Candidate, selected: Tests | None, after: TestRun
) -> tuple[TestRun, bool]:
    """The results, and whether every test has really run, in its place among the others."""
    checks, known = candidate.checks, part_of(candidate.before.tests, selected)
    if candidate.before.is_whole:
        return known, True
    if after.session_failure or (after.found_in_cwd and not known.found_in_cwd):
        return await checks.run_tests(checks.base, None), True

    wanted = {test for test in known.collected if _must_be_compared(test, after)}
    wanted.update(affordable(after, candidate.sides.changed_paths), checks.store.last_failures())
    # If the patch has a branch for a test's own value, it matters whether that test was red.
    reaching = [test for test in after.passed if after.results[test].touched]
    patch, patched, roles = candidate.patch, candidate.patched, candidate.roles
    if await asyncio.to_thread(special_cases, patch, patched, roles, reaching):
        wanted.update(reaching)
    tests = [t for t in known.collected if t in wanted and t not in known.failures]
    ran = TestRun()
    if tests:
        checks.say(f"Running {count(len(tests), 'test')} without the change")
        ran = await checks.base_runner.run(checks.base, SomeTests(tests), Strategy.WARM)

    assumed = {t: after.results.get(t) or TestResult(t, "passed", 0) for t in known.collected}
    run = replace(known, results=assumed | known.results)
    run = run.updated_by(ran.under_ids_of(run))
    # Alone, a test may fail for want of its neighbours, and so make a new failure look old.
    on_both_sides = set(map(family, run.failures)) & set(map(family, after.failures))
    seen = set(map(family, checks.store.failures_on(checks.base.digest)))
    if not on_both_sides <= seen and not after.denied:
        return await checks.run_tests(checks.base, None), True
    return run, len(tests) == len(known.collected)


def _must_be_compared(test: str, after: TestRun) -> bool:
    if test in after.results:
        return after.status(test) != "passed" and test not in after.denied
    return not after.errors and not after.denied  # Those say why it is gone.


def part_of(run: TestRun, selected: Tests | None) -> TestRun:
    if selected is None:
        return run
    named = set(selected)
    results = {t: result for t, result in run.results.items() if t in named or file_of(t) in named}
    collected = [test for test in run.collected if test in named or file_of(test) in named]
    return replace(run, results=results, collected=collected)


def affordable(after: TestRun, edited: set[str]) -> Tests:
    """As many passing tests as cost next to nothing, the nearest to the change first."""

    def distance(result: TestResult) -> tuple[bool, bool, float]:
        return file_of(result.test) not in edited, result.touched is None, result.seconds

    results = [after.results[test] for test in after.passed]
    seconds = max(_SPARE_SECONDS, _SPARE_SHARE * after.seconds)
    if sum(result.seconds for result in results) <= seconds:
        return [result.test for result in results]
    # Any of them may have to pay again for the costliest shared fixture.
    seconds = _SPARE_SHARE * after.seconds - max(result.setup for result in results)
    chosen = []
    for result in sorted(results, key=distance):
        seconds -= result.seconds
        if seconds < 0 or distance(result)[:2] == (True, True):
            break
        chosen.append(result.test)
    return chosen
