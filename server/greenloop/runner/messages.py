"""What is sent to the probe, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from greenloop.core.access import Need
from greenloop.core.findings import Frame
from greenloop.core.value import Value
from greenloop.runner.ids import file_of

T = TypeVar("T")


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
class Statement:
    """A new or changed definition, at the top level or in a class."""

    classes: tuple[str, ...]
    names: tuple[str, ...]
    line: int
    source: str
    replaces: bool


@dataclass(frozen=True)
class Copy:
    """A name that one module has imported from another."""

    path: str
    name: str
    source_path: str
    source_name: str


@dataclass(frozen=True)
class Swap:
    """An edit to one file that a running process can take."""

    path: str
    bodies: tuple[Body, ...]
    shifts: tuple[tuple[int, int], ...]  # What came after this old line has moved by so many.
    statements: tuple[Statement, ...] = ()
    copies: tuple[Copy, ...] = ()


@dataclass(frozen=True)
class Probes:
    """Where to notice that a test has come by. Nothing else is watched, so it costs no time."""

    lines: Mapping[str, Sequence[int]]  # By file: those of statements, and where functions begin.
    reads: Sequence[str]


@dataclass(frozen=True)
class Job:
    """Which tests to run, and what to record of them."""

    tests: tuple[str, ...] | None = None  # None is all that are collected.
    first: int = 0  # So many of `tests` run first, in the order given.
    skip: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()  # Test functions that are known, and need not even be collected.
    files: tuple[str, ...] | None = None  # Collect only these.
    markers: str = ""
    record: bool = False  # Record which functions and files each test touches.
    skips_imports: bool = False  # Do not record collection, as a later job will.
    trace: bool = False  # Record lines too, in `trace_files` or everywhere.
    trace_files: tuple[str, ...] | None = None
    probes: Probes | None = None  # Only a fresh process can carry them.
    terse: bool = False  # Describe failures without their local variables.
    keeps_output: bool = False  # Report what passing tests print, too.
    in_full: bool = False  # Report whole tracebacks and all output, for an editor to show.
    values: bool = False  # Note the values that each statement leaves.
    values_at: tuple[str, int] | None = None  # For these, prefer a call that ran this line.
    spread: bool = False  # Let pytest-xdist work, if the project's options ask for it.
    hold: bool = False  # Stop after collection, and wait for a later job.
    fork: bool = False  # If that is safe, fork for each later job, so as to take more than one.
    takes_turns: bool = False  # If it cannot fork, it does them all itself, less exactly.
    exact: bool = False  # Do not fork if a fork could end otherwise than a new process.
    stop_before: str = ""  # Stop just before this file is loaded, and fork for each later job.
    swaps: tuple[Swap, ...] = ()
    evaluates: bool = False  # Run no test, but evaluate the examples that are sent afterwards.

    @property
    def is_whole(self) -> bool:
        """Whether it runs the whole suite in pytest's own order, and ends the session."""
        return self.tests is None and self.files is None and not (self.skip or self.waits)

    @property
    def waits(self) -> bool:
        return self.hold or bool(self.stop_before)

    def among_all(self, tests: Sequence[str]) -> "Job":
        """These tests, with every file collected: one file's import can affect another's tests."""
        return replace(self, tests=tuple(tests), files=None)

    def only(self, tests: Sequence[str]) -> "Job":
        """These tests, with only their own files collected, which is quicker."""
        return replace(self, tests=tuple(tests), files=tuple(dict.fromkeys(map(file_of, tests))))


class Touched(Value):
    functions: tuple[str, ...] = ()  # As path::qualified.name; before Python 3.11, path::name.
    reads: tuple[str, ...] = ()
    lines: dict[str, frozenset[int]] = {}
    calls: dict[str, frozenset[str]] = {}  # By file, as line:name:mark.
    masks: dict[str, int] = {}  # By function: a bit for each of its lines that ran, if known.
    opaque: bool = False  # It also ran something that cannot be seen, such as another program.

    def __add__(self, other: "Touched") -> "Touched":
        return Touched(
            functions=self.functions + other.functions,
            reads=self.reads + other.reads,
            lines=_united(self.lines, other.lines),
            calls=_united(self.calls, other.calls),
            opaque=self.opaque or other.opaque,
        )


def _united(
    one: dict[str, frozenset[T]], other: dict[str, frozenset[T]]
) -> dict[str, frozenset[T]]:
    return one | {path: found | one.get(path, frozenset()) for path, found in other.items()}


class Failure(Value):
    message: str
    exception: str = ""
    frames: tuple[Frame, ...] = ()
    line: int = 1  # where the test is
    is_in_setup: bool = False
    missing: str = ""  # the module that was not found
    output: str = ""
    expected: str | None = None
    actual: str | None = None
    traceback: str = ""
    printed: str = ""


class TracedCall(Value):
    """One call of a function, with what each of its statements left."""

    path: str
    function: str
    lines: dict[int, str]
    number: int  # It is this one
    calls: int  # of so many.


class _Message(Value):
    job: int


class Unusable(_Message):
    type: Literal["unusable"]
    reason: str


class Ready(_Message):
    type: Literal["ready"]
    forks: bool
    loaded: tuple[str, ...]


class Stopped(_Message):
    type: Literal["stopped"]
    forks: bool
    loaded: tuple[str, ...]  # The workspace's files that it has imported or read so far.


class Uncollectable(_Message):
    type: Literal["uncollectable"]
    test: str
    failure: Failure


class Collected(_Message):
    type: Literal["collected"]
    tests: tuple[str, ...]
    spared: tuple[str, ...] = ()  # Those of the job's `spare` that are still there.
    deselected: tuple[str, ...] = ()  # Test functions that the project's options leave out.
    imports: Touched = Field(default_factory=Touched)
    libraries: tuple[str, ...] = ()
    forkable: bool = False
    leaves_files: bool = False  # Its imports have written files, which its tests may need.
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
    others: dict[str, Touched] = {}
    parts: dict[str, bool] = {}
    note: str = ""
    printed: str = ""
    values: tuple[TracedCall, ...] = ()
    suspects: tuple[str, ...] = ()
    is_denied: bool = False


class SkippedFile(_Message):
    type: Literal["skipped_file"]
    path: str
    reason: str = ""


class Denied(_Message):
    """It comes before the test's result, and in place of its failure."""

    type: Literal["denied"]
    test: str
    needs: tuple[Need, ...]


class Stopping(_Message):
    type: Literal["stopping"]
    waits: bool  # It lets a fixture finish first, unless it is interrupted again.


class Aborted(_Message):
    """An exception has escaped from pytest itself."""

    type: Literal["aborted"]
    failure: Failure


class Interrupted(_Message):
    type: Literal["interrupted"]
    failure: Failure
    touched: Touched


class Done(_Message):
    type: Literal["done"]
    status: int
    leaks: tuple[str, ...]
    found_in_cwd: tuple[str, ...]
    imports: Touched | None
    has_threshold: bool
    is_judged_at_end: bool


class Answer(_Message):
    """To a request for evaluation."""

    type: Literal["answer"]
    lines: tuple[str, ...]


class Exit(_Message):
    type: Literal["exit"] = "exit"
    status: int


Message = Annotated[
    Unusable
    | Ready
    | Stopped
    | Uncollectable
    | Collected
    | Chosen
    | Unswappable
    | Start
    | Failed
    | Result
    | SkippedFile
    | Denied
    | Stopping
    | Aborted
    | Interrupted
    | Done
    | Answer
    | Exit,
    Field(discriminator="type"),
]
