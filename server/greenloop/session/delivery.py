"""Brings a proven patch to the user's files as they are now, and takes it back."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence, Set

from greenloop.core import events
from greenloop.core.edits import Patch
from greenloop.core.errors import Action, Conflict, GreenloopError
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import Listener, Recorder, RunState
from greenloop.core.verdict import GOOD, HOLDING
from greenloop.core.words import headline, some
from greenloop.session.events import Emit, PartlyUndone, PatchDelivered
from greenloop.session.project import Project
from greenloop.session.runs import Runs
from greenloop.session.state import State
from greenloop.session.undoing import Undoing, finish_undoing, has_arrived, is_emptied, undoing_of
from greenloop.workspace import git
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.merge import rebase
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.write import measured, set_modes_and_folders, write_patch

Writer = Callable[[Patch], Awaitable[None]]  # It writes all of a patch, or raises.
_MOST_PROOFS = 3  # This is for someone who keeps typing while we prove.
_QUIET_SECONDS = 0.2  # An undo in the editor comes as several changes.


class Delivery:
    def __init__(self, project: Project, state: State, emit: Emit, runs: Runs) -> None:
        self._project, self._state, self._emit, self._runs = project, state, emit, runs
        self._turn = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None

    async def apply(
        self,
        run_id: str | None,
        allow_unproven: bool = False,
        writer: Writer | None = None,
        listener: Listener | None = None,
        commit: bool = False,
    ) -> RunState:
        """Without a writer, it writes to disk. The listener hears of a second proof."""
        self._runs.cancel_repairs()
        project = self._project
        async with self._turn:
            run = self._runs.find(run_id).state
            if run.fate == "discarded" and not run_id:
                raise GreenloopError(f"Run {run.run_id} was discarded. Name it to apply it.")
            if commit:
                await git.require_repository(project.root)
                touched = {path for each in run.checkpoints for path in each.patch.paths}
                await git.require_clean(project.root, sorted({*run.patch.paths, *touched}))
            good = HOLDING if allow_unproven else GOOD
            _require_a_result(run, good)
            patch, snapshot = await self._proven_patch(project.recorder(run, listener), good)
            patch, recorder = measured(project.root, patch), self._runs.recorder(run)
            if commit:
                await _commit_tasks(recorder, patch, snapshot)
                return recorder.state
            recorder.emit(events.Applying(patch=patch))  # From here on, a write can be undone.
            try:
                await (writer or self._write)(patch)
            except GreenloopError:
                recorder.emit(events.Applying(patch=Patch()))
                raise
            recorder.emit(events.Settled(fate="applied", patch=patch))
            self._emit(PatchDelivered(patch.paths))
            return recorder.state

    async def _write(self, patch: Patch) -> None:
        write_patch(self._project.root, patch)

    async def _proven_patch(
        self, recorder: Recorder, good: Collection[str]
    ) -> tuple[Patch, Snapshot]:
        """The patch against the present files, merged and proven again if they have moved."""
        project, run = self._project, recorder.state
        snapshot = await project.snapshot()
        if snapshot.digest == run.snapshot and run.versions:
            await self._install_packages(recorder, snapshot)
            snapshot = await project.snapshot()
        if snapshot.digest == run.snapshot:
            return run.patch, snapshot

        from greenloop.session.work import Work  # A check must not wait for this import.

        for _ in range(_MOST_PROOFS):
            patch = rebase(run.patch, snapshot)
            if not patch.changes:
                raise Conflict("The files hold this change already. There is nothing to apply.")
            message = "The workspace has changed, so the patch is proven again"
            recorder.emit(events.Progress(message=message))
            await self._runs.make_way()
            work = Work(project, recorder, project.settings())
            async with project.turn(recorder.emit), work.open_verifier(snapshot) as verifier:
                await verifier.baseline(_same_targets(run))
                tasks = [checkpoint.task for checkpoint in run.checkpoints]
                proof = await verifier.prove(patch, tasks, run.intends)
            if proof.outcome not in good:
                raise Conflict(
                    f"With your later edits the patch is {proof.outcome}: {proof.reason} "
                    "Nothing was changed; run again on the new text."
                )
            recorder.emit(events.Proved(proof=proof))
            await self._install_packages(recorder, snapshot)
            proven, snapshot = snapshot, await project.snapshot()
            moved = snapshot.entries.differences(proven.entries)
            if all(project.tree.is_ignored(path) and path not in patch.paths for path in moved):
                return patch, snapshot
        raise Conflict("The files kept changing while the patch was proven. Apply it again.")

    async def _install_packages(self, recorder: Recorder, snapshot: Snapshot) -> None:
        """This comes before the patch is written, so that the files never lack what they import."""
        if versions := recorder.state.versions:
            from greenloop.runner.packages import install  # A check must not wait for this import.

            recorder.emit(events.Progress(message=f"Installing {some(versions)}"))
            setup = await self._project.setup(self._project.settings(), snapshot)
            await install(setup.interpreter, self._project.root, versions)

    async def undo(
        self,
        run_id: str | None,
        writer: Writer | None = None,
        may_leave: bool = False,
        overwrite: Sequence[str] = (),
    ) -> tuple[RunState, Undoing]:
        """Returns the run as it was while applied, and what was done."""
        async with self._turn:
            run = self._project.journal.find(run_id, applied=True).state
            undoing = undoing_of(run, await self._project.snapshot(), may_leave, overwrite)
            if undoing.patch.changes or not undoing.left.changes:
                patch = measured(self._project.root, undoing.patch)
                await (writer or self._write)(patch)
                undone = events.Settled(fate="undone", patch=patch, left=undoing.left)
                self._runs.recorder(run).emit(undone)
                self._emit(PatchDelivered(patch.paths))
                finish_undoing(self._project.root, run, undoing)
            return run, undoing

    def follow(self, changed: Set[str]) -> None:
        """The last delivery counts as undone, or as applied again, when its files say so."""
        run = self._state.delivered
        if run and not run.left.changes and not changed.isdisjoint(run.patch.paths):
            self.stop_following()
            self._following = asyncio.create_task(self._look_after_a_pause())

    def stop_following(self) -> None:
        if self._following:
            self._following.cancel()

    async def _look_after_a_pause(self) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        async with self._turn:
            with contextlib.suppress(GreenloopError):
                if run := self._state.delivered:
                    self._note_the_fate(run, await self._project.snapshot(run.patch.paths))

    def _note_the_fate(self, run: RunState, snapshot: Snapshot) -> None:
        back = [change.reverse() for change in run.applied.changes]
        whole = run.last_applied if run.last_applied.changes else run.patch
        if run.fate == "undone" and run.applied.paths != whole.paths:  # We undid only the rest.
            back = [*whole.changes]
        arrived = [change for change in back if has_arrived(change, snapshot)]
        if arrived == back:
            if self._project.journal.find(run.run_id).state.turn == run.turn:
                set_modes_and_folders(snapshot.root, arrived)
                fate: events.Fate = "undone" if run.fate == "applied" else "applied"
                self._runs.recorder(run).emit(events.Settled(fate=fate, patch=make_patch(back)))
        elif run.fate == "applied":
            is_partly = bool(arrived) or any(is_emptied(c, snapshot) for c in run.applied.changes)
            if is_partly != self._state.is_partly_undone:
                set_modes_and_folders(snapshot.root, arrived)
                self._emit(PartlyUndone(run, is_partly))


def _require_a_result(run: RunState, good: Collection[str]) -> None:
    if run.fate == "applied":
        raise GreenloopError(f"Run {run.run_id} is applied already.", Action.UNDO)
    if run.outcome not in good:
        remedies = [Action.APPLY_UNPROVEN] if run.outcome == "unproven" else []
        status = run.outcome or "not finished"
        raise GreenloopError(f"Run {run.run_id} is {status}, so it is not applied.", *remedies)
    if not run.patch.changes:
        raise GreenloopError(f"Run {run.run_id} changed nothing, so there is nothing to apply.")
    if run.request.against:
        raise GreenloopError(f"Run {run.run_id} proved your own files. There is nothing to apply.")


def _same_targets(run: RunState) -> Request:
    goals = [each.task.done_when for each in run.checkpoints if each.task.done_when]
    named = {item for goal in goals for item in goal.items}
    wanted = {*run.baseline.targets, *(f for f in run.baseline.findings if f.id in named)}
    tests = tuple(f.id for f in wanted if f.source == TESTS and "::" in f.id)
    diagnostics = tuple(f for f in wanted if f.source != TESTS)
    update = {"goal": run.request.title, "targets": tests, "diagnostics": diagnostics}
    return run.request.model_copy(update=update)


async def _commit_tasks(recorder: Recorder, patch: Patch, snapshot: Snapshot) -> None:
    """Writes the patch one task at a time, and commits each."""
    run, root, on_disk = recorder.state, snapshot.root, snapshot
    steps = [(each.task.name, rebase(each.patch, snapshot)) for each in run.checkpoints]
    commits: list[str] = []

    def write_up_to(whole: Patch) -> Patch:
        nonlocal on_disk
        after = snapshot.with_edits(whole.edits)
        step = on_disk.patch_to(after)
        write_patch(root, step)
        on_disk = after
        return step

    recorder.emit(events.Applying(patch=patch))
    try:
        for name, whole in [*steps, (run.request.title, patch)]:
            step = write_up_to(whole)
            if step.changes:
                message = f"{headline(name, 72)}\n\n{run.summary}\n\nGreenloop-Run: {run.run_id}\n"
                commits.append(await git.commit(root, step, message))
    except GreenloopError as error:
        if on_disk is snapshot:
            raise
        write_up_to(patch)  # Half a plan was never proven, but the whole of it was.
        raise GreenloopError(
            f"{error} The proven change is in your files, with {len(commits)} of its commits made. "
            "Commit the rest yourself.",
            Action.UNDO,
        ) from None
    finally:
        if on_disk is snapshot:
            recorder.emit(events.Applying(patch=Patch()))
        else:
            written = snapshot.patch_to(on_disk)
            written = patch if written.diff == patch.diff else written
            recorder.emit(events.Settled(fate="applied", patch=written, commits=tuple(commits)))
