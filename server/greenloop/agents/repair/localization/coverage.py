"""Records which lines the failing tests run, and which of them passing tests run too."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenloop.agents.repair.screening import Screener, TestedFiles
from greenloop.runner.ids import family, file_of
from greenloop.runner.results import TestRun
from greenloop.runner.supervisor import Supervision

Place = tuple[str, int]

_MOST_FAILING = 20
_MOST_COLLECTED = 300  # Only the files of so many passing tests are collected.
_MOST_TRACED = 3000
_TRACING_SECONDS = 2
_HUNG_SECONDS = 0.3  # This is long enough to see a loop go round.
_SLOW_SECONDS = 0.25  # A slower test would take too much of the time for what it tells.


@dataclass
class Coverage:
    failing: dict[str, set[Place]] = field(default_factory=dict)
    passing: dict[Place, list[str]] = field(default_factory=dict)
    at_import: set[str] = field(default_factory=set)  # Functions and modules, as `path::name`.
    neighbours: list[str] = field(default_factory=list)  # Passing tests, the most related first.


async def record_coverage(screener: Screener, tested: TestedFiles, failing: list[str]) -> Coverage:
    before, is_source = tested.tests, tested.is_source

    def limit(test: str) -> float:
        hung = test in before.failures and before.failures[test].kind == "timeout"
        usual = before.results[test].seconds if test in before.results else 0
        return _HUNG_SECONDS if hung else 2 + min(10 * usual, 3 + usual)

    def places(lines: dict[str, frozenset[int]]) -> set[Place]:
        # A template runs as generated code, whose lines are not its own. So its top stands for it.
        ran = ((path, line) for path in filter(is_source, lines) for line in lines[path])
        return {(path, line if path.endswith(".py") else 1) for path, line in ran}

    quickest = sorted(failing, key=lambda test: before.results[test].seconds)
    chosen = _varied(quickest, lambda test: 1)[:_MOST_FAILING]
    # Collection can cost more than all the tests, so only the nearest tests' files are collected.
    nearest = _related(before, chosen, set())[:_MOST_COLLECTED]
    files = set(map(file_of, (*failing, *nearest)))
    await screener.warm_up([*failing, *nearest])

    async def trace_failing() -> TestRun:
        supervision = Supervision(time_limit=limit, stop_when=_out_of_time(5))
        return await screener.trace(chosen, None, supervision)

    red = await trace_failing()
    if dependent := [test for test in red.results if _depends_on_earlier_tests(test, red, before)]:
        screener.keep_in_company(dependent)
        red = await trace_failing()
    coverage = Coverage(at_import={f for f in red.imports.functions if is_source(file_of(f))})
    functions: set[str] = set()
    for test in chosen:
        if test in red.results and (touched := red.results[test].touched):
            coverage.failing[test] = places(touched.lines)
            functions.update(f for f in touched.functions if is_source(file_of(f)))

    related = _related(before, chosen, functions)
    coverage.neighbours = [test for test in related if file_of(test) in files]
    wanted = set().union(*coverage.failing.values())
    quick = [t for t in coverage.neighbours if before.results[t].seconds < _SLOW_SECONDS]
    if wanted and quick:
        supervision = Supervision(time_limit=limit, stop_when=_out_of_time(150))
        paths = tuple({path for path, _ in wanted})
        green = await screener.trace(quick[:_MOST_TRACED], paths, supervision)
        for test in green.passed:
            touched = green.results[test].touched
            for place in wanted & places(touched.lines if touched else {}):
                coverage.passing.setdefault(place, []).append(test)
    return coverage


def _depends_on_earlier_tests(test: str, alone: TestRun, before: TestRun) -> bool:
    """This is taken to be so if the test ends in another way when it runs alone."""
    was, now = before.failures.get(test), alone.failures.get(test)
    if was is None or "timeout" in (was.kind, now and now.kind):
        return False
    return now is None or (now.code, now.line) != (was.code, was.line)


def _out_of_time(fewest: int) -> Callable[[TestRun], bool]:
    """The clock starts at the first result. A run with too few gets three times as long."""
    deadline = math.inf

    def enough(run: TestRun) -> bool:
        nonlocal deadline
        if run.results:
            deadline = min(deadline, time.monotonic() + _TRACING_SECONDS)
        extra = 2 * _TRACING_SECONDS if len(run.results) < fewest else 0
        return time.monotonic() > deadline + extra

    return enough


def _varied(tests: Sequence[str], nearness: Callable[[str], float]) -> list[str]:
    """The nearest first; but the hundredth parameter of one test tells less than another test."""
    seen: Counter[str] = Counter()
    worth = {}
    for test in tests:
        seen[family(test)] += 1
        worth[test] = nearness(test) / math.sqrt(seen[family(test)])
    return sorted(tests, key=lambda test: -worth[test])


def words_of(name: str) -> set[str]:
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return {part.lower().removesuffix("s") for part in parts} - {"test", "py", ""}


def _related(before: TestRun, failing: Sequence[str], functions: set[str]) -> list[str]:
    """The passing tests, those first that are likeliest to run what the failing ones run."""
    passed = before.passed
    nearness: dict[str, float] = {}
    words = {name: words_of(name) for name in set(map(family, passed))}
    spread = Counter(word for each in words.values() for word in each)
    wanted = {word for test in failing for word in words_of(family(test))}
    wanted |= {word for name in functions for word in words_of(name.partition("::")[2])}
    families, files = set(map(family, failing)), set(map(file_of, failing))
    classes = {name.rpartition("::")[0] for name in families if name.count("::") > 1}
    for test in passed:
        name = family(test)
        nearness[test] = 0.1 + sum(2 / math.sqrt(spread[word]) for word in words[name] & wanted)
        nearness[test] += 4 if name in families else 0
        nearness[test] += 2 if name.rpartition("::")[0] in classes else 0
        nearness[test] += 0.5 if file_of(test) in files else 0
    return _varied(passed, lambda test: nearness[test] / (1 + 20 * before.results[test].seconds))
