"""Tries things out for an executor, on the files with its edits in place."""

import time
from collections.abc import Sequence

from greenloop.core.behaviour import Behaviour
from greenloop.core.errors import GreenloopError, Refused
from greenloop.core.findings import TESTS, Finding
from greenloop.core.trial import Compared, LineUsers, Ran, TestReport, Watched
from greenloop.core.verdict import Proof
from greenloop.proof.behaviour.inputs import KeptInputs
from greenloop.proof.checker_comparison import compare_checkers, compare_lints
from greenloop.proof.pipeline import Pipeline
from greenloop.runner import snippets
from greenloop.runner.commands import run_command
from greenloop.runner.ids import covers, file_of, is_test_module
from greenloop.runner.lines import lines_in, tests_that_ran
from greenloop.runner.requests import Detail, Recorder, SomeTests
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import Supervision
from greenloop.runner.watching import watch
from greenloop.source.outline import function_at, key_of
from greenloop.workspace.secrets import HiddenFiles

_TRACING_SECONDS = 45


class PatchTrial:
    def __init__(self, pipeline: Pipeline, hidden: HiddenFiles) -> None:
        self._pipeline, self._checks, self._before = pipeline, pipeline.checks, pipeline.before
        self._patch, self._patched, self._hidden = pipeline.patch, pipeline.patched, hidden

    async def run_tests(self, names: Sequence[str]) -> TestReport:
        names = [name.removeprefix("./").rstrip("/") or "." for name in names]
        if names and "." not in names:
            request = SomeTests(self._with_folders_opened(names), detail=Detail.OUTPUT).alone()
            return self._report(await self._run(request, Strategy.WARM), names)
        if not self._patch.changes or self._before.request.kind == "ask":
            return self._report(await self._checks.run_tests(self._patched, None), ())
        # The verdict on these very files will use this run, so it costs the attempt no time.
        comparison = await self._pipeline.compare()
        return self._report(comparison.after, (), f" ({comparison.scope})")

    def _with_folders_opened(self, names: Sequence[str]) -> list[str]:
        """pytest would take any file that it is given by name, so only test files are listed."""
        known = set(map(file_of, self._before.tests.results))
        files = [p for p in self._patched.files() if p in known or is_test_module(p)]
        opened = []
        for name in names:
            opened += [path for path in files if path.startswith(f"{name}/")] or [name]
        return opened

    async def _run(
        self, request: SomeTests, strategy: Strategy, supervision: Supervision | None = None
    ) -> TestRun:
        try:
            return await self._checks.runner.run(self._patched, request, strategy, supervision)
        except GreenloopError as error:
            raise Refused(f"pytest does not start: {error}") from None

    def _report(self, run: TestRun, names: Sequence[str], scope: str = "") -> TestReport:
        old = {finding.id for finding in self._before.tests.findings}
        results = run.results.values()
        seen = [*run.results, *run.skip_reasons, *run.errors]
        return TestReport(
            tally=run.tally() + scope,
            failures=[f.model_copy(update={"old": f.id in old}) for f in run.findings],
            skips=run.skip_reasons | {r.test: r.note for r in results if r.status == "skipped"},
            printed={r.test: r.note for r in results if r.status == "passed" and r.note},
            unknown=[n for n in names if not any(covers(n, t) or covers(t, n) for t in seen)],
        )

    async def run_checkers(self) -> list[Finding]:
        found = await compare_lints(self._checks, self._before.lints, self._pipeline.sides)
        await compare_checkers(self._checks, self._pipeline.sides, found)
        left = (found.remaining.get(t.id) for t in self._before.targets if t.source != TESTS)
        return [*found.new, *(each.model_copy(update={"old": True}) for each in left if each)]

    async def compare_behaviour(self) -> Behaviour:
        if not self._patch.changes:
            raise Refused("Nothing is edited yet, so there is nothing to compare.")
        return await self._pipeline.compare_behaviour()

    async def inspect(self, test: str, at: str, expression: str) -> Watched:
        return await watch(self._checks.runner, self._patched, self._hidden, test, at, expression)

    async def compare_calls(self, calls: Sequence[str]) -> list[Compared]:
        sides = self._checks.base, self._patched
        compared = await snippets.compare(self._checks.setup, *sides, self._hidden, calls)
        KeptInputs(self._checks.setup.tree.cache).propose(calls)
        if any(each.old != each.new for each in compared):
            self._pipeline.behaviour = None
        return compared

    async def tests_that_run(self, path: str, line: int) -> LineUsers:
        patched, hints, tests = self._patched, self._checks.hints, ["."]
        around = function_at(patched.source(path), path, line)
        if around:
            line = max(line, around.body)  # Whoever names a `def` means its body.
        if around and hints and not self._patch.changes:
            tests = sorted(hints.users_of(key_of(path, around.qualified)))
        deadline = time.monotonic() + _TRACING_SECONDS
        supervision = Supervision(stop_when=lambda _: time.monotonic() > deadline)
        request = SomeTests(tests, recorder=Recorder(lines={path: [line]}))
        run = await self._run(request, Strategy.FRESH, supervision)
        if run.errors and not run.results:
            raise Refused(f"No test ran: {run.findings[0]}")
        untried = set(run.collected if tests == ["."] else tests) - run.results.keys()
        users = tests_that_ran(lines_in(run), patched, path, line)
        return LineUsers(users, line in run.imports.lines.get(path, ()), len(untried))

    async def run_python(self, code: str) -> str:
        return await snippets.run_code(self._checks.setup, self._patched, self._hidden, code)

    async def run_command(self, command: Sequence[str]) -> Ran:
        return await run_command(self._checks.setup, self._patched, self._hidden, command)

    async def prove(self) -> Proof:
        return await self._pipeline.prove()

    async def library_definition(self, dotted_name: str) -> str:
        setup = self._checks.setup
        return await snippets.find_definition(setup, self._patched, self._hidden, dotted_name)

    async def packages(self) -> str:
        return await snippets.list_packages(self._checks.setup, self._patched, self._hidden)
