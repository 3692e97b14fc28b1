"""The final proof: decides a trial's outcome, and states the evidence for it."""

import asyncio
import contextlib
from collections.abc import Sequence

from greenloop.checks import evidence
from greenloop.checks.credit import credit
from greenloop.checks.guard import Deed, Roles, special_cases
from greenloop.checks.hindrance import Hindrance
from greenloop.checks.lab import Lab
from greenloop.checks.suite import covers
from greenloop.checks.trial import MOST_RERUNS, Trial
from greenloop.core.edits import Patch
from greenloop.core.feedback import by_severity
from greenloop.core.findings import TESTS, Finding
from greenloop.core.verdict import Proof
from greenloop.core.words import few, some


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
        passed=len(trial.suite.passed) + trial.tools.passed if trial else 0,
        findings=(*by_severity(findings), *old),
        flaky=tuple(trial.flaky) if trial else (),
        notes=tuple(_order_notes(trial.ordered if trial else ())),
    )


def _order_notes(tests: Sequence[str]) -> list[str]:
    return [
        f"{test} depends on the order of the tests: alone, it ends otherwise." for test in tests
    ]


async def conclude(
    lab: Lab,
    patch: Patch,
    trial: Trial,
    roles: Roles,
    cured: Sequence[Finding],
    foreign: Sequence[Finding],
    promised: Sequence[str],
    deeds: Sequence[Deed],
    hindrances: Sequence[Hindrance],
) -> Proof:
    """For a patch that made nothing worse and met its targets: is there evidence for it?

    `cured` are diagnostics that it was to remove, and did. `foreign` are those that no check of
    ours reports. `promised` are the new tests that were to show the change. `deeds` are what
    the guard has seen and let pass.
    """
    suite, shift = trial.suite, trial.shift
    source = [change for change in patch.changes if roles.is_source(change.path)]
    unchanged = lab.base.with_edits(e for e in patch.edits if not roles.is_source(e.path))
    spots: list[evidence.Spot] = []
    for change in (change for change in source if change.after is not None):
        try:
            spots += await asyncio.to_thread(evidence.spots_of, change)
        except RecursionError:
            spots.append(evidence.Spot(change.path, 1))
    witness = evidence.Witness(trial.snapshot, spots)
    earned = await credit(lab, trial, unchanged, witness)
    fixed, unsteady = earned.fixed, earned.flaky
    spent = {*shift.fixed[:MOST_RERUNS], *unsteady, *trial.flaky}
    others = [test for test in suite.passed if test in shift.earlier and test not in spent]
    if others:
        lab.say("Finding out which changed lines the passing tests run")
        await evidence.gather(lab, trial.snapshot, witness, others)
    unrun = witness.waiting
    ran = [spot for spot in spots if spot not in unrun]
    telling = [spot for spot in ran if not spot.minor or all(each.minor for each in spots)]

    passed = len(suite.passed) + trial.tools.passed
    passing = f"{passed:,} {'test passes' if passed == 1 else 'tests pass'}"
    mended = list(dict.fromkeys([*fixed, *trial.tools.fixed, *(finding.id for finding in cured)]))
    with contextlib.suppress(RecursionError):  # which the guard has reported already
        deeds = [
            *deeds,
            *await asyncio.to_thread(lambda: [*special_cases(patch, trial.snapshot, roles, fixed)]),
        ]
    hollow = [deed for deed in deeds if deed.weight == "hollow"]
    blind = [each for each in hindrances if each.bears_on(patch)]
    hindered = {each.test for each in hindrances}
    crashes = [finding for finding in shift.old if finding.kind == "crash"]
    kind = None

    def traced(spot: evidence.Spot) -> bool:
        return spot.path.endswith(".py") or not trial.tools.passed

    if blind:
        reason = str(blind[0])
    elif hollow:
        reason = f"{hollow[0]} So passing tests are no evidence for it."
    elif crashes:
        reason = f"Nothing got worse, but pytest does not get through its run: {crashes[0]}"
    elif suite.leaks:
        reason = f"The tests imported {some(suite.leaks)} from your tree, not from the sandbox."
    elif foreign:
        reason = (
            f"Nothing got worse, but none of our checks reports {foreign[0].message!r}, "
            "so we cannot show that it is gone."
        )
    elif promised and not any(covers(name, test) for name in promised for test in fixed):
        reason = f"{some(promised)} passes without the change too, so it is no evidence for it."
    elif mended:
        kind, reason = "red_to_green", f"{few(mended)} went from red to green; {passing}."
    elif unsteady:
        reason = f"{some(unsteady)} passes and fails on the same files, so it proves nothing."
    elif telling:
        kind, reason = "tests_ran_change", f"Passing tests ran the change; {passing}."
    elif trial.tools.passed and not any(spot.path.endswith(".py") for spot in spots):
        reason = (
            f"Nothing got worse and {passing}, but only Python's tests can be seen to run a "
            "change. Add a test that fails without it."
        )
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
            "passed": passed,
            "evidence": kind,
            "fixed": mended,
            "lines_run": [str(spot) for spot in ran],
            "lines_not_run": [str(spot) for spot in unrun if not spot.minor and traced(spot)],
            "flaky": [test for test in (*trial.flaky, *unsteady) if test not in hindered],
            "warnings": [str(deed) for deed in deeds if deed.weight in ("hollow", "warning")],
            "notes": [
                *(f"Allowed by you: {deed}" for deed in deeds if deed.needs_consent),
                *_order_notes(earned.ordered),
                *map(str, hindrances),
                *trial.tools.notes,
                lab.launch.confinement,
            ],
            "findings": [finding for finding in shift.old if finding.id not in hindered],
        }
    )
