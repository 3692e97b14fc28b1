"""What is sent to the probe, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from greenloop.core.findings import Frame
from greenloop.core.value import Value
from greenloop.runner.ids import file_of


@dataclass(frozen=True)
class Body:
    """One function's new source."""

    name: str
    classes: tuple[str, ...]
    line: int
    new_line: int
    source: str

    @property
    def qualified(self) -> str:
        return ".".join((*self.classes, self.name))


@dataclass(frozen=True)
class Swap:
    """An edit to one file that changes nothing but the bodies of functions."""

    path: str
    bodies: tuple[Body, ...]
    shifts: tuple[tuple[int, int], ...]  # What came after this old line has moved by so many.


@dataclass(frozen=True)
class Job:
    """Which tests to run, and what to record of them."""

    tests: tuple[str, ...] | None = None  # None is all that are collected.
    first: int = 0  # So many of `tests` run first, in the order given.
    skip: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None  # Collect only these.
    markers: str = ""
    record: bool = False  # Record which functions and files each test touches.
    skips_imports: bool = False  # Do not record collection, as a later job will.
    trace: bool = False  # Record lines too, in `trace_files` or everywhere.
    trace_files: tuple[str, ...] | None = None
    terse: bool = False  # Describe failures without their local variables.
    spread: bool = False  # Let pytest-xdist work, if the project's options ask for it.
    low_priority: bool = False  # This holds for a fresh process only.
    hold: bool = False  # Stop after collection, and wait for a later job.
    fork: bool = False  # If that is safe, fork for each later job, so as to take more than one.
    swaps: tuple[Swap, ...] = ()

    def only(self, tests: Sequence[str]) -> "Job":
        return replace(self, tests=tuple(tests), files=tuple(dict.fromkeys(map(file_of, tests))))


class Touched(Value):
    functions: tuple[str, ...] = ()  # As path::qualified.name; before Python 3.11, path::name.
    reads: tuple[str, ...] = ()
    lines: dict[str, frozenset[int]] = {}
    opaque: bool = False  # It also ran something that cannot be seen, such as another program.

    def __add__(self, other: "Touched") -> "Touched":
        functions, reads = self.functions + other.functions, self.reads + other.reads
        return Touched(functions=functions, reads=reads, opaque=self.opaque or other.opaque)


class Failure(Value):
    message: str
    exception: str = ""
    frames: tuple[Frame, ...] = ()
    line: int = 1  # where the test is
    missing: str = ""  # the module that was not found
    output: str = ""


class _Message(Value):
    job: int


class Unusable(_Message):
    type: Literal["unusable"]
    reason: str


class Ready(_Message):
    type: Literal["ready"]
    forks: bool
    loaded: tuple[str, ...]


class Uncollectable(_Message):
    type: Literal["uncollectable"]
    test: str
    failure: Failure


class Collected(_Message):
    type: Literal["collected"]
    tests: tuple[str, ...]
    imports: Touched = Touched()
    loaded: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    forkable: bool = False
    uses_xdist: bool = False
    spread: bool = False


class Chosen(_Message):
    type: Literal["chosen"]
    tests: tuple[str, ...]


class Unswappable(_Message):
    type: Literal["unswappable"]
    reason: str


class Start(_Message):
    type: Literal["start"]
    test: str


class Failed(_Message):
    type: Literal["failure"]
    test: str
    failure: Failure


class Result(_Message):
    type: Literal["result"]
    test: str
    status: Literal["passed", "failed", "skipped"]
    seconds: float
    setup: float = 0
    touched: Touched | None = None
    imports: Touched | None = None


class Interrupted(_Message):
    type: Literal["interrupted"]
    failure: Failure
    touched: Touched


class Done(_Message):
    type: Literal["done"]
    status: int
    leaks: tuple[str, ...]


class Exit(_Message):
    type: Literal["exit"] = "exit"
    status: int


Message = Annotated[
    Unusable
    | Ready
    | Uncollectable
    | Collected
    | Chosen
    | Unswappable
    | Start
    | Failed
    | Result
    | Interrupted
    | Done
    | Exit,
    Field(discriminator="type"),
]
