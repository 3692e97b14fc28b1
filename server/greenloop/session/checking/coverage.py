"""Which tests run each function and each line of the open files."""

import ast
import asyncio
import functools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from greenloop.runner.ids import is_conftest, is_test_module
from greenloop.runner.messages import Probes, Touched
from greenloop.runner.results import Strategy, TestResult
from greenloop.session.checking.tracing import Tested
from greenloop.session.events import Covered, Covering, Emit, FunctionCoverage
from greenloop.session.state import State
from greenloop.source.syntax import (
    Function,
    first_line,
    function_nodes,
    functions,
    inner_statements,
    is_constant,
    keys_of,
    parse,
)
from greenloop.workspace.diffs import line_mapper
from greenloop.workspace.text import source_of, split_lines

_MOST_CLOSED_FILES = 10  # Their traces are kept, as the user is likely to come back to them.
_REPORT_SECONDS = 1


class _Trace(NamedTuple):
    of: TestResult  # It holds for as long as this is the test's latest result.
    lines: int  # A bit for each that ran.
    is_whole: bool  # The test ended as it does untraced, so it ran no other line.


@dataclass
class _File:
    source: str
    functions: Sequence[Function]
    statements: dict[int, list[range]]  # By the function's first line.
    traces: dict[str, _Trace]


class CoverageTracer:
    """A test is traced again only when a check has run it again."""

    def __init__(self, state: State, emit: Emit) -> None:
        self._state, self._emit = state, emit
        self._files: dict[str, _File] = {}  # The one that was open last comes last.
        self._reported_at = 0.0

    def has_work(self, tested: Tested) -> bool:
        return any(self._untraced(tested, path) for path in self._open_files(tested))

    async def trace(self, tested: Tested, with_programs: bool) -> None:
        """If it is cancelled, it keeps what it has. Tests that start programs are slow to trace."""
        paths = self._open_files(tested)
        for path in paths:
            await self._read(path, source_of(tested.snapshot.read(path)))
        for path in [each for each in self._files if each not in paths][:-_MOST_CLOSED_FILES]:
            del self._files[path]
        due = {test for path in paths for test in self._untraced(tested, path)}
        opaque = due & tested.known.map.opaque
        self._reported_at = time.monotonic()
        try:
            await self._trace(tested, paths, due - opaque, in_children=False)
            if with_programs:
                await self._trace(tested, paths, opaque, in_children=True)
        finally:
            self._report(tested, paths)

    def _open_files(self, tested: Tested) -> list[str]:
        paths = (path for path in self._state.buffers if path.endswith(".py"))
        return [path for path in paths if path in tested.snapshot.entries]

    async def _read(self, path: str, source: str) -> None:
        file = self._files.get(path)
        if file is None or file.source != source:
            file = await asyncio.to_thread(_as_it_is_now, path, source, file)
        self._files.pop(path, None)
        self._files[path] = file

    def _untraced(self, tested: Tested, path: str) -> set[str]:
        file = self._files.get(path)
        if file is None or not file.functions or not self._state.traces_lines:
            return set()
        tests = set(tested.known.map.opaque)
        tests.update(*(tested.users_of(path, each) for each in file.functions))
        return {test for test in tests - _current(file, tested).keys() if tested.can_trace(test)}

    async def _trace(
        self, tested: Tested, paths: list[str], tests: set[str], in_children: bool
    ) -> None:
        if not tests:
            return
        results, unanswered = tested.known.run.results, set(tests)

        def on_result(result: TestResult) -> None:
            if result.test in unanswered and (result.touched or in_children):
                unanswered.remove(result.test)
                # The others are the teardowns of shared fixtures.
                touched = sum(result.others.values(), result.touched or Touched())
                for path in paths:
                    lines = sum(1 << line for line in touched.lines.get(path, ()) if line)
                    trace = _Trace(results[result.test], lines, tested.ends_as_known(result))
                    self._files[path].traces[result.test] = trace
            if time.monotonic() - self._reported_at > _REPORT_SECONDS:
                self._report(tested, paths)

        job = replace(tested.job, record=True, trace=True, trace_files=tuple(paths), terse=True)
        # The failing ones go first, or their lines would stay green while the rest are traced.
        failing = {test for test in tests if results[test].status == "failed"}
        job = job.among_all([*sorted(failing), *sorted(tests - failing)])
        job = replace(job, first=len(failing))
        if in_children:  # Only probes are carried into the Pythons that a test starts.
            sizes = {path: len(split_lines(self._files[path].source)) for path in paths}
            probes = Probes({path: [*range(1, size + 1)] for path, size in sizes.items()}, [])
            job = replace(job, record=False, trace=False, probes=probes)
        await tested.run(job, on_result, Strategy.FRESH if in_children else Strategy.WARM)
        for path in paths:
            self._files[path].traces |= {t: _Trace(results[t], 0, False) for t in unanswered}

    def _report(self, tested: Tested, paths: list[str]) -> None:
        for path in paths:
            self._emit(_covered(tested, path, self._files[path], self._state.traces_lines))
        self._reported_at = time.monotonic()


def _as_it_is_now(path: str, source: str, earlier: _File | None) -> _File:
    """The earlier traces follow their lines. One that ran a changed line is dropped."""
    traces = {}
    if earlier:
        line_now = line_mapper(earlier.source, source)

        @functools.cache
        def moved(lines: int) -> int | None:
            places = [line_now(line) for line in range(lines.bit_length()) if lines >> line & 1]
            return None if None in places else sum(1 << line for line in places if line)

        for test, trace in earlier.traces.items():
            if (lines := moved(trace.lines)) is not None:
                traces[test] = trace._replace(lines=lines)
    nodes = (node for _, node in function_nodes(parse(source)))
    statements = {first_line(node): list(statements_in(node)) for node in nodes}
    return _File(source, functions(source, path) or (), statements, traces)


def statements_in(node: ast.AST) -> Iterator[range]:
    """The lines of each that runs as code. A compound statement has those of its header."""
    for each in inner_statements(node):
        is_a_declaration = isinstance(each, ast.Global | ast.Nonlocal) or is_constant(each)
        is_a_declaration |= isinstance(each, ast.AnnAssign) and each.value is None
        if isinstance(each, ast.stmt) and not is_a_declaration:
            body = [inner for inner in inner_statements(each) if isinstance(inner, ast.stmt)]
            last = first_line(body[0]) - 1 if body else each.end_lineno or 0
            last = each.lineno if isinstance(each, ast.Match) else max(last, each.lineno)
            yield range(each.lineno, last + 1)
        yield from statements_in(each)


def _current(file: _File, tested: Tested) -> dict[str, _Trace]:
    results, stale = tested.known.run.results, tested.known.stale_tests
    traces = file.traces.items()
    return {t: trace for t, trace in traces if results.get(t) is trace.of and t not in stale}


def _covered(tested: Tested, path: str, file: _File, with_lines: bool) -> Covered:
    recorded, traces = tested.known.map, _current(file, tested)
    by_passing = by_failing = 0
    for trace in traces.values():
        by_passing |= trace.lines if trace.of.status == "passed" else 0
        by_failing |= trace.lines if trace.of.status == "failed" else 0
    whole = {test for test, trace in traces.items() if trace.is_whole}
    knows_programs = with_lines and whole >= recorded.opaque
    found: list[FunctionCoverage] = []
    lines: dict[int, Covering] = {}
    for function in file.functions:
        tests = tested.users_of(path, function)
        body = (1 << function.last + 1) - (1 << function.body)
        tests.update(t for t in recorded.opaque if t in traces and traces[t].lines & body)
        at_import = not recorded.at_import.isdisjoint(keys_of(path, function.qualified))
        runs_unseen = at_import or (bool(recorded.opaque) and not knows_programs)
        runs_unseen |= tested.known.must_collect_all or bool(tested.known.run.errors)
        place = function.qualified, function.first, function.last
        found.append(FunctionCoverage(*place, sorted(tests), runs_unseen))
        for span in file.statements.get(function.first, ()) if with_lines else ():
            mask = (1 << span.stop) - (1 << span.start)
            if mask & by_failing:
                lines[span.start] = "failing"
            elif mask & by_passing:
                lines[span.start] = "passing"
            elif tests <= whole and not runs_unseen:
                lines[span.start] = "none"
    holds_tests = is_test_module(path) or is_conftest(path)
    return Covered(path, tested.snapshot, found, lines, holds_tests)
