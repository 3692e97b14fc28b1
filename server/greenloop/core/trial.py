"""What an executor may try out while it works. Nothing that it finds this way is a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from greenloop.core.behaviour import Behaviour
from greenloop.core.edits import Edit
from greenloop.core.findings import Finding
from greenloop.core.verdict import Proof
from greenloop.core.words import clip, count, headline, where_they_differ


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


@dataclass(frozen=True)
class Watched:
    test: str
    status: str
    at: str
    values: Sequence[str]  # The first ones.
    times: int

    def __str__(self) -> str:
        reached = f"reached {self.at} {count(self.times, 'time')}"
        reached = reached if self.times else f"never reached {self.at} outside its fixtures"
        rows = (f"{number}: {value}" for number, value in enumerate(self.values, 1))
        return "\n".join([f"{self.test} {self.status}, and {reached}.", *rows])


@dataclass(frozen=True)
class Compared:
    call: str
    old: str
    new: str

    def __str__(self) -> str:
        call = headline(self.call.strip().rpartition("\n")[2])
        if self.old == self.new:
            return f"{call}\n  same: {clip(self.new, 400)}"
        old, new = where_they_differ(self.old, self.new, 400)
        return f"{call}\n  old: {old}\n  new: {new}"


@dataclass(frozen=True)
class Ran:
    """What a command has printed, and what it has written."""

    said: str
    edits: Sequence[Edit]


class Trial(Protocol):
    """The files with some edits in place. All of it runs confined, as the tests of a proof do."""

    async def run_tests(self, names: Sequence[str]) -> TestReport:
        """A name is a test, a class, a file or a folder. With no names it runs all."""

    async def run_python(self, code: str) -> str:
        """What the code prints, and how it ends."""

    async def run_command(self, command: Sequence[str]) -> Ran: ...

    async def prove(self) -> Proof: ...

    async def run_checkers(self) -> list[Finding]:
        """What the edits have added, and which targets are still there."""

    async def compare_behaviour(self) -> Behaviour: ...

    async def inspect(self, test: str, at: str, expression: str) -> Watched: ...

    async def compare_calls(self, calls: Sequence[str]) -> list[Compared]:
        """On the files without any edit of this run, and with."""

    async def tests_that_run(self, path: str, line: int) -> LineUsers: ...

    async def library_definition(self, dotted_name: str) -> str: ...

    async def packages(self) -> str: ...
