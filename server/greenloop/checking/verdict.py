"""Puts what the tests, ruff and the other checkers have found into the verdict of a check."""

from collections.abc import Sequence, Set

from greenloop.checkers.checker import Checker
from greenloop.checkers.checker_set import CheckerSet
from greenloop.checking.results import Progress, Results
from greenloop.core.access import grants_for, needs_in, question_about
from greenloop.core.findings import TESTS, Finding, tally
from greenloop.core.verdict import CheckResult
from greenloop.core.words import count, some
from greenloop.runner.ids import covers
from greenloop.runner.results import NO_TESTS
from greenloop.workspace.snapshot import Snapshot

_SET_UP_DJANGO = (
    "To run Django's tests, install pytest-django and name your settings as DJANGO_SETTINGS_MODULE "
    'in pytest.ini; or set test_runner = "django".'
)


def of_syntax(error: Finding) -> CheckResult:
    summary = f"Syntax error at {error.path}:{error.line}, so no test was run."
    return CheckResult(outcome="failed", summary=summary, findings=(error,), syntax_error=True)


def of_the_first_failure(failure: Finding) -> CheckResult:
    summary = "A test fails. The others were not waited for, so more may."
    pending = ("the other tests",)
    return CheckResult(outcome="failed", summary=summary, findings=(failure,), pending=pending)


def of_tests(
    results: Results, progress: Progress, lints: Sequence[Finding], names: Sequence[str]
) -> CheckResult:
    """With `names`, what is known of other tests and files is kept apart, in `others`."""
    run, ran, total = results.run, len(progress.ran), len(results.footprints.tests)
    known = shown = [*run.failures.values(), *lints]
    errors, denied = list(run.errors.values()), run.denied
    if names:
        shown = [finding for finding in run.failures.values() if finding.id in progress.ran]
        shown += [finding for finding in lints if _is_named(finding.path, names)]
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
    return _concluded(result, is_shown_to_work=not doubt)


def _concluded(result: CheckResult, is_shown_to_work: bool) -> CheckResult:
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
    return _concluded(
        result.model_copy(update=update | {"summary": f"{scope}."}), result.passed > 0
    )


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


def _is_named(path: str, names: Sequence[str]) -> bool:
    return any(covers(name, path) for name in names)


def due_checkers(
    checkers: CheckerSet, snapshot: Snapshot, names: Sequence[str], asked: bool
) -> list[Checker]:
    """A named test runs for its own sake, and a named path is read by the checkers that read it."""
    due = checkers.installed
    if not asked:
        due = [each for each in due if each.on_save and checkers.known(each, snapshot) is None]
    if names:
        paths = [path for path in snapshot.entries if _is_named(path, names)]
        due = [each for each in due if any(map(each.reads, paths))]
    return due


def with_checkers(
    result: CheckResult,
    checkers: CheckerSet,
    snapshot: Snapshot,
    names: Sequence[str] = (),
    pending: Sequence[Checker] = (),
) -> CheckResult:
    """Until a checker has run again, what it last said of the unchanged files stands."""
    if result.syntax_error or not (checkers.installed or checkers.missing):
        return result
    found: list[Finding] = []
    scopes, passed, denied = [], 0, {}
    for checker in checkers.installed:
        if report := checkers.known(checker, snapshot):
            found += report.findings
            passed += len(report.passed)
            if report.needs:
                denied[f"The check {checker}"] = report.needs
            scopes.append(checker.scope(report))
        elif latest := checkers.latest(checker):
            entries, report = latest
            moved = snapshot.entries.differences(entries)
            found += [f for f in report.findings if f.kind == "diagnostic" and f.path not in moved]
    scopes += [f"{checker} is still running" for checker in pending]
    scopes += [f"{checker} is not installed" for checker in checkers.missing]
    if result.total or not scopes:
        scopes.insert(0, result.scope)
    others = dict.fromkeys(f for f in found if names and f.path and not _is_named(f.path, names))
    update = {
        "scope": "; ".join(scopes),
        "findings": (*result.findings, *(finding for finding in found if finding not in others)),
        "others": (*result.others, *others),
        "pending": tuple(map(str, pending)),
        "passed": result.passed + passed,
    }
    if denied:
        needs = (*result.needs, *needs_in(denied))
        question = result.question or question_about(denied)
        update |= {"outcome": "blocked", "summary": question, "question": question, "needs": needs}
        update |= {"remedies": grants_for(needs), "settled": False}
        return _concluded(result.model_copy(update=update), is_shown_to_work=False)
    works = result.outcome == "passed" or (passed > 0 and not (result.total or result.needs))
    return _concluded(result.model_copy(update=update), works)
