"""The step of a proof that compares behaviour. Whatever goes wrong here, the proof goes on."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from greenloop.core.behaviour import Behaviour, Compared, NotCompared, Slip
from greenloop.proof.behaviour.confirmation import holds_afresh, shrunk
from greenloop.proof.behaviour.examples import Example
from greenloop.proof.behaviour.focus import Focus, Subject
from greenloop.proof.behaviour.inputs import KeptInputs
from greenloop.proof.behaviour.search import Found, Search
from greenloop.proof.behaviour.seeds import KnownTests, Seeds, choose_files
from greenloop.proof.behaviour.survivors import SurvivorSearch
from greenloop.proof.behaviour.variants import Variants
from greenloop.proof.behaviour.worlds import WorldBuilder, Worlds, broke_off, obstacle, one_world
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.guard import FileRoles
from greenloop.runner.evaluator import Evaluator
from greenloop.runner.launch import Setup
from greenloop.source.outline import key_of

_MOST_SHOWN = 5
_TO_SHRINK, _TO_CONFIRM, _TO_STOP = 0.3, 0.4, 0.25  # Seconds that are kept for each.
_NO_TIME = "The time ran out. Raise behaviour_seconds."
_NO_CALL = "No test makes a call that could be made again on both sides and reaches it."
_REASONS = {
    "connects": "It connects to something, which invented inputs may not.",
    "spawns": "It starts a program, which invented inputs may not.",
    "slow": "Its calls take too long.",
    "unsteady": "Part of what it does differs from run to run, and was left out.",
}
_SHARE_BEFORE_SLIPS = 0.6  # Of the time, if there is new code too.


async def compare_behaviour(
    setup: Setup,
    roles: FileRoles,
    sides: Sides,
    tests: KnownTests,
    seconds: float,
    slips: Callable[[], Sequence[Slip]] = tuple,
) -> Behaviour:
    """`slips` gives those to try in new code."""
    began, inputs = time.monotonic(), KeptInputs(setup.tree.cache)
    deadline = began + seconds - _TO_STOP

    def prepare() -> _Comparison:
        focus = Focus(sides.tests_only.patch_to(sides.patched).changes)
        kept = inputs.for_functions([key_of(each.path, each.name) for each in focus.subjects])
        search = Search(focus, sides.patched, roles.is_source, tests.fixed, kept)
        survival = SurvivorSearch(slips(), tests.passed)
        return _Comparison(setup, roles, sides, focus, search, survival, began)

    try:
        comparison = await asyncio.to_thread(prepare)
    except Exception as error:  # Such as code that is nested too deeply to be read.
        paths = sorted(sides.patched.entries.differences(sides.tests_only.entries))
        reason = broke_off(error)
        files = (NotCompared(function=path, path=path, line=1, reason=reason) for path in paths)
        return Behaviour(not_compared=tuple(files))
    if not comparison.has_old_code and not comparison.survival.slips:
        return Behaviour()
    if reason := obstacle(setup.settings):
        return comparison.result(reason)
    try:
        async with asyncio.timeout(deadline - time.monotonic()) as limit:
            await comparison.run(tests, deadline, limit)
    except TimeoutError:
        return comparison.result(_NO_TIME)
    except Exception as error:
        return comparison.result(broke_off(error))
    finally:  # In an editor, the next save may cut it short.
        inputs.keep(comparison.search.worth_keeping())
    return comparison.result("")


@dataclass
class _Comparison:
    setup: Setup
    roles: FileRoles
    sides: Sides
    focus: Focus
    search: Search
    survival: SurvivorSearch
    began: float
    confirmed: list[Found] = field(default_factory=list)
    judged: set[Subject] = field(default_factory=set)  # A find in each was tried afresh.
    has_tried_every_test: bool = False

    @property
    def has_old_code(self) -> bool:
        return any(each.old for each in self.focus.subjects)

    async def run(self, tests: KnownTests, deadline: float, limit: asyncio.Timeout) -> None:
        patched, reaching = self.sides.patched, tests.known_to_reach(self.focus)
        files = await asyncio.to_thread(choose_files, self.focus, patched, tests, reaching)

        async def try_slips(evaluator: Evaluator) -> None:
            if self.survival.slips:
                variants = Variants(evaluator, patched, files, reaching, self.roles.is_source)
                await self.survival.run(variants, deadline)

        if not self.has_old_code:
            if files:
                async with one_world(self.setup, patched, files) as evaluator:
                    await try_slips(evaluator)
            return
        builder = WorldBuilder(self.setup, self.sides, self.focus, files)
        began = time.monotonic()
        reading = asyncio.create_task(asyncio.to_thread(self._read_tests, files))
        try:
            async with builder.build(hash_seed=1) as worlds:
                # The second start is quicker, as it finds the bytecode of the first.
                to_start = time.monotonic() - began
                until = deadline - 0.8 * to_start - _TO_CONFIRM
                seeds = (await reading).in_order(tests.passed, reaching, tests.fixed)
                candidates = await self._find(worlds, seeds, until)
                if not candidates:
                    await try_slips(worlds.new)
                    return
                # A find is worth a wait. On a busy machine it would be dropped as unconfirmed.
                left = max(deadline - time.monotonic(), 3 * to_start + _TO_CONFIRM)
                limit.reschedule(asyncio.get_running_loop().time() + left)
            async with builder.build(hash_seed=2) as worlds:
                for each in candidates:
                    await self._confirm(worlds, each)
                await try_slips(worlds.new)
        finally:
            reading.cancel()
            builder.close()

    async def _find(
        self, worlds: Worlds, seeds: Iterator[list[Example]], until: float
    ) -> list[Found]:
        seconds = until - _TO_SHRINK - time.monotonic()
        seconds *= _SHARE_BEFORE_SLIPS if self.survival.slips else 1
        await self.search.run(worlds, seeds, time.monotonic() + max(seconds, 0.3))
        self.has_tried_every_test = next(seeds, None) is None
        candidates, until = [], min(until, time.monotonic() + _TO_SHRINK)
        for each in self.search.found[:_MOST_SHOWN]:
            trial, place = await shrunk(worlds, self.search.judge, each.trial, each.place, until)
            candidates.append(Found(trial, place, each.kind))
        return candidates

    async def _confirm(self, worlds: Worlds, found: Found) -> None:
        if await holds_afresh(worlds, found.trial, found.place):
            self.confirmed.append(found)
        else:
            self.search.setbacks[found.kind.subject].add("unsteady")
        self.judged.add(found.kind.subject)

    def _read_tests(self, files: Sequence[str]) -> Seeds:
        seeds = Seeds(self.focus, self.sides.patched, files)
        self.search.learn_calls(seeds.naming_the_change())
        return seeds

    def result(self, setback: str) -> Behaviour:
        """`setback` says why it did not come to its end."""
        search = self.search
        compared: list[Compared] = []
        not_compared: list[NotCompared] = []
        in_doubt = {each.kind.subject for each in search.found} - self.judged if setback else set()
        readers = [each for each in self.focus.subjects if each.old and each.new]
        for subject in self.focus.comparable or readers:
            reasons = [text for why, text in _REASONS.items() if why in search.setbacks[subject]]
            calls = 0 if subject in in_doubt else search.calls[subject]
            if calls:
                compared.append(Compared(**subject.place, calls=calls))
                reasons = [each for each in reasons if each != _REASONS["slow"]]
            else:
                fallback = _NO_CALL if self.has_tried_every_test else _NO_TIME
                reasons = [setback] if setback else reasons or [fallback]
            not_compared += (NotCompared(**subject.place, reason=each) for each in reasons)
        differences = tuple(
            each.as_difference(search.is_pinned(each.kind)) for each in self.confirmed
        )
        return Behaviour(
            compared=tuple(compared),
            not_compared=tuple(not_compared),
            differences=differences,
            survivors=tuple(self.survival.survivors),
            slips=self.survival.tried,
            seconds=round(time.monotonic() - self.began, 2),
        )
