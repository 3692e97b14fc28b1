"""The "before" side of a proof: what the checks find without any patch."""

from dataclasses import dataclass, field

from greenloop.core.findings import TESTS, Baseline, Finding, tally
from greenloop.core.plan import Request
from greenloop.core.words import count
from greenloop.proof.checks import Checks
from greenloop.proof.confined_tests import ConfinedTest, ConfinedTestFinder
from greenloop.proof.guard import FileRoles
from greenloop.proof.targets import choose_targets
from greenloop.runner.messages import Job
from greenloop.runner.results import NO_TESTS, TestRun
from greenloop.runner.store import WHOLE_RUNS


@dataclass(frozen=True)
class Before:
    request: Request
    roles: FileRoles
    tests: TestRun = field(default_factory=TestRun)
    lints: tuple[Finding, ...] = ()  # From ruff and the custom checks.
    diagnostics: tuple[Finding, ...] = ()  # Those, and the other checkers' if they were run.
    targets: tuple[Finding, ...] = ()
    confined_targets: tuple[ConfinedTest, ...] = ()  # Only the confinement makes these fail.
    other_tests: int = 0  # Those that other runners than pytest ran.

    @property
    def goal(self) -> str:
        return f"{self.request.goal}\n{self.request.guidance}"

    def as_baseline(self) -> Baseline:
        tests = self.tests
        if self.confined_targets and not self.targets:
            why = str(self.confined_targets[0]).rstrip(".")
            return Baseline(findings=tuple(tests.findings), scope=why, tested=False)
        scope = [tests.tally()] if tests.results or tests.findings else []
        if self.other_tests:
            scope.append(count(self.other_tests, "other test" if scope else "test"))
        if self.diagnostics:
            scope.append(tally(self.diagnostics))
        tested = bool(tests.passed or tests.findings or self.other_tests)
        return Baseline(
            findings=(*tests.findings, *self.diagnostics),
            targets=self.targets,
            scope="; ".join(scope) if tested else NO_TESTS,
            tested=tested,
        )


async def take_baseline(checks: Checks, finder: ConfinedTestFinder, request: Request) -> Before:
    base, checkers = checks.base, checks.checkers
    await checkers.discover(base, {each.source for each in request.diagnostics})
    lints = await checks.diagnose(base, checks.setup.tree.python_files(base.files()))
    tests = await _reuse_results(checks, request)
    if tests is None:
        tests = await checks.run_suite(base, "Running the tests as they are")
    diagnostics = list(lints)
    if _may_be_about_checkers(request, tests):
        for checker in checkers.installed:
            checks.say(f"Running {checker}")
            diagnostics += (await checkers.report(checker, base)).findings
    targets = choose_targets(request, tests, diagnostics, checks)
    # The others are asked about only if an attempt fails them, which spares most runs a start.
    suspect = [f for f in targets if f.source == TESTS and finder.likely_setting(f)]
    confined = await finder.among(suspect)
    return Before(
        request=request,
        roles=FileRoles(base, tests.results, checks.settings.pytest_args),
        tests=tests,
        lints=tuple(lints),
        diagnostics=tuple(diagnostics),
        targets=tuple(f for f in targets if all(f.id != each.test for each in confined)),
        confined_targets=tuple(confined),
        other_tests=checkers.tests_known(base),
    )


async def _reuse_results(checks: Checks, request: Request) -> TestRun | None:
    """The files are the same, but the world may not be.

    So a stored failure must fail again, and "nothing to fix" is never said from memory.
    """
    stored = checks.store.get(WHOLE_RUNS, checks.base.digest, checks.runner.environment.key)
    source = stored or checks.known
    if source is None or source.run.errors:
        return None
    known = source.run
    if not known.failures:
        return known if request.goal or request.kind == "verify" else None
    if any(failure.kind != "test" for failure in known.failures.values()):
        return None
    again = await checks.runner.run(checks.base, Job().only(list(known.failures)))
    return known.updated_by(again) if again.failures.keys() == known.failures.keys() else None


def _may_be_about_checkers(request: Request, tests: TestRun) -> bool:
    """They can be slow, so where only pytest's failures matter they wait until there is a patch."""
    if request.kind == "verify":
        return not tests.results
    if request.targets or request.diagnostics:
        return bool(request.diagnostics) or any(t not in tests.results for t in request.targets)
    return bool(request.goal) or not tests.findings
