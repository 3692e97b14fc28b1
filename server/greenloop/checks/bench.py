"""The workbench that executors are handed: the files after the finished tasks, and the tests."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from greenloop.checks import ruff
from greenloop.checks.compare import pair_diagnostics
from greenloop.checks.trial import not_passing
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Refused
from greenloop.core.findings import Finding
from greenloop.core.protocols import Glance
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.secrets import is_secret
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode

if TYPE_CHECKING:
    from greenloop.checks.verifier import Prover

_FIX_PASSES = 10  # one fix can uncover, or overlap, another


class RunBench:
    def __init__(self, prover: "Prover", done: Patch) -> None:
        self._prover, self._lab, self._done = prover, prover.lab, done
        self._snapshot = self._lab.base.with_edits(done.edits)
        self._handed: tuple[Sandbox, Snapshot] | None = None

    def files(self) -> list[str]:
        ignored = self._lab.tree.walker.ignored
        return [p for p in self._snapshot.files() if not is_secret(p) and not ignored(p)]

    def resolve(self, path: str) -> str:
        real = self._snapshot.resolve(path)
        if is_secret(real) or is_secret(path):
            raise Refused(f"{path} holds secrets, so it is neither read nor edited.")
        return real

    def read(self, path: str) -> bytes | None:
        return self._snapshot.read(self.resolve(path))

    def redact(self, text: str) -> str:
        return self._lab.launch.redact(text)

    def _with(self, edits: Sequence[Edit]) -> tuple[Patch, Snapshot]:
        patch, _ = self._prover.stack(self._done, edits)
        return patch, self._lab.base.with_edits(patch.edits)

    def objections(self, edits: Sequence[Edit]) -> list[Finding]:
        return self._prover.objections(self._with(edits)[0])

    async def run_tests(self, tests: Sequence[str], edits: Sequence[Edit] = ()) -> list[Finding]:
        suite = await self._prover.quick.run(self._with(edits)[1], tests)
        return not_passing(suite, tests, {})

    async def glance(
        self, tests: Sequence[str], edits: Sequence[Edit], hasty: bool = False
    ) -> Glance:
        snapshot = self._snapshot.with_edits(edits)
        return await self._prover.quick.glance(snapshot, tests, hasty)

    def witnesses(self, path: str, line: int) -> list[str]:
        return self._prover.spectrum.witnesses(path, line)

    def sources(self) -> list[str]:
        is_source = self._prover.roles.is_source
        return [path for path in self.files() if path.endswith(".py") and is_source(path)]

    def reverts(self) -> list[Edit]:
        return [] if self._done.changes else self._prover.spectrum.reverts

    async def regressions(self, edits: Sequence[Edit]) -> list[Finding]:
        return (await self._prover.trial(self._with(edits)[0])).worse

    async def cured(self, tests: Sequence[str], edits: Sequence[Edit]) -> frozenset[str]:
        trial = await self._prover.trial(self._with(edits)[0])
        return frozenset(
            test
            for test in tests
            if trial.suite.status(test) == "passed" or not trial.not_passing([test])
        )

    async def safe_fixes(self, wanted: Sequence[Finding], edits: Sequence[Edit]) -> list[Edit]:
        result = {edit.path: edit for edit in edits}
        paths = sorted({finding.path for finding in wanted})
        known = [each.finding for each in await self._lab.lint(self._lab.base, paths)]
        for _ in range(_FIX_PASSES):
            snapshot = self._with(list(result.values()))[1]
            lints = await self._lab.lint(snapshot, paths)
            now = [each.finding for each in lints]
            remaining = pair_diagnostics(known, self._lab.base, now, snapshot)[1]
            asked = [remaining[finding.id] for finding in wanted if finding.id in remaining]
            fixable = [each for each in lints if each.fix and each.finding in asked]
            if not fixable:
                break
            for path in {each.finding.path for each in fixable}:
                text = decode(snapshot.read(path) or b"")
                fixed = ruff.apply_fixes(text.text, [e for e in fixable if e.finding.path == path])
                result[path] = Edit(path=path, content=text.encode(fixed, path))
        return list(result.values())

    async def directory(self) -> Path:
        """A sandbox of its own: without secrets, history, or links into the user's tree."""
        tree, entries = self._lab.tree, self._snapshot.entries
        sandbox = Sandbox(tree.cache, tree.root.name, "agent")
        self._prover.resources.callback(sandbox.close)
        view = self._snapshot.without(
            path for path, entry in entries.items() if is_secret(path) or entry.kind == "outside"
        )
        await asyncio.to_thread(sandbox.sync, view)
        self._handed = sandbox, view
        return sandbox.root

    async def harvest(self) -> list[Edit]:
        if self._handed is None:
            return []
        sandbox, view = self._handed
        with contextlib.closing(sandbox):
            edits = await asyncio.to_thread(sandbox.harvest, view)
        ignored = self._lab.tree.walker.ignored
        return [edit for edit in edits if edit.path in view.entries or not ignored(edit.path)]
