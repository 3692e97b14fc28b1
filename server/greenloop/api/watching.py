"""Keeps a workspace checked: turns saves and outside changes into as few checks as possible."""

import asyncio
import contextlib
import logging
import os
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import watchfiles

from greenloop.api.project import Project
from greenloop.checks.onsave.checker import Checker
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding
from greenloop.core.verdict import CheckResult
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
CONFIRM_AFTER = 3.0  # seconds of quiet before a fresh process checks the quick verdict
REST_AFTER = 30 * 60.0  # seconds of quiet before the warm processes are freed
_QUIET_MS = 100  # a burst of changes on disk has ended after this long without one
_SETTINGS_FILES = ("pyproject.toml", "greenloop.toml")


class Observer(Protocol):
    def checking(self, check_id: str) -> None: ...

    def failed(self, finding: Finding, snapshot: Snapshot) -> None: ...

    def checked(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None: ...

    def ready(self) -> None:
        """The next save will find warm processes."""


@dataclass
class _Order:
    id: str = field(default_factory=lambda: f"check-{secrets.token_hex(3)}")
    everything: bool = False
    names: tuple[str, ...] = ()
    asked: bool = False  # by a command, and not by a save


class Watcher:
    def __init__(self, project: Project, observer: Observer, warm: bool = True) -> None:
        self._project, self._observer, self._warm = project, observer, warm
        self._checkers: dict[str, Checker] = {}
        self._settings: Settings | None = None
        self._changed: set[str] | None = None  # None until the first look at the whole tree
        self._last: Snapshot | None = None
        self._order: _Order | None = None  # the check that is under way
        self._task: asyncio.Task[None] | None = None
        self._watch: asyncio.Task[None] | None = None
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
        self.cancel(self._order is not None and self._order.asked)
        self._begin(order, 0)
        return order.id

    def cancel(self, aloud: bool = True) -> None:
        order, self._order = self._order, None
        if self._task and not self._task.cancelling():
            self._task.cancel()
        if order and aloud:
            self._observer.checked(
                order.id, CheckResult(outcome="cancelled", summary="Cancelled."), None
            )

    def opened(self, path: str) -> None:
        self._open.add(path)

    def reconfigure(self) -> None:
        self._settings = None

    def _begin(self, order: _Order, delay: float) -> None:
        self.cancel(aloud=False)
        self._order = order
        self._task = asyncio.create_task(self._work(order, delay, self._task))
        if self._warm and self._watch is None:
            self._watch = asyncio.create_task(self._follow_disk())

    async def _work(self, order: _Order, delay: float, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            # If we are cancelled here, our successor must still wait for our predecessor.
            try:
                await asyncio.wait([earlier])
            except asyncio.CancelledError:
                await asyncio.wait([earlier])
                raise
        if delay:
            await asyncio.sleep(delay)
        self._observer.checking(order.id)
        try:
            checker, snapshot, result = await self._check(order)
        except GreenloopError as error:
            await self._give_up(order, str(error))
            return
        except Exception as error:
            log.exception("the check crashed")
            await self._give_up(
                order, f"{type(error).__name__}: {error}. See {self._project.log_file}."
            )
            return
        self._order = None
        self._observer.checked(order.id, result, snapshot)
        if self._warm and not result.syntax_error:
            try:
                await self._use_the_quiet(order, checker, snapshot)
            except (GreenloopError, OSError):  # the next check will meet it, and say so
                log.exception("could not get ready for the next save")

    async def _give_up(self, order: _Order, reason: str) -> None:
        self._order = self._settings = None  # look for the interpreter again next time
        self._observer.checked(order.id, CheckResult(outcome="error", summary=reason), None)

    async def _check(self, order: _Order) -> tuple[Checker, Snapshot, CheckResult]:
        project = self._project
        changed = None if self._changed is None else set(self._changed)
        if self._settings is None or changed is None or not changed.isdisjoint(_SETTINGS_FILES):
            settings = project.settings()
            if settings != self._settings:
                await self._close_checkers()
            self._settings = settings
        markers = "" if order.asked else self._settings.save_markers
        if markers not in self._checkers:
            interpreter = await project.interpreter(self._settings)
            self._checkers[markers] = Checker(
                project.tree, interpreter, self._settings, markers, self._warm
            )
        checker = self._checkers[markers]
        project.checker = self._checkers.get("")
        self._last = snapshot = await project.snapshot(changed)
        self._changed = (self._changed or set()) - (changed or set())
        result = await checker.check(
            snapshot,
            lambda finding: self._observer.failed(finding, snapshot),
            order.everything,
            order.names,
        )
        return checker, snapshot, result

    async def _use_the_quiet(self, order: _Order, checker: Checker, snapshot: Snapshot) -> None:
        await checker.make_ready()
        await checker.remember_green()
        for path in list(self._open):
            await asyncio.to_thread(checker.expect, path)
        self._observer.ready()
        await asyncio.sleep(CONFIRM_AFTER)
        await checker.save()
        if corrected := await checker.confirm():
            self._observer.checked(order.id, corrected, snapshot)
            await checker.make_ready()
        await asyncio.sleep(REST_AFTER)
        for each in self._checkers.values():
            await each.rest()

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
        project, last = self._project, self._last
        if last is None or not self.follows_disk:
            if self._changed is not None:
                self._changed |= paths
            return
        with contextlib.suppress(GreenloopError):
            now = await project.snapshot(paths)
            last = self._last or last
            moved = now.entries.differences(last.entries)
            touched = [p for p in moved if p in paths or any(p.startswith(q + "/") for q in paths)]
            if any(p.endswith(".py") or not project.tree.walker.ignored(p) for p in touched):
                self.saved(())

    async def wait(self) -> None:
        """For a watcher that keeps nothing warm: returns when its check has ended."""
        if self._task:
            await self._task

    async def _close_checkers(self) -> None:
        self._project.checker = None
        while self._checkers:
            await self._checkers.popitem()[1].close()

    async def close(self) -> None:
        self.cancel(aloud=False)
        self._stop.set()
        await asyncio.gather(*filter(None, (self._task, self._watch)), return_exceptions=True)
        await self._close_checkers()
