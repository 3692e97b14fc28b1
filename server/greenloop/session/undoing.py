"""Takes an applied patch back, and notices when the editor's own undo has done so."""

import asyncio
import contextlib
from collections.abc import Collection, Set
from typing import NamedTuple

from greenloop.core import events
from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.state import RunState
from greenloop.session.events import Emit, PartlyUndone
from greenloop.session.project import Project
from greenloop.session.runs import Runs
from greenloop.session.state import State
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.merge import rebase
from greenloop.workspace.snapshot import Snapshot

_QUIET_SECONDS = 0.2  # An undo in the editor comes as several changes.


class Undoing(NamedTuple):
    patch: Patch
    left: Patch  # The part of the applied patch that stays.


def undoing_of(
    run: RunState, snapshot: Snapshot, may_leave: bool, overwrite: Collection[str]
) -> Undoing:
    """Only our change is reverted. What the user has typed since stays, but in `overwrite`.

    A file in which the two clash is left as it is if `may_leave`, and is otherwise a `Conflict`.
    """
    written = run.applied if run.fate == "applied" else run.applying
    if not written.changes:
        written = run.left
    if not written.changes:
        raise GreenloopError(f"Run {run.run_id} is not applied, so there is nothing to undo.")
    changes: list[Change] = []
    left: list[Change] = []
    for change in written.changes:
        reverse = Patch(changes=(change.reverse(),))
        try:
            changes += rebase(reverse, snapshot).changes
        except Conflict:
            if change.path in overwrite or _is_emptied(change, snapshot):
                changes += snapshot.patch(reverse.edits).changes
            elif may_leave:
                left.append(change)
            else:
                raise
    return Undoing(make_patch(changes), make_patch(left))


def _is_emptied(change: Change, snapshot: Snapshot) -> bool:
    """An editor's undo takes back the text of a new file, and may leave the file."""
    return change.before is None and snapshot.read(change.path) == b""


class FateFollower:
    """The last delivery counts as undone, or as applied again, when its files say so."""

    def __init__(
        self, project: Project, state: State, emit: Emit, runs: Runs, delivering: asyncio.Lock
    ) -> None:
        self._project, self._state, self._emit = project, state, emit
        self._runs, self._delivering = runs, delivering
        self._task: asyncio.Task[None] | None = None

    def changed(self, paths: Set[str]) -> None:
        run = self._state.delivered
        if run and not run.left.changes and not paths.isdisjoint(run.patch.paths):
            self.cancel()
            self._task = asyncio.create_task(self._look())

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def _look(self) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        async with self._delivering:
            with contextlib.suppress(GreenloopError):
                if run := self._state.delivered:
                    self._follow(run, await self._project.snapshot(run.patch.paths))

    def _follow(self, run: RunState, snapshot: Snapshot) -> None:
        back = Patch(changes=tuple(change.reverse() for change in run.applied.changes))
        if run.fate == "undone" and back.paths != run.patch.paths:  # We undid only the rest.
            back = run.patch
        are_back = [snapshot.read(change.path) == change.after for change in back.changes]
        if all(are_back):
            if self._project.journal.find(run.run_id).state.turn == run.turn:
                fate: events.Fate = "undone" if run.fate == "applied" else "applied"
                self._runs.recorder(run).emit(
                    events.Settled(fate=fate, patch=make_patch(back.changes))
                )
        elif run.fate == "applied":
            is_so = any(are_back) or any(_is_emptied(c, snapshot) for c in run.applied.changes)
            if is_so != self._state.is_partly_undone:
                self._emit(PartlyUndone(run, is_so))
