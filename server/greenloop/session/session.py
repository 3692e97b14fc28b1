"""One open workspace. A front end calls its methods, hears its events and reads its state."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Self

from greenloop.checking.state import CHECK_ID_PREFIX, CheckRequest
from greenloop.checking.tested import Tested
from greenloop.config import Layer
from greenloop.core import events as run_events
from greenloop.core.errors import Action, GreenloopError, Problem
from greenloop.core.findings import Finding, checker_of
from greenloop.core.plan import Request
from greenloop.runner.launch import Setup
from greenloop.session import events
from greenloop.session.background.scheduler import Scheduler
from greenloop.session.delivery import Delivery
from greenloop.session.project import Extensions, Project
from greenloop.session.runs import Runs
from greenloop.session.state import State
from greenloop.session.watcher import Watcher
from greenloop.session.while_typing import TypingChecker
from greenloop.workspace import git
from greenloop.workspace.snapshot import Snapshot

_DAY_SECONDS = 86400


class Session:
    """A live session keeps warm processes, and follows changes on disk. Others do one job."""

    def __init__(
        self,
        root: str | os.PathLike[str],
        flags: Layer | None = None,
        extensions: Extensions | None = None,
        live: bool = False,
        state: State | None = None,
    ) -> None:
        self.state, self._live = state or State(), live
        self.project = Project(root, flags, self.state.unsaved, extensions)
        self._to_be_saved: set[str] = set()  # A check waits for these, though saves start none.
        self.runs = Runs(self.project, self.state, self._emit, self.make_way)
        waits = self.runs.wait_for_cancelled
        self._watcher = Watcher(self.project, self.state, self._emit, live, waits)
        self._background = Scheduler(self.state, self._emit, self._watcher)
        self._typing = TypingChecker(self.project, self.state, self._emit)
        self._subscribers: list[events.Emit] = []
        self._marking: asyncio.Task[None] | None = None
        self._delivery = Delivery(self.project, self.state, self._emit, self.runs)
        self.apply, self.undo = self._delivery.apply, self._delivery.undo

    def subscribe(self, subscriber: events.Emit) -> None:
        self._subscribers.append(subscriber)

    def _emit(self, event: events.SessionEvent) -> None:
        """Every event passes here: the state moves, the front ends hear, and work may follow."""
        was_on, was_on_typing = self.state.checks_on_save, self.state.settings.check_while_typing
        self.state.apply(event)
        for subscriber in self._subscribers:
            subscriber(event)
        if was_on and not self.state.checks_on_save:
            self._watcher.driver.stop()
        match event:
            case events.BufferChanged(path) if self._live:
                self._delivery.follow({path})
            case events.DiskChanged(paths):
                self._delivery.follow(paths)
            case events.PatchDelivered(paths) if self._live:
                # The editor's undo may remove a file, with checks off too.
                self._watcher.watch_the_disk()
                self._check_again(paths)
            case events.UserEdited() | events.ChecksSwitched():
                self._watcher.driver.note_typing()
                self._background.start(delay=self.state.settings.settle_after)
                self._typing.typed(self._watcher.setup)
                self.runs.cancel_repairs()
            case events.SettingsChanged(settings) if settings.check_while_typing != was_on_typing:
                self._typing.typed(self._watcher.setup)  # There may be unsaved text already.
            case events.FilesSaved():
                self._typing.cancel()
            case events.CheckStarted():
                self._typing.cancel()
                self._background.stop()
            case events.CheckFinished(result=result) if event.snapshot and not result.syntax_error:
                if self.state.needs_repair and not event.is_a_repeat:
                    self._repair()
                self._background.start()
            case events.Warmed() | events.RunFinished() | events.ValuesWanted():
                self._background.start()
            case events.RunProgressed(run_events.Surveyed(baseline=baseline, snapshot=digest), _):
                if self._live and baseline.culprits:
                    marking = self._mark_culprits(baseline.culprits, digest)
                    self._marking = asyncio.create_task(marking)

    def _repair(self) -> None:
        targets = tuple(sorted(self.state.broken))
        try:
            self.runs.start(Request(kind="fix", targets=targets, background=True))
        except GreenloopError as error:
            self._emit(events.Warned(error))

    async def _mark_culprits(self, culprits: tuple[Finding, ...], digest: str) -> None:
        """Nothing is marked if the text that the run saw is gone."""
        snapshot = self.state.checked
        if snapshot is None or snapshot.digest != digest:
            snapshot = await self.project.snapshot()
        if snapshot.digest == digest:
            self._emit(events.CulpritsFound(culprits, snapshot))

    # What an editor reports.

    def configure(self, editor: Layer, user: Layer) -> None:
        self.project.editor_settings, self.project.user_settings = editor, user
        self._watcher.setup_is_stale = True
        was_on = self.state.checks_on_save
        self._read_settings()
        self._background.start()
        if not was_on:
            self.trusted()

    async def take_up_the_last_run(self) -> None:
        """For a new session, so that a restart of the editor loses nothing that was on offer."""
        with contextlib.suppress(GreenloopError):  # The first check meets it too, and reports it.
            last = next(self.project.journal.runs(1), None)
            if last is None or last.state.fate or last.state.request.kind == "verify":
                return
            run = last.state
            if not (run.outcome in ("planned", "blocked") or (run.holds and run.diff)):
                return
            now = await self.project.snapshot()
            is_current = run.snapshot == now.digest
            is_a_recent_goal = run.request.goal and time.time() - last.entry.started < _DAY_SECONDS
            if (is_current or is_a_recent_goal) and not self.state.latest:
                self._emit(events.RunRestored(run))
                self._emit(events.FilesSeen(now.digest))
                if is_current and run.baseline.culprits:
                    self._emit(events.CulpritsFound(run.baseline.culprits, now))

    def _read_settings(self) -> None:
        settings = self.state.settings
        try:
            settings = self.project.settings()
        except GreenloopError as error:
            self._emit(events.Warned(error))
        for warning in self.project.warnings:
            self._emit(events.Warned(Problem(warning)))
        self._emit(events.SettingsChanged(settings))

    def set_buffer(self, path: str, text: str | None) -> None:
        is_opened = text is not None and path not in self.state.buffers
        is_saved = text is None or self.project.tree.is_saved(path, text)
        was_unsaved = path in self.state.unsaved
        self._emit(
            events.BufferChanged(path, text, is_saved, is_typing=not (is_saved or is_opened))
        )
        self._watcher.read_ahead(path)
        if is_opened and path.endswith(".py"):
            self._background.start()
        is_in_the_verdict = self.state.is_of_typing or path in self._watcher.files.unsaved
        if is_saved and was_unsaved and is_in_the_verdict:
            self._check_again([path])  # The text that the verdict rests on has been dropped.

    def edited(self, path: str) -> None:
        self._emit(events.UserEdited(path))

    def saved(self, paths: Sequence[str], delay: float = 0) -> None:
        self._emit(events.FilesSaved(paths))
        self._changed(paths, delay)

    def _changed(self, paths: Sequence[str], delay: float = 0) -> None:
        if any(path.endswith(".toml") for path in paths):
            self._read_settings()
        if self.state.checks_on_save:
            self._watcher.files.expect(paths)
            self._watcher.request(CheckRequest(), delay)
        elif self._to_be_saved.intersection(paths):
            self._check_again(paths)
        elif self.state.offer:
            self._emit(events.FilesSeen(""))  # Nobody looks, so they are taken to have moved.

    def _check_again(self, paths: Sequence[str]) -> None:
        if self.state.checks_on_save:
            self._changed(paths)
        elif self.state.verdict:  # An earlier verdict must not outlive its files.
            if self._watcher.reaches_outside:  # Then this check leaves unsaved text out.
                self._to_be_saved = set(paths) & self.state.unsaved.keys()
            self.check()

    def trusted(self) -> None:
        """The workspace's code may run unasked, so it is checked before any save."""
        if self.state.checks_on_save and not self.state.is_checking:
            self.saved(())

    def hide_checkers(self, sources: Iterable[str]) -> None:
        """The editor has shown diagnostics from these sources, so ours would be duplicates."""
        if names := set(map(checker_of, sources)) - self.state.hidden_checkers:
            self._emit(events.CheckersHidden(names))

    # Commands. Those for runs are in `self.runs`.

    def toggle_checks_on_save(self) -> None:
        self._emit(events.ChecksSwitched(not self.state.checks_on_save))
        self.trusted()

    def show_values(self, wanted: events.ValuesWanted) -> None:
        if self._watcher.reaches_outside:  # Then the values would have to wait for a whole run.
            self._watcher.driver.note_typing()
        self._emit(wanted)
        self.check_unless_current(wanted.tests)

    def check_unless_current(self, names: Sequence[str]) -> None:
        state, last = self.state, self._watcher.driver.check.request
        # A check of other tests may be all that has run, and then nothing is known of these.
        was_of_others = last is not None and last.names not in ((), tuple(names))
        is_current = state.checked and state.checks_on_save and not (state.edited or was_of_others)
        if not (is_current or state.is_checking):
            self.check(names=names)

    def check(
        self,
        forgets: bool = False,
        names: Sequence[str] = (),
        is_quick: bool = False,
        now: Snapshot | None = None,
    ) -> str:
        """Returns the check's id at once. Its verdict comes as an event."""
        waiting = self._watcher.driver.check
        if waiting.request and waiting.request.is_a_command and waiting.is_awaited:
            self._watcher.driver.cancel()
        self._watcher.files.catch_up(now)
        request = CheckRequest(
            is_a_command=True,
            names=tuple(names),
            forgets=forgets,
            is_quick=is_quick,
            is_final=not (self._live or is_quick or names),
        )
        self._watcher.request(request)
        return request.id

    @contextlib.asynccontextmanager
    async def borrow_tests(self) -> AsyncIterator[Tested | None]:
        """What the last check has left, for tests to be run again."""
        self._watcher.driver.cancel()
        self._background.stop()
        if self._watcher.reaches_outside:
            await self._watcher.driver.make_way()
        await self._watcher.store()
        async with self._watcher.driver.borrow() as tested:
            yield tested

    @contextlib.asynccontextmanager
    async def borrow_between_checks(self) -> AsyncIterator[Tested]:
        """For the user's own questions, which must not cost them a save's verdict."""
        await self.wait_for_check()
        try:
            async with self.borrow_tests() as tested:
                if tested is None:
                    raise GreenloopError("No test has run yet.", Action.CHECK)
                yield tested
        finally:
            self._background.start(delay=self.state.settings.settle_after)

    def check_unasked(self, now: Snapshot, is_final: bool) -> None:
        """For a hook, and as for a save: confined, without slow checkers, within `save_markers`."""
        self._watcher.files.catch_up(now)
        self._watcher.request(CheckRequest(is_final=is_final, is_quick=True))

    async def make_way(self) -> None:
        """For a proof that is about to start: stops confirming, and lends it what checks know."""
        await self._watcher.driver.make_way()
        await self._background.make_way()
        await self._watcher.store()

    def suspect(self, tests: Iterable[str]) -> None:
        self._watcher.suspect(tests)

    def is_unread(self, old: Snapshot, new: Snapshot, may_guess: bool) -> bool:
        return self._watcher.is_unread(old, new, may_guess)

    @property
    def setup(self) -> Setup | None:
        """That of the last check."""
        return self._watcher.setup

    @property
    def reaches_outside(self) -> bool:
        return self._watcher.reaches_outside

    async def wait_for_check(self) -> None:
        await self._watcher.driver.wait()

    def cancel(self, run_or_check: str | None) -> list[str]:
        """Cancels one run or check, or all. Returns the runs' ids."""
        is_check = run_or_check is not None and run_or_check.startswith(CHECK_ID_PREFIX)
        if is_check or run_or_check is None:
            self._watcher.driver.cancel()
        return [] if is_check else self.runs.cancel(run_or_check)

    async def require_repository(self) -> None:
        """For a caller that means to commit, and would rather be refused before the run."""
        await git.require_repository(self.project.root)

    async def close(self) -> None:
        self._delivery.stop_following()
        try:
            parts = self._background, self._typing, self.runs, self._watcher.driver
            await asyncio.gather(*(each.close() for each in parts))
            await self._watcher.close()  # Nothing uses its processes any more.
        finally:
            self.project.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
