"""Compares what the user's files do with what the last commit did, once their tests have run."""

import asyncio
from dataclasses import replace

from greenloop.checking.tested import Tested
from greenloop.core.errors import GreenloopError
from greenloop.proof.behaviour.seeds import KnownTests
from greenloop.proof.behaviour.step import compare_behaviour
from greenloop.proof.checker_comparison import sides_of
from greenloop.proof.guard import FileRoles
from greenloop.runner.launch import Setup
from greenloop.session.events import DifferencesFound
from greenloop.workspace.git import at_commit


async def differences_since_the_commit(setup: Setup, tested: Tested) -> DifferencesFound:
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
    behaviour = await compare_behaviour(setup, roles, sides, tests, seconds)
    return DifferencesFound(behaviour.unpinned, checkout.commit, snapshot)
