"""Narrows the failing tests' coverage to the lines that their failing steps run."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenloop.checks import purify
from greenloop.checks.coverage import Coverage, Place
from greenloop.checks.driver import Policy
from greenloop.checks.quick import QuickTests
from greenloop.checks.suite import Suite, file_of
from greenloop.core.findings import Finding

SECONDS = 1.0
_MOST_STEPS = 4
_MOST_PARAMETERS = 5
_OPENERS = 2  # passing tests that run first, and so take on what is set up only once
_SLOW_SECONDS = 0.5
_WORTH_SKIPPING = 0.05  # seconds, traced


@dataclass
class Focus:
    failing: dict[str, set[Place]] = field(default_factory=dict)  # what the failing step runs
    earlier: dict[str, set[Place]] = field(default_factory=dict)  # what its passing steps run


async def focus(
    quick: QuickTests, before: Suite, coverage: Coverage, read: Callable[[str], str]
) -> Focus:
    def is_quick(test: str) -> bool:
        return before.results[test].seconds < _SLOW_SECONDS

    steps: dict[Place, list[Finding]] = {}
    for failure in (before.failures[test] for test in coverage.failing if is_quick(test)):
        own = [frame for frame in failure.frames if frame.path == file_of(failure.id)]
        if own and failure.kind == "test":
            steps.setdefault((own[0].path, own[0].line), []).append(failure)
    openers = list(filter(is_quick, coverage.neighbours))[:_OPENERS]
    policy, deadline = Policy(limit=lambda test: 2), time.monotonic() + SECONDS

    async def run(tests: Sequence[str], path: str, source: str) -> Suite:
        return await quick.trace_rewritten(tests, path, source, policy)

    def ran(suite: Suite, test: str) -> set[Place]:
        touched = suite.results[test].touched if test in suite.results else None
        lines = touched.lines if touched else {}
        return {(path, line) for path in lines for line in lines[path]} & coverage.failing[test]

    found = Focus()
    for (path, line), failures in list(steps.items())[:_MOST_STEPS]:
        if time.monotonic() > deadline:
            break
        failures, whole = failures[:_MOST_PARAMETERS], read(path)
        tests = [failure.id for failure in failures]
        alone = await asyncio.to_thread(purify.failing_step, whole, line)
        if alone != whole:
            suite = await run(tests, path, alone)
            if any(_gist(suite.failures.get(each.id)) != _gist(each) for each in failures):
                alone = whole  # it needed more than it seemed to
        lines = [frame.line for frame in failures[0].frames if frame.path == path]
        plain, alone = [
            await asyncio.to_thread(purify.without_explanations, each, lines)
            for each in (whole, alone)
        ]
        suite = await run([*openers, *tests], path, alone)
        found.failing |= {test: ran(suite, test) for test in tests if test in suite.failures}
        saved = 0.0
        if earlier := await asyncio.to_thread(purify.earlier_steps, whole, line):
            suite = await run(tests, path, earlier)
            found.earlier |= {test: ran(suite, test) for test in suite.passed if test in tests}
            saved = min((suite.results[test].seconds for test in suite.passed), default=0)
        # A slice may lack something that the true fix needs, so it must be worth that risk.
        await quick.abridge(tests, path, alone if saved > _WORTH_SKIPPING else plain)
    return found


def _gist(failure: Finding | None) -> tuple[str, list[int]] | None:
    """What stays the same when a test fails again in the same way."""
    if failure is None:
        return None
    headline = re.sub(r"0x[0-9a-fA-F]+", "", failure.message.partition("\n")[0])
    return headline, [frame.line for frame in failure.frames]
