"""A project's checkers, with a sandbox of their own and their latest reports."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from greenloop.checkers.checker import Checker, Report, Workdir
from greenloop.checkers.discovery import decides_checkers, discover
from greenloop.runner.environment import Environment
from greenloop.runner.launch import Setup
from greenloop.workspace.entries import Entries
from greenloop.workspace.snapshot import Snapshot

_KEPT_REPORTS = 4


class CheckerSet:
    """One call at a time. A project with no checkers pays for nothing, not even the sandbox."""

    def __init__(self, setup: Setup, *, for_patches: bool, warm: bool = False) -> None:
        self._setup, self._for_patches, self._warm = setup, for_patches, warm
        self._environment: Environment | None = None
        self._reports: dict[Checker, list[tuple[Entries, Report]]] = defaultdict(list)
        self._discovered_from, self._discovered_with = Entries(), ""
        self.runs_inventions = False
        self.installed: list[Checker] = []
        self.missing: list[Checker] = []  # These are configured, but not installed.

    async def discover(self, snapshot: Snapshot, sources: Collection[str] = ()) -> None:
        python = self._setup.interpreter.fingerprint()
        if python == self._discovered_with and not self.missing:
            changed = snapshot.entries.differences(self._discovered_from)
            if not any(map(decides_checkers, changed)):
                return  # This keeps mypy's daemon running.
        found = await asyncio.to_thread(
            discover, self._setup, snapshot, sources, self._warm, self._for_patches
        )
        found = [each for each in found if self._for_patches or not each.is_for_proofs_only]
        await self.stop()
        self._reports.clear()
        self._discovered_from, self._discovered_with = snapshot.entries, python
        self.installed = [checker for checker in found if not checker.missing]
        self.missing = [checker for checker in found if checker.missing]

    def known(self, checker: Checker, snapshot: Snapshot) -> Report | None:
        """An earlier report, if nothing that the checker reads has changed since."""
        for entries, report in reversed(self._reports[checker]):
            changed = snapshot.entries.differences(entries)
            if not any(self._matters(checker, path) for path in changed):
                return report
        return None

    def tests_known(self, snapshot: Snapshot) -> int:
        reports = (self.known(checker, snapshot) for checker in self.installed)
        return sum(report.tests for report in reports if report)

    def latest(self, checker: Checker) -> tuple[Entries, Report] | None:
        return self._reports[checker][-1] if self._reports[checker] else None

    def _matters(self, checker: Checker, path: str) -> bool:
        """Outside a proof, an ignored file that changes is most likely a log."""
        return checker.reads(path) and (self._for_patches or not self._setup.tree.is_ignored(path))

    async def report(self, checker: Checker, snapshot: Snapshot, anew: bool = False) -> Report:
        if not anew and (known := self.known(checker, snapshot)):
            return known
        if self._environment is None:
            self._environment = await Environment.open(
                self._setup, snapshot, for_patches=self._for_patches, for_checkers=True
            )
        await self._environment.sync(snapshot, clean=self._for_patches or checker.runs_tests)
        self._environment.runs_inventions = self.runs_inventions or checker.gets_no_grants
        launch = self._environment.launch.within(checker.folder, checker.python)
        workdir = Workdir(checker.name, launch, snapshot, self._setup.tree)
        if launch.cwd.is_dir():
            report = await checker.check(workdir)
        else:
            report = workdir.crash(f"Its folder, {checker.folder}, is gone.")
        kept = self._reports[checker]
        kept.append((snapshot.entries, report))
        oldest = 1 if self._for_patches else 0  # A proof's first report is its baseline.
        del kept[oldest:-_KEPT_REPORTS]
        return report

    async def stop(self) -> None:
        for checker in self.installed:
            await checker.stop()

    async def close(self) -> None:
        await self.stop()
        if self._environment:
            self._environment.close()
