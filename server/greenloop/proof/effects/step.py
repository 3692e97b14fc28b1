"""Runs the same tests on both sides and records them. Whatever goes wrong here, the proof goes on.

Both sides of a round draw the same random numbers, and each round draws others. A difference counts
only if two rounds show it alike, which chance and the clock do not.
"""

import asyncio
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from greenloop.core.difference import Function
from greenloop.core.effects import Effects
from greenloop.proof.behaviour.focus import Focus
from greenloop.proof.behaviour.worlds import broke_off
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.effects import choice
from greenloop.proof.effects.grouping import grouped
from greenloop.proof.effects.scenes import read_record, shows_something
from greenloop.proof.effects.sightings import Sighting, sightings_in
from greenloop.runner.ids import file_of
from greenloop.runner.requests import Detail, Recorder, SomeTests
from greenloop.runner.results import TestRun
from greenloop.runner.runner import Runner
from greenloop.source.outline import key_of
from greenloop.workspace.snapshot import Snapshot

_SHARE_OF_THE_SUITE = 0.25
_MOST_REPEATED = 3  # So many tests are run again for each place that differs.
_MOST_KEPT = 12
_NO_TIME = "Its tests did not end in time."
_NOT_ON_BOTH = "The tests that reach it do not run on both sides."


class Runners(NamedTuple):
    old: Runner
    new: Runner  # It may be the same one.


async def compare_effects(
    runners: Runners, sides: Sides, run: TestRun, reaching: Sequence[str], seconds: float
) -> Effects:
    """`run` has the results with the change. The tests get `seconds`, or more in a long suite."""
    try:
        changes = sides.tests_only.patch_to(sides.patched).changes
        focus = await asyncio.to_thread(Focus, changes)
        likely = await asyncio.to_thread(choice.that_may_show_it, focus, sides, run, reaching)
        if not (changes and likely):
            return Effects()
        whole = max(run.seconds, sum(each.seconds for each in run.results.values()))
        tests = choice.within(max(seconds, _SHARE_OF_THE_SUITE * whole), likely, run)
        comparison = _Comparison(runners, sides, focus, [each.path for each in changes])
        async with asyncio.timeout(60 + 4 * whole):
            return await comparison.of(tests, len(likely))
    except TimeoutError:
        return Effects(setback=_NO_TIME)
    except Exception as error:
        return Effects(setback=broke_off(error))


@dataclass
class _Comparison:
    runners: Runners
    sides: Sides
    focus: Focus
    paths: list[str]

    async def of(self, tests: list[str], likely: int) -> Effects:
        old, new = await self._record(tests)
        compared = [test for test in new.passed if old.has_run(test)]
        seen = await asyncio.to_thread(self._sightings, compared, old, new)
        if again := _witnesses(seen):
            repeated = await asyncio.to_thread(self._sightings, again, *await self._record(again))
            signatures = {each.signature for each in repeated}
            places = {
                (each.place, each.delta.mark) for each in seen if each.signature in signatures
            }
            seen = [each for each in seen if (each.place, each.delta.mark) in places]
        effects = grouped(seen, self._places(), lambda each: self._is_pinned(each, old))
        effects.sort(key=lambda each: each.pinned)
        return Effects(
            differences=tuple(effects[:_MOST_KEPT]),
            left_out=len(effects[_MOST_KEPT:]),
            tests=sum(shows_something(new.results[test].effects) for test in compared),
            untried=likely - len(tests),
            setback="" if compared else _NOT_ON_BOTH,
        )

    async def _record(self, tests: list[str]) -> tuple[TestRun, TestRun]:
        seed = random.randrange(1, 2**32)

        async def record(runner: Runner, snapshot: Snapshot, is_old: bool) -> TestRun:
            calls: dict[str, dict[int, str]] = {}
            for each in self.focus.subjects:
                if each.is_a_function and (node := each.old if is_old else each.new):
                    calls.setdefault(each.path, {})[node.lineno] = key_of(each.path, each.name)
            recorder = Recorder(lines=dict.fromkeys(calls, ()), calls=calls, seed=seed)
            request = SomeTests(tests, recorder=recorder, detail=Detail.BRIEF)
            return await runner.run(snapshot, request.alone())

        (old, new), sides = self.runners, self.sides
        if old is new or not new.environment.launch.is_isolated:
            return await record(old, sides.tests_only, True), await record(
                new, sides.patched, False
            )
        async with asyncio.TaskGroup() as both:
            without = both.create_task(record(old, sides.tests_only, True))
            with_it = both.create_task(record(new, sides.patched, False))
        return without.result(), with_it.result()

    def _sightings(self, tests: list[str], old: TestRun, new: TestRun) -> list[Sighting]:
        launches = [each.environment.launch for each in self.runners]
        public = {
            key_of(each.path, each.name)
            for each in self.focus.comparable
            if not re.search(r"(^|[./])_(?!_)", f"{each.path}.{each.name}")
        }
        seen: list[Sighting] = []
        for test in (each for each in tests if old.has_run(each) and new.status(each) == "passed"):
            texts = old.results[test].effects, new.results[test].effects
            if texts[0] != texts[1] and all(texts):
                was, now = map(read_record, texts, launches)
                seen += sightings_in(test, was, now, old.status(test) == "passed", public)
        return seen

    def _places(self) -> dict[str, Function]:
        subjects = [each for each in self.focus.subjects if each.new]
        places = {key_of(each.path, each.name): Function(**each.place) for each in subjects}
        path = next((each for each in self.paths if not each.endswith(".md")), self.paths[0])
        return places or {"": Function(function="", path=path, line=1)}

    def _is_pinned(self, seen: Sighting, old: TestRun) -> bool:
        """A test may fail without the change for one thing, and let a leak or a loop go by."""
        if old.status(seen.test) != "failed":
            return False
        source = self.sides.patched.text(file_of(seen.test))
        if (seen.border, seen.delta.how) == ("queries", "count"):
            return "queries" in source.lower()
        return seen.delta.how != "added" or str(seen.delta.path[-1]).lower() in source.lower()


def _witnesses(sightings: Sequence[Sighting]) -> list[str]:
    """A few tests for each thing that differs. A mark that is chance is seldom seen twice."""
    by_place: dict[object, dict[str, None]] = {}
    for each in sightings:
        by_place.setdefault((each.place, each.delta.mark), {})[each.test] = None
    chosen: dict[str, None] = {}
    for tests in by_place.values():
        if chosen.keys().isdisjoint(tests):
            chosen |= dict.fromkeys(list(tests)[:_MOST_REPEATED])
    return list(chosen)
