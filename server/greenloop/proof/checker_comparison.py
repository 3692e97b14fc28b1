"""Runs the other checkers on both sides of a patch, and sets their reports against each other."""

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


@dataclass(frozen=True)
class CheckerComparison:
    new: tuple[Finding, ...] = ()
    lost: tuple[Finding, ...] = ()
    remaining: dict[str, Finding] = field(default_factory=dict)  # By their earlier ids.
    fixed: tuple[str, ...] = ()  # Tests that went from red to green.
    flaky: tuple[str, ...] = ()
    passed: int = 0
    migrations_applied: int = 0  # By so many checkers, to a throwaway database.
    scopes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    denied: tuple[tuple[str, tuple[Need, ...]], ...] = ()  # By the checker's name.

    def __add__(self, other: "CheckerComparison") -> "CheckerComparison":
        sums = {k: value + vars(other)[k] for k, value in vars(self).items() if k != "remaining"}
        return CheckerComparison(**sums, remaining=self.remaining | other.remaining)


async def compare_checkers(checks: Checks, sides: Sides) -> CheckerComparison:
    checkers, paths = checks.checkers, sides.changed_paths
    missing = [checker for checker in checkers.missing if any(map(checker.reads, paths))]
    total = CheckerComparison(notes=tuple(f"{c} did not run: {c.missing}" for c in missing))
    for checker in checkers.installed:
        message = f"The patch changes the check {checker} itself."
        for path in sorted(filter(checker.is_defined_by, paths)):
            total += CheckerComparison(lost=(_tampering(checker, checker.name, message, path),))
        if not any(map(checker.reads, paths)):
            known = checkers.known(checker, sides.base) or Report()
            total += CheckerComparison(remaining={f.id: f for f in known.findings})
            continue
        checks.say(f"Running {checker}, with and without the change")
        before = Report() if checker.advisory else await checkers.report(checker, sides.base)
        after = await checkers.report(checker, sides.patched)
        if after.findings:  # With none, it does not matter what an advisory checker had before.
            before = await checkers.report(checker, sides.base)
        total += CheckerComparison(notes=after.notes, migrations_applied=after.has_migrated)
        if needs := after.needs or before.needs:
            total += CheckerComparison(denied=((f"The check {checker}", needs),))
            continue
        diagnostics = _compare_diagnostics(checker, before, after, sides)
        total += diagnostics
        total += await _compare_tests(checks, checker, before, after, sides)
        # A new diagnostic says better why tests are gone.
        lost = () if diagnostics.new else _lost_tests(checker, before, after)
        scopes = () if after.notes else (checker.scope(after),)
        total += CheckerComparison(lost=lost, passed=len(after.passed), scopes=scopes)
    return total


def _compare_diagnostics(
    checker: Checker, before: Report, after: Report, sides: Sides
) -> CheckerComparison:
    was, now = ([f for f in r.findings if f.kind == "diagnostic"] for r in (before, after))
    new, remaining = pair_diagnostics(was, sides.base, now, sides.patched)
    if not before.complete:  # It never got to say what else was wrong already.
        new = [finding for finding in new if _is_on_a_new_line(finding, sides)]
    old_crashes = {f.id for f in before.findings if f.kind in ("crash", "collection")}
    notes = []
    for finding in (f for f in after.findings if f.kind in ("crash", "collection")):
        if finding.id in old_crashes:
            why = headline(finding.message)
            notes.append(f"{finding.id} fails as a whole, with or without the patch: {why}")
        else:
            new.append(finding)
    if not after.complete or (old_crashes and checker.runs_tests and not after.passed):
        remaining = {f.id: f for f in before.findings if f.kind != "test"} | remaining
    return CheckerComparison(new=tuple(new), remaining=remaining, notes=tuple(notes))


def _is_on_a_new_line(finding: Finding, sides: Sides) -> bool:
    now, was = sides.patched.text(finding.path), sides.base.text(finding.path)
    return now != was and line_mapper(now, was)(finding.line) is None


async def _compare_tests(
    checks: Checks, checker: Checker, before: Report, after: Report, sides: Sides
) -> CheckerComparison:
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
    remaining = {}
    for test in before.failed.keys() - fixed:
        how = "passes, but not owing to the change" if test in after.passed else "did not run"
        unmet = Finding(source=checker.name, id=test, kind="unmet", message=f"{test} {how}.")
        remaining[test] = after.failed.get(test, unmet)
    new = tuple(after.failed[test] for test in sorted(broken - flaky))
    return CheckerComparison(new, (), remaining, tuple(sorted(fixed)), tuple(sorted(flaky)))


def _lost_tests(checker: Checker, before: Report, after: Report) -> tuple[Finding, ...]:
    if not after.complete and after.failed.keys() - before.failed.keys():
        return ()  # A test that broke has taken others down with it.
    ran = before.statuses.keys() if after.complete else before.passed
    gone, why = sorted(ran - after.statuses.keys()), "is now skipped or gone"
    return tuple(_tampering(checker, t, f"{t} ran before the patch, and {why}.") for t in gone)


def _tampering(checker: Checker, name: str, message: str, path: str = "") -> Finding:
    return Finding(source=checker.name, id=name, kind="tampering", path=path, message=message)
