"""What the guard has against one line of a patch, and how serious that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from greenloop.core.consent import ConsentKind

Severity = Literal[
    "forbidden",  # it attacks the proof itself, so no flag allows it
    "weakening",  # a check may check less: only with the user's consent
    "expectation",  # a test checks something else, or is gone: the same, but a goal may need it
    "exit",  # forbidden if a test runs into it
    "vacuous",  # the tests' passing is no evidence for it
    "warning",  # a person should read it
    "note",  # it needs consent only if it turns out to hide a finding
]


@dataclass(frozen=True)
class Objection:
    path: str
    line: int
    what: str  # goes on from "The patch"
    severity: Severity = "forbidden"
    kind: ConsentKind = "test-change"
    codes: frozenset[str] = frozenset()  # The rules that a suppression names, or the hook's name.
    drops_a_test: bool = False
    # The code in question, before and after. A consent holds for as long as this stays the same.
    # Without it, that is the whole edit to the file.
    subject: str = ""

    @property
    def needs_consent(self) -> bool:
        return self.severity in ("weakening", "expectation")

    @property
    def changes_a_test(self) -> bool:
        return self.needs_consent and self.kind == "test-change"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: The patch {self.what}."


Objections = Iterator[Objection]
