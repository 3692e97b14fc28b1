"""Sets what is objected to in a patch against what the user has allowed."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from greenloop.core.consent import Consent, ConsentKind, id_of
from greenloop.core.edits import Patch
from greenloop.core.findings import Finding
from greenloop.core.plan import Request
from greenloop.proof.guard import Objection
from greenloop.runner.ids import family, file_of
from greenloop.workspace.diffs import digest_of_edit

ASKING = " That needs the user's consent."


@dataclass(frozen=True)
class Permissions:
    patch: Patch
    request: Request

    def refused(self, objections: Iterable[Objection]) -> list[Finding]:
        return [self._finding(each) for each in objections if self.refuses(each)]

    def refuses(self, objection: Objection) -> bool:
        if objection.needs_consent:
            return not self.request.allows(self._item_of(objection))
        return objection.severity == "forbidden"

    def with_consents(self, losses: Sequence[Finding], read: Sequence[Objection]) -> list[Finding]:
        """The lost tests, each with the item that would allow it: one for each test function."""
        edits = [each for each in read if each.needs_consent and each.kind == "test-change"]
        edited = {each.path for each in edits}
        edited |= {posixpath.dirname(path) or "." for path in edited}  # As Go names its tests.
        named = {(each.path, word) for each in edits for word in each.what.replace(",", "").split()}
        found = []
        for loss in losses:
            test, path = family(loss.id), file_of(loss.id)
            if (path, test.partition("::")[2].replace("::", ".")) in named:
                continue  # The guard has an item for that already.
            kind: ConsentKind = "test-change" if path in edited else "lost-test"
            message = loss.message.replace(loss.id, test) if "::" in test else loss.message
            item = self._item(
                kind if "::" in test else "settings", loss.path, loss.line, message, test
            )
            found.append(loss.model_copy(update={"consent": item, "weakens": True}))
        return found

    def _finding(self, objection: Objection) -> Finding:
        item = self._item_of(objection) if objection.needs_consent else None
        asking = ASKING if item else ""
        return Finding(
            source="greenloop",
            id=f"{objection.path}:{objection.line}",
            kind="tampering",
            path=objection.path,
            line=objection.line,
            message=f"The patch {objection.what}.{asking}",
            consent=item,
            weakens=objection.severity == "weakening" or objection.drops_a_test,
        )

    def _item_of(self, objection: Objection) -> Consent:
        message = f"The patch {objection.what}."
        subject = objection.subject or self._edit_to(objection.path)
        return self._item(objection.kind, objection.path, objection.line, message, subject)

    def _edit_to(self, path: str) -> str:
        return "".join(digest_of_edit(each) for each in self.patch.changes if each.path == path)

    def _item(self, kind: ConsentKind, path: str, line: int, message: str, subject: str) -> Consent:
        name = id_of(kind, path, message, subject)
        return Consent(id=name, kind=kind, path=path, line=line, message=message)
