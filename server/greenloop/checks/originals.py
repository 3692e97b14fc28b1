"""Judges by behaviour: the original tests, fixtures and data, run against the patched source."""

from greenloop.checks.compare import compare_tests
from greenloop.checks.guard import Deed, Reading, Roles
from greenloop.checks.lab import Lab
from greenloop.checks.suite import Suite, file_of
from greenloop.checks.trial import Trial, run_patched
from greenloop.core.edits import Edit, Patch


async def original_verdict(
    lab: Lab, patch: Patch, trial: Trial, roles: Roles, reading: Reading
) -> list[Deed]:
    """A deed for each test that passes only thanks to the patch's edits among the tests.

    Whatever trick did it, and whether or not the guard could read it, it is left out here.
    """
    # Tests that follow a rename cannot run as they were; the guard has compared them in full.
    kept = [e for e in patch.edits if not roles.is_test(e.path) or e.path in reading.carried]
    if any(edit.content is None and edit.path in reading.carried for edit in kept):
        homes = set(map(file_of, reading.moves.values()))
        kept += [edit for edit in patch.edits if edit.path in homes]
    dropped = [edit.path for edit in patch.edits if edit not in kept]
    shift, before = trial.shift, trial.before
    if not dropped:
        return []
    suite = await _run(lab, trial, kept) if kept else before
    then = compare_tests(before, suite, reading.successor)
    passing = {shift.earlier.get(test, test): test for test in trial.suite.passed}
    deeds = []
    for finding in (*then.old, *then.broken):
        test = then.earlier.get(finding.id, finding.id)
        was_mended = finding.id in suite.problems and finding.id not in trial.suite.problems
        # Adding the import that a test forgot changes nothing that it expects.
        forgot = finding.old and finding.code == "NameError" and not reading.deeds
        # Nor does taking the xfail off a test that now passes.
        excused = forgot or test in trial.flaky or before.status(test) == "skipped"
        if (test in passing or was_mended) and not excused:
            what = (
                f"makes {test} pass only by its edits to {dropped[0]}"
                f"{' and others' * (len(dropped) > 1)}: as it was, the test fails"
            )
            deeds.append((test, Deed(finding.path, finding.line, what, "expectation")))
    if deeds and kept:  # once more, before anyone is blamed
        again = await _run(lab, trial, kept)
        steady = {each.id for each in again.findings}
        trial.flaky += [t for t, _ in deeds if steady.isdisjoint((t, reading.successor(t)))]
    return [deed for test, deed in deeds if test not in trial.flaky]


async def _run(lab: Lab, trial: Trial, kept: list[Edit]) -> Suite:
    lab.say("Running the original tests against the patched source")
    return await run_patched(lab, lab.base.with_edits(kept), trial.chosen)
