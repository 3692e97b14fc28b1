"""A sandbox that is ready for the project's programs. This is the only place that makes one."""

import asyncio
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from greenloop.runner.confinement import confine
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Launch, Setup, prepare
from greenloop.runner.subprojects import owner
from greenloop.workspace import process
from greenloop.workspace.lent_history import LentHistory, path_in_repository
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot

_FEW_FILES = 20  # Writing so few is quicker than a hop to another thread.


@dataclass(frozen=True)
class Environment:
    sandbox: Sandbox
    history: LentHistory
    launch: Launch
    subprojects: tuple[Launch, ...]  # One for each folder in which pytest runs.
    unconfined: Launch  # As the user's own checks have it.

    @classmethod
    async def open(
        cls,
        setup: Setup,
        snapshot: Snapshot,
        *,
        for_patches: bool,
        for_checkers: bool = False,
        purpose: str = "",
        hidden: Sequence[Path] = (),
    ) -> Self:
        """Patches run confined, in sandboxes that the user's own checks never share with them."""
        tree, settings = setup.tree, setup.settings
        name = purpose or ("run" if for_patches else "check") + ("tools" if for_checkers else "")
        sandbox = Sandbox(tree.cache, path_in_repository(tree.root), name, for_checkers)
        try:
            launches = prepare(setup, snapshot, sandbox.root)
            unconfined = launches[0]
            await asyncio.to_thread(sandbox.sync, snapshot)
            history = LentHistory(tree.root, sandbox.root)
            await asyncio.to_thread(history.refresh)
            if for_patches:
                if settings.confine:
                    for launch in launches[1:]:
                        await _compile_pytest(launch.interpreter)
                objects = history.borrowed_objects()
                launches = [
                    await asyncio.to_thread(confine, each, objects, hidden) for each in launches
                ]
        except BaseException:
            sandbox.close()
            raise
        return cls(sandbox, history, launches[0], tuple(launches[1:]), unconfined)

    @property
    def key(self) -> str:
        """This changes with all that can change a test's result, confinement included."""
        launch, settings = self.launch, self.launch.settings
        facts = launch.fingerprint, launch.confinement, settings.allow_paths, settings.allow_env
        return hashlib.sha256(repr((facts, sorted(launch.variables.items()))).encode()).hexdigest()[
            :16
        ]

    def launch_for(self, path: str) -> Launch:
        """The launch of the subproject that holds this file or test."""
        by_folder = {each.folder: each for each in self.subprojects}
        return by_folder.get(owner(by_folder, path), self.launch)

    async def sync(self, snapshot: Snapshot, clean: bool) -> None:
        """Makes the sandbox hold the snapshot. `clean` also undoes what tests have written."""
        distance = None if clean else self.sandbox.distance_to(snapshot)
        if distance is None or distance >= _FEW_FILES:
            await asyncio.to_thread(self.sandbox.sync, snapshot, clean)
        elif distance:
            self.sandbox.sync(snapshot, clean)
        if clean:
            await asyncio.to_thread(self.history.refresh)

    def close(self) -> None:
        self.sandbox.close()


async def _compile_pytest(python: Interpreter) -> None:
    """Confined, Python cannot cache bytecode, so a new environment would be slow at every start."""
    major, minor = python.version
    for folder in python.packages:
        is_compiled = any(folder.glob(f"_pytest/*/junitxml.*{major}{minor}.pyc"))
        if not is_compiled and os.access(folder / "_pytest", os.W_OK):
            packages = [folder / name for name in ("_pytest", "pytest", "pluggy", "iniconfig")]
            await process.run([python.path, "-I", "-m", "compileall", "-q", *packages], folder)
