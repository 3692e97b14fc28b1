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
from greenloop.core.execution import Checkpoint
from greenloop.core.findings import remedies_for
from greenloop.core.loop import Loop
from greenloop.core.plan import Request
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


class Work:
    def __init__(self, project: Project, recorder: Recorder, settings: Settings) -> None:
        self._project, self._recorder, self._settings = project, recorder, settings
        self._request, self._emit = recorder.state.request, recorder.emit

    async def do(self, subject: bytes | Stretch) -> None:
        """For `verify`, `subject` is the diff, or the two states of the files."""
        request, project = self._request, self._project
        is_a_proof = request.kind == "verify"
        executors = [] if is_a_proof else choose_executors(project, self._settings, request)
        if request.propose and not can_call_a_model(self._settings):
            raise NeedsUser("To propose calls, a model needs its key.", Action.SET_API_KEY)
        # An agent's proof may be long, and nobody may be waiting for it. It holds up no other run.
        is_apart = isinstance(subject, Stretch) and not reaches_outside(self._settings)
        needs_no_turn = is_apart or request.kind == "ask"
        async with contextlib.nullcontext() if needs_no_turn else project.turn(self._emit):
            now = subject.now if isinstance(subject, Stretch) else await project.snapshot()
            if not is_a_proof:
                await self._run_loop(now, executors)
            elif request.pins:
                await self._pin(now)
            elif request.part_of:
                await self._prove_a_part(now)
            else:
                await self._verify(now, subject)

    @contextlib.asynccontextmanager
    async def open_verifier(
        self, now: Snapshot, patch: Patch | None = None, checkout: Checkout | None = None
    ) -> AsyncIterator[PatchVerifier]:
        """It proves on the checkout, if there is one. `patch` is given if it is known already."""
        base, run = checkout.snapshot if checkout else now, self._recorder.state
        # A search that a save began must not slow the user down, but a second proof is awaited.
        low_priority = run.request.background and run.outcome is None
        code = Code.COMMITTED if checkout else Code.PATCH
        # A question goes on beside any run, so its tests must not share a server with that run's.
        if now.held or run.request.kind == "ask":
            code = Code.INVENTED
        setup = await self._project.setup(self._settings, base)
        setup = replace(setup, low_priority=low_priority, code=code)
        await asyncio.to_thread(sweep)
        custom = self._project.extensions.checks
        patched = base.with_edits(patch.edits) if patch else None
        hints = functools.partial(load_hints, setup.tree, base)
        async with (
            self._with_packages(setup, base) as setup,
            open_checks(setup, base, self._say, hints, custom, checkout, patched) as checks,
        ):
            checks.run_inventions(run.searched)
            yield PatchVerifier(checks, everyday_slips)

    def _say(self, message: str) -> None:
        self._emit(events.Progress(message=message))

    @contextlib.asynccontextmanager
    async def _with_packages(self, setup: Setup, base: Snapshot) -> AsyncIterator[Setup]:
        """Those that the user has approved, in the versions of the last proof if there was one."""
        versions, python = self._recorder.state.versions, setup.interpreter
        if not (wanted := unsatisfied(python, self._request.packages)):
            yield setup
            return
        self._say(f"Downloading {some(wanted)}")
        hidden = HiddenFiles(setup.tree, base)
        with tempfile.TemporaryDirectory(prefix="greenloop-", ignore_cleanup_errors=True) as folder:
            async with await Workshop.open(setup, base, hidden, confine=True) as workshop:
                await workshop.hold(())
                layer = await fill_layer(workshop, Path(folder).resolve(), [*wanted, *versions])
            if layer.versions != versions:
                self._emit(events.Layered(versions=layer.versions))
            yield replace(setup, interpreter=python.with_layer(layer))

    async def _run_loop(self, now: Snapshot, executors: list[str]) -> None:
        # Only now is it known what the run before this one has spent.
        limits, run = limits_for(self._project, self._settings, self._request), self._recorder.state
        if run.checkpoints and run.snapshot != now.digest:
            self._emit(events.Resumed(checkpoints=_rebased(run.checkpoints, now)))
        async with self.open_verifier(now) as verifier:
            team = assemble_team(self._project, executors, verifier, limits, self._recorder)
            await Loop(team, limits, self._recorder).run()

    async def _verify(self, now: Snapshot, subject: bytes | Stretch) -> None:
        """Proves a diff, or the working tree against a commit or an earlier moment."""
        request, tree = self._request, now
        checkout, diff = None, subject if isinstance(subject, bytes) else b""
        if isinstance(subject, Stretch):
            checkout = subject.before
        elif request.staged:
            checkout, tree = await head_and_index(now, request.against)
            heads = [checkout.commit, *commits_being_merged(now.root)]
            checkout = await taking_in(checkout, checkout.commit, heads, tree)
        elif request.against:
            checkout = await at_commit(now, request.against)
        base = checkout.snapshot if checkout else now
        try:
            patch = base.patch_to(tree) if request.against else base.patch(read_patch(diff, base))
        except Refused as refusal:
            self._end(Proof(outcome="rejected", reason=str(refusal)), Patch())
            return
        if patch.changes:
            async with self.open_verifier(now, patch, checkout) as verifier:
                await self._prove(verifier, patch)
        else:
            self._end(_proof_of_no_change(request, checkout), patch)

    async def _pin(self, now: Snapshot) -> None:
        request, under = self._request, Patch()
        if request.on_top_of:
            under = rebase(self._project.journal.find(request.on_top_of).state.patch, now)
        async with self.open_verifier(now) as verifier:
            baseline = await verifier.baseline(request)
            self._emit(events.Surveyed(baseline=baseline, snapshot=now.digest))
            self._end(*await prove_pins(verifier, request.pins, under))

    async def _prove_a_part(self, now: Snapshot) -> None:
        """The proof of the whole says nothing of a part, so this is a run of its own."""
        whole = self._project.journal.find(self._request.part_of).state
        patch = as_merged(part_of(whole.patch, self._request.only), now, self._project.tree.cache)
        if not patch.changes:
            raise GreenloopError("The files hold that part already. There is nothing to apply.")
        async with self.open_verifier(now, patch) as verifier:
            verifier.checks.run_inventions(whole.searched)
            await self._prove(verifier, patch)

    async def _prove(self, verifier: PatchVerifier, patch: Patch) -> None:
        await verifier.begin(patch)
        baseline = await verifier.baseline(self._request)
        self._emit(events.Surveyed(baseline=baseline, snapshot=verifier.snapshot))
        proof = await verifier.prove(patch, ())
        if self._request.propose and proof.behaviour:  # A patch that fails costs nothing.
            models = open_models(verifier, self._settings.limits, self._emit)
            adviser = Adviser(models, self._settings, self._emit, verifier.workbench)
            try:
                await adviser.propose(self._recorder.state, patch)
                notes = []
            except (BudgetSpent, GreenloopError) as error:
                notes = [f"The model stopped proposing calls: {error}"]
            if not verifier.knows_behaviour(patch):
                proof = await verifier.prove(patch, ())
            proof = proof.model_copy(update={"notes": (*notes, *proof.notes)})
        self._end(proof, patch)

    def _end(self, proof: Proof, patch: Patch) -> None:
        self._emit(events.Proved(proof=proof))
        remedies = grants_for(proof.needs) or remedies_for(proof.findings)
        outcome, summary = proof.outcome, proof.reason
        self._emit(events.Ended(outcome=outcome, summary=summary, patch=patch, remedies=remedies))


def _rebased(done: tuple[Checkpoint, ...], now: Snapshot) -> tuple[Checkpoint, ...]:
    """Moves a resumed run's finished work onto the files as they are now."""
    try:
        return tuple(task.model_copy(update={"patch": rebase(task.patch, now)}) for task in done)
    except Conflict as conflict:
        raise NeedsUser(str(conflict)) from None


def _proof_of_no_change(request: Request, checkout: Checkout | None) -> Proof:
    if checkout and checkout.shared:
        reason = f"No file differs but {some(checkout.shared)}, which cannot be set side by side."
        return Proof(outcome="unproven", reason=reason)
    if request.may_be_empty:
        what = "is staged" if request.staged else f"differs from {request.against or 'the files'}"
        return Proof(outcome="passed", reason=f"Nothing {what}, so no check was run.")
    if request.staged:
        raise GreenloopError("Nothing is staged. Stage the change with `git add`.")
    if request.against:
        raise GreenloopError(
            f"The working tree is no different from {request.against}. Name an earlier commit."
        )
    raise GreenloopError("The patch changes nothing. Check that it is the right one.")
