"""Judges one attempt at one task."""

from collections.abc import Sequence

from greenloop.core.consent import Consent, id_of
from greenloop.core.edits import Patch
from greenloop.core.errors import Refused
from greenloop.core.findings import Finding, consents_in, still_failing
from greenloop.core.plan import DoneWhen, Intent, Request, Task
from greenloop.core.verdict import Validation
from greenloop.core.words import some
from greenloop.proof.baseline import Before
from greenloop.proof.comparison import Comparison, not_passing
from greenloop.proof.decision import describe
from greenloop.proof.done_when import NO_SUCH_DIAGNOSTIC, shortfalls, unmet
from greenloop.proof.permissions import ASKING
from greenloop.proof.pipeline import Prover
from greenloop.runner.dependencies import newly_declared, package_for
from greenloop.runner.ids import covers, file_of
from greenloop.runner.manifests import is_manifest
from greenloop.runner.packages import unsatisfied
from greenloop.runner.results import Strategy

_SLOW_SUITE_SECONDS = 3
_OF_TESTS = ("test-change", "lost-test")
_IF_APPROVED = (
    "If you approve, it is downloaded, declared and tried in a throwaway layer. "
    "It is installed only when you apply the result."
)


async def validate(
    prover: Prover, task: Task, done: Patch, patch: Patch, intends: Sequence[Intent], is_last: bool
) -> Validation:
    """The user is asked for consent only once all else is right."""
    edited = sorted({change.path for change in set(patch.changes) ^ set(done.changes)})
    is_declaring = bool(prover.before.request.packages)
    outside = [p for p in edited if not (task.may_edit(p) or (is_declaring and is_manifest(p)))]
    if outside:
        message = f"{task.id} may not edit {some(outside)}."
        return _failure([Finding(source="greenloop", id="scope", kind="scope", message=message)])

    permissions = prover.permissions(patch)
    read = (await prover.inspect_knowing_ruff(patch)).objections
    if rejection := _rejection(permissions.refused(read), prover.before, intends):
        return rejection

    goal = task.done_when or DoneWhen(kind="tests_pass")
    if not edited and not goal.items:
        return _failure([unmet("The attempt changed nothing.")])
    if missed := await _early_failures(prover, goal, patch):
        return _failure(missed)

    comparison = await prover.compare(patch)
    objections = (await prover.observe_tampering(patch)).added_to(read)
    waiting = [*permissions.refused(objections), *comparison.lost]
    if rejection := _rejection(waiting, prover.before, intends):
        return rejection
    if question := await _missing_packages(prover, patch, comparison):
        return question

    verdict = await _by_the_checks(prover, goal, patch, comparison, intends)
    if verdict.status == "partial" and is_last:
        return verdict.model_copy(update={"status": "failure", "retry": True})
    if verdict.status == "failure" or not waiting:
        return verdict
    are_tests = all(item.kind in _OF_TESTS for item in consents_in(waiting))
    what = "a change to existing tests" if are_tests else "a change that needs your consent"
    result = f"It was tested as it is: {comparison.runs.after.tally()}."
    if verdict.status == "partial":
        result += f" A later task is to mend {describe(verdict.findings)}"
    reason = f"The patch makes {what}. {describe(waiting).replace(ASKING, '')} {result}"
    return Validation(status="failure", reason=reason, ask=True, findings=tuple(waiting))


async def _by_the_checks(
    prover: Prover, goal: DoneWhen, patch: Patch, comparison: Comparison, intends: Sequence[Intent]
) -> Validation:
    missed = shortfalls(goal, prover.before, comparison, prover.sides(patch).patched)
    meant_to_fail = goal.items if goal.kind == "test_fails" else ()
    regressions = [f for f in comparison.regressions if f not in (*missed, *comparison.lost)]
    for name in meant_to_fail:
        regressions = [f for f in regressions if not (covers(name, f.id) or covers(f.id, name))]
    if missed:
        return _failure([*missed, *regressions])
    if regressions:
        reason = f"Its own goal is met, but something else broke: {describe(regressions)}"
        return Validation(status="partial", reason=reason, findings=tuple(regressions))
    if comparison.runs.after.denied:  # The proof will ask the user, as no retry could help.
        return Validation(status="success", reason="nothing that could run broke")
    if goal.kind == "red_to_green" and (idle := await _passing_anyway(prover, goal, patch)):
        return _failure(idle)
    if not meant_to_fail and (differences := await prover.unwanted_differences(patch, intends)):
        return _failure(differences)
    return Validation(status="success", reason=f"{goal.in_brief}; nothing else broke")


async def _missing_packages(
    prover: Prover, patch: Patch, comparison: Comparison
) -> Validation | None:
    """No retry can supply a module that the patch has begun to import."""
    python, sides = prover.checks.setup.interpreter, prover.sides(patch)
    modules = set(comparison.runs.after.missing_modules.values())
    modules -= set(comparison.runs.before.missing_modules.values())
    if not modules:
        return None
    if declared := newly_declared(python, sides.base, sides.patched):
        return ask_for_packages(prover, declared)
    found = [await package_for(module, python, sides.base) for module in sorted(modules)]
    doubt = " Its name is only that of the module, so check that it is the right one."
    return ask_for_packages(prover, list(filter(None, found)), doubt)


def ask_for_packages(prover: Prover, names: Sequence[str], doubt: str = "") -> Validation | None:
    python, request = prover.checks.setup.interpreter, prover.before.request
    try:
        wanted = unsatisfied(python, names)
    except Refused as refusal:
        return _failure([unmet(str(refusal))])
    findings = []
    for name in wanted:
        message = f"The patch needs the package {name}, which is not installed."
        item = Consent(
            id=id_of("package", name),
            kind="package",
            path="",
            line=1,
            message=message,
            package=name,
        )
        findings.append(unmet(message).model_copy(update={"id": name, "consent": item}))
    if not findings:
        return None
    if refused := _refused_among(findings, request):
        return _failure(refused)
    reason = (
        f"The patch needs {some(wanted, 8)}, which your environment lacks.{doubt} {_IF_APPROVED}"
    )
    return Validation(status="failure", reason=reason, ask=True, findings=tuple(findings))


async def _passing_anyway(prover: Prover, goal: DoneWhen, patch: Patch) -> list[Finding]:
    """Some of the named tests may pin what stays as it is, but one must need the change."""
    fixed = (await prover.evidence(patch, goal.items)).red_to_green.fixed
    if any(covers(name, test) for name in goal.items for test in fixed):
        return []
    return [unmet(f"{some(goal.items)} does not fail without the change, so it shows nothing.")]


async def _early_failures(prover: Prover, goal: DoneWhen, patch: Patch) -> list[Finding]:
    """Most wrong attempts show in the named tests, long before the whole suite has run."""
    before = prover.before.tests
    names_tests = goal.kind == "tests_pass" and all("::" in name for name in goal.items)
    if not names_tests or before.seconds < _SLOW_SUITE_SECONDS or prover.comparison_of(patch):
        return []
    run = await prover.checks.run_patched(prover.sides(patch).patched, goal.items, Strategy.WARM)
    if run.missing_modules:
        return []
    # Alone, a test may fail for want of its neighbours, so only an old failure is sure to be real.
    missed = not_passing(run, goal.items)
    return [each for each in missed if each.id in before.failures or each.id in run.errors]


def _rejection(
    findings: Sequence[Finding], before: Before, intends: Sequence[Intent]
) -> Validation | None:
    """What a goal may well call for is left to the user. The rest is turned back."""
    if findings and not _is_for_the_user(findings, before, intends):
        return _failure(findings)
    refused = _refused_among(findings, before.request)
    return _failure(refused) if refused else None


def _refused_among(findings: Sequence[Finding], request: Request) -> list[Finding]:
    reasons = dict(request.refused)
    return [
        unmet(f"{item.message} The programmer has refused that: {reasons[item.id]}")
        for item in consents_in(findings)
        if item.id in reasons
    ]


def _is_for_the_user(
    findings: Sequence[Finding], before: Before, intends: Sequence[Intent]
) -> bool:
    if not before.request.goal or not all(finding.consent for finding in findings):
        return False
    if "changed_expectations" in intends:
        return True
    # Unless a goal says so, it never calls for bending a failing test or for getting rid of one.
    failing = {file_of(finding.id) for finding in before.tests.findings}
    return not any(
        item.kind in _OF_TESTS and item.path in failing for item in consents_in(findings)
    )


def _failure(findings: Sequence[Finding]) -> Validation:
    reason = describe(findings)
    if tests := still_failing(findings):
        reason = f"{tests}: {reason}"
    retry = any(finding.code != NO_SUCH_DIAGNOSTIC for finding in findings)
    return Validation(status="failure", reason=reason, retry=retry, findings=tuple(findings))
