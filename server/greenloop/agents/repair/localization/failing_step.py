"""Narrows the failing tests' coverage to the lines that their failing steps run."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenloop.agents.repair.localization import slicing
from greenloop.agents.repair.localization.coverage import Coverage, Place
from greenloop.agents.repair.screening import Screener
from greenloop.core.findings import Finding
from greenloop.runner.ids import file_of
from greenloop.runner.results import TestRun
from greenloop.runner.supervisor import Supervision

SECONDS = 1.0
_MOST_STEPS = 4
_MOST_PARAMETERS = 5
_OPENERS = 2  # passing tests that run first, and so take on what is set up only once
_SLOW_SECONDS = 0.5
_WORTH_SKIPPING = 0.05  # seconds, traced


@dataclass
class StepCoverage:
    failing: dict[str, set[Place]] = field(default_factory=dict)  # what the failing step runs
    earlier: dict[str, set[Place]] = field(default_factory=dict)  # what its passing steps run


async def cover_failing_steps(
    screener: Screener, before: TestRun, coverage: Coverage, read: Callable[[str], str]
) -> StepCoverage:
    def is_quick(test: str) -> bool:
        return before.results[test].seconds < _SLOW_SECONDS

    steps: dict[Place, list[Finding]] = {}
    for failure in (before.failures[test] for test in coverage.failing if is_quick(test)):
        own = [frame for frame in failure.frames if frame.path == file_of(failure.id)]
        if own and failure.kind == "test":
            steps.setdefault((own[0].path, own[0].line), []).append(failure)
    openers = list(filter(is_quick, coverage.neighbours))[:_OPENERS]
    supervision, deadline = Supervision(time_limit=lambda test: 2), time.monotonic() + SECONDS

    async def trace(tests: Sequence[str], path: str, source: str) -> TestRun:
        return await screener.trace_rewritten(tests, path, source, supervision)

    def ran(run: TestRun, test: str) -> set[Place]:
        touched = run.results[test].touched if test in run.results else None
        lines = touched.lines if touched else {}
        return {(path, line) for path in lines for line in lines[path]} & coverage.failing[test]

    found = StepCoverage()
    for (path, line), failures in list(steps.items())[:_MOST_STEPS]:
        if time.monotonic() > deadline:
            break
        failures, whole = failures[:_MOST_PARAMETERS], read(path)
        tests = [failure.id for failure in failures]
        alone = await asyncio.to_thread(slicing.failing_step, whole, line)
        if alone != whole:
            run = await trace(tests, path, alone)
            if any(_gist(run.failures.get(each.id)) != _gist(each) for each in failures):
                alone = whole  # it needed more than it seemed to
        lines = [frame.line for frame in failures[0].frames if frame.path == path]
        plain = await asyncio.to_thread(slicing.without_explanations, whole, lines)
        alone = await asyncio.to_thread(slicing.without_explanations, alone, lines)
        run = await trace([*openers, *tests], path, alone)
        found.failing |= {test: ran(run, test) for test in tests if test in run.failures}
        saved = 0.0
        if earlier := await asyncio.to_thread(slicing.earlier_steps, whole, line):
            run = await trace(tests, path, earlier)
            found.earlier |= {test: ran(run, test) for test in run.passed if test in tests}
            saved = min((run.results[test].seconds for test in run.passed), default=0)
        # A slice may lack something that the true fix needs, so it must be worth that risk.
        await screener.shorten(tests, path, alone if saved > _WORTH_SKIPPING else plain)
    return found


def _gist(failure: Finding | None) -> tuple[str, list[int]] | None:
    """What stays the same when a test fails again in the same way."""
    if failure is None:
        return None
    headline = re.sub(r"0x[0-9a-fA-F]+", "", failure.message.partition("\n")[0])
    return headline, [frame.line for frame in failure.frames]
