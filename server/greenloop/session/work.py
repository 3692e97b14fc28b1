"""The work of a run: the loop that makes a change, or the proof of someone else's."""

import asyncio
import contextlib
import functools
import tempfile
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from greenloop.agents.claude.clients import can_call_a_model
from greenloop.agents.repair.slips import everyday_slips
from greenloop.agents.roles import Adviser
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.access import grants_for
from greenloop.core.edits import Patch
from greenloop.core.errors import Action, BudgetSpent, Conflict, GreenloopError, NeedsUser, Refused
from greenloop.core.findings import remedies_for
from greenloop.core.loop import Loop
from greenloop.core.state import Recorder
from greenloop.core.verdict import Proof
from greenloop.core.words import some
from greenloop.proof.checks import open_checks
from greenloop.proof.verifier import PatchVerifier
from greenloop.runner.launch import Setup
from greenloop.runner.packages import fill_layer, unsatisfied
from greenloop.runner.rights import Code, reaches_outside
from greenloop.runner.workshop import Workshop
from greenloop.session.hints_for_proofs import load_hints
from greenloop.session.merges import as_merged
from greenloop.session.moments import Stretch
from greenloop.session.parts import part_of
from greenloop.session.pinning import prove_pins
from greenloop.session.project import Project
from greenloop.session.team import assemble_team, choose_executors, limits_for, open_models
from greenloop.workspace.authorship import commits_being_merged
from greenloop.workspace.git import Checkout, at_commit, head_and_index
from greenloop.workspace.merge import rebase
from greenloop.workspace.patchfile import read_patch
from greenloop.workspace.secrets import HiddenFiles
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import sweep
from greenloop.workspace.taking_in import taking_in


@contextlib.asynccontextmanager
async def open_verifier(
    project: Project,
    recorder: Recorder,
    settings: Settings,
    base: Snapshot,
    checkout: Checkout | None = None,
    patch: Patch | None = None,
    has_unsaved_text: bool = False,
) -> AsyncIterator[PatchVerifier]:
    """`patch` is given if it is known already."""

    def say(message: str) -> None:
        recorder.emit(events.Progress(message=message))

    # A search that a save has started must not slow the user down, but a second proof is awaited.
    low_priority = recorder.state.request.background and recorder.state.outcome is None
    code = Code.COMMITTED if checkout else Code.PATCH
    # A question goes on beside any run, so its tests must not share a server with that run's.
    if has_unsaved_text or (base.held and not checkout) or recorder.state.request.kind == "ask":
        code = Code.INVENTED
    setup = replace(await project.setup(settings, base), low_priority=low_priority, code=code)
    await asyncio.to_thread(sweep)
    custom, patched = project.extensions.checks, base.with_edits(patch.edits) if patch else None
    hints = functools.partial(load_hints, setup.tree, base)
    async with (
        _with_packages(setup, base, recorder) as setup,
        open_checks(setup, base, say, hints, custom, checkout, patched) as checks,
    ):
        checks.run_inventions(recorder.state.searched)
        yield PatchVerifier(checks, everyday_slips)


@contextlib.asynccontextmanager
async def _with_packages(setup: Setup, base: Snapshot, recorder: Recorder) -> AsyncIterator[Setup]:
    """Those that the user has approved, in the versions of the last proof if there was one."""
    state, python = recorder.state, setup.interpreter
    if not (wanted := unsatisfied(python, state.request.packages)):
        yield setup
        return
    recorder.emit(events.Progress(message=f"Downloading {some(wanted)}"))
    hidden = HiddenFiles(setup.tree, base)
    with tempfile.TemporaryDirectory(prefix="greenloop-", ignore_cleanup_errors=True) as folder:
        async with await Workshop.open(setup, base, hidden, confine=True) as workshop:
            await workshop.hold(())
            layer = await fill_layer(workshop, Path(folder).resolve(), [*wanted, *state.versions])
        if layer.versions != state.versions:
            recorder.emit(events.Layered(versions=layer.versions))
        yield replace(setup, interpreter=python.with_layer(layer))


async def run_loop(project: Project, recorder: Recorder, settings: Settings) -> None:
    request = recorder.state.request
    executors = choose_executors(project, settings, request)
    async with contextlib.nullcontext() if request.kind == "ask" else project.turn(recorder.emit):
        # Only now is it known what the run before this one has spent.
        limits = limits_for(project, settings, request)
        snapshot = await project.snapshot()
        _rebase_finished_tasks(recorder, snapshot)
        async with open_verifier(project, recorder, settings, snapshot) as verifier:
            team = assemble_team(project, executors, verifier, limits, recorder)
            await Loop(team, limits, recorder).run()


def _rebase_finished_tasks(recorder: Recorder, snapshot: Snapshot) -> None:
    """Moves a resumed run's finished work onto the files as they are now."""
    done = recorder.state.checkpoints
    if done and recorder.state.snapshot != snapshot.digest:
        try:
            moved = [
                task.model_copy(update={"patch": rebase(task.patch, snapshot)}) for task in done
            ]
        except Conflict as conflict:
            raise NeedsUser(str(conflict)) from None
        recorder.emit(events.Resumed(checkpoints=tuple(moved)))


async def verify(
    project: Project, recorder: Recorder, settings: Settings, subject: bytes | Stretch
) -> None:
    """Proves a diff, or the working tree against a commit or an earlier moment."""
    request = recorder.state.request
    if request.propose and not can_call_a_model(settings):
        raise NeedsUser("To propose calls, a model needs its key.", Action.SET_API_KEY)
    # An agent's proof may be long, and nobody may be waiting for it. It holds up no other run.
    is_alone = isinstance(subject, Stretch) and not reaches_outside(settings)
    async with contextlib.nullcontext() if is_alone else project.turn(recorder.emit):
        tree = subject.now if isinstance(subject, Stretch) else await project.snapshot()
        is_unsaved = bool(tree.held)
        checkout, diff = None, subject if isinstance(subject, bytes) else b""
        if isinstance(subject, Stretch):
            checkout = subject.before
        elif request.staged:
            checkout, tree = await head_and_index(tree, request.against)
            heads = [checkout.commit, *commits_being_merged(tree.root)]
            checkout = await taking_in(checkout, checkout.commit, heads, tree)
        elif request.against:
            checkout = await at_commit(tree, request.against)
        base = checkout.snapshot if checkout else tree
        try:
            patch = base.patch_to(tree) if request.against else base.patch(read_patch(diff, base))
        except Refused as refusal:
            _end(recorder, Proof(outcome="rejected", reason=str(refusal)), Patch())
            return
        if not patch.changes and checkout and checkout.shared:
            reason = (
                f"No file differs but {some(checkout.shared)}, which cannot be set side by side."
            )
            _end(recorder, Proof(outcome="unproven", reason=reason), patch)
            return
        if not patch.changes and request.may_be_empty:
            differs = f"differs from {request.against or 'the files'}"
            reason = f"Nothing {'is staged' if request.staged else differs}, so no check was run."
            _end(recorder, Proof(outcome="passed", reason=reason), patch)
            return
        if not patch.changes and request.staged:
            raise GreenloopError("Nothing is staged. Stage the change with `git add`.")
        if not patch.changes and request.against:
            raise GreenloopError(
                f"The working tree is no different from {request.against}. Name an earlier commit."
            )
        if not patch.changes:
            raise GreenloopError("The patch changes nothing. Check that it is the right one.")
        opening = open_verifier(project, recorder, settings, base, checkout, patch, is_unsaved)
        async with opening as verifier:
            await _prove(verifier, recorder, patch)


async def pin(project: Project, recorder: Recorder, settings: Settings) -> None:
    request = recorder.state.request
    async with project.turn(recorder.emit):
        base, under = await project.snapshot(), Patch()
        if request.on_top_of:
            under = rebase(project.journal.find(request.on_top_of).state.patch, base)
        async with open_verifier(project, recorder, settings, base) as verifier:
            baseline = await verifier.baseline(request)
            recorder.emit(events.Surveyed(baseline=baseline, snapshot=base.digest))
            _end(recorder, *await prove_pins(verifier, request.pins, under))


async def prove_a_part(project: Project, recorder: Recorder, settings: Settings) -> None:
    """The proof of the whole says nothing of a part, so this is a run of its own."""
    request = recorder.state.request
    async with project.turn(recorder.emit):
        base, whole = await project.snapshot(), project.journal.find(request.part_of).state
        patch = as_merged(part_of(whole.patch, request.only), base, project.tree.cache)
        if not patch.changes:
            raise GreenloopError("The files hold that part already. There is nothing to apply.")
        async with open_verifier(project, recorder, settings, base, patch=patch) as verifier:
            verifier.checks.run_inventions(whole.searched)
            await _prove(verifier, recorder, patch)


async def _prove(verifier: PatchVerifier, recorder: Recorder, patch: Patch) -> None:
    await verifier.begin(patch)
    baseline = await verifier.baseline(recorder.state.request)
    recorder.emit(events.Surveyed(baseline=baseline, snapshot=verifier.snapshot))
    proof = await verifier.prove(patch, ())
    if recorder.state.request.propose and proof.behaviour:  # A patch that fails costs nothing.
        settings, emit = verifier.checks.settings, recorder.emit
        models = open_models(verifier, settings.limits, emit)
        try:
            await Adviser(models, settings, emit, verifier.workbench).propose(recorder.state, patch)
            notes = []
        except (BudgetSpent, GreenloopError) as error:
            notes = [f"The model stopped proposing calls: {error}"]
        if not verifier.knows_behaviour(patch):
            proof = await verifier.prove(patch, ())
        proof = proof.model_copy(update={"notes": (*notes, *proof.notes)})
    _end(recorder, proof, patch)


def _end(recorder: Recorder, proof: Proof, patch: Patch) -> None:
    recorder.emit(events.Proved(proof=proof))
    remedies = grants_for(proof.needs) or remedies_for(proof.findings)
    outcome, summary = proof.outcome, proof.reason
    recorder.emit(events.Ended(outcome=outcome, summary=summary, patch=patch, remedies=remedies))
