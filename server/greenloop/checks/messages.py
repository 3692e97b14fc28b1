"""What is said to the probe, and what it answers."""

from typing import Annotated, Literal

from pydantic import Field

from greenloop.core.findings import Frame
from greenloop.core.value import Value


class Body(Value):
    """One function's new source."""

    name: str
    classes: tuple[str, ...]
    line: int
    new_line: int
    source: str

    @property
    def qualified(self) -> str:
        return ".".join((*self.classes, self.name))


class Swap(Value):
    """An edit to one file that changes nothing but the bodies of functions."""

    path: str
    bodies: tuple[Body, ...]
    shifts: tuple[tuple[int, int], ...]  # what came after this old line has moved by so many


class Job(Value):
    id: int = 0
    tests: tuple[str, ...] | None = None  # None is all that are collected
    first: int = 0  # so many of `tests` run first, in the order given
    skip: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None  # collect only these
    markers: str = ""
    record: bool = False  # which functions and files each test touches
    trace: bool = False  # and which lines, in `trace_files` or everywhere
    trace_files: tuple[str, ...] | None = None
    terse: bool = False  # describe failures without their locals
    spread: bool = False  # let pytest-xdist work, if the project's options ask for it
    hold: bool = False  # stop after collection, and wait for a later job
    fork: bool = False  # and, if that is safe, fork for each, so as to take more than one
    swaps: tuple[Swap, ...] = ()

    def only(self, tests: list[str] | tuple[str, ...]) -> "Job":
        files = tuple(dict.fromkeys(test.partition("::")[0] for test in tests))
        return self.model_copy(update={"tests": tuple(tests), "files": files})


class Touched(Value):
    functions: tuple[str, ...] = ()  # as path::qualified.name; before Python 3.11, path::name
    reads: tuple[str, ...] = ()
    lines: dict[str, frozenset[int]] = {}
    opaque: bool = False


class Failure(Value):
    message: str
    exception: str = ""
    frames: tuple[Frame, ...] = ()
    line: int = 1  # where the test is
    missing: str = ""  # the module that was not found
    output: str = ""


class _Said(Value):
    job: int


class Unusable(_Said):
    type: Literal["unusable"]
    reason: str


class Ready(_Said):
    type: Literal["ready"]
    forks: bool
    loaded: tuple[str, ...]


class Uncollectable(_Said):
    type: Literal["uncollectable"]
    test: str
    failure: Failure


class Collected(_Said):
    type: Literal["collected"]
    tests: tuple[str, ...]
    imports: Touched = Touched()
    loaded: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    forkable: bool = False
    uses_xdist: bool = False
    spread: bool = False


class Chosen(_Said):
    type: Literal["chosen"]
    tests: tuple[str, ...]


class Unswappable(_Said):
    type: Literal["unswappable"]
    reason: str


class Start(_Said):
    type: Literal["start"]
    test: str


class Failed(_Said):
    type: Literal["failure"]
    test: str
    failure: Failure


class Result(_Said):
    type: Literal["result"] = "result"
    test: str
    status: Literal["passed", "failed", "skipped"]
    seconds: float
    setup: float = 0  # what its shared fixtures cost, whichever test paid
    touched: Touched | None = None
    imports: Touched | None = None  # sent whenever a late import has added to it


class Interrupted(_Said):
    type: Literal["interrupted"]
    failure: Failure
    touched: Touched


class Done(_Said):
    type: Literal["done"]
    status: int
    leaks: tuple[str, ...]


class Exit(_Said):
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
