"""The final proof: decides a trial's outcome, and states the evidence for it."""

from collections.abc import Sequence

from greenloop.checks import evidence
from greenloop.checks.guard import Roles
from greenloop.checks.lab import Lab
from greenloop.checks.suite import Suite, covers, family
from greenloop.checks.trial import MOST_RERUNS, Trial, run_patched
from greenloop.core.edits import Patch
from greenloop.core.feedback import by_severity
from greenloop.core.findings import TESTS, Finding
from greenloop.core.verdict import Proof
from greenloop.core.words import count, some
from greenloop.workspace.snapshot import Snapshot


def describe(findings: Sequence[Finding]) -> str:
    first = by_severity(findings)[0]
    more = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
    if first.kind in ("tampering", "scope", "unmet"):
        place = f"{first.path}:{first.line}: " if first.path and first.source != TESTS else ""
        return f"{place}{first.message}{more}"
    return f"{first}{more}"


def refusal(findings: Sequence[Finding], trial: Trial | None = None) -> Proof:
    tampered = any(finding.kind in ("tampering", "scope") for finding in findings)
    named = {finding.id for finding in findings}
    old = [finding for finding in trial.shift.old if finding.id not in named] if trial else []
    return Proof(
        outcome="rejected" if tampered else "failed",
        reason=describe(findings),
        scope=trial.scope if trial else "",
        passed=len(trial.suite.passed) if trial else 0,
        findings=(*by_severity(findings), *old),
    )


async def conclude(
    lab: Lab,
    patch: Patch,
    trial: Trial,
    roles: Roles,
    cured: Sequence[Finding],
    foreign: Sequence[Finding],
    promised: Sequence[str],
) -> Proof:
    """For a patch that made nothing worse and met its targets: is there evidence for it?

    `cured` are diagnostics that it was to remove, and did. `foreign` are those that no check of
    ours reports. `promised` are the new tests that were to show the change.
    """
    suite, shift = trial.suite, trial.shift
    source = [change for change in patch.changes if roles.is_source(change.path)]
    unchanged = lab.base.with_edits(e for e in patch.edits if not roles.is_source(e.path))
    fixed, unsteady = await _red_without(lab, trial, unchanged) if source else ([], [])
    spots = [s for change in source if change.after is not None for s in evidence.spots_of(change)]
    lab.say("Finding out which changed lines the passing tests run")
    others = [t for t in suite.passed if t in shift.earlier and t not in {*shift.fixed, *unsteady}]
    unrun = await evidence.gather(lab, trial.snapshot, spots, fixed, others)
    ran = [spot for spot in spots if spot not in unrun]
    telling = [spot for spot in ran if not spot.minor or all(each.minor for each in spots)]

    passing = f"{len(suite.passed):,} {'test passes' if len(suite.passed) == 1 else 'tests pass'}"
    kind = None
    if suite.leaks:
        reason = f"The tests imported {some(suite.leaks)} from your tree, not from the sandbox."
    elif foreign:
        reason = (
            f"Nothing got worse, but none of our checks reports {foreign[0].message!r}, "
            "so we cannot show that it is gone."
        )
    elif promised and not any(covers(name, test) for name in promised for test in fixed):
        reason = f"{some(promised)} passes without the change too, so it is no evidence for it."
    elif fixed or cured:
        kind, names = "red_to_green", [*fixed, *(finding.id for finding in cured)]
        reason = f"{some(names)} went from red to green; {passing}."
    elif unsteady:
        reason = f"{some(unsteady)} passes and fails on the same files, so it proves nothing."
    elif telling:
        kind, reason = "tests_ran_change", f"Passing tests ran the change; {passing}."
    elif not suite.passed:
        reason = f"No test passed ({suite.tally()}). Add a test that runs the change."
    elif shift.added:
        reason = "The new tests pass without the change too, and no other test runs it."
    else:
        reason = "Nothing got worse, but no passing test ran the change. Add a test that does."
    return Proof.model_validate(
        {
            "outcome": "verified" if kind else "unproven",
            "reason": reason,
            "scope": trial.scope,
            "passed": len(suite.passed),
            "evidence": kind,
            "fixed": (*fixed, *(finding.id for finding in cured)),
            "lines_run": [str(spot) for spot in ran],
            "lines_not_run": [str(spot) for spot in unrun if not spot.minor],
            "flaky": (*trial.flaky, *unsteady),
            "findings": shift.old,
        }
    )


async def _red_without(lab: Lab, trial: Trial, unchanged: Snapshot) -> tuple[list[str], list[str]]:
    """The tests that fail without the change and pass with it, asked anew; and the unsteady ones.

    Both sides run the same selection, so a test that merely needs its neighbours earns nothing.
    """
    claimed = [*trial.shift.fixed[:MOST_RERUNS], *trial.shift.added]
    if not claimed:
        return [], []
    lab.say(f"Running {count(len(claimed), 'test')} again, with and without the change")
    without = await run_patched(lab, unchanged, claimed)
    red = [test for test in claimed if _is_red(test, without)]
    again = await run_patched(lab, trial.snapshot, red) if red else Suite()
    confirmed = [test for test in red if not _is_red(test, again)]
    doubtful = [test for test in trial.shift.fixed[:MOST_RERUNS] if test not in confirmed]
    if doubtful:
        # Order may matter to them, so the whole suite has the last word, on both sides.
        without = await lab.test_all(unchanged, "Running the whole suite again without the change")
        again = await run_patched(lab, trial.snapshot, None)
        confirmed += [t for t in doubtful if _is_red(t, without) and not _is_red(t, again)]
    unsteady = [test for test in doubtful if test not in confirmed]
    return confirmed + (trial.shift.fixed[MOST_RERUNS:] if confirmed else []), unsteady


def _is_red(test: str, suite: Suite) -> bool:
    if test in suite.results:
        return suite.status(test) == "failed"
    return bool(suite.problems) or any(family(each) == family(test) for each in suite.failures)
