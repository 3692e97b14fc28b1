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
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison, not_passing
from greenloop.proof.decision import describe
from greenloop.proof.done_when import NO_SUCH_DIAGNOSTIC, shortfalls, unmet
from greenloop.proof.permissions import ASKING, refusals
from greenloop.proof.pipeline import Pipeline
from greenloop.runner.dependencies import newly_declared, package_for
from greenloop.runner.ids import covers, file_of
from greenloop.runner.manifests import is_manifest
from greenloop.runner.packages import unsatisfied
from greenloop.runner.results import Strategy

_SLOW_SUITE_SECONDS = 3
_OF_TESTS = ("test-change", "lost-test")


async def validate(
    pipeline: Pipeline, task: Task, done: Patch, intends: Sequence[Intent], is_last: bool
) -> Validation:
    """The user is asked for consent only once all else is right."""
    edited = sorted({change.path for change in set(pipeline.patch.changes) ^ set(done.changes)})
    is_declaring = bool(pipeline.request.packages)
    outside = [p for p in edited if not (task.may_edit(p) or (is_declaring and is_manifest(p)))]
    if outside:
        message = f"{task.id} may not edit {some(outside)}."
        return _failure([Finding(source="greenloop", id="scope", kind="scope", message=message)])

    waiting = refusals(pipeline, await pipeline.read_objections())
    if rejection := _rejection(waiting, pipeline.before, intends):
        return rejection

    goal = task.done_when or DoneWhen(kind="tests_pass")
    if not edited and not goal.items:
        return _failure([unmet("The attempt changed nothing.")])
    if missed := await _early_failures(pipeline, goal):
        return _failure(missed)

    comparison = await pipeline.compare()
    waiting = [*refusals(pipeline, await pipeline.objections()), *comparison.lost]
    if rejection := _rejection(waiting, pipeline.before, intends):
        return rejection
    if question := await _missing_packages(pipeline, comparison):
        return question

    verdict = await _by_the_checks(pipeline, goal, comparison, intends)
    if verdict.status == "partial" and is_last:
        return verdict.model_copy(update={"status": "failure", "retry": True})
    if verdict.status == "failure" or not waiting:
        return verdict
    are_tests = all(item.kind in _OF_TESTS for item in consents_in(waiting))
    what = "a change to existing tests" if are_tests else "a change that needs your consent"
    result = f"It was tested as it is: {comparison.after.tally()}."
    if verdict.status == "partial":
        result += f" A later task is to mend {describe(verdict.findings)}"
    reason = f"The patch makes {what}. {describe(waiting).replace(ASKING, '')} {result}"
    return Validation(status="failure", reason=reason, ask=True, findings=tuple(waiting))


async def _by_the_checks(
    pipeline: Pipeline, goal: DoneWhen, comparison: Comparison, intends: Sequence[Intent]
) -> Validation:
    missed = shortfalls(pipeline, goal, comparison)
    meant_to_fail = goal.items if goal.kind == "test_fails" else ()
    regressions = [f for f in comparison.regressions if f not in (*missed, *comparison.lost)]
    for name in meant_to_fail:
        regressions = [f for f in regressions if not (covers(name, f.id) or covers(f.id, name))]
    if missed:
        return _failure([*missed, *regressions])
    if regressions:
        reason = f"Its own goal is met, but something else broke: {describe(regressions)}"
        return Validation(status="partial", reason=reason, findings=tuple(regressions))
    if comparison.after.denied:  # The proof will ask the user, as no retry could help.
        return Validation(status="success", reason="nothing that could run broke")
    # Some of the named tests may pin what stays as it is, but one must need the change.
    if goal.kind == "red_to_green":
        evidence = await pipeline.evidence(goal.items)
        if not evidence.red_to_green.has_any_of(goal.items):
            why = f"{some(goal.items)} does not fail without the change, so it shows nothing."
            return _failure([unmet(why)])
    if not meant_to_fail and (differences := await pipeline.unwanted_differences(intends)):
        return _failure(differences)
    return Validation(status="success", reason=f"{goal.in_brief}; nothing else broke")


async def _missing_packages(pipeline: Pipeline, comparison: Comparison) -> Validation | None:
    """No retry can supply a module that the patch has begun to import."""
    checks, request, python = pipeline.checks, pipeline.request, pipeline.checks.setup.interpreter
    modules = set(comparison.after.missing_modules.values())
    modules -= set(comparison.before.missing_modules.values())
    if not modules:
        return None
    if declared := newly_declared(python, checks.base, pipeline.patched):
        return ask_for_packages(checks, request, declared)
    found = [await package_for(module, python, checks.base) for module in sorted(modules)]
    doubt = " Its name is only that of the module, so check that it is the right one."
    return ask_for_packages(checks, request, list(filter(None, found)), doubt)


def ask_for_packages(
    checks: Checks, request: Request, names: Sequence[str], doubt: str = ""
) -> Validation | None:
    try:
        wanted = unsatisfied(checks.setup.interpreter, names)
    except Refused as refusal:
        return _failure([unmet(str(refusal))])
    findings = []
    for name in wanted:
        message = f"The patch needs the package {name}, which is not installed."
        item_id = id_of("package", name)
        item = Consent(id=item_id, kind="package", path="", line=1, message=message, package=name)
        findings.append(unmet(message).model_copy(update={"id": name, "consent": item}))
    if not findings:
        return None
    if refused := _refused_among(findings, request):
        return _failure(refused)
    reason = (
        f"The patch needs {some(wanted, 8)}, which your environment lacks.{doubt} If you approve, "
        "it is downloaded, declared and tried in a throwaway layer. It is installed only when you "
        "apply the result."
    )
    return Validation(status="failure", reason=reason, ask=True, findings=tuple(findings))


async def _early_failures(pipeline: Pipeline, goal: DoneWhen) -> list[Finding]:
    """Most wrong attempts show in the named tests, long before the whole suite has run."""
    before = pipeline.before.tests
    names_tests = goal.kind == "tests_pass" and all("::" in name for name in goal.items)
    if not names_tests or before.seconds < _SLOW_SUITE_SECONDS or pipeline.comparison:
        return []
    run = await pipeline.checks.run_tests(pipeline.patched, goal.items, strategy=Strategy.WARM)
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
