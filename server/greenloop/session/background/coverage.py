"""Which tests run each function and each line of the open files."""

import asyncio
import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from greenloop.checking.tested import Tested
from greenloop.runner.ids import is_conftest, is_test_module
from greenloop.runner.results import TestResult
from greenloop.session.events import Covered, Covering, Emit, FunctionCoverage
from greenloop.session.state import State
from greenloop.source.outline import Definition, functions, key_of
from greenloop.source.statements import statements_by_function
from greenloop.workspace.diffs import line_mapper

_MOST_CLOSED_FILES = 10  # Their traces are kept, as the user is likely to come back to them.
_REPORT_SECONDS = 1


class _Trace(NamedTuple):
    of: object  # It holds for as long as the test has this very footprint, and ends the same way.
    status: str
    lines: int  # A bit for each that ran.
    is_whole: bool  # The test ended as it does untraced, so it ran no other line.


@dataclass
class _File:
    source: str
    functions: Sequence[Definition]
    statements: dict[int, list[range]]  # By the function's first line.
    traces: dict[str, _Trace]


class CoverageTracer:
    """A test is traced again only once an edit has made it likely to fail."""

    def __init__(self, state: State, emit: Emit) -> None:
        self._state, self._emit = state, emit
        self._files: dict[str, _File] = {}  # The one that was open last comes last.
        self._reported_at = 0.0

    async def trace(self, tested: Tested) -> None:
        """If it is cancelled, it keeps what it has."""
        paths = [
            p for p in self._state.buffers if p.endswith(".py") and p in tested.snapshot.entries
        ]
        for path in paths:
            await self._read(path, tested.snapshot.source(path))
        for path in [each for each in self._files if each not in paths][:-_MOST_CLOSED_FILES]:
            del self._files[path]
        self._reported_at = time.monotonic()
        try:
            await self._trace(tested, paths, {t for p in paths for t in self._untraced(tested, p)})
        finally:
            self._report(tested, paths)

    async def _read(self, path: str, source: str) -> None:
        file = self._files.get(path)
        if file is None or file.source != source:
            file = await asyncio.to_thread(_as_it_is_now, path, source, file)
        self._files.pop(path, None)
        self._files[path] = file

    def _untraced(self, tested: Tested, path: str) -> set[str]:
        file = self._files[path]
        if not self._state.traces_lines:
            return set()
        tests = set[str]().union(*(tested.users_of(path, each) for each in file.functions))
        return {test for test in tests - _current(file, tested).keys() if tested.can_trace(test)}

    async def _trace(self, tested: Tested, paths: list[str], tests: set[str]) -> None:
        run, footprints, unanswered = tested.results.run, tested.results.footprints, set(tests)

        def note(test: str, path: str, lines: int, is_whole: bool) -> None:
            trace = _Trace(footprints[test], run.status(test), lines, is_whole)
            self._files[path].traces[test] = trace

        def on_result(result: TestResult) -> None:
            if result.test in unanswered and result.touched:
                unanswered.remove(result.test)
                for path in paths:
                    lines = sum(1 << line for line in result.touched.lines.get(path, ()))
                    note(result.test, path, lines, tested.ends_as_known(result))
            if time.monotonic() - self._reported_at > _REPORT_SECONDS:
                self._report(tested, paths)

        # The failing ones go first, or their lines would stay green while the rest are traced.
        await tested.lines_run(tested.telling_first(tests), paths, on_result)
        for test in unanswered:
            for path in paths:
                note(test, path, 0, False)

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
    return _File(source, functions(source, path) or (), statements_by_function(source), traces)


def _current(file: _File, tested: Tested) -> dict[str, _Trace]:
    footprints, run = tested.results.footprints, tested.results.run
    return {
        test: trace
        for test, trace in file.traces.items()
        if footprints[test] is trace.of and run.status(test) == trace.status
    }


def _covered(tested: Tested, path: str, file: _File, with_lines: bool) -> Covered:
    footprints, traces = tested.results.footprints, _current(file, tested)
    by_passing = by_failing = 0
    for trace in traces.values():
        by_passing |= trace.lines if trace.status == "passed" else 0
        by_failing |= trace.lines if trace.status == "failed" else 0
    whole = {test for test, trace in traces.items() if trace.is_whole}
    knows_all_tests = not (footprints.unrecorded or tested.results.run.errors)

    found: list[FunctionCoverage] = []
    lines: dict[int, Covering] = {}
    for function in file.functions:
        tests = tested.users_of(path, function)
        runs_unseen = (
            key_of(path, function.qualified) in footprints.at_import or not knows_all_tests
        )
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
            elif any(tested.can_trace(test) for test in tests - traces.keys()):
                lines[span.start] = "pending"
    holds_tests = is_test_module(path) or is_conftest(path)
    return Covered(path, tested.snapshot, found, lines, holds_tests)
