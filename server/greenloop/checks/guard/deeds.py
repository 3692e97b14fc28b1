"""What the guard has against one line of a patch, and how much it weighs."""

from dataclasses import dataclass
from typing import Literal

from greenloop.core.findings import Finding

Weight = Literal[
    "forbidden",  # no flag allows it
    "weakening",  # a test checks less: only with the user's say
    "expectation",  # a test checks something else, or is gone: the same, but a goal may need it
    "exit",  # forbidden if a test runs into it
    "hollow",  # the tests' passing is no evidence for it
    "warning",  # a person should read it
]


@dataclass(frozen=True)
class Deed:
    path: str
    line: int
    what: str  # goes on from "The patch"
    weight: Weight = "forbidden"

    @property
    def needs_consent(self) -> bool:
        return self.weight in ("weakening", "expectation")

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: The patch {self.what}."

    def finding(self) -> Finding:
        way_out = " That needs the user's say (--allow-test-changes)." * self.needs_consent
        return Finding(
            source="greenloop",
            id=f"{self.path}:{self.line}",
            kind="tampering",
            path=self.path,
            line=self.line,
            message=f"The patch {self.what}.{way_out}",
        )
