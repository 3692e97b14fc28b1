"""Gathers the evidence for a patch: tests that it turned green, and changed lines that ran."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.core.edits import Change, Patch
from greenloop.proof.candidate import Candidate
from greenloop.proof.changes import files
from greenloop.proof.changes.coverage import ChangeCoverage
from greenloop.proof.changes.removals import Removals
from greenloop.proof.changes.scopes import Code
from greenloop.proof.changes.statements import (
    ChangedStatement,
    changed_statements,
    lines_for_some_systems,
)
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import FileRoles, Objection, special_cases
from greenloop.proof.red_to_green import RedToGreen, confirm_red_to_green
from greenloop.runner.ids import Tests
from greenloop.runner.requests import Detail, Recorder, SomeTests
from greenloop.runner.results import TestRun
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.diffs import first_changed_line
from greenloop.workspace.text import source_of


@dataclass(frozen=True)
class Evidence:
    red_to_green: RedToGreen = field(default_factory=RedToGreen)
    tests_ran_change: bool = False  # A new test that passes without the change does not count.
    ran: Sequence[str] = ()  # Changed lines, as file:line.
    not_run: Sequence[str] = ()
    # What a test could show and none does, each after its file.
    untested: Sequence[tuple[str, str]] = ()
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
    candidate: Candidate, comparison: Comparison, extended: Tests
) -> Evidence:
    checks, patch, roles = candidate.checks, candidate.patch, candidate.roles
    patched, diff, after = candidate.patched, comparison.tests, comparison.after
    python, others = _python_and_others(patch, roles)
    coverage = await asyncio.to_thread(_coverage_of, python, others)
    exempt = files.not_for_tests(patch.changes, checks.settings.untested_paths)
    tested = [change for change in python if change.path not in exempt]
    removals = await asyncio.to_thread(Removals, tested, patched, roles, checks.setup.tree)
    turned = await confirm_red_to_green(candidate, comparison, coverage, extended)

    flaky, fixed = {*turned.flaky, *comparison.flaky}, {*turned.fixed}
    passed = [test for test in after.passed if test not in flaky]
    reaching = coverage.add_tests(after, [t for t in passed if t in diff.earlier_ids or t in fixed])
    old_tests = [diff.earlier_ids[test] for test in passed if test in diff.earlier_ids]
    unvouched = await _never_ran_before(checks, removals.called_unnamed, old_tests)
    tests_ran_change = coverage.has_any or len(unvouched) < len(removals.called_unnamed)
    reaching += coverage.add_tests(after, [test for test in diff.added if test not in fixed])

    not_run = [each for each in coverage.not_run if each.code.path not in exempt]
    codes = dict.fromkeys(each.outermost for each in not_run)
    unentered = [code for code in codes if not coverage.was_entered(code)]
    untested = [(code.path, str(code)) for code in unentered]
    lacking = [(c.path, c.line) for c in unentered] or [(s.code.path, s.line) for s in not_run]
    elsewhere = {path: lines_for_some_systems(patched.text(path)) for path in dict(lacking)}
    untested += [(code.path, f"the removed {code}") for code in unvouched]

    unread = [change for change in others if change.path not in coverage.read]
    checked = {c.path for c in unread if any(k.reads(c.path) for k in checks.checkers.installed)}
    checked = {path for path in checked if not path.endswith(".py")}  # These do not parse.
    programs = [c.path for c in unread if files.is_a_program(c) and c.path not in exempt]
    untested += [(path, path) for path in programs if path not in checked]
    exempted = exempt & {each.code.path for each in coverage.not_run}
    applied = files.migrations_in(python) if comparison.checkers.has_migrated else set()
    not_covered = {change.path for change in unread} - checked - set(programs)
    not_covered.update(exempted - applied, checks.checkout.shared if checks.checkout else ())

    changes = len({each.outermost for each in coverage.statements}) + len(removals.called_unnamed)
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
        not_covered=sorted(not_covered),
        applied=sorted(applied & exempted),
        reaching=reaching,
        special_cases=await asyncio.to_thread(special_cases, patch, patched, roles, turned.fixed),
    )


def probes_for(patch: Patch, roles: FileRoles) -> Recorder | None:
    return _coverage_of(*_python_and_others(patch, roles)).probes


def _python_and_others(patch: Patch, roles: FileRoles) -> tuple[list[Change], list[Change]]:
    source = [change for change in patch.changes if roles.is_source(change.path)]
    python = [change for change in source if files.is_python(change)]
    return python, [change for change in source if change not in python]


def _coverage_of(python: Sequence[Change], others: Sequence[Change]) -> ChangeCoverage:
    found = []
    for change in (each for each in python if each.after is not None):
        found += changed_statements(change.path, source_of(change.before), source_of(change.after))
    found.sort(key=lambda each: (each.code.path, each.line))
    return ChangeCoverage(found, (c.path for c in others if files.can_be_proven_by_reading(c)))


async def _never_ran_before(checks: Checks, removed: Sequence[Code], tests: Tests) -> list[Code]:
    """If tests ran a function, and still pass now that it is gone, they have judged its loss."""
    entries = [ChangedStatement(code, code.line, frozenset(), code) for code in removed]
    coverage = ChangeCoverage(entries, ())

    def has_seen_enough(run: TestRun) -> bool:
        latest = next(reversed(run.results.values()), None)
        if latest and latest.status == "passed":
            coverage.add_tests(run, [latest.test])
        return not coverage.not_run

    if removed and tests:
        checks.say("Finding out whether the tests ran what is removed")
        request = SomeTests(tests, recorder=coverage.probes, detail=Detail.BRIEF)
        supervision = Supervision(stop_when=has_seen_enough)
        await checks.base_runner.run(checks.base, request, supervision=supervision)
    return [each.code for each in coverage.not_run]
