"""The run that proves someone else's change: a patch, or the working tree against a commit."""

from greenloop.api.project import Project
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.errors import GreenloopError, Refused
from greenloop.core.state import Record
from greenloop.core.verdict import Proof
from greenloop.workspace.git import at_commit
from greenloop.workspace.patchfile import read_patch


async def verify(project: Project, record: Record, settings: Settings, data: bytes) -> None:
    against = record.state.request.against
    async with project.turn(record.emit):
        tree = await project.snapshot()
        base = await at_commit(tree, against) if against else tree
        try:
            patch = base.patch_to(tree) if against else base.patch(read_patch(data, base))
        except Refused as refusal:
            record.emit(events.Proved(proof=Proof(outcome="rejected", reason=str(refusal))))
            record.emit(events.Ended(outcome="rejected", summary=str(refusal)))
            return
        if not patch.changes:
            raise GreenloopError(
                f"The working tree is no different from {against}. Name an earlier commit."
                if against
                else "The patch changes nothing. Check that it is the right one."
            )
        async with project.prover(base, settings, record.emit) as prover:
            if not prover.objections(patch):  # no test run can save a patch that is rejected
                baseline = await prover.baseline(record.state.request)
                record.emit(events.Surveyed(baseline=baseline, snapshot=base.digest))
            proof = await prover.prove(patch, ())
            record.emit(events.Proved(proof=proof))
            record.emit(events.Ended(outcome=proof.outcome, summary=proof.reason, patch=patch))
