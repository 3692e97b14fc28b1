"""Finds where the fault is likely to be: from coverage, tracebacks and the user's last edit."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.checks.coverage import Coverage, record
from greenloop.checks.culprits import Delta
from greenloop.checks.focus import focus
from greenloop.checks.guard import Roles
from greenloop.checks.lab import Lab
from greenloop.checks.outline import source_of
from greenloop.checks.quick import QuickTests
from greenloop.checks.ranking import Clues, rank
from greenloop.checks.suite import Suite
from greenloop.core.edits import Edit
from greenloop.core.findings import TESTS, Finding, Suspect
from greenloop.workspace.green import changed_since_green

_WITNESS_SECONDS = 1.0
_TEST_OVERHEAD = 0.002  # what pytest spends around even the quickest test
_NEIGHBOURS = 25


@dataclass
class Spectrum:
    suspects: list[Suspect] = field(default_factory=list)
    culprits: list[Finding] = field(default_factory=list)
    reverts: list[Edit] = field(default_factory=list)  # the files without the culprits
    coverage: Coverage = field(default_factory=Coverage)
    seconds: dict[str, float] = field(default_factory=dict)  # of each passing test

    def witnesses(self, path: str, line: int) -> list[str]:
        """Those seen to run the line, then the failing tests' neighbours, for about a second."""
        seen = self.coverage.passing.get((path, line), [])
        nearby = self.coverage.neighbours[: _NEIGHBOURS * (1 if seen else 8)]
        chosen, room = [], _WITNESS_SECONDS
        for test in dict.fromkeys((*seen, *nearby)):
            if (cost := self.seconds.get(test, 0) + _TEST_OVERHEAD) <= room:
                chosen.append(test)
                room -= cost
        return chosen


async def locate(
    lab: Lab, before: Suite, targets: Sequence[Finding], roles: Roles, quick: QuickTests
) -> Spectrum:
    failures = [target for target in targets if target.source == TESTS]
    failing = [failure.id for failure in failures if failure.id in before.failures]
    coverage = Coverage()
    if failing:
        coverage = await record(quick, before, failing, roles.is_source, lab.knowledge)

    @functools.cache
    def read(path: str) -> str:
        return source_of(lab.base.read(path))

    narrowed = await focus(quick, before, coverage, read)
    green = changed_since_green(lab.tree, lab.base)
    delta = Delta(lab.base, {path: old for path, old in green.items() if roles.is_source(path)})
    quickest_first = dict.fromkeys([*coverage.failing, *(failure.id for failure in failures)])
    culprits = await delta.culprits(quick, list(quickest_first))

    clues = Clues(
        coverage,
        failures,
        narrowed,
        edited={(part.path, line) for part in delta.parts for line in part.lines},
        culprits={(each.part.path, line) for each in culprits for line in each.part.lines},
    )
    suspects = await asyncio.to_thread(rank, clues, read, roles.is_source)
    return Spectrum(
        suspects=suspects,
        culprits=[each.finding() for each in culprits],
        reverts=delta.without([each.part for each in culprits]),
        coverage=coverage,
        seconds={test: before.results[test].seconds for test in before.passed},
    )
