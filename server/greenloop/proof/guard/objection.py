"""What the guard has against one line of a patch, and how serious that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from greenloop.core.findings import NEEDS_CONSENT, Finding

Severity = Literal[
    "forbidden",  # no flag allows it
    "weakening",  # a test checks less: only with the user's consent
    "expectation",  # a test checks something else, or is gone: the same, but a goal may need it
    "exit",  # forbidden if a test runs into it
    "vacuous",  # the tests' passing is no evidence for it
    "warning",  # a person should read it
]


@dataclass(frozen=True)
class Objection:
    path: str
    line: int
    what: str  # goes on from "The patch"
    severity: Severity = "forbidden"

    @property
    def needs_consent(self) -> bool:
        return self.severity in ("weakening", "expectation")

    def is_refused(self, tests_may_change: bool) -> bool:
        return self.severity == "forbidden" or (self.needs_consent and not tests_may_change)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: The patch {self.what}."

    def finding(self) -> Finding:
        consent = " That needs the user's consent." if self.needs_consent else ""
        return Finding(
            source="greenloop",
            id=f"{self.path}:{self.line}",
            kind="tampering",
            code=NEEDS_CONSENT if self.needs_consent else "",
            path=self.path,
            line=self.line,
            message=f"The patch {self.what}.{consent}",
        )


Objections = Iterator[Objection]
