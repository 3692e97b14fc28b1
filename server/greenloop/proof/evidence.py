"""Gathers the evidence for a patch: tests that it turned green, and changed lines that ran."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from greenloop.core.edits import Change, Patch
from greenloop.proof.changes import files
from greenloop.proof.changes.coverage import ChangeCoverage
from greenloop.proof.changes.removals import RemovalFinder, Removals
from greenloop.proof.changes.statements import (
    ChangedStatement,
    Code,
    changed_statements,
    lines_for_some_systems,
)
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import FileRoles, Objection, special_cases
from greenloop.proof.red_to_green import RedToGreen, confirm_red_to_green
from greenloop.runner.ids import Tests
from greenloop.runner.requests import Detail, Recorder, SomeTests
from greenloop.runner.results import TestRun
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.diffs import first_changed_line
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of


@dataclass(frozen=True)
class Untested:
    """Something that a test could show, and none does."""

    path: str
    name: str


@dataclass(frozen=True)
class Evidence:
    red_to_green: RedToGreen = field(default_factory=RedToGreen)
    tests_ran_change: bool = False  # A new test that passes without the change does not count.
    ran: Sequence[str] = ()  # Changed lines, as file:line.
    not_run: Sequence[str] = ()
    untested: Sequence[Untested] = ()
    a_test_would_help: bool = False  # Some of that is Python that could run on this system.
    is_one_change: bool = False  # So whatever has turned green owes that to it.
    other_programs: Sequence[str] = ()  # Code in another language, which some checker reads.
    still_used: Sequence[str] = ()  # Names that are gone.
    public_names_gone: Sequence[str] = ()
    not_covered: Sequence[str] = ()  # Files that no test and no checker has looked at.
    applied: Sequence[str] = ()  # Migrations that only a throwaway database has judged.
    reaching: Sequence[str] = ()  # Some tests that ran a change, and then some that came near one.
    special_cases: Sequence[Objection] = ()  # New branches that fit a fixed test too well.

    @property
    def has_nothing_to_show(self) -> bool:
        return not (self.ran or self.not_run or self.untested or self.other_programs)


async def gather_evidence(
    checks: Checks,
    roles: FileRoles,
    patch: Patch,
    sides: Sides,
    comparison: Comparison,
    extended: Sequence[str],
) -> Evidence:
    python, others = _python_and_others(patch, roles)
    statements = await asyncio.to_thread(_changed_statements, python)
    exempt = files.not_for_tests(patch.changes, checks.settings.untested_paths)
    tested = [change for change in python if change.path not in exempt]
    removals = await asyncio.to_thread(_removals, checks, roles, sides.patched, tested)
    coverage = ChangeCoverage(statements, _readable(others))

    turned = await confirm_red_to_green(checks, sides, comparison, coverage, extended)
    diff, after = comparison.tests, comparison.runs.after
    flaky, fixed = {*turned.flaky, *comparison.flaky}, {*turned.fixed}
    passed = [test for test in after.passed if test not in flaky]
    old_tests = [test for test in passed if test in diff.earlier_ids]
    reaching = _take_hits(
        coverage, after, [t for t in passed if t in diff.earlier_ids or t in fixed]
    )
    unvouched = await _never_ran_before(
        checks, removals.called_unnamed, old_tests, diff.earlier_ids
    )
    tests_ran_change = coverage.has_any or len(unvouched) < len(removals.called_unnamed)
    reaching += _take_hits(coverage, after, [test for test in diff.added if test not in fixed])

    special: list[Objection] = []
    with contextlib.suppress(RecursionError):  # The guard has reported that already.
        special = await asyncio.to_thread(special_cases, patch, sides.patched, roles, turned.fixed)

    not_run = [each for each in coverage.not_run if each.code.path not in exempt]
    codes = dict.fromkeys(each.outermost for each in not_run)
    unentered = [code for code in codes if not coverage.was_entered(code)]
    untested = [Untested(code.path, str(code)) for code in unentered]
    lacking = [(c.path, c.line) for c in unentered] or [(s.code.path, s.line) for s in not_run]
    elsewhere = {path: lines_for_some_systems(sides.patched.text(path)) for path in dict(lacking)}
    untested += [Untested(code.path, f"the removed {code}") for code in unvouched]

    unread = [change for change in others if change.path not in coverage.read]
    checked = {c.path for c in unread if any(k.reads(c.path) for k in checks.checkers.installed)}
    checked = {path for path in checked if not path.endswith(".py")}  # These do not parse.
    programs = [c.path for c in unread if files.is_a_program(c.path, _content(c))]
    programs = [path for path in programs if path not in exempt]
    untested += [Untested(path, path) for path in programs if path not in checked]
    exempted = exempt & {each.code.path for each in coverage.not_run}
    applied = files.migrations_in(python) if comparison.runs.checkers.migrations_applied else set()
    not_covered = ({change.path for change in unread} - checked - set(programs)) | (
        exempted - applied
    )

    changes = len({each.outermost for each in statements}) + len(removals.called_unnamed)
    read = (change for change in patch.changes if change.path in coverage.read)
    ran = [*map(str, coverage.ran), *(f"{each.path}:{first_changed_line(each)}" for each in read)]
    unrun_lines = dict.fromkeys(map(str, not_run))
    return Evidence(
        red_to_green=turned,
        tests_ran_change=tests_ran_change,
        ran=[line for line in dict.fromkeys(ran) if line not in unrun_lines],
        not_run=list(unrun_lines),
        untested=untested,
        a_test_would_help=bool(unvouched) or any(n not in elsewhere[path] for path, n in lacking),
        is_one_change=changes + len(others) == 1,
        other_programs=[path for path in programs if path in checked],
        still_used=removals.still_used,
        public_names_gone=removals.public,
        not_covered=sorted({*not_covered, *(checks.checkout.shared if checks.checkout else ())}),
        applied=sorted(applied & exempted),
        reaching=reaching,
        special_cases=special,
    )


def probes_for(patch: Patch, roles: FileRoles) -> Recorder | None:
    python, others = _python_and_others(patch, roles)
    return ChangeCoverage(_changed_statements(python), _readable(others)).probes


def _python_and_others(patch: Patch, roles: FileRoles) -> tuple[list[Change], list[Change]]:
    source = [change for change in patch.changes if roles.is_source(change.path)]
    python = [change for change in source if files.is_python(change)]
    return python, [change for change in source if change not in python]


def _readable(changes: Sequence[Change]) -> list[str]:
    return [c.path for c in changes if files.can_be_proven_by_reading(c.path, _content(c))]


def _content(change: Change) -> bytes:
    return change.after or change.before or b""


def _changed_statements(changes: Sequence[Change]) -> list[ChangedStatement]:
    found = []
    for change in (each for each in changes if each.after is not None):
        found += changed_statements(change.path, source_of(change.before), source_of(change.after))
    return sorted(found, key=lambda each: (each.code.path, each.line))


def _removals(
    checks: Checks, roles: FileRoles, patched: Snapshot, changes: Sequence[Change]
) -> Removals:
    paths = [path for path in patched.files() if not checks.setup.tree.is_ignored(path)]
    finder = RemovalFinder(patched, roles, paths)
    for change in changes:
        if change.before is not None:
            with contextlib.suppress(RecursionError):  # The guard has reported that already.
                finder.add(change)
    return finder.found


async def _never_ran_before(
    checks: Checks, removed: Sequence[Code], tests: Tests, earlier_ids: Mapping[str, str]
) -> list[Code]:
    """If tests ran a function, and still pass now that it is gone, they have judged its loss."""
    entries = [ChangedStatement(code, code.line, frozenset(), code) for code in removed]
    coverage = ChangeCoverage(entries, ())

    def has_seen_enough(run: TestRun) -> bool:
        latest = next(reversed(run.results.values()), None)
        if latest and latest.status == "passed":
            _take_hits(coverage, run, [latest.test])
        return coverage.is_complete

    if removed and tests:
        checks.say("Finding out whether the tests ran what is removed")
        earlier = [earlier_ids[test] for test in tests]
        request = SomeTests(earlier, recorder=coverage.probes, detail=Detail.BRIEF)
        supervision = Supervision(stop_when=has_seen_enough)
        await checks.base_runner.run(checks.base, request, supervision=supervision)
    return [each.code for each in coverage.not_run]


def _take_hits(coverage: ChangeCoverage, run: TestRun, passed: Tests) -> list[str]:
    """Returns some tests that ran a change, and then those that came near one."""
    reaching: list[str] = []
    for test in passed:
        if touched := run.results[test].touched:
            waiting = len(coverage.not_run)
            coverage.add(touched)
            if len(coverage.not_run) < waiting:  # It ran the change itself, so it is the best lead.
                reaching.insert(0, test)
            elif coverage.is_entered_by(touched):
                reaching.append(test)
    if passed:  # An import counts once a test has passed.
        coverage.add(run.imports)
    return reaching
