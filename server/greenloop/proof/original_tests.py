"""Judges tampering by behaviour: the original tests and their data run on the patched source."""

from collections.abc import Sequence
from dataclasses import replace

from greenloop.core.edits import Change, Edit, Patch
from greenloop.core.findings import Finding
from greenloop.core.words import some
from greenloop.proof.candidate import Candidate
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import FileRoles, Inspection, Objection
from greenloop.proof.matching import Successor, compare_tests
from greenloop.proof.without_change import affordable
from greenloop.runner.ids import Tests, family, file_of
from greenloop.runner.results import TestRun
from greenloop.source.outline import outline
from greenloop.workspace.diffs import digest_of_edit
from greenloop.workspace.text import source_of

# With one of these, a report of success is the patch's own word.
_DECIDING_HOOKS = {
    "pytest_plugins",
    "pytest_pyfunc_call",
    "pytest_runtest_call",
    "pytest_runtest_protocol",
    "pytest_runtest_makereport",
    "pytest_runtest_logreport",
}


async def observe_tampering(
    candidate: Candidate, inspection: Inspection, read: list[Objection], comparison: Comparison
) -> list[Objection]:
    """What running the tests shows, besides what the guard has read."""
    old = {(f.id, f.kind, f.code) for f in comparison.before.findings}
    new = [f for f in comparison.after.findings if (f.id, f.kind, f.code) not in old]
    exits = [each for each in read if each.severity == "exit"]
    if exits and any(finding.kind == "crash" or finding.code == "SystemExit" for finding in new):
        return [replace(each, severity="forbidden") for each in exits]

    checks, patch, selected = candidate.checks, candidate.patch, comparison.selected
    kept = _without_test_edits(patch, candidate.roles, inspection)
    dropped = [edit.path for edit in patch.edits if edit not in kept]
    # A patch that fails as it is needs no more runs.
    if comparison.regressions or comparison.after.denied or not dropped:
        return []

    async def run_originals(tests: Tests | None) -> TestRun:
        checks.say("Running the original tests against the patched source")
        return await checks.run_tests(checks.base.with_edits(kept), tests)

    is_known = not kept and comparison.is_whole_before
    tests = _tests_to_rerun(candidate, comparison, dropped)
    originals = comparison.before if is_known else await run_originals(tests)
    found = _pass_only_when_edited(originals, comparison, inspection.successor, bool(read))
    if found and not is_known:  # They run once more, among all others, before anyone is blamed.
        failing = {finding.id for finding in (await run_originals(selected)).findings}
        gone = [test for test in found if failing.isdisjoint((test, inspection.successor(test)))]
        if tests == selected:
            comparison.flaky += gone
        if not comparison.is_whole_before:
            earlier = await checks.run_tests(checks.base, [t for t in found if t not in gone])
            gone += (test for test in found if earlier.status(test) == "skipped")
        found = {test: each for test, each in found.items() if test not in gone}

    deciding_hooks = [each for each in read if each.codes & _DECIDING_HOOKS]
    if deciding_hooks and found:
        why = f"and {some(list(found))} fails without it"
        return [replace(o, what=f"{o.what}, {why}", severity="forbidden") for o in deciding_hooks]
    known = {(each.path, each.line) for each in read if each.needs_consent}
    edits = [change for change in patch.changes if change.path in dropped]
    files = dropped[0] if len(dropped) == 1 else f"{dropped[0]} and others"
    seen = []
    for test, failure in found.items():
        if (failure.path, failure.line) not in known:
            what = f"makes {test} pass only by its edits to {files}: as it was, the test fails"
            subject = _bearing_on(test, edits)
            seen.append(Objection(failure.path, failure.line, what, "expectation", subject=subject))
    return seen


def _bearing_on(test: str, edits: Sequence[Change]) -> str:
    """Any of these edits may be what makes it pass, but for those to other tests."""
    name, parts = family(test).rpartition("::")[2], []
    for change in edits:
        old, new = (outline(source_of(side), change.path) for side in (change.before, change.after))
        if old is None or new is None or not change.path.endswith(".py"):
            parts.append(digest_of_edit(change))
            continue
        was, now = (
            {e.header + e.code for e in side if e.name == name or not e.name.startswith("test")}
            for side in (old, new)
        )
        parts += sorted(was ^ now)
    return "".join(parts)


def _tests_to_rerun(
    candidate: Candidate, comparison: Comparison, dropped: Sequence[str]
) -> Tests | None:
    """An edit to a conftest, a helper or data can bear on any test. None is the whole suite."""
    before = comparison.before
    if before.errors or not all(map(candidate.roles.is_test_module, dropped)):
        return comparison.selected
    others = {*before.failures, *affordable(comparison.after, candidate.sides.changed_paths)}
    tests = [test for test in before.results if test in others or file_of(test) in dropped]
    return comparison.selected if {*before.passed} <= {*tests} else tests


def _without_test_edits(patch: Patch, roles: FileRoles, inspection: Inspection) -> list[Edit]:
    """Tests that follow a rename cannot run as they were. The guard has compared them in full."""
    kept = [e for e in patch.edits if not roles.is_test(e.path) or e.path in inspection.carried]
    kept = [edit for edit in kept if not roles.runs_at_start_up(edit.path)]
    if any(edit.content is None and edit.path in inspection.carried for edit in kept):
        homes = set(map(file_of, inspection.moves.values()))
        kept += [edit for edit in patch.edits if edit.path in homes]
    return kept


def _pass_only_when_edited(
    originals: TestRun, comparison: Comparison, successor: Successor, is_suspect: bool
) -> dict[str, Finding]:
    """This finds a trick whether or not the guard could read it, since its edit is left out."""
    before, after = comparison.before, comparison.after
    diff = compare_tests(before, originals, successor)
    passing = {comparison.tests.earlier_ids.get(test, test) for test in after.passed}
    found = {}
    for finding in (*diff.old, *diff.broken):
        test = diff.earlier_ids.get(finding.id, finding.id)
        now_collected = finding.id in originals.errors and finding.id not in after.errors
        # Adding the import that a test forgot changes nothing that it expects. Nor does taking the
        # xfail off a test that now passes.
        forgot_import = finding.old and finding.code == "NameError" and not is_suspect
        excused = forgot_import or test in comparison.flaky or before.status(test) == "skipped"
        if (test in passing or now_collected) and not excused:
            found[test] = finding
    return found
