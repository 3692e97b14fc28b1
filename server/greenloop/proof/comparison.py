"""Runs the checks with a patch, and sets the results against those without it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from greenloop.core.edits import Patch
from greenloop.core.findings import TESTS, Finding
from greenloop.core.words import count
from greenloop.proof.baseline import Before
from greenloop.proof.checker_comparison import CheckerComparison, Sides, compare_checkers
from greenloop.proof.checks import Checks
from greenloop.proof.guard import Inspection
from greenloop.proof.matching import Successor, TestDiff, compare_tests, pair_diagnostics
from greenloop.proof.permissions import Permissions
from greenloop.proof.without_change import run_without_change
from greenloop.runner.ids import covers, family, file_of, is_conftest
from greenloop.runner.requests import Recorder, SomeTests
from greenloop.runner.results import TestRun


@dataclass(frozen=True)
class BothSides:
    """What the checks gave, without the patch and with it."""

    before: TestRun = field(default_factory=TestRun)  # Only the tests that were selected.
    after: TestRun = field(default_factory=TestRun)
    selected: Sequence[str] | None = None  # None is the whole suite.
    new_lints: Sequence[Finding] = ()
    remaining_lints: Mapping[str, Finding] = field(default_factory=dict)  # By their earlier ids.
    checkers: CheckerComparison = field(default_factory=CheckerComparison)
    scope: str = ""
    total: int = 0  # The tests of the whole suite.
    steady_ids: frozenset[str] = frozenset()  # Test functions whose ids are the same in every run.
    edited: frozenset[str] = frozenset()
    is_whole_before: bool = True  # If not, most tests are only taken to have passed before.
    is_probed: bool = False

    def compare(self, successor: Successor) -> TestDiff:
        return compare_tests(self.before, self.after, successor, self.steady_ids, self.edited)


@dataclass(frozen=True)
class Comparison:
    runs: BothSides = field(default_factory=BothSides)
    tests: TestDiff = field(default_factory=TestDiff)
    flaky: Sequence[str] = ()
    order_dependent: Sequence[str] = ()
    # Tests that ran before and no longer do, and checks that the patch changes.
    lost: Sequence[Finding] = ()
    allowed_losses: Sequence[Finding] = ()

    @property
    def regressions(self) -> list[Finding]:
        return [*self.lost, *self.tests.broken, *self.runs.new_lints, *self.runs.checkers.new]

    @property
    def remaining(self) -> dict[str, Finding]:
        """What the checkers found before the patch and still find, by its earlier id."""
        return {**self.runs.remaining_lints, **self.runs.checkers.remaining}

    def not_passing(self, names: Sequence[str]) -> list[Finding]:
        renamed = {was: now for now, was in self.tests.earlier_ids.items()}
        return not_passing(self.runs.after, [renamed.get(name, name) for name in names])


def not_passing(run: TestRun, names: Sequence[str]) -> list[Finding]:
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


async def compare_lints(
    checks: Checks, before: Before, sides: Sides
) -> tuple[list[Finding], dict[str, Finding]]:
    """The new findings, and the old ones that remain, by their earlier ids."""
    paths = sides.changed_paths
    # Ruff judges each file alone, so it can have news of the patch's files only.
    untouched = {f.id: f for f in before.lints if f.source == "ruff" and f.path not in paths}
    old_lints = [finding for finding in before.lints if finding.id not in untouched]
    lints = await checks.diagnose(sides.patched, checks.setup.tree.python_files(sorted(paths)))
    new, remaining = pair_diagnostics(old_lints, sides.base, lints, sides.patched)
    return new, remaining | untouched


async def run_both_sides(
    checks: Checks, before: Before, patch: Patch, sides: Sides, probes: Recorder | None
) -> BothSides:
    """One whole run with the change, and the checkers on both sides."""
    paths, selected = sides.changed_paths, await _select_tests(checks, before, sides)

    async def run_tests() -> tuple[TestRun, Sequence[str] | None]:
        after = await checks.run_changed(sides.patched, selected, probes)
        is_newly_skipped = any(map(before.tests.has_run, after.skipped))
        if selected and (after.ended_badly or is_newly_skipped):  # The selection may be at fault.
            return await checks.run_changed(sides.patched, None, probes), None
        return after, selected

    new_lints, remaining = await compare_lints(checks, before, sides)
    testing = asyncio.create_task(run_tests())
    try:
        if not checks.is_isolated:  # Another language's tests may use the same database.
            await asyncio.wait([testing])
        checkers = await compare_checkers(checks, sides)
        after, selected = await testing
    finally:
        testing.cancel()
        await asyncio.gather(testing, return_exceptions=True)
    known = part_of(before.tests, selected)
    earlier, is_whole = await run_without_change(
        checks, replace(before, tests=known), patch, sides, after
    )
    earlier, total = part_of(earlier, selected), len(before.tests.collected)

    if selected is None:
        tested = f"the whole suite, {count(len(after.results), 'test')}"
    else:
        tested = f"{len(after.results):,} likely of {count(total, 'test')}"
    scopes = list(checkers.scopes)
    if after.results or not scopes:
        scopes.insert(0, f"{tested}, in a fresh process")
    return BothSides(
        before=earlier,
        after=after,
        selected=selected,
        new_lints=new_lints,
        remaining_lints=remaining,
        checkers=checkers,
        scope="; ".join(scopes),
        total=total,
        steady_ids=await _steady_ids(checks, earlier, after, paths),
        edited=frozenset(paths),
        is_whole_before=is_whole,
        is_probed=probes is not None,
    )


async def _steady_ids(
    checks: Checks, before: TestRun, after: TestRun, edited: set[str]
) -> frozenset[str]:
    """Of the tests with an id that is gone, those that would have had it in any run of the base.

    In a file that the patch edits, it is for the guard to say whether the cases are the same.
    """
    gone = [t for t in before.results if t not in after.results and t != family(t)]
    gone = [test for test in gone if file_of(test) not in edited]
    if not gone:
        return frozenset()
    collected = set((await checks.base_runner.run(checks.base, SomeTests(()))).collected)
    changing = {family(test) for test in gone if test not in collected}
    return frozenset(map(family, gone)) - changing


async def _select_tests(checks: Checks, before: Before, sides: Sides) -> Sequence[str] | None:
    """None is the whole suite, which is also the answer whenever no test is known to be likely."""
    if checks.settings.proof != "affected" or checks.hints is None or before.request.require_green:
        return None
    return await asyncio.to_thread(checks.hints.likely_to_break, sides.patched) or None


def part_of(run: TestRun, selected: Sequence[str] | None) -> TestRun:
    if selected is None:
        return run
    named = set(selected)
    results = {t: result for t, result in run.results.items() if t in named or file_of(t) in named}
    collected = [test for test in run.collected if test in named or file_of(test) in named]
    return replace(run, results=results, collected=collected)


def compare(runs: BothSides, inspection: Inspection) -> Comparison:
    return Comparison(runs, runs.compare(inspection.successor), runs.checkers.flaky)


def with_losses(
    comparison: Comparison, inspection: Inspection, permissions: Permissions
) -> Comparison:
    """Sorts the lost tests by whether the user lets them go."""
    losses = [*comparison.tests.lost, *comparison.runs.checkers.lost]
    lost, allowed = [], []
    for loss in permissions.with_consents(losses, inspection.objections):
        if loss.consent and permissions.request.allows(loss.consent):
            allowed.append(loss)
        else:
            lost.append(loss)
    return replace(comparison, lost=lost, allowed_losses=allowed)
