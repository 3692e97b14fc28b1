"""Versions of the code that differ only within functions, and so can share one process."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from greenloop.core.difference import Difference
from greenloop.proof.behaviour.confirmation import holds_afresh, shrunk
from greenloop.proof.behaviour.focus import Focus
from greenloop.proof.behaviour.search import Found, Search
from greenloop.proof.behaviour.seeds import Seeds
from greenloop.proof.behaviour.worlds import Trial, Worlds
from greenloop.runner.evaluator import Evaluator
from greenloop.runner.swaps import body_swap
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

_TO_SHRINK = 0.1


class Contrast(NamedTuple):
    difference: Difference  # The one to show.
    trials: Sequence[Trial]  # All that were seen to differ.


@dataclass(frozen=True)
class Variants:
    evaluator: Evaluator
    loaded: Snapshot  # The files that its process has imported.
    files: Sequence[str]  # The test files that it has collected.
    tests: Sequence[str]  # Some that are known to reach the functions in question.
    is_source: Callable[[str], bool]

    def running(self, version: Snapshot) -> Evaluator | None:
        """None if that version would need an import of its own."""
        swaps = []
        for path in sorted(version.entries.differences(self.loaded.entries)):
            old, new = (source_of(each.read(path)) for each in (self.loaded, version))
            if (swap := body_swap(path, old, new)) is None:
                return None
            swaps.append(swap)
        return replace(self.evaluator, swaps=swaps)

    async def contrast(
        self, one: Snapshot, other: Snapshot, seconds: float, after_a_find: float = 0
    ) -> Contrast | None:
        """None if no call was found that tells the two apart."""
        first, second = self.running(one), self.running(other)
        if first is None or second is None:
            return None
        focus, search, seeds = await asyncio.to_thread(self._prepare, one, other)
        worlds, examples = Worlds(first, second, focus), seeds.in_order(self.tests, self.tests)
        await search.run(worlds, examples, time.monotonic() + seconds, after_a_find)
        for found in search.found[:1]:
            until = time.monotonic() + _TO_SHRINK
            trial, place = await shrunk(worlds, search.judge, found.trial, found.place, until)
            if await holds_afresh(worlds, trial, place):
                return Contrast(Found(trial, place, found.kind).as_difference(), search.differing)
        return None

    def _prepare(self, one: Snapshot, other: Snapshot) -> tuple[Focus, Search, Seeds]:
        focus = Focus(one.patch_to(other).changes)
        search, seeds = Search(focus, other, self.is_source, None), Seeds(focus, other, self.files)
        search.learn_calls(seeds.naming_the_change())
        return focus, search, seeds
