"""The checker: keeps a sandbox, a ledger and warm processes, and gives the verdict on a change."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from greenloop.checks import ruff
from greenloop.checks.interpreter import Interpreter
from greenloop.checks.launch import Launch, prepare
from greenloop.checks.onsave.caches import Caches
from greenloop.checks.onsave.confirm import confirm
from greenloop.checks.onsave.impact import assess, charge
from greenloop.checks.onsave.ledger import Ledger, ledger_file, load_ledger, save_ledger
from greenloop.checks.onsave.pool import Pool
from greenloop.checks.onsave.pools import pool_for
from greenloop.checks.onsave.round import Only, Round
from greenloop.checks.outline import functions, source_of
from greenloop.checks.suite import NO_TESTS, covers, file_of
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding, tally
from greenloop.core.verdict import CheckResult
from greenloop.core.words import count, some
from greenloop.workspace.git import lend_history
from greenloop.workspace.green import remember_green
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree

CONFIRM_AT_ONCE_SECONDS = 5  # a one-off check confirms its failures if their files take no longer
_LINT_DELAY = 0.15  # the tests have both cores for this long


class Checker:
    """One call at a time. Cancelling a call loses nothing: what it owed stays owed."""

    def __init__(
        self, tree: Tree, interpreter: Interpreter, settings: Settings, markers: str, warm: bool
    ) -> None:
        self._tree, self.interpreter, self._settings = tree, interpreter, settings
        self._markers, self._keeps_warm = markers, warm
        self._sandbox = Sandbox(tree.cache, tree.root.name, "check")
        self._file = ledger_file(tree.cache, markers)
        self._caches = Caches(tree.cache / "facts.json")
        self._learned: set[str] = set()  # files whose present version `_caches` has read
        self._ledger = Ledger()
        self._launch: Launch | None = None
        self._pool: Pool | None = None
        self._environment: object = None
        self._lints, self._ruff_configured = ruff.NAME not in settings.skip_checks, False
        self._snapshot: Snapshot | None = None  # the one that the ledger is true of
        self._holding: Snapshot | None = None  # the one in the sandbox
        self._unconfirmed: tuple[Round, set[str]] | None = None
        self._unsaved = False
        self._green: Snapshot | None = None  # the last without a failing test, until it is stored

    @property
    def ledger(self) -> Ledger:
        return self._ledger

    async def check(
        self,
        snapshot: Snapshot,
        on_failure: Callable[[Finding], None],
        everything: bool = False,
        names: Sequence[str] = (),
    ) -> CheckResult:
        launch = await self._prepare(snapshot)
        ledger, self._unconfirmed = self._ledger, None
        old = self._snapshot or replace(snapshot, entries=ledger.entries)
        paths = snapshot.entries.differences(old.entries)
        noise = {p for p in paths if not p.endswith(".py") and self._is_noise(p)}
        impact = await asyncio.to_thread(assess, ledger, old, snapshot, paths - noise)
        if self._pool and everything:
            self._pool.drop_warm()  # a new start, for whoever doubts us
        if self._pool and (self._holding is None or self._holding.digest != snapshot.digest):
            self._pool.files_are_changing()
        await self._hold(snapshot, few=len(paths) < 20 and self._snapshot is not None)
        if (
            impact.unparsable
            and not everything
            and (broken := await self._syntax(snapshot, impact.unparsable))
        ):
            place = f"{broken[0].path}:{broken[0].line}"
            summary = f"Syntax error at {place}, so no test was run."
            return CheckResult(
                outcome="failed", summary=summary, findings=(*broken,), syntax_error=True
            )
        charge(ledger, impact, snapshot, paths)
        self._snapshot, self._unsaved = snapshot, True
        # The map was recorded on these files as they were, so this check need not read them anew.
        just_edited = self._learned & paths
        self._learned -= paths
        only = self._demand(names, snapshot)
        if everything:
            ledger.owe_everything()
            ledger.lint_all = True

        quick = Round(
            ledger, snapshot, launch, self._pool, self._markers, impact.likelihood, on_failure
        )
        tests = asyncio.create_task(self._test(quick, snapshot, only, just_edited))
        try:
            await asyncio.wait([tests], timeout=_LINT_DELAY)
            await self._lint(snapshot)
            await tests
        finally:
            tests.cancel()
            await asyncio.wait([tests])
            if not tests.cancelled():
                tests.exception()  # if the linter failed too, its error is the one that is told
        if not (names or ledger.failures or ledger.problems):
            self._green = snapshot
        else:
            await self.remember_green()  # a search for the fix may want it at once
        partial = len(quick.ran) < len(ledger.tests)
        self._unconfirmed = (quick, paths) if quick.ran and (partial or quick.shortcuts) else None
        if self._pool is None and self._confirming_is_cheap(quick):
            return await self.confirm() or self._verdict(quick, names)
        return self._verdict(quick, names)

    def _is_noise(self, path: str) -> bool:
        """An ignored file that no test is known to read, such as a log."""
        ledger = self._ledger
        known = ledger.touchers.get(path) or path in ledger.at_import
        native = path.endswith((".so", ".pyd", ".dylib", ".env"))
        return not known and not native and self._tree.walker.ignored(path)

    async def _test(
        self, quick: Round, snapshot: Snapshot, only: Only, just_edited: set[str]
    ) -> None:
        ledger = self._ledger
        await quick.pay(only)
        if ledger.stale_functions and len(quick.ran) < len(ledger.tests):
            await self._learn(snapshot, ledger.sources - self._learned - just_edited)
            behind = self._caches.dependants(ledger, ledger.stale_functions)
            ledger.stale.update(behind - quick.ran.keys())
        ledger.stale_functions.clear()
        if not ledger.problems and (ledger.stale or ledger.stale_files):
            await quick.pay(only)
        ledger.shed_imports()
        if quick.ran.keys() >= ledger.tests.keys():
            ledger.former_touchers.clear()

    async def _learn(self, snapshot: Snapshot, paths: set[str]) -> None:
        if paths:
            await asyncio.to_thread(self._caches.learn, snapshot, paths)
            self._learned |= paths

    def _demand(self, names: Sequence[str], snapshot: Snapshot) -> Only:
        """A named test, or a test of a named file, runs whether owed or not; no other does."""
        ledger, wanted = self._ledger, set[str]()
        for name in names:
            found = {test for test in ledger.tests if covers(name, test)}
            if not found and not any(covers(file_of(name), path) for path in snapshot.entries):
                raise GreenloopError(
                    f"{name} is not in the workspace. Name a file, a folder or a test."
                )
            for key, tests in ledger.touchers.items() if not found else ():
                found |= tests if covers(name, file_of(key)) else set()
            if not found:
                return None
            wanted |= found
        ledger.stale |= wanted
        return wanted.__contains__ if names else None

    async def _prepare(self, snapshot: Snapshot) -> Launch:
        env_file = self._settings.env_file and snapshot.entries.get(self._settings.env_file)
        environment = (self.interpreter.fingerprint(), env_file)
        if self._launch is None or environment != self._environment:
            await self.rest()
            launch = prepare(self.interpreter, self._settings, snapshot, self._sandbox.root)
            if self._launch is None:
                self._ledger = await asyncio.to_thread(load_ledger, self._file)
            await self._hold(snapshot, few=False)
            await asyncio.to_thread(lend_history, self._tree.root, self._sandbox.root)
            self._ruff_configured = ruff.is_configured(snapshot)
            self._launch, self._environment = launch, environment
            self._pool = pool_for(launch, self._markers) if self._keeps_warm else None
            if self._ledger.environment != launch.fingerprint:
                self._ledger.environment, self._ledger.lint_all = launch.fingerprint, True
                self._ledger.owe_everything()
        return self._launch

    async def _hold(self, snapshot: Snapshot, few: bool) -> None:
        self._holding = snapshot
        if few:  # quicker than a hop to another thread
            self._sandbox.sync(snapshot, thorough=False)
        else:
            await asyncio.to_thread(self._sandbox.sync, snapshot, False)

    async def _syntax(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Finding]:
        """Ruff has the last word, since the project's Python may know syntax that ours does not."""
        assert self._launch is not None
        ledger = self._ledger
        used = [
            p
            for p in paths
            if not ledger.tests or p in ledger.by_file or f"{p}::<module>" in ledger.at_import
        ]
        lints = await ruff.lint(self._launch, snapshot, used, configured=False)
        return [each.finding for each in lints if each.finding.kind == "syntax"][:1]

    async def _lint(self, snapshot: Snapshot) -> None:
        assert self._launch is not None
        ledger = self._ledger
        if ledger.lint_all:
            self._ruff_configured = ruff.is_configured(snapshot)
        paths = snapshot.files() if ledger.lint_all else sorted(ledger.stale_lint)
        sources = [
            p for p in paths if p.endswith((".py", ".pyi")) and not self._tree.walker.ignored(p)
        ]
        lints = (
            await ruff.lint(self._launch, snapshot, sources, self._ruff_configured)
            if self._lints
            else []
        )
        for path in list(ledger.diagnostics) if ledger.lint_all else paths:
            ledger.diagnostics.pop(path, None)
        for each in lints:
            ledger.diagnostics.setdefault(each.finding.path, []).append(each.finding)
        ledger.lint_all, ledger.stale_lint = False, set()

    def _verdict(
        self, quick: Round, names: Sequence[str] = (), disagreement: str = ""
    ) -> CheckResult:
        ledger = self._ledger
        failures = [f for f in ledger.failures.values() if not names or f.id in quick.ran]
        lints = [f for each in ledger.diagnostics.values() for f in each if self._lints]
        known = [*ledger.failures.values(), *lints]
        lints = [f for f in lints if not names or any(covers(name, f.path) for name in names)]
        shown = {finding.id for finding in (*failures, *lints)}
        ran, total = len(quick.ran), len(ledger.tests)
        scope = f"all {count(total, 'test')}" if ran >= total else f"{ran:,} affected of {total:,}"
        findings = (*ledger.problems.values(), *failures, *lints)
        passing = "passed" in quick.ran.values() if names else ledger.passing > 0
        if findings:
            outcome, summary = "failed", f"{tally(findings)} ({scope})."
        elif quick.leaks:
            outcome = "unproven"
            summary = f"The tests imported {some(sorted(quick.leaks))} from outside the sandbox."
        elif not passing:
            outcome, summary = "unproven", f"{NO_TESTS}."
        else:
            outcome, summary = "passed", f"No findings ({scope})."
        return CheckResult.model_validate(
            {
                "outcome": outcome,
                "summary": summary,
                "scope": scope,
                "findings": findings,
                "others": [f for f in known if f.id not in shown] if names else (),
                "ran": ran,
                "total": total,
                "disagreement": disagreement,
            }
        )

    def _confirming_is_cheap(self, quick: Round) -> bool:
        ledger = self._ledger
        files = {file_of(test) for test, status in quick.ran.items() if status == "failed"}
        tests = [test for path in files for test in ledger.by_file.get(path, ())]
        missed = any(test not in quick.ran for test in tests)
        return missed and sum(ledger.tests[t].seconds for t in tests) < CONFIRM_AT_ONCE_SECONDS

    async def make_ready(self) -> None:
        """Gets the processes, and what is known of the files, ready for the next save."""
        if self._pool and (snapshot := self._snapshot):
            if self._holding is not snapshot:  # half-typed code came after it
                self._pool.files_are_changing()
                await self._hold(snapshot, few=False)
            await self._pool.make_ready(snapshot, self._ledger.libraries)
            await self._learn(snapshot, self._ledger.sources - self._learned)

    def expect(self, path: str) -> None:
        """The user has this file open, so do now the parsing that its save would wait for."""
        if self._snapshot and path.endswith(".py"):
            with contextlib.suppress(GreenloopError):
                functions(source_of(self._snapshot.read(path)), path)

    async def confirm(self) -> CheckResult | None:
        """The corrected verdict, if a fresh process disagrees with the last quick one."""
        if self._unconfirmed is None or self._launch is None:
            return None
        quick, edited = self._unconfirmed
        said = await confirm(quick, self._ledger, self._launch, self._pool, self._markers, edited)
        self._unconfirmed = None
        return self._verdict(quick, disagreement=said) if said else None

    async def remember_green(self) -> None:
        green, self._green = self._green, None
        if green:
            await asyncio.to_thread(remember_green, self._tree, green)

    async def save(self) -> None:
        await self.remember_green()
        if self._unsaved:
            self._unsaved = False
            await asyncio.to_thread(save_ledger, self._file, self._ledger.dump())

    async def rest(self) -> None:
        """Frees the warm processes. The next check starts without them."""
        if self._pool:
            await self._pool.close()

    async def close(self) -> None:
        try:
            await self.rest()
            await self.save()
        finally:
            self._sandbox.close()
