"""The project with the patch and without it, each in a sandbox and a process of its own."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from greenloop.config import Settings
from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.proof.behaviour.examples import Example
from greenloop.proof.behaviour.focus import Focus
from greenloop.proof.checker_comparison import Sides
from greenloop.runner.confinement import confinement
from greenloop.runner.environment import Environment
from greenloop.runner.evaluator import Batch, Evaluator, Observation, evaluator
from greenloop.runner.launch import Setup, may_fork
from greenloop.runner.rights import Code
from greenloop.workspace.snapshot import Snapshot

_UNCONFINED = "Invented inputs run only confined, unless you set compare_unconfined."


class Trial(NamedTuple):
    example: Example
    old: Observation
    new: Observation


@dataclass(frozen=True)
class Worlds:
    old: Evaluator
    new: Evaluator
    focus: Focus

    async def try_out(
        self, examples: Sequence[Example], batch: Batch, seeds: Sequence[int] = ()
    ) -> list[Trial]:
        """The examples belong to the batch's test. Those that time did not allow are left out."""
        numbered = list(
            zip((each.source for each in examples), seeds or [0] * len(examples), strict=True)
        )
        new = self.focus.new
        olds, news = await asyncio.gather(
            self.old.evaluate(replace(batch, examples=numbered, focus=self.focus.old.ranges)),
            self.new.evaluate(
                replace(batch, examples=numbered, focus=new.ranges, branching=new.branching)
            ),
        )
        return list(map(Trial, examples, olds, news))


def obstacle(settings: Settings) -> str:
    """Why no world can be built, if none can."""
    if not may_fork(settings):
        return "It needs to fork, which is unsafe or turned off here."
    if not confinement().available and not settings.compare_unconfined:
        return f"{_UNCONFINED} {confinement().why_not}"
    return ""


def broke_off(error: Exception) -> str:
    """No error in a comparison may fail a proof or a repair. One that is ours is logged."""
    if not isinstance(error, GreenloopError | TimeoutError):
        logging.getLogger(__name__).error("the comparison of behaviour failed", exc_info=error)
    return f"The comparison broke off ({error})."


async def _open_environment(setup: Setup, snapshot: Snapshot) -> Environment:
    settings = setup.settings.model_copy(
        update={"allow_env": (), "confine": confinement().available}
    )
    setup = replace(setup, settings=settings, code=Code.INVENTED)
    return await Environment.open(setup, snapshot, for_patches=True, purpose="compare")


@contextlib.asynccontextmanager
async def one_world(
    setup: Setup, snapshot: Snapshot, files: Sequence[str]
) -> AsyncIterator[Evaluator]:
    with contextlib.closing(await _open_environment(setup, snapshot)) as environment:
        await environment.sync(snapshot, clean=True)
        async with evaluator(environment.launch_for(files[0]), files) as started:
            yield started


class WorldBuilder:
    def __init__(self, setup: Setup, sides: Sides, focus: Focus, files: Sequence[str]) -> None:
        self._setup, self._focus, self._files = setup, focus, files
        self._base, self._snapshots = sides.base, [sides.tests_only, sides.patched]
        self._environments: list[Environment] = []

    @contextlib.asynccontextmanager
    async def build(self, hash_seed: int) -> AsyncIterator[Worlds]:
        """Each call gives new processes, and sandboxes with nothing left in them."""
        for snapshot in self._snapshots[len(self._environments) :]:
            self._environments.append(await _open_environment(self._setup, snapshot))
        stacks = [contextlib.AsyncExitStack(), contextlib.AsyncExitStack()]
        starts = [
            asyncio.create_task(self._start(side, hash_seed, stacks[side])) for side in (0, 1)
        ]
        try:
            old, new = await asyncio.gather(*starts)
            yield Worlds(old, new, self._focus)
        finally:
            for start in starts:
                start.cancel()
            await asyncio.gather(*starts, return_exceptions=True)
            await asyncio.gather(*(stack.aclose() for stack in stacks))

    async def _start(
        self, side: int, hash_seed: int, stack: contextlib.AsyncExitStack
    ) -> Evaluator:
        environment, snapshot = self._environments[side], self._snapshots[side]
        await environment.sync(snapshot, clean=True)
        launch = environment.launch_for(next(iter(self._focus.trees)))
        launch = replace(launch, env=launch.env | {"PYTHONHASHSEED": str(hash_seed)})
        started = await stack.enter_async_context(evaluator(launch, self._files))
        as_they_were = (
            self._with_old_tests(snapshot, started.uncollectable) if side == 0 else snapshot
        )
        if as_they_were.digest == snapshot.digest:
            return started
        await stack.aclose()
        self._snapshots[side] = as_they_were
        return await self._start(side, hash_seed, stack)

    def _with_old_tests(self, snapshot: Snapshot, uncollectable: Sequence[str]) -> Snapshot:
        """The patch's tests may import a name that only the patch's source has."""
        files = [path for path in uncollectable if path in self._files]
        return snapshot.with_edits(Edit(path=path, content=self._base.read(path)) for path in files)

    def close(self) -> None:
        for environment in self._environments:
            environment.close()
