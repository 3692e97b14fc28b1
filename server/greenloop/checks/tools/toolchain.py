"""A project's tools, with a sandbox of their own and their latest reports."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from greenloop.checks.confinement import confine
from greenloop.checks.interpreter import Interpreter
from greenloop.checks.launch import Launch, prepare
from greenloop.checks.tools.discovery import DECIDING_FILES, discover
from greenloop.checks.tools.tool import Report, Site, Tool
from greenloop.config import Settings
from greenloop.workspace.entries import Entries
from greenloop.workspace.git import borrowed_objects, lend_history
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree

_KEPT_REPORTS = 4


class Toolchain:
    """One call at a time. A project with no tools pays for nothing, not even the sandbox."""

    def __init__(
        self, tree: Tree, python: Interpreter, settings: Settings, for_run: bool, warm: bool = False
    ) -> None:
        self._tree, self._python, self._settings = tree, python, settings
        self._for_run, self._warm = for_run, warm
        self._place: tuple[Sandbox, Launch] | None = None
        self._reports: dict[Tool, list[tuple[Entries, Report]]] = defaultdict(list)
        self._basis: object = None
        self.tools: list[Tool] = []
        self.absent: list[Tool] = []  # configured, but not installed

    async def equip(self, snapshot: Snapshot, sources: Collection[str] = ()) -> None:
        ignored = self._tree.walker.ignored
        deciding = {p: e for p, e in snapshot.entries.items() if p.endswith(DECIDING_FILES)}
        if (basis := (deciding, self._python.fingerprint())) == self._basis and not self.absent:
            return  # which keeps mypy's daemon
        found = await asyncio.to_thread(
            discover, snapshot, self._python, self._settings, ignored, sources, self._warm
        )
        await self.rest()
        self._reports.clear()
        self._basis = basis
        self.tools = [tool for tool in found if not tool.missing]
        self.absent = [tool for tool in found if tool.missing]

    def known(self, tool: Tool, snapshot: Snapshot) -> Report | None:
        """An earlier report, if nothing that concerns the tool has changed since."""
        for entries, report in reversed(self._reports[tool]):
            if not any(self._matters(tool, path) for path in snapshot.entries.differences(entries)):
                return report
        return None

    def tests_known(self, snapshot: Snapshot) -> int:
        return sum(report.tests for tool in self.tools if (report := self.known(tool, snapshot)))

    def latest(self, tool: Tool) -> tuple[Entries, Report] | None:
        return self._reports[tool][-1] if self._reports[tool] else None

    def _matters(self, tool: Tool, path: str) -> bool:
        """Outside a run, an ignored file that changes is most likely a log."""
        return tool.concerns(path) and (self._for_run or not self._tree.walker.ignored(path))

    async def report(self, tool: Tool, snapshot: Snapshot, anew: bool = False) -> Report:
        if not anew and (known := self.known(tool, snapshot)):
            return known
        sandbox, launch = self._place or await self._open(snapshot)
        await asyncio.to_thread(sandbox.sync, snapshot, self._for_run or tool.runs_tests)
        await asyncio.to_thread(sandbox.share_dependencies, snapshot)
        site = Site(tool.name, launch.within(tool.folder, tool.python), snapshot)
        if site.launch.cwd.is_dir():
            report = await tool.inspect(site)
        else:
            report = site.crash(f"Its folder, {tool.folder}, is gone.")
        kept = self._reports[tool]
        kept.append((snapshot.entries, report))
        del kept[int(self._for_run) : -_KEPT_REPORTS]  # a run's first is its baseline
        return report

    async def _open(self, snapshot: Snapshot) -> tuple[Sandbox, Launch]:
        tree, purpose = self._tree, "runtools" if self._for_run else "checktools"
        sandbox = Sandbox(tree.cache, tree.root.name, purpose, for_tools=True)
        try:
            launch = prepare(self._python, self._settings, snapshot, sandbox.root)
            await asyncio.to_thread(sandbox.sync, snapshot)
            await asyncio.to_thread(lend_history, tree.root, sandbox.root)
            if self._for_run:
                launch = await asyncio.to_thread(confine, launch, borrowed_objects(sandbox.root))
        except BaseException:
            sandbox.close()
            raise
        self._place = sandbox, launch
        return self._place

    async def rest(self) -> None:
        for tool in self.tools:
            await tool.rest()

    async def close(self) -> None:
        await self.rest()
        if self._place:
            self._place[0].close()
