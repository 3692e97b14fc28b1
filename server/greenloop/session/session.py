"""One open workspace. A front end calls its methods, hears its events and reads its state."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import Self

from greenloop.checking.state import CHECK_ID_PREFIX
from greenloop.checking.tested import Tested
from greenloop.config import Layer
from greenloop.core import events as run_events
from greenloop.core.edits import Patch
from greenloop.core.errors import GreenloopError, Problem
from greenloop.core.findings import Finding, checker_of
from greenloop.core.plan import Request
from greenloop.core.state import Listener, RunState
from greenloop.runner.launch import Setup
from greenloop.session import delivery, events
from greenloop.session.background.scheduler import Scheduler
from greenloop.session.debugging import Debugging, how_to_debug
from greenloop.session.project import Extensions, Project
from greenloop.session.runs import Runs
from greenloop.session.state import State
from greenloop.session.undoing import FateFollower, Undoing, finish_undoing, undoing_of
from greenloop.session.watcher import Watcher
from greenloop.session.while_typing import TypingChecker
from greenloop.workspace import git
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.write import measured, write_patch

Writer = Callable[[Patch], Awaitable[None]]  # It writes all of a patch, or raises.


class Session:
    """A live session keeps warm processes, and follows changes on disk. Others do one job."""

    def __init__(
        self,
        root: str | os.PathLike[str],
        flags: Layer | None = None,
        extensions: Extensions | None = None,
        live: bool = False,
    ) -> None:
        self.state, self._live = State(), live
        self.project = Project(root, flags, self.state.unsaved, extensions)
        self._to_be_saved: set[str] = set()  # A check waits for these, though saves start none.
        self._watcher = Watcher(self.project, self.state, self._emit, live)
        self._background = Scheduler(self.state, self._emit, self._watcher)
        self.runs = Runs(self.project, self.state, self._emit, self._watcher)
        self._watcher.wait_for_cancelled_runs = self.runs.wait_for_cancelled
        self._watcher.stop_background_work = self._background.make_way
        self._typing = TypingChecker(self.project, self.state, self._emit)
        self._subscribers: list[events.Emit] = []
        self._delivering = asyncio.Lock()
        self._marking: asyncio.Task[None] | None = None
        self._fates = FateFollower(
            self.project, self.state, self._emit, self.runs, self._delivering
        )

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
                self._fates.changed({path})
            case events.DiskChanged(paths):
                self._fates.changed(paths)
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
                if not event.is_a_repeat:
                    self._repair_if_needed()
                self._background.start()
            case events.Warmed() | events.RunFinished() | events.ValuesWanted():
                self._background.start()
            case events.RunProgressed(run_events.Surveyed(baseline=baseline, snapshot=digest), _):
                if self._live and baseline.culprits:
                    marking = self._mark_culprits(baseline.culprits, digest)
                    self._marking = asyncio.create_task(marking)

    def _repair_if_needed(self) -> None:
        if self.state.needs_repair:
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
        self._watcher.settings_changed()
        was_on = self.state.checks_on_save
        self._read_settings()
        self._background.start()
        if not was_on:
            self.trusted()

    def editor_can_show(self, values: bool, coverage: bool) -> None:
        self._emit(events.EditorShows(values, coverage))

    async def take_up_the_last_run(self) -> None:
        """For a new session, so that a restart of the editor loses nothing that was on offer."""
        with contextlib.suppress(GreenloopError):  # The first check meets it too, and reports it.
            if taken := await self.runs.take_up_the_last():
                run, snapshot = taken
                if run.baseline.culprits and run.snapshot == snapshot.digest:
                    self._emit(events.CulpritsFound(run.baseline.culprits, snapshot))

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
        self._emit(events.BufferChanged(path, text, is_saved))
        self._watcher.read_ahead(path)
        if is_opened and path.endswith(".py"):
            self._background.start()
        is_in_the_verdict = self.state.is_of_typing or self._watcher.rests_on_unsaved(path)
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
            self._watcher.saved(paths, delay)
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

    def editor_shows(self, sources: Iterable[str]) -> None:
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
        checked = self.state.checked
        is_current = checked is not None and self.state.checks_on_save and not self.state.edited
        if not (is_current or self.state.is_checking):
            self.check(names=names)

    async def debugging(self, tests: Sequence[str]) -> Debugging:
        return await how_to_debug(self.project, tests)

    def check(
        self,
        forgets: bool = False,
        names: Sequence[str] = (),
        is_quick: bool = False,
        now: Snapshot | None = None,
    ) -> str:
        """Returns the check's id at once. Its verdict comes as an event."""
        return self._watcher.check(forgets, names, is_quick, now)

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
    async def borrow_between_checks(self) -> AsyncIterator[Tested | None]:
        """For the user's own questions, which must not cost them a save's verdict."""
        await self.wait_for_check()
        try:
            async with self.borrow_tests() as tested:
                yield tested
        finally:
            self._background.start(delay=self.state.settings.settle_after)

    def check_unasked(self, now: Snapshot, is_final: bool) -> None:
        """For a hook, which has just taken this snapshot. It runs the likely tests, or all."""
        self._watcher.check_unasked(now, is_final)

    async def make_way(self) -> None:
        """For a run in another process, which then starts from what our checks know."""
        await self._watcher.make_way()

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

    async def apply(
        self,
        run_id: str | None,
        allow_unproven: bool = False,
        writer: Writer | None = None,
        listener: Listener | None = None,
        commit: bool = False,
    ) -> RunState:
        """Without a writer, it writes to disk. The listener hears of a second proof."""
        self.runs.cancel_repairs()
        async with self._delivering:
            run = self.runs.find(run_id).state
            if run.fate == "discarded" and not run_id:
                raise GreenloopError(f"Run {run.run_id} was discarded. Name it to apply it.")
            if commit:
                await delivery.require_committable(self.project, run)
            proving = self.project.recorder(run, listener)
            ready = delivery.patch_to_apply(self.project, self._watcher, proving, allow_unproven)
            patch, snapshot = await ready
            if not commit:
                return await self._deliver(run, patch, "applied", writer)
            recorder = self.runs.recorder(run)
            await delivery.commit_tasks(recorder, patch, snapshot)
            return recorder.state

    async def require_repository(self) -> None:
        """For a caller that means to commit, and would rather be refused before the run."""
        await git.require_repository(self.project.root)

    async def undo(
        self,
        run_id: str | None,
        write: Writer | None = None,
        may_leave: bool = False,
        overwrite: Sequence[str] = (),
    ) -> tuple[RunState, Undoing]:
        """Returns the run as it was while applied, and what was done."""
        async with self._delivering:
            run = self.project.journal.find(run_id, applied=True).state
            undoing = undoing_of(run, await self.project.snapshot(), may_leave, overwrite)
            if undoing.patch.changes or not undoing.left.changes:
                await self._deliver(run, undoing.patch, "undone", write, undoing.left)
                finish_undoing(self.project.root, run, undoing)
            return run, undoing

    async def _deliver(
        self,
        run: RunState,
        patch: Patch,
        fate: run_events.Fate,
        writer: Writer | None,
        left: Patch | None = None,
    ) -> RunState:
        recorder, patch = self.runs.recorder(run), measured(self.project.root, patch)
        if fate == "applied":  # Whatever stops us after this, the write can be undone.
            recorder.emit(run_events.Applying(patch=patch))
        try:
            if writer:
                await writer(patch)
            else:
                write_patch(self.project.root, patch)
        except GreenloopError:
            if fate == "applied":
                recorder.emit(run_events.Applying(patch=Patch()))
            raise
        recorder.emit(run_events.Settled(fate=fate, patch=patch, left=left or Patch()))
        self._emit(events.PatchDelivered())
        self._watcher.watch_the_disk()  # The editor's undo may remove a file, with checks off too.
        if self._live:
            self._check_again(patch.paths)
        return recorder.state

    async def close(self) -> None:
        self._fates.cancel()
        try:
            parts = self._background, self._typing, self.runs, self._watcher
            await asyncio.gather(*(each.close() for each in parts))
        finally:
            self.project.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
