"""Finds out whether a patch's suppressions and settings hide anything. If so, they need consent."""

from collections.abc import Sequence
from dataclasses import replace

from greenloop.core.findings import Finding
from greenloop.core.words import some
from greenloop.proof.candidate import Candidate
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import Objection
from greenloop.proof.matching import pair_diagnostics
from greenloop.runner.ids import family
from greenloop.runner.results import TestRun
from greenloop.workspace.snapshot import Snapshot


def hiding_suppressions(
    candidate: Candidate, read: Sequence[Objection], comparison: Comparison
) -> list[Objection]:
    checkers, before = candidate.checks.checkers, candidate.before
    reports = (checkers.known(checker, candidate.sides.base) for checker in checkers.installed)
    earlier = [*before.lints, *before.targets, *(f for r in reports if r for f in r.findings)]
    gone = [finding for finding in earlier if finding.id not in comparison.checkers.remaining]
    found = []
    for each in (o for o in read if o.severity == "note" and o.kind == "suppression"):
        if hidden := [f for f in gone if f.path == each.path and f.code in each.codes]:
            what = f"silences {hidden[0].code}, which was reported before, and leaves its cause"
            found.append(replace(each, what=what, severity="weakening"))
    return found


async def hiding_settings(
    candidate: Candidate, read: Sequence[Objection], comparison: Comparison
) -> list[Objection]:
    """Runs the checks on the patched code under the settings as they were."""
    changes = [each for each in read if each.severity == "note" and each.kind == "settings"]
    if not changes:
        return []
    checks, patched, paths = candidate.checks, candidate.patched, {each.path for each in changes}
    as_before = checks.base.with_edits(e for e in candidate.patch.edits if e.path not in paths)
    checks.say("Running the checks under their old settings")
    old_run = await checks.run_tests(as_before, None)
    new_run = comparison.after
    if comparison.selected is not None:
        new_run = await checks.run_tests(patched, None)
    still_found = {family(each.id) for each in await _findings(candidate, patched, new_run)}
    found = await _findings(candidate, as_before, old_run)
    hidden = [each.id for each in found if family(each.id) not in still_found]
    hidden = [name for name in hidden if name not in comparison.flaky]
    if not hidden:
        return []
    why = f"and the old ones also find {some(hidden)}"
    return [replace(each, what=f"{each.what}, {why}", severity="weakening") for each in changes]


async def _findings(candidate: Candidate, snapshot: Snapshot, tests: TestRun) -> list[Finding]:
    checks, before = candidate.checks, candidate.before
    lints = await checks.lint(snapshot, checks.setup.tree.python_files(snapshot.files()))
    # An advisory finding counts only if the patch adds it, or may have been asked to mend it.
    _, old = pair_diagnostics(before.lints, checks.base, [each.finding for each in lints], snapshot)
    excused = set(old.values()) if before.request.kind == "verify" else set()
    found = [*tests.findings]
    found += (each.finding for each in lints if not (each.advisory and each.finding in excused))
    for checker in checks.checkers.installed:
        found += (await checks.checkers.report(checker, snapshot)).findings
    return found
