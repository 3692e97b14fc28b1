"""Keeps a workspace checked: turns saves and outside changes into as few checks as possible."""

import asyncio
import contextlib
import logging
import os
import posixpath
import secrets
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import watchfiles

from greenloop.api.project import Project
from greenloop.checks.interpreter import ENVIRONMENTS, Interpreter
from greenloop.checks.onsave.checker import Checker
from greenloop.checks.subprojects import PROJECT_FILES
from greenloop.checks.tools.discovery import DECIDING_FILES
from greenloop.checks.tools.toolchain import Toolchain
from greenloop.checks.tools.verdict import due, with_tools
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding
from greenloop.core.verdict import CheckResult
from greenloop.workspace.entries import Entries
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
CONFIRM_AFTER = 3.0  # seconds of quiet before a fresh process checks the quick verdict
REST_AFTER = 30 * 60.0  # seconds of quiet before the warm processes are freed
_QUIET_MS = 100  # a burst of changes on disk has ended after this long without one
_SETUP_FILES = frozenset(("greenloop.toml", *ENVIRONMENTS, *PROJECT_FILES, *DECIDING_FILES))


class Observer(Protocol):
    def checking(self, check_id: str) -> None: ...

    def failed(self, finding: Finding, snapshot: Snapshot) -> None: ...

    def checked(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None: ...

    def completed(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None:
        """The verdict again, now with the slower checks that were pending."""

    def ready(self) -> None:
        """The next save will find warm processes."""


@dataclass
class _Order:
    id: str = field(default_factory=lambda: f"check-{secrets.token_hex(3)}")
    everything: bool = False
    names: tuple[str, ...] = ()
    asked: bool = False  # by a command, and not by a save


@dataclass(frozen=True)
class _Setup:
    settings: Settings
    interpreter: Interpreter
    toolchain: Toolchain


def _sets_up(path: str) -> bool:
    return posixpath.basename(path) in _SETUP_FILES


class Watcher:
    def __init__(self, project: Project, observer: Observer, warm: bool = True) -> None:
        self._project, self._observer, self._warm = project, observer, warm
        self._checkers: dict[str, Checker] = {}
        self._setup: _Setup | None = None
        self._tests: CheckResult | None = None  # the last verdict, without the tools
        self._doubts_settings = False
        self._changed: set[str] | None = None  # None until the first look at the whole tree
        self._current: Checker | None = None
        self._confirming: asyncio.Task[CheckResult | None] | None = None
        self._disk: Entries | None = None  # as the last check found it
        self._last: Snapshot | None = None
        self._order: _Order | None = None  # the check that is under way
        self._task: asyncio.Task[None] | None = None
        self._watch: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()  # a cancelled check winds up before the next begins
        self._stop = asyncio.Event()
        self._open: set[str] = set()
        self.follows_disk = True  # whether a change made outside the editor starts a check

    @property
    def busy(self) -> bool:
        return self._order is not None

    def saved(self, paths: Iterable[str], delay: float = 0) -> None:
        """A newer save cancels the older check; what that still owed is not forgotten."""
        if self._changed is not None:
            self._changed.update(paths)
        earlier = self._order if self._order and self._order.asked else None
        self._begin(earlier or _Order(), delay)

    def check(self, everything: bool = False, names: Sequence[str] = ()) -> str:
        self._changed = None
        order = _Order(everything=everything, names=tuple(names), asked=True)
        if self._order and self._order.asked:
            self.cancel()
        self._begin(order, 0)
        return order.id

    def cancel(self, aloud: bool = True) -> None:
        order = self._order
        if order:
            self._begin(None, 0)
        if order and aloud:
            cancelled = CheckResult(outcome="cancelled", summary="Cancelled.")
            self._observer.checked(order.id, cancelled, None)

    def opened(self, path: str) -> None:
        self._open.add(path)
        if self._current:
            asyncio.get_running_loop().run_in_executor(None, self._current.expect, path)

    def reconfigure(self) -> None:
        self._doubts_settings = True

    def _begin(self, order: _Order | None, delay: float) -> None:
        """With no order, it only gets ready for the next save."""
        if self._task and not self._task.cancelling():
            self._task.cancel()
        self._order = order
        self._task = asyncio.create_task(self._work(order, delay))
        if self._warm and self._watch is None:
            self._watch = asyncio.create_task(self._follow_disk())

    async def _work(self, order: _Order | None, delay: float) -> None:
        async with self._turn:
            if delay:
                await asyncio.sleep(delay)
            result = await self._report(order) if order else None
            if self._warm and self._current and not (result and result.outcome == "error"):
                try:
                    await self._use_the_quiet(self._current, order, bool(result and result.pending))
                except (GreenloopError, OSError):  # the next check will meet it, and say so
                    log.exception("could not get ready for the next save")

    async def _report(self, order: _Order) -> CheckResult:
        self._observer.checking(order.id)
        snapshot, result = await self._guarded(self._check(order))
        self._order = None
        self._observer.checked(order.id, result, snapshot)
        return result

    async def _guarded(
        self, work: Awaitable[tuple[Snapshot, CheckResult]]
    ) -> tuple[Snapshot | None, CheckResult]:
        snapshot = None
        try:
            snapshot, result = await work
        except GreenloopError as error:
            result = CheckResult(outcome="error", summary=str(error))
        except Exception as error:
            log.exception("the check crashed")
            reason = f"{type(error).__name__}: {error}. See {self._project.log_file}."
            result = CheckResult(outcome="error", summary=reason)
        if snapshot is None:
            self._doubts_settings = True  # the remedy may be another interpreter, so look again
        return snapshot, result

    async def _check(self, order: _Order) -> tuple[Snapshot, CheckResult]:
        project = self._project
        changed = None if self._changed is None else set(self._changed)
        snapshot = await project.snapshot(changed)
        setup, disk = self._setup, project.tree.entries
        if not setup or self._doubts_settings or changed is None or any(map(_sets_up, changed)):
            setup = await self._set_up(snapshot)
        settings, interpreter = setup.settings, setup.interpreter
        markers = "" if order.asked else settings.save_markers
        if markers not in self._checkers:
            self._checkers[markers] = Checker(
                project.tree, interpreter, settings, markers, self._warm
            )
        checker = self._current = self._checkers[markers]
        project.checker = self._checkers.get("")
        self._last, self._disk = snapshot, disk
        self._changed = (self._changed or set()) - (changed or set())
        self._tests = result = await checker.check(
            snapshot,
            lambda finding: self._observer.failed(finding, snapshot),
            order.everything,
            order.names,
        )
        if order.asked:
            return await self._add_tools(order, setup.toolchain, snapshot, result)
        # They can take seconds, and the verdict on a save waits for nothing but its tests.
        pending = due(setup.toolchain, snapshot, (), asked=False)
        return snapshot, with_tools(result, setup.toolchain, snapshot, (), pending)

    async def _set_up(self, snapshot: Snapshot) -> _Setup:
        project, setup = self._project, self._setup
        settings = project.settings()
        interpreter = await project.interpreter(settings, snapshot)
        if not setup or (setup.settings, setup.interpreter) != (settings, interpreter):
            await self._close_checkers()
            toolchain = Toolchain(
                project.tree, interpreter, settings, for_run=False, warm=self._warm
            )
            self._setup = setup = _Setup(settings, interpreter, toolchain)
        await setup.toolchain.equip(snapshot)
        self._doubts_settings = False
        return setup

    async def _add_tools(
        self, order: _Order, chain: Toolchain, snapshot: Snapshot, tests: CheckResult
    ) -> tuple[Snapshot, CheckResult]:
        for tool in () if tests.syntax_error else due(chain, snapshot, order.names, order.asked):
            await chain.report(tool, snapshot, anew=order.everything)
        return snapshot, with_tools(tests, chain, snapshot, order.names)

    async def _complete(self, order: _Order) -> None:
        assert self._setup and self._last and self._tests
        work = self._add_tools(order, self._setup.toolchain, self._last, self._tests)
        snapshot, result = await self._guarded(work)
        self._observer.completed(order.id, result, snapshot)

    async def _use_the_quiet(self, checker: Checker, order: _Order | None, pending: bool) -> None:
        await checker.make_ready()
        for path in list(self._open):
            await asyncio.to_thread(checker.expect, path)
        self._observer.ready()
        if order and pending:
            await self._complete(order)
        await asyncio.sleep(CONFIRM_AFTER)
        await checker.save()
        # A task of its own, so that the next save need not wait for that process to end.
        self._confirming = confirming = asyncio.create_task(checker.confirm())
        try:
            await asyncio.wait([confirming])
        finally:
            confirming.cancel()
        assert self._setup
        if order and self._last and (corrected := confirming.result()):
            corrected = with_tools(corrected, self._setup.toolchain, self._last, order.names)
            self._observer.checked(order.id, corrected, self._last)
            await checker.make_ready()
        await asyncio.sleep(REST_AFTER)
        for each in self._checkers.values():
            await each.rest()
        await self._setup.toolchain.rest()

    async def _follow_disk(self) -> None:
        project, start = self._project, len(str(self._project.root)) + 1

        def relative(path: str) -> str:
            return path[start:].replace(os.sep, "/")

        try:
            async for batch in watchfiles.awatch(
                project.root,
                watch_filter=lambda _, path: project.tree.watches(relative(path)),
                step=_QUIET_MS,
                debounce=10_000,
                stop_event=self._stop,
                rust_timeout=0,
                ignore_permission_denied=True,
            ):
                await self._notice({relative(path) for _, path in batch})
        except (OSError, RuntimeError) as error:
            log.warning("changes made outside the editor will be missed: %s", error)

    async def _notice(self, paths: set[str]) -> None:
        """The editor's own saves come by here too, and by then they are old news."""
        project = self._project
        if self._disk is None or not self.follows_disk:
            if self._changed is not None:
                self._changed |= paths
            return
        with contextlib.suppress(GreenloopError):
            await project.snapshot(paths)
            moved = project.tree.entries.differences(self._disk) - (self._changed or set())
            ignored = project.tree.walker.ignored
            if any(p.endswith(".py") or _sets_up(p) or not ignored(p) for p in moved):
                self.saved(moved)

    async def wait(self) -> None:
        """For a watcher that keeps nothing warm: returns when its check has ended."""
        if self._task:
            await self._task

    async def _close_checkers(self) -> None:
        self._project.checker = self._current = None
        while self._checkers:
            await self._checkers.popitem()[1].close()
        setup, self._setup = self._setup, None
        if setup:
            await setup.toolchain.close()

    async def close(self) -> None:
        self._stop.set()
        if self._task and not self._task.cancelling():
            self._task.cancel()
        await asyncio.gather(
            *filter(None, (self._task, self._watch, self._confirming)), return_exceptions=True
        )
        async with self._turn:
            await self._close_checkers()
