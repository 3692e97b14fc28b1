"""Puts what the tests and ruff have found into the verdict of a check, and words it."""

from collections.abc import Sequence, Set

from greenloop.checking.results import Progress, Results
from greenloop.core.access import grants_for, needs_in, question_about
from greenloop.core.findings import TESTS, Finding, tally
from greenloop.core.verdict import CheckResult
from greenloop.core.words import count, some
from greenloop.runner.ids import covers
from greenloop.runner.results import NO_TESTS

_SET_UP_DJANGO = (
    "To run Django's tests, install pytest-django and name your settings as DJANGO_SETTINGS_MODULE "
    'in pytest.ini; or set test_runner = "django".'
)


def of_syntax(error: Finding) -> CheckResult:
    summary = f"Syntax error at {error.path}:{error.line}, so no test was run."
    return CheckResult(outcome="failed", summary=summary, findings=(error,), syntax_error=True)


def of_tests(
    results: Results, progress: Progress, lints: Sequence[Finding], names: Sequence[str]
) -> CheckResult:
    """With `names`, what is known of other tests and files is kept apart, in `others`."""
    run, ran, total = results.run, len(progress.ran), len(results.footprints.tests)
    known = shown = [*run.failures.values(), *lints]
    errors, denied = list(run.errors.values()), run.denied
    if names:
        shown = [finding for finding in run.failures.values() if finding.id in progress.ran]
        shown += [finding for finding in lints if is_named(finding.path, names)]
        errors = list(run.errors_before_the_end.values())
        denied = {t: needs for t, needs in denied.items() if t in progress.ran or "::" not in t}
        passed = list(progress.ran.values()).count("passed")
    else:
        passed = [each.status for each in run.results.values()].count("passed")
    if denied:
        doubt = question_about(denied)
    elif progress.leaks:
        doubt = f"The tests took {some(sorted(progress.leaks))} from outside the sandbox."
    else:
        doubt = "" if passed else f"{NO_TESTS}."
    scope = f"{ran:,} {'' if names else 'likely '}of {count(total, 'test')}"
    if ran >= total:
        scope = f"all {count(total, 'test')}"
    shown_ids = {finding.id for finding in shown}
    result = CheckResult(
        outcome="blocked" if denied else "unproven",
        needs=needs_in(denied),
        denied=tuple(filter(None, denied)),
        question=doubt if denied else "",
        remedies=grants_for(needs_in(denied)),
        summary=doubt,
        scope=scope,
        findings=(*errors, *shown),
        others=tuple(finding for finding in known if finding.id not in shown_ids),
        ran=ran,
        total=total,
        passed=passed,
        settled=results.is_confirmed and not names,
    )
    return concluded(result, is_shown_to_work=not doubt)


def concluded(result: CheckResult, is_shown_to_work: bool) -> CheckResult:
    if result.findings:
        outcome, summary = "failed", f"{tally(result.findings)} ({result.scope})."
        summary = f"{summary}{advice_on(result.findings)} {result.question}".rstrip()
    elif is_shown_to_work:
        outcome, summary = "passed", f"No findings ({result.scope})."
    else:
        return result
    return result.model_copy(update={"outcome": outcome, "summary": summary})


def advice_on(findings: Sequence[Finding]) -> str:
    """Under a pytest that knows nothing of Django, every file of its tests fails alike."""
    causes = (each.message for each in findings if each.code == "ImproperlyConfigured")
    return f" {_SET_UP_DJANGO}" if any("DJANGO_SETTINGS_MODULE" in each for each in causes) else ""


def failing_tests(result: CheckResult) -> set[str]:
    return {finding.id for finding in result.findings if finding.source == TESTS}


def with_disagreement(result: CheckResult, failed_earlier: Set[str]) -> CheckResult:
    """The user has had a verdict on these files already, and must hear where this one differs."""
    failing, sentences = failing_tests(result), []
    if missed := sorted(failing - failed_earlier):
        sentences.append(f"Beyond the first verdict, there is a failure in {some(missed)}.")
    if cleared := sorted(failed_earlier - failing):
        sentences.append(f"In a run of the whole suite there is no failure in {some(cleared)}.")
    return result.model_copy(update={"disagreement": " ".join(sentences)})


def without_denials(result: CheckResult) -> CheckResult:
    """Unsaved text gets no grant, so there is nothing to ask the user."""
    if not result.needs:
        return result
    scope = f"{result.scope}; {len(result.denied) or 'some'} cannot run on unsaved text"
    update = {"scope": scope, "needs": (), "remedies": (), "question": "", "outcome": "unproven"}
    result = result.model_copy(update=update | {"summary": f"{scope}."})
    return concluded(result, is_shown_to_work=result.passed > 0)


def as_less_than_whole(result: CheckResult) -> CheckResult:
    """Whoever asks for less than a whole run is told what that leaves open."""
    if result.settled or result.outcome != "passed" or not result.total:
        return result
    summary = f"{result.summary} This is provisional, since the whole suite has not run."
    return result.model_copy(update={"summary": summary})


def resting_on(
    result: CheckResult, unsaved: Sequence[str], left_out: Sequence[str] = ()
) -> CheckResult:
    """Plain pytest would read the files on disk, so the user must know where ours differ."""
    if left_out:
        summary = f"{result.summary} This leaves out the unsaved text in {some(left_out)}."
        return result.model_copy(update={"summary": summary})
    if not unsaved:
        return result
    summary = f"{result.summary} This rests on unsaved text in {some(unsaved)}."
    return result.model_copy(update={"summary": summary, "unsaved": tuple(unsaved)})


def is_named(path: str, names: Sequence[str]) -> bool:
    return any(covers(name, path) for name in names)
