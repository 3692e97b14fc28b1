"""Compares what the user's files do with what the last commit did, once their tests have run."""

import asyncio
import contextlib
from dataclasses import replace

from greenloop.checking.tested import Tested
from greenloop.core.behaviour import Behaviour
from greenloop.core.effects import Effects
from greenloop.core.errors import GreenloopError
from greenloop.proof.behaviour.seeds import KnownTests
from greenloop.proof.behaviour.step import compare_behaviour
from greenloop.proof.checker_comparison import Sides, sides_of
from greenloop.proof.effects.step import Runners, compare_effects
from greenloop.proof.guard import FileRoles
from greenloop.runner.launch import Setup
from greenloop.runner.rights import Code, reaches_outside
from greenloop.runner.runner import Runner
from greenloop.selection.likely import likely_tests
from greenloop.session.events import DifferencesFound
from greenloop.workspace.git import at_commit

_LONG_SEARCH = 12  # Times behaviour_seconds, which by default makes a minute.


async def differences_since_the_commit(
    setup: Setup, tested: Tested, earlier: DifferencesFound | None = None
) -> DifferencesFound:
    """`earlier` is the first look at these very files, from whose inputs a long search goes on."""
    snapshot, known = tested.snapshot, tested.results
    try:
        checkout = await at_commit(snapshot, "HEAD")
        patch = await asyncio.to_thread(checkout.snapshot.patch_to, snapshot)
    except GreenloopError:  # Without a commit near by there is nothing to compare with.
        return DifferencesFound((), "", snapshot)
    roles = FileRoles(checkout.snapshot, known.run.results, setup.settings.pytest_args)
    sides = sides_of(patch, checkout.snapshot, roles, tests_may_change=True)
    tests = KnownTests(known.run.passed, users_of=known.footprints.users_of)
    setup, seconds = replace(setup, low_priority=True), setup.settings.behaviour_seconds
    if earlier:
        found = await compare_behaviour(setup, roles, sides, tests, seconds * _LONG_SEARCH)
        shown = {(each.path, each.function) for each in earlier.differences}
        more = [each for each in found.unpinned if (each.path, each.function) not in shown]
        left = [each for each in _not_compared(found) if each in earlier.not_compared]
        return DifferencesFound([*earlier.differences, *more], checkout.commit, snapshot, left)
    behaviour = await compare_behaviour(setup, roles, sides, tests, seconds)
    if not reaches_outside(setup.settings):  # Or these runs could meet the user's own.
        effects = await _effects(replace(setup, code=Code.COMMITTED), sides, tested)
        behaviour = behaviour.model_copy(update={"effects": effects})
    return DifferencesFound(behaviour.unpinned, checkout.commit, snapshot, _not_compared(behaviour))


def _not_compared(behaviour: Behaviour) -> list[str]:
    compared = {each.function for each in behaviour.compared}
    return sorted({each.function for each in behaviour.not_compared} - compared)


async def _effects(setup: Setup, sides: Sides, tested: Tested) -> Effects:
    known, paths = tested.results, sides.patched.entries.differences(sides.tests_only.entries)
    points = likely_tests(known.footprints, sides.tests_only, sides.patched, paths)
    if not points:
        return Effects()
    async with contextlib.AsyncExitStack() as stack:
        runners = []
        for snapshot in (sides.tests_only, sides.patched):
            runners.append(await Runner.open(setup, snapshot, for_patches=True))
            stack.push_async_callback(runners[-1].close)
        likely, seconds = sorted(points, key=lambda t: -points[t]), setup.settings.behaviour_seconds
        return await compare_effects(Runners(*runners), sides, known.run, likely, seconds)
