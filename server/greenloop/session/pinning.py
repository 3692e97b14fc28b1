"""The work of `greenloop pin`: it writes the tests, and proves them like any patch."""

from collections.abc import Sequence

from greenloop.agents.pin.writer import with_a_test
from greenloop.checkers import ruff
from greenloop.core.behaviour import Pin
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import GreenloopError, Refused
from greenloop.core.verdict import Proof
from greenloop.core.words import count
from greenloop.proof.verifier import PatchVerifier
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode

_UNSORTED_IMPORTS = "I001"
_RESTORE_IT = "If your files no longer have the old behaviour, restore it and pin it again."


async def prove_pins(
    verifier: PatchVerifier, pins: Sequence[Pin], under: Patch
) -> tuple[Proof, Patch]:
    """`under` is the patch that the tests come with, if any."""
    files = without_tests = verifier.checks.base.with_edits(under.edits)
    sources, left_out = verifier.workbench(under).sources(), []
    for pin in reversed(pins):  # Each goes right below its model, and so above the one before.
        try:
            files = files.with_edits([with_a_test(files, pin, sources)])
        except Refused as refusal:
            left_out.append(f"No test was written for {pin.difference.call}: {refusal}.")
    if len(left_out) == len(pins):
        raise GreenloopError(f"{left_out[0]} Write one from the run's report.")
    paths = without_tests.patch_to(files).paths
    edits = [await _with_sorted_imports(verifier, without_tests, files, path) for path in paths]
    patch, _ = verifier.stack(under, await verifier.complete(under, edits))
    proof = await verifier.prove(patch, ())
    reason, notes = proof.reason, [*left_out, *proof.notes]
    if proof.outcome == "passed":
        calls = count(len(pins) - len(left_out), "call")
        reason = f"New tests pin {calls}, and nothing got worse; {proof.passed:,} tests pass."
    elif proof.outcome == "failed" and any(each.keeps_before for each in pins):
        notes.insert(0, _RESTORE_IT)
    return proof.model_copy(update={"reason": reason, "notes": tuple(notes)}), patch


async def _with_sorted_imports(
    verifier: PatchVerifier, before: Snapshot, after: Snapshot, path: str
) -> Edit:
    """Only if the project has ruff keep them sorted, and they were."""

    async def complaints(snapshot: Snapshot) -> list[ruff.Lint]:
        lints = await verifier.checks.lint(snapshot, [path])
        return [each for each in lints if each.finding.code == _UNSORTED_IMPORTS]

    text, lints = decode(after.read(path) or b"", path), await complaints(after)
    if lints and await complaints(before):
        lints = []
    return Edit(path=path, content=text.encode(ruff.apply_fixes(text.text, lints), path))
