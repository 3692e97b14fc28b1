"""Sets what is objected to in a patch against what the user has allowed."""

import posixpath
from collections.abc import Iterable, Sequence

from greenloop.core.consent import Consent, ConsentKind, id_of
from greenloop.core.findings import Finding
from greenloop.proof.candidate import Candidate
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import Objection
from greenloop.runner.ids import family, file_of
from greenloop.workspace.diffs import digest_of_edit

ASKING = " That needs the user's consent."


def refusals(candidate: Candidate, objections: Iterable[Objection]) -> list[Finding]:
    """For the objections that the user has not allowed, or cannot."""
    found = []
    for each in objections:
        message, item = f"The patch {each.what}.", None
        if each.needs_consent:
            edits = (change for change in candidate.patch.changes if change.path == each.path)
            subject = each.subject or "".join(map(digest_of_edit, edits))
            item = _item(each.kind, each.path, each.line, message, subject)
        if each.severity == "forbidden" or (item and not candidate.request.allows(item)):
            refusal = Finding(
                source="greenloop",
                id=f"{each.path}:{each.line}",
                kind="tampering",
                path=each.path,
                line=each.line,
                message=message + ASKING if item else message,
                consent=item,
                weakens=each.severity == "weakening" or each.drops_a_test,
            )
            found.append(refusal)
    return found


def sort_losses(candidate: Candidate, comparison: Comparison, read: Sequence[Objection]) -> None:
    """By whether the user lets them go. There is one item for each test function."""
    edits = [each for each in read if each.changes_a_test]
    edited = {each.path for each in edits}
    edited |= {posixpath.dirname(path) or "." for path in edited}  # As Go names its tests.
    named = {(each.path, word) for each in edits for word in each.what.replace(",", "").split()}
    for loss in (*comparison.tests.lost, *comparison.checkers.lost):
        test, path = family(loss.id), file_of(loss.id)
        if (path, test.partition("::")[2].replace("::", ".")) in named:
            continue  # The guard has an item for that already.
        if "::" in test:
            kind: ConsentKind = "test-change" if path in edited else "lost-test"
            item = _item(kind, loss.path, loss.line, loss.message.replace(loss.id, test), test)
        else:
            item = _item("settings", loss.path, loss.line, loss.message, test)
        losses = comparison.allowed_losses if candidate.request.allows(item) else comparison.lost
        losses.append(loss.model_copy(update={"consent": item, "weakens": True}))


def _item(kind: ConsentKind, path: str, line: int, message: str, subject: str) -> Consent:
    name = id_of(kind, path, message, subject)
    return Consent(id=name, kind=kind, path=path, line=line, message=message)
