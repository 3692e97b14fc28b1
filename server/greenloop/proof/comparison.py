"""Runs the checks with a patch, and sets the results against those without it."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenloop.core.findings import TESTS, Finding
from greenloop.core.words import count
from greenloop.proof.candidate import Candidate
from greenloop.proof.checker_comparison import CheckerComparison, compare_checkers, compare_lints
from greenloop.proof.checks import end
from greenloop.proof.matching import Successor, TestDiff, compare_tests
from greenloop.proof.without_change import part_of, run_without_change
from greenloop.runner.ids import Tests, covers, family, file_of, is_conftest
from greenloop.runner.requests import Recorder, SomeTests
from greenloop.runner.results import TestRun


@dataclass
class Comparison:
    """What the checks gave on both sides. Tests that run again correct it in place."""

    before: TestRun = field(default_factory=TestRun)  # Only the tests that were selected.
    after: TestRun = field(default_factory=TestRun)
    tests: TestDiff = field(default_factory=TestDiff)
    match: Callable[[TestRun, TestRun], TestDiff] = compare_tests  # It gave `tests`.
    checkers: CheckerComparison = field(default_factory=CheckerComparison)
    selected: Tests | None = None  # None is the whole suite.
    total: int = 0  # The tests of the whole suite.
    scope: str = ""
    is_whole_before: bool = True  # If not, most tests are only taken to have passed before.
    flaky: list[str] = field(default_factory=list)
    order_dependent: Sequence[str] = ()
    # Tests that ran before and no longer do, and checks that the patch changes.
    lost: list[Finding] = field(default_factory=list)
    allowed_losses: list[Finding] = field(default_factory=list)

    @property
    def regressions(self) -> list[Finding]:
        return [*self.lost, *self.tests.broken, *self.checkers.new]

    @property
    def old_failures(self) -> list[Finding]:
        return [each for each in self.tests.old if each.id not in self.flaky]

    def not_passing(self, names: Tests) -> list[Finding]:
        renamed = {was: now for now, was in self.tests.earlier_ids.items()}
        return not_passing(self.after, [renamed.get(name, name) for name in names])


def not_passing(run: TestRun, names: Tests) -> list[Finding]:
    """Why these tests cannot be said to pass. A name may be a test, a class or a file."""
    unmet: dict[str, Finding] = {}
    passed = run.passed
    for name in names:
        if run.status(name) == "passed" or name in run.denied:
            continue
        if name == TESTS or is_conftest(name):  # Then nothing at all could run.
            name = "."
        failing = [f for f in run.findings if covers(name, f.id)]
        failing += [f for f in run.errors.values() if covers(f.id, name) or not run.results]
        if not failing and not run.denied and not any(covers(name, test) for test in passed):
            how = "was skipped" if any(covers(name, t) for t in run.results) else "does not exist"
            failing = [Finding(source=TESTS, id=name, kind="unmet", message=f"{name} {how}.")]
        unmet.update((finding.id, finding) for finding in failing)
    return list(unmet.values())


async def run_both_sides(
    candidate: Candidate, successor: Successor, probes: Recorder | None
) -> Comparison:
    """One whole run with the change, and the checkers on both sides."""
    checks, sides = candidate.checks, candidate.sides
    checkers = await compare_lints(checks, candidate.before.lints, sides)
    testing = asyncio.create_task(_run_with_change(candidate, probes))
    try:
        if not checks.is_isolated:  # Another language's tests may use the same database.
            await asyncio.wait([testing])
        await compare_checkers(checks, sides, checkers)
        after, selected = await testing
    finally:
        await end(testing)
    before, is_whole_before = await run_without_change(candidate, selected, after)
    before, total = part_of(before, selected), len(candidate.before.tests.collected)
    steady_ids = await _steady_ids(candidate, before, after)
    match = functools.partial(
        compare_tests, successor=successor, steady_ids=steady_ids, edited=sides.changed_paths
    )

    tested = f"the whole suite, {count(len(after.results), 'test')}"
    if selected is not None:
        tested = f"{len(after.results):,} likely of {count(total, 'test')}"
    scopes = [f"{tested}, in a fresh process"] if after.results or not checkers.scopes else []
    return Comparison(
        before=before,
        after=after,
        tests=match(before, after),
        match=match,
        checkers=checkers,
        selected=selected,
        total=total,
        scope="; ".join([*scopes, *checkers.scopes]),
        is_whole_before=is_whole_before,
        flaky=list(checkers.flaky),
    )


async def _run_with_change(
    candidate: Candidate, probes: Recorder | None
) -> tuple[TestRun, Tests | None]:
    """The run and its selection. If no test is known to be likely, the whole suite runs."""
    checks, patched = candidate.checks, candidate.patched
    if checks.settings.proof == "affected" and checks.hints and not candidate.request.require_green:
        likely = await asyncio.to_thread(checks.hints.likely_to_break, patched)
        run = await checks.run_tests(patched, likely, probes)
        is_newly_skipped = any(map(candidate.before.tests.has_run, run.skipped))
        if likely and not (run.ended_badly or is_newly_skipped):  # A selection can cause either.
            return run, likely
    return await checks.run_tests(patched, None, probes), None


async def _steady_ids(candidate: Candidate, before: TestRun, after: TestRun) -> set[str]:
    """Of the tests with an id that is gone, those that would have had it in any run of the base.

    In a file that the patch edits, it is for the guard to say whether the cases are the same.
    """
    checks, edited = candidate.checks, candidate.sides.changed_paths
    gone = [t for t in before.results if t not in after.results and t != family(t)]
    gone = [test for test in gone if file_of(test) not in edited]
    if not gone:
        return set()
    collected = set((await checks.base_runner.run(checks.base, SomeTests(()))).collected)
    changing = {family(test) for test in gone if test not in collected}
    return set(map(family, gone)) - changing
