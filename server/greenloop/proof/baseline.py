"""What the checks find without any patch, and what is to be fixed."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.core.errors import Action, GreenloopError
from greenloop.core.findings import Baseline, Finding, tally
from greenloop.core.plan import Request
from greenloop.core.words import count
from greenloop.proof.checks import Checks
from greenloop.proof.confinement import denial_in
from greenloop.proof.guard import FileRoles
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.ids import covers
from greenloop.runner.requests import SomeTests, WarmUp
from greenloop.runner.results import NO_TESTS, TestRun


@dataclass
class Before:
    request: Request
    roles: FileRoles
    tests: TestRun = field(default_factory=TestRun)
    is_whole: bool = True  # If not, `tests` has only the collection, or results that are hints.
    lints: Sequence[Finding] = ()  # From ruff and the custom checks.
    diagnostics: Sequence[Finding] = ()  # Those, and the other checkers' if they were run.
    targets: tuple[Finding, ...] = ()
    given_up: int = 0  # So many more diagnostics were to be fixed, but nobody is there to do it.


def summarise(checks: Checks, before: Before) -> Baseline:
    tests, kind = before.tests, before.request.kind
    if kind == "ask":
        return Baseline(scope="no check was run", tested=False)
    if kind not in ("plan", "verify") and (denial := denial_in(checks, tests.denied)):
        return Baseline(scope=denial.reason, tested=False, is_confined=True, needs=denial.needs)
    scope = [tests.tally()] if tests.results or tests.findings else []
    if is_only_collected := tests.collected and not tests.results:
        scope.insert(0, count(len(tests.collected), "test"))
    if other_tests := checks.checkers.tests_known(checks.base):
        scope.append(count(other_tests, "other test" if scope else "test"))
    if before.diagnostics:
        scope.append(tally(before.diagnostics))
    tested = bool(tests.passed or tests.findings or other_tests or is_only_collected)
    return Baseline(
        findings=(*tests.findings, *before.diagnostics),
        targets=before.targets,
        scope="; ".join(scope) if tested else NO_TESTS,
        test_runner=str(checks.runner.environment.launch.framework),
        tested=tested,
    )


async def take_baseline(checks: Checks, request: Request) -> Before:
    base, checkers = checks.base, checks.checkers
    await checkers.discover(base, {each.source for each in request.diagnostics})
    if request.kind == "ask":  # Nothing will be compared, so a question waits for no test.
        return Before(request, FileRoles(base, {}, checks.settings.pytest_args))
    lints = await checks.diagnose(base, base.files())
    tests = await (_collect(checks) if request.kind == "verify" else _hints(checks, request))
    is_whole = tests is None
    if tests is None:
        tests = await checks.run_suite(base, "Running the tests as they are")
    checks.runner.expected = tests
    # What the project's own tools may not find is only compared, unless ruff can fix it safely.
    linted = [] if request.diagnostics else await checks.lint(base, sorted({f.path for f in lints}))
    is_a_fix = request.kind != "verify" and not request.goal
    advisory = {e.finding.id for e in linted if e.advisory and not (is_a_fix and e.fix)}
    diagnostics = [finding for finding in lints if finding.id not in advisory]
    if _may_be_about_checkers(request, tests):
        for checker in (each for each in checkers.installed if not each.advisory):
            checks.say(f"Running {checker}")
            diagnostics += (await checkers.report(checker, base)).findings
    targets = [] if tests.denied else _targets(request, tests, diagnostics, checks)
    await require_dependencies(tests.about(targets), checks.setup.interpreter, base)
    roles = FileRoles(base, [*tests.collected, *tests.results], checks.settings.pytest_args)
    return Before(request, roles, tests, is_whole, lints, diagnostics, tuple(targets))


async def _collect(checks: Checks) -> TestRun:
    """That shows which tests a patch loses. The process stays, for those that must be compared."""
    runner, base = checks.base_runner, checks.base
    if not runner.environment.subprojects:
        return TestRun()
    collection = None
    if checks.is_isolated and runner is not checks.runner:
        collection = await runner.warm_up(base, WarmUp(fixtures=None))
    return collection or await runner.run(base, SomeTests(()))


async def _hints(checks: Checks, request: Request) -> TestRun | None:
    """What the checks on save have found tells where to begin, and decides nothing.

    A stored failure must fail again, and "nothing to fix" is never said from memory.
    """
    if checks.hints is None or not (checks.hints.is_complete or request.background):
        return None
    known = checks.hints.run
    if not known.failures:
        return known if request.goal else None
    if any(failure.kind != "test" for failure in known.failures.values()):
        return None
    again = await checks.runner.run(checks.base, SomeTests(list(known.failures)))
    return known.updated_by(again) if again.failures.keys() == known.failures.keys() else None


def _may_be_about_checkers(request: Request, tests: TestRun) -> bool:
    """They can be slow, so where only pytest's failures matter they wait until there is a patch."""
    if request.kind == "verify":
        return not tests.collected
    if request.targets or request.diagnostics:
        return bool(request.diagnostics) or any(t not in tests.results for t in request.targets)
    return bool(request.goal or request.fixes) or not tests.findings


def _targets(
    request: Request, run: TestRun, diagnostics: list[Finding], checks: Checks
) -> list[Finding]:
    if request.kind == "verify":
        return []
    if request.targets or request.diagnostics:
        found = [f for name in request.targets for f in _named(name, run, diagnostics, checks)]
        found += [_reproduced(theirs, diagnostics) for theirs in request.diagnostics]
        return list({finding.id: finding for finding in found}.values())
    if request.fixes == "everything":
        return [*run.findings, *diagnostics]
    if request.fixes:
        return [f for f in diagnostics if request.fixes in ("diagnostics", f.source)]
    return [] if request.goal else run.findings or diagnostics


def _named(name: str, run: TestRun, diagnostics: list[Finding], checks: Checks) -> list[Finding]:
    tests = [
        finding
        for finding in run.findings
        if covers(name, finding.id)
        or (finding.id in run.errors and (covers(finding.id, name) or not run.collected))
        or any(covers(name, frame.path) for frame in finding.frames)
    ]
    lints = [f for f in diagnostics if f.id == name or covers(name, f.path)]
    if tests or lints:
        return [*tests, *lints]
    if any(covers(name, test) for test in run.results):
        return []
    if any(covers(name, path) for path in checks.base.entries):
        return run.findings  # a source file: a wrong result leaves no frame in it to go by
    close = difflib.get_close_matches(name, [*run.results, *checks.base.files()][:20_000], 1)
    unknown = f"{name} is neither a test nor a path in the workspace."
    if close:
        raise GreenloopError(f"{unknown} Did you mean {close[0]}?")
    raise GreenloopError(unknown, Action.CHECK)


def _reproduced(theirs: Finding, ours: Sequence[Finding]) -> Finding:
    """Our own finding for what the editor shows, if we have one: only ours can be proven gone."""
    here = [f for f in ours if (f.path, f.line) == (theirs.path, theirs.line)]
    same = [f for f in here if theirs.code and f.code == theirs.code]
    same = same or [f for f in here if f.message == theirs.message]
    same = same or [f for f in here if f.column == theirs.column]
    same = [f for f in ours if f.id == theirs.id and f.kind != "diagnostic"] or same
    alike = [f for f in ours if f.code == theirs.code and f.message == theirs.message]
    moved = [f for f in alike if f.path == theirs.path]
    return min(same or moved or [theirs], key=lambda finding: abs(finding.line - theirs.line))
