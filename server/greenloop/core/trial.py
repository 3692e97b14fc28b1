"""What an executor may try out while it works. Nothing that it finds this way is a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from greenloop.core.behaviour import Behaviour
from greenloop.core.findings import Finding


@dataclass(frozen=True)
class TestReport:
    tally: str
    failures: Sequence[Finding] = ()  # Those that failed without the edits too are marked `old`.
    skips: Mapping[str, str] = field(default_factory=dict)  # The reasons, by test or file.
    printed: Mapping[str, str] = field(default_factory=dict)  # By passing test.
    unknown: Sequence[str] = ()  # The names that matched no test.


@dataclass(frozen=True)
class LineUsers:
    tests: Sequence[str]
    runs_at_import: bool
    untried: int  # There was no time for so many tests.


class Trial(Protocol):
    """The files with some edits in place. All of it runs confined, as the tests of a proof do."""

    async def run_tests(self, names: Sequence[str]) -> TestReport:
        """A name is a test, a class, a file or a folder. With no names it runs all."""

    async def run_python(self, code: str) -> str:
        """What the code prints, and how it ends."""

    async def run_checkers(self) -> list[Finding]:
        """What the edits have added, and which targets are still there."""

    async def compare_behaviour(self) -> Behaviour: ...

    async def tests_that_run(self, path: str, line: int) -> LineUsers: ...

    async def library_definition(self, dotted_name: str) -> str: ...

    async def packages(self) -> str: ...
