"""Brings a proven patch to the user's files as they are now, and takes it back."""

from collections.abc import Sequence

from greenloop.api.project import Project
from greenloop.api.runs import record_for
from greenloop.core import events
from greenloop.core.edits import Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import Listener, RunState
from greenloop.core.words import headline
from greenloop.workspace import git
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.merge import rebase
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.write import write_patch

_MOST_PROOFS = 3  # for someone who keeps typing while we prove


async def ready_to_apply(
    project: Project, state: RunState, allow_unproven: bool, listeners: Sequence[Listener] = ()
) -> tuple[Patch, Snapshot]:
    """The run's patch against the present files, merged and proven again if they have moved."""
    good = ("verified", "unproven") if allow_unproven else ("verified",)
    if state.fate == "applied":
        raise GreenloopError(f"Run {state.run_id} is applied already. `greenloop undo` reverts it.")
    if state.outcome not in good:
        how = " To take it all the same, add --allow-unproven." * (state.outcome == "unproven")
        status = state.outcome or "not finished"
        raise GreenloopError(f"Run {state.run_id} is {status}, so it is not applied.{how}")
    snapshot = await project.snapshot()
    if snapshot.digest == state.snapshot:
        return state.patch, snapshot
    record = record_for(project, listeners, state)
    for _ in range(_MOST_PROOFS):
        patch = rebase(state.patch, snapshot)
        if not patch.changes:
            raise Conflict("The files hold this change already. There is nothing to apply.")
        record.emit(
            events.Progress(message="The workspace has changed, so the patch is proven again")
        )
        async with (
            project.turn(record.emit),
            project.prover(snapshot, project.settings(), record.emit) as prover,
        ):
            await prover.baseline(_same_targets(state))
            proof = await prover.prove(patch, [checkpoint.task for checkpoint in state.checkpoints])
        if proof.outcome not in good:
            raise Conflict(
                f"With your later edits the patch is {proof.outcome}: {proof.reason} "
                "Nothing was changed; run again on the new text."
            )
        record.emit(events.Proved(proof=proof))
        proven, snapshot = snapshot, await project.snapshot()
        moved = snapshot.entries.differences(proven.entries)
        if all(project.tree.walker.ignored(path) and path not in patch.paths for path in moved):
            return patch, snapshot
    raise Conflict("The files kept changing while the patch was proven. Apply it again.")


def _same_targets(state: RunState) -> Request:
    goals = [each.task.done_when for each in state.checkpoints if each.task.done_when]
    named = {item for goal in goals for item in goal.items}
    wanted = {*state.baseline.targets, *(f for f in state.baseline.findings if f.id in named)}
    return state.request.model_copy(
        update={
            "goal": state.request.title,
            "targets": tuple(f.id for f in wanted if f.source == TESTS and "::" in f.id),
            "diagnostics": tuple(f for f in wanted if f.source != TESTS),
        }
    )


async def ready_to_undo(project: Project, state: RunState) -> tuple[Patch, Snapshot]:
    """Only our change is reverted; what the user has typed since stays."""
    if state.fate != "applied":
        raise GreenloopError(f"Run {state.run_id} is not applied, so there is nothing to undo.")
    snapshot = await project.snapshot()
    reverse = make_patch(change.reverse() for change in state.applied.changes)
    return rebase(reverse, snapshot), snapshot


def settle(
    project: Project, state: RunState, settled: events.Settled, listeners: Sequence[Listener] = ()
) -> RunState:
    record = record_for(project, listeners, state)
    record.emit(settled)
    return record.state


async def apply_to_disk(
    project: Project,
    state: RunState,
    allow_unproven: bool,
    commit: bool,
    listeners: Sequence[Listener] = (),
) -> RunState:
    if commit:
        await git.require_repository(project.root)
        touched = {path for each in state.checkpoints for path in each.patch.paths}
        await git.require_clean(project.root, sorted({*state.patch.paths, *touched}))
    patch, snapshot = await ready_to_apply(project, state, allow_unproven, listeners)
    if not commit:
        write_patch(project.root, patch)
        return settle(project, state, events.Settled(fate="applied", patch=patch), listeners)

    steps = [(c.task.name, rebase(c.patch, snapshot)) for c in state.checkpoints]
    commits: list[str] = []
    on_disk = snapshot

    def move_to(whole: Patch) -> Patch:
        nonlocal on_disk
        after = snapshot.with_edits(whole.edits)
        step = on_disk.patch_to(after)
        write_patch(project.root, step)
        on_disk = after
        return step

    try:
        for name, whole in [*steps, (state.request.title, patch)]:
            if (step := move_to(whole)).changes:
                message = (
                    f"{headline(name, 72)}\n\n{state.summary}\n\nGreenloop-Run: {state.run_id}\n"
                )
                commits.append(await git.commit(project.root, step, message))
    except GreenloopError as error:
        if on_disk is snapshot:
            raise
        move_to(patch)  # half a plan was never proven; the whole of it was
        raise GreenloopError(
            f"{error} The proven change is in your files, with {len(commits)} of its commits made. "
            "Commit the rest yourself, or run `greenloop undo`."
        ) from None
    finally:
        if on_disk is not snapshot:
            done = snapshot.patch_to(on_disk)
            applied = events.Settled(fate="applied", patch=done, commits=tuple(commits))
            state = settle(project, state, applied, listeners)
    return state
