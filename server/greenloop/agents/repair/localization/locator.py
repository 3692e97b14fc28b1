"""Finds where the fault is likely to be: from coverage, tracebacks and the user's last edit."""

import asyncio
import functools
from collections.abc import Callable, Sequence

from greenloop.agents.repair.localization.coverage import Coverage, record_coverage
from greenloop.agents.repair.localization.culprits import RecentEdit
from greenloop.agents.repair.localization.ranking import rank
from greenloop.agents.repair.screening import Screener, TestedFiles
from greenloop.agents.repair.source import Source
from greenloop.core import events
from greenloop.core.edits import Edit
from greenloop.core.findings import TESTS, Baseline
from greenloop.workspace.text import source_of

_RELATED_SECONDS = 1.0
_TEST_OVERHEAD = 0.002  # pytest spends this around even the quickest test.
_NEIGHBOURS = 25


class FaultLocator:
    def __init__(self, tested_files: Callable[[], TestedFiles], emit: events.Emit) -> None:
        self._tested_files, self._emit = functools.cache(tested_files), emit
        self._coverage = Coverage()
        self.reverts: list[Edit] = []  # The files without the part of the edit that broke tests.

    @functools.cached_property
    def screener(self) -> Screener:
        return Screener(self._tested_files())

    async def locate(self, baseline: Baseline) -> Baseline:
        failures = [target for target in baseline.targets if target.source == TESTS]
        if not failures:
            return baseline
        self._emit(events.Progress(message="Finding the lines that the failing tests run"))
        files, screener = self._tested_files(), self.screener
        if failing := [failure.id for failure in failures if failure.id in files.tests.failures]:
            self._coverage = await record_coverage(screener, files, failing)

        green = files.store.changed_since_green(files.snapshot)
        earlier = {path: old for path, old in green.items() if files.is_source(path)}
        edit = RecentEdit(files.snapshot, earlier)
        quickest_first = dict.fromkeys([*self._coverage.failing, *(each.id for each in failures)])
        culprits = await edit.culprits(self._passing, list(quickest_first))
        self.reverts = edit.without([each.part for each in culprits])

        edited = {(part.path, line) for part in edit.parts for line in part.lines}
        blamed = {(each.part.path, line) for each in culprits for line in each.part.lines}
        sources = functools.cache(lambda path: Source(path, source_of(files.snapshot.read(path))))
        suspects = await asyncio.to_thread(
            rank, self._coverage, failures, edited, blamed, sources, files.is_source
        )
        found = {"suspects": tuple(suspects), "culprits": tuple(c.finding() for c in culprits)}
        return baseline.model_copy(update=found)

    async def _passing(self, tests: Sequence[str], edits: Sequence[Edit]) -> frozenset[str]:
        return (await self.screener.screen(tests, edits)).passed

    def related_tests(self, path: str, line: int) -> list[str]:
        """About a second's worth of passing tests that are likely to notice a change to a line."""
        seen = self._coverage.passing.get((path, line), [])
        nearby = self._coverage.neighbours[: _NEIGHBOURS if seen else 8 * _NEIGHBOURS]
        results, chosen, room = self._tested_files().tests.results, [], _RELATED_SECONDS
        for test in dict.fromkeys((*seen, *nearby)):
            cost = _TEST_OVERHEAD + (results[test].seconds if test in results else 0)
            if cost <= room:
                chosen.append(test)
                room -= cost
        return chosen
