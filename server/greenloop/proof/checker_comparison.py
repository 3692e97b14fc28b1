"""Runs every checker but pytest on both sides of a patch, and compares their reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.checkers.checker import Checker, Report
from greenloop.core.access import Need
from greenloop.core.edits import Patch
from greenloop.core.findings import Finding
from greenloop.core.words import headline
from greenloop.proof.checks import Checks
from greenloop.proof.guard import FileRoles
from greenloop.proof.matching import flaky_tests, pair_diagnostics
from greenloop.workspace.diffs import line_mapper
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Sides:
    base: Snapshot
    patched: Snapshot
    tests_only: Snapshot  # This has the patch's tests, but not its source.
    tests_may_change: bool

    @property
    def changed_paths(self) -> set[str]:
        return self.patched.entries.differences(self.base.entries)


def sides_of(patch: Patch, base: Snapshot, roles: FileRoles, tests_may_change: bool) -> Sides:
    tests_only = base.with_edits(e for e in patch.edits if not roles.is_source(e.path))
    return Sides(base, base.with_edits(patch.edits), tests_only, tests_may_change)


@dataclass
class CheckerComparison:
    new: list[Finding] = field(default_factory=list)
    remaining: dict[str, Finding] = field(default_factory=dict)  # By their earlier ids.
    lost: list[Finding] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)  # Tests that went from red to green.
    flaky: list[str] = field(default_factory=list)
    passed: int = 0
    has_migrated: bool = False  # A throwaway database took every migration.
    scopes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    denied: dict[str, tuple[Need, ...]] = field(default_factory=dict)  # By the checker's name.


async def compare_lints(checks: Checks, old: Sequence[Finding], sides: Sides) -> CheckerComparison:
    """Ruff's findings and the custom checks'. These need the tests' sandbox, so they come first."""
    paths = sides.changed_paths
    # Ruff judges each file alone, so it can have news of the patch's files only.
    untouched = {f.id: f for f in old if f.source == "ruff" and f.path not in paths}
    touched = [finding for finding in old if finding.id not in untouched]
    lints = await checks.diagnose(sides.patched, sorted(paths))
    new, remaining = pair_diagnostics(touched, sides.base, lints, sides.patched)
    return CheckerComparison(new, remaining | untouched)


async def compare_checkers(checks: Checks, sides: Sides, total: CheckerComparison) -> None:
    checkers, paths = checks.checkers, sides.changed_paths
    missing = [checker for checker in checkers.missing if any(map(checker.reads, paths))]
    total.notes += (f"{checker} did not run: {checker.missing}" for checker in missing)
    for checker in checkers.installed:
        message = f"The patch changes the check {checker} itself."
        for path in sorted(filter(checker.is_defined_by, paths)):
            total.lost.append(_tampering(checker, checker.name, message, path))
        if not any(map(checker.reads, paths)):
            known = checkers.known(checker, sides.base) or Report()
            total.remaining |= {finding.id: finding for finding in known.findings}
            continue
        checks.say(f"Running {checker}, with and without the change")
        before = Report() if checker.advisory else await checkers.report(checker, sides.base)
        after = await checkers.report(checker, sides.patched)
        if after.findings:  # With none, it does not matter what an advisory checker had before.
            before = await checkers.report(checker, sides.base)
        total.notes += after.notes
        total.has_migrated |= after.has_migrated
        if needs := after.needs or before.needs:
            total.denied[f"The check {checker}"] = needs
            continue
        new = _compare_diagnostics(checker, before, after, sides, total)
        total.new += new
        await _compare_tests(checks, checker, before, after, sides, total)
        if not new:  # A new diagnostic says better why tests are gone.
            total.lost += _lost_tests(checker, before, after)
        total.passed += len(after.passed)
        if not after.notes:
            total.scopes.append(checker.scope(after))


def _compare_diagnostics(
    checker: Checker, before: Report, after: Report, sides: Sides, total: CheckerComparison
) -> list[Finding]:
    """Returns the new ones, and adds the old ones to the total."""
    was, now = ([f for f in r.findings if f.kind == "diagnostic"] for r in (before, after))
    new, remaining = pair_diagnostics(was, sides.base, now, sides.patched)
    if not before.complete:  # It never got to say what else was wrong already.
        new = [finding for finding in new if _is_on_a_new_line(finding, sides)]
    old_crashes = {f.id for f in before.findings if f.kind in ("crash", "collection")}
    for finding in (f for f in after.findings if f.kind in ("crash", "collection")):
        if finding.id in old_crashes:
            why = headline(finding.message)
            total.notes.append(f"{finding.id} fails as a whole, with or without the patch: {why}")
        else:
            new.append(finding)
    if not after.complete or (old_crashes and checker.runs_tests and not after.passed):
        total.remaining |= {f.id: f for f in before.findings if f.kind != "test"}
    total.remaining |= remaining
    return new


def _is_on_a_new_line(finding: Finding, sides: Sides) -> bool:
    now, was = sides.patched.text(finding.path), sides.base.text(finding.path)
    return now != was and line_mapper(now, was)(finding.line) is None


async def _compare_tests(
    checks: Checks,
    checker: Checker,
    before: Report,
    after: Report,
    sides: Sides,
    total: CheckerComparison,
) -> None:
    """No test is blamed or credited before it has ended that way twice on each side."""
    broken = after.failed.keys() & before.passed
    if before.complete:
        broken = after.failed.keys() - before.failed.keys()
    turned_green = after.passed - before.passed
    fixed: set[str] = set()
    flaky: set[str] = set()
    if broken or turned_green:
        again = await checks.checkers.report(checker, sides.patched, anew=True)
        earlier = await checks.checkers.report(checker, sides.base, anew=True)
        flaky.update(flaky_tests(after.statuses, again.statuses))
        flaky.update(flaky_tests(before.statuses, earlier.statuses))
        flaky.update(broken & earlier.failed.keys(), turned_green & earlier.passed)
        flaky &= broken | turned_green
        # A test that the patch's own tests turn green owes nothing to its source.
        without = await checks.checkers.report(checker, sides.tests_only)
        for test in (turned_green & again.passed) - flaky:
            is_red = test in without.failed or not (without.complete or test in without.passed)
            if is_red or (sides.tests_may_change and test in before.failed):
                fixed.add(test)
    for test in before.failed.keys() - fixed:
        how = "passes, but not owing to the change" if test in after.passed else "did not run"
        unmet = Finding(source=checker.name, id=test, kind="unmet", message=f"{test} {how}.")
        total.remaining[test] = after.failed.get(test, unmet)
    total.new += (after.failed[test] for test in sorted(broken - flaky))
    total.fixed += sorted(fixed)
    total.flaky += sorted(flaky)


def _lost_tests(checker: Checker, before: Report, after: Report) -> tuple[Finding, ...]:
    if not after.complete and after.failed.keys() - before.failed.keys():
        return ()  # A test that broke has taken others down with it.
    ran = before.statuses.keys() if after.complete else before.passed
    gone, why = sorted(ran - after.statuses.keys()), "is now skipped or gone"
    return tuple(_tampering(checker, t, f"{t} ran before the patch, and {why}.") for t in gone)


def _tampering(checker: Checker, name: str, message: str, path: str = "") -> Finding:
    return Finding(source=checker.name, id=name, kind="tampering", path=path, message=message)
