"""Brings a proven patch to the user's files as they are now."""

from greenloop.core import events
from greenloop.core.edits import Patch
from greenloop.core.errors import Action, Conflict, GreenloopError
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import Recorder, RunState
from greenloop.core.verdict import GOOD, HOLDING
from greenloop.core.words import headline, some
from greenloop.session.project import Project
from greenloop.session.watcher import Watcher
from greenloop.workspace import git
from greenloop.workspace.merge import rebase
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.write import measured, write_patch

_MOST_PROOFS = 3  # This is for someone who keeps typing while we prove.


async def patch_to_apply(
    project: Project, watcher: Watcher, recorder: Recorder, allow_unproven: bool
) -> tuple[Patch, Snapshot]:
    """The run's patch against the present files, merged and proven again if they have moved."""
    run = recorder.state
    good = HOLDING if allow_unproven else GOOD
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
    snapshot = await project.snapshot()
    if snapshot.digest == run.snapshot and run.versions:
        await _install_packages(project, recorder, snapshot)
        snapshot = await project.snapshot()
    if snapshot.digest == run.snapshot:
        return run.patch, snapshot

    from greenloop.session.work import open_verifier  # A check must not wait for this import.

    for _ in range(_MOST_PROOFS):
        patch = rebase(run.patch, snapshot)
        if not patch.changes:
            raise Conflict("The files hold this change already. There is nothing to apply.")
        message = "The workspace has changed, so the patch is proven again"
        recorder.emit(events.Progress(message=message))
        await watcher.make_way()
        opening = open_verifier(project, recorder, project.settings(), snapshot)
        async with project.turn(recorder.emit), opening as verifier:
            await verifier.baseline(_same_targets(run))
            tasks = [checkpoint.task for checkpoint in run.checkpoints]
            proof = await verifier.prove(patch, tasks, run.intends)
        if proof.outcome not in good:
            raise Conflict(
                f"With your later edits the patch is {proof.outcome}: {proof.reason} "
                "Nothing was changed; run again on the new text."
            )
        recorder.emit(events.Proved(proof=proof))
        await _install_packages(project, recorder, snapshot)
        proven, snapshot = snapshot, await project.snapshot()
        moved = snapshot.entries.differences(proven.entries)
        if all(project.tree.is_ignored(path) and path not in patch.paths for path in moved):
            return patch, snapshot
    raise Conflict("The files kept changing while the patch was proven. Apply it again.")


async def _install_packages(project: Project, recorder: Recorder, snapshot: Snapshot) -> None:
    """This comes before the patch is written, so that the files never lack what they import."""
    if versions := recorder.state.versions:
        from greenloop.runner.packages import install  # A check must not wait for this import.

        recorder.emit(events.Progress(message=f"Installing {some(versions)}"))
        setup = await project.setup(project.settings(), snapshot)
        await install(setup.interpreter, project.root, versions)


def _same_targets(run: RunState) -> Request:
    goals = [each.task.done_when for each in run.checkpoints if each.task.done_when]
    named = {item for goal in goals for item in goal.items}
    wanted = {*run.baseline.targets, *(f for f in run.baseline.findings if f.id in named)}
    tests = tuple(f.id for f in wanted if f.source == TESTS and "::" in f.id)
    diagnostics = tuple(f for f in wanted if f.source != TESTS)
    update = {"goal": run.request.title, "targets": tests, "diagnostics": diagnostics}
    return run.request.model_copy(update=update)


async def require_committable(project: Project, run: RunState) -> None:
    await git.require_repository(project.root)
    touched = {path for each in run.checkpoints for path in each.patch.paths}
    await git.require_clean(project.root, sorted({*run.patch.paths, *touched}))


async def commit_tasks(recorder: Recorder, patch: Patch, snapshot: Snapshot) -> None:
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

    patch = measured(root, patch)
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
