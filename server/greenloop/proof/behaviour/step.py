"""The step of a proof that compares behaviour. Whatever goes wrong here, the proof goes on."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from greenloop.core.behaviour import Behaviour, Compared, Difference, NotCompared
from greenloop.core.edits import Patch
from greenloop.core.errors import GreenloopError
from greenloop.proof.behaviour.confirmation import holds_afresh, shrunk
from greenloop.proof.behaviour.focus import Focus, Subject
from greenloop.proof.behaviour.search import Found, Search
from greenloop.proof.behaviour.seeds import Seeds, choose_files
from greenloop.proof.behaviour.worlds import WorldBuilder, Worlds
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.guard import FileRoles
from greenloop.runner.confinement import confinement
from greenloop.runner.evaluator import RESULT
from greenloop.workspace.syntax import keys_of

_MOST_SHOWN = 5
_TO_SHRINK, _TO_CONFIRM, _TO_STOP = 0.3, 0.4, 0.25  # Seconds that are kept for each.
_NO_TIME = "The time ran out. Raise behaviour_seconds."
_NO_CALL = "No test makes a call that could be made again on both sides and reaches it."
_UNCONFINED = "Invented inputs run only confined, unless you set compare_unconfined."
_REASONS = {
    "connects": "It connects to something, which invented inputs may not.",
    "spawns": "It starts a program, which invented inputs may not.",
    "slow": "Its calls take too long.",
    "unsteady": "Part of what it does differs from run to run, and was left out.",
}


@dataclass(frozen=True)
class KnownTests:
    passed: Sequence[str]  # With the patch.
    fixed: Sequence[str]  # Only with the patch.
    reaching: Sequence[str]  # Some that were seen to run a change.


async def compare_behaviour(
    checks: Checks, roles: FileRoles, patch: Patch, sides: Sides, tests: KnownTests, seconds: float
) -> Behaviour:
    deadline = time.monotonic() + seconds - _TO_STOP
    focus = await asyncio.to_thread(Focus, [c for c in patch.changes if roles.is_source(c.path)])
    if not any(each.old for each in focus.subjects):
        return Behaviour()
    comparison = _Comparison(
        checks, sides, focus, Search(focus, sides.patched, roles.is_source, tests.fixed)
    )
    if obstacle := _obstacle(checks):
        return comparison.result(obstacle)
    checks.say("Comparing what the old and the new code do")
    try:
        async with asyncio.timeout(deadline - time.monotonic()):
            await comparison.run(tests, deadline)
    except TimeoutError:
        return comparison.result(_NO_TIME)
    except Exception as error:
        if not isinstance(error, GreenloopError):
            logging.getLogger(__name__).exception("the comparison of behaviour failed")
        return comparison.result(f"The comparison broke off ({error}).")
    return comparison.result("")


def _obstacle(checks: Checks) -> str:
    if not hasattr(os, "fork") or sys.platform == "darwin":
        return "This system cannot fork safely."
    if not confinement().available and not checks.settings.compare_unconfined:
        return f"{_UNCONFINED} {confinement().why_not}"
    return ""


@dataclass
class _Comparison:
    checks: Checks
    sides: Sides
    focus: Focus
    search: Search
    confirmed: list[Found] = field(default_factory=list)
    judged: set[Subject] = field(default_factory=set)  # A find in each was tried afresh.
    has_tried_every_test: bool = False
    began: float = field(default_factory=time.monotonic)

    async def run(self, tests: KnownTests, deadline: float) -> None:
        patched, passing = self.sides.patched, set(tests.passed)
        known = [*tests.fixed, *tests.reaching, *self._mapped_tests()]
        reaching = [test for test in dict.fromkeys(known) if test in passing]
        files = await asyncio.to_thread(choose_files, self.focus, patched, tests.passed, reaching)
        builder = WorldBuilder(self.checks.setup, self.sides, self.focus, files)
        began = time.monotonic()
        reading = asyncio.create_task(asyncio.to_thread(self._read_tests, files))
        try:
            async with builder.build(hash_seed=1) as worlds:
                start_up = time.monotonic() - began
                seeds = (await reading).in_order(tests.passed, reaching)
                # The second start is quicker, as it finds the bytecode of the first.
                until = deadline - 0.8 * start_up - _TO_CONFIRM - _TO_SHRINK
                await self.search.run(worlds, seeds, max(until, time.monotonic() + 0.3))
                self.has_tried_every_test = next(seeds, None) is None
                candidates, until = [], time.monotonic() + _TO_SHRINK
                for each in self.search.found[:_MOST_SHOWN]:
                    trial, place = await shrunk(
                        worlds, self.search.judge, each.trial, each.place, until
                    )
                    candidates.append(Found(trial, place, each.kind))
            if candidates:
                async with builder.build(hash_seed=2) as worlds:
                    for each in candidates:
                        await self._confirm(worlds, each)
        finally:
            reading.cancel()
            builder.close()

    async def _confirm(self, worlds: Worlds, found: Found) -> None:
        if await holds_afresh(worlds, found.trial, found.place):
            self.confirmed.append(found)
        else:
            self.search.setbacks[found.kind.subject].add("unsteady")
        self.judged.add(found.kind.subject)

    def _mapped_tests(self) -> list[str]:
        """What the checks on save have recorded, if they have."""
        known = self.checks.known
        keys = (key for each in self.focus.subjects for key in keys_of(each.path, each.name))
        return [test for key in keys for test in sorted(known.map.users_of(key))] if known else []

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
                compared.append(Compared(**_place_of(subject), calls=calls))
                reasons = [each for each in reasons if each != _REASONS["slow"]]
            else:
                fallback = _NO_CALL if self.has_tried_every_test else _NO_TIME
                reasons = [setback] if setback else reasons or [fallback]
            not_compared += (NotCompared(**_place_of(subject), reason=each) for each in reasons)
        differences = tuple(map(self._difference, self.confirmed))
        return Behaviour(
            compared=tuple(compared),
            not_compared=tuple(not_compared),
            differences=differences,
            seconds=round(time.monotonic() - self.began, 2),
        )

    def _difference(self, found: Found) -> Difference:
        (example, old, new), place = found.trial, found.place
        is_bare = example.call.endswith((")", "]")) and " " not in example.call.partition("(")[0]
        return Difference(
            **_place_of(found.kind.subject),
            call=example.call,
            before=old.facts[place],
            after=new.facts[place],
            pinned=self.search.is_pinned(found.kind),
            observed=""
            if place == RESULT
            else place.replace(RESULT, example.call if is_bare else f"({example.call})"),
            setup=example.setup,
            test=example.test,
        )


def _place_of(subject: Subject) -> dict[str, Any]:
    return {"function": subject.name, "path": subject.path, "line": subject.line}
