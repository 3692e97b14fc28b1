"""A run's sandbox, and what the checks observe in it."""

import asyncio
import contextlib
import hashlib
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from greenloop.checks import ruff
from greenloop.checks.confinement import confine
from greenloop.checks.driver import Policy, drive, fresh
from greenloop.checks.interpreter import Interpreter
from greenloop.checks.launch import Launch, prepare
from greenloop.checks.messages import Job, Result
from greenloop.checks.onsave.knowledge import Knowledge, knowledge_of
from greenloop.checks.onsave.ledger import Ledger
from greenloop.checks.suite import Suite
from greenloop.checks.tools.toolchain import Toolchain
from greenloop.config import Settings
from greenloop.core.findings import Finding
from greenloop.core.protocols import Check
from greenloop.workspace import process
from greenloop.workspace.git import borrowed_objects, lend_history
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import write_atomically
from greenloop.workspace.tree import Tree

KEPT_BASELINES = 8
_SUITE = TypeAdapter(Suite)


@dataclass
class Lab:
    tree: Tree
    base: Snapshot
    interpreter: Interpreter  # the workspace's, with those of its subprojects
    sandbox: Sandbox
    launch: Launch
    toolchain: Toolchain
    say: Callable[[str], None]
    checks: Sequence[Check] = ()
    knowledge: Knowledge | None = None  # what the checks on save know of these very files
    _ruff_configured: bool = field(init=False)
    _steady: set[str] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self._ruff_configured = ruff.is_configured(self.base)

    async def hold(self, snapshot: Snapshot, thorough: bool = True) -> None:
        await asyncio.to_thread(self.sandbox.sync, snapshot, thorough)

    async def test(self, snapshot: Snapshot, job: Job, policy: Policy | None = None) -> Suite:
        """Runs a job in a fresh process, on a sandbox that earlier tests have left no trace in."""
        await self.hold(snapshot)
        return await drive(fresh(self.launch), job, self.launch, policy)

    async def steady(self, names: Sequence[str], before: Suite) -> set[str]:
        """Those tests and files that end as they did before, when they run again on the base."""
        if asked := [name for name in names if name not in self._steady]:
            again = await self.test(self.base, Job(terse=True).only(asked))
            if again.problems.keys() <= before.problems.keys():
                self._steady.update(n for n in asked if again.status(n) == before.status(n))
        return self._steady.intersection(names)

    @property
    def withheld(self) -> list[str]:
        """The environment variables that confinement keeps from the tests."""
        return [name for name in os.environ if name not in self.launch.env]

    async def test_unconfined(self, job: Job) -> Suite:
        """The user's own code, as a check runs it: in a sandbox that no candidate has been in."""
        tree, launch = self.tree, self.launch
        with contextlib.closing(Sandbox(tree.cache, tree.root.name, "check")) as sandbox:
            await asyncio.to_thread(sandbox.sync, self.base)
            await asyncio.to_thread(lend_history, tree.root, sandbox.root)
            free = prepare(
                self.interpreter, launch.settings, self.base, sandbox.root, launch.low_priority
            )
            return await drive(fresh(free), job, free)

    async def test_all(self, snapshot: Snapshot, doing: str) -> Suite:
        if self.launch.parts == ():
            return Suite()
        self.say(doing)
        done, told = 0, time.monotonic()

        def count(_: Result) -> None:
            nonlocal done, told
            done += 1
            if time.monotonic() - told > 5:
                told = time.monotonic()
                self.say(f"{doing} ({done:,} so far)")

        suite = await self.test(snapshot, Job(spread=True), Policy(on_result=count))
        self._remember(snapshot, suite)
        return suite

    def recall(self, snapshot: Snapshot) -> Suite | None:
        """An earlier full run on the same files, in the same environment."""
        try:
            return _SUITE.validate_json(self._cached(snapshot).read_bytes())
        except (OSError, ValidationError):
            return None

    def _cached(self, snapshot: Snapshot) -> Path:
        launch, settings = self.launch, self.launch.settings
        setup = launch.fingerprint, launch.confinement, settings.allow_paths, settings.allow_env
        mark = hashlib.sha256(repr(setup).encode()).hexdigest()[:16]
        return self.tree.cache / "baselines" / f"{snapshot.digest}-{mark}.json"

    def _remember(self, snapshot: Snapshot, suite: Suite) -> None:
        folder = self.tree.cache / "baselines"
        with contextlib.suppress(OSError):
            folder.mkdir(exist_ok=True)
            write_atomically(self._cached(snapshot), _SUITE.dump_json(suite))
            for stale in sorted(folder.iterdir(), key=os.path.getmtime)[:-KEPT_BASELINES]:
                stale.unlink()

    async def lint(self, snapshot: Snapshot, paths: Sequence[str] | None = None) -> list[ruff.Lint]:
        if ruff.NAME in self.launch.settings.skip_checks:
            return []
        await self.hold(snapshot, thorough=False)
        if paths is None:
            sources = (path for path in snapshot.files() if path.endswith((".py", ".pyi")))
            paths = [path for path in sources if not self.tree.walker.ignored(path)]
        return await ruff.lint(self.launch, snapshot, paths, self._ruff_configured)

    async def diagnose(
        self, snapshot: Snapshot, paths: Sequence[str] | None = None
    ) -> list[Finding]:
        """Ruff on these files, or on all; and a caller's own checks on the whole tree."""
        findings = [each.finding for each in await self.lint(snapshot, paths)]
        for check in self.checks:
            await self.hold(snapshot)
            findings += await check.run(self.sandbox.root)
        return findings

    async def survey(self) -> list[Finding]:
        """What the tools find without any patch."""
        findings: list[Finding] = []
        for tool in self.toolchain.tools:
            self.say(f"Running {tool}")
            findings += (await self.toolchain.report(tool, self.base)).findings
        return findings


@contextlib.asynccontextmanager
async def open_lab(
    tree: Tree,
    base: Snapshot,
    interpreter: Interpreter,
    settings: Settings,
    say: Callable[[str], None],
    checks: Sequence[Check] = (),
    low_priority: bool = False,
    ledger: Ledger | None = None,
) -> AsyncIterator[Lab]:
    with contextlib.closing(Sandbox(tree.cache, tree.root.name, "run")) as sandbox:
        launch = prepare(interpreter, settings, base, sandbox.root, low_priority)
        knowledge = await knowledge_of(tree, base, launch.fingerprint, ledger)
        await asyncio.to_thread(sandbox.sync, base)
        await asyncio.to_thread(lend_history, tree.root, sandbox.root)
        if settings.confine:
            for part in launch.parts or [launch]:
                await _compile_pytest(part)
        launch = await asyncio.to_thread(confine, launch, borrowed_objects(sandbox.root))
        toolchain = Toolchain(tree, interpreter, settings, for_run=True)
        try:
            yield Lab(tree, base, interpreter, sandbox, launch, toolchain, say, checks, knowledge)
        finally:
            await toolchain.close()


async def _compile_pytest(launch: Launch) -> None:
    """Confined, Python cannot cache bytecode, so a new environment would be slow at every start."""
    tag = "{}{}".format(*launch.interpreter.version)
    for folder in launch.interpreter.packages:
        if (folder / "_pytest").is_dir() and not any(folder.glob(f"_pytest/*/junitxml.*{tag}.pyc")):
            parts = [folder / name for name in ("_pytest", "pytest", "pluggy", "iniconfig")]
            command = [str(launch.interpreter.path), "-I", "-m", "compileall", "-q"]
            if os.access(folder / "_pytest", os.W_OK):
                await process.run([*command, *parts], folder)
