"""What the probe answers."""

from typing import Any, Literal

from pydantic import Field

from greenloop.core.access import Need
from greenloop.core.findings import Frame
from greenloop.core.value import Value


class Touched(Value):
    """What the recorder has seen of a test, or of the imports before any test."""

    functions: tuple[str, ...] = ()  # As path::qualified.name.
    reads: tuple[str, ...] = ()  # A folder that was listed has a slash at its end.
    lines: dict[str, frozenset[int]] = {}
    calls: dict[str, frozenset[str]] = {}  # By file, as line:name:mark.

    def __add__(self, other: "Touched") -> "Touched":
        return Touched(
            functions=self.functions + other.functions,
            reads=self.reads + other.reads,
            lines=_united(self.lines, other.lines),
            calls=_united(self.calls, other.calls),
        )


def _united(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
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
    rounds: dict[int, int] = {}  # By each loop's line. Its lines show the last one.


class Message(Value):
    """Each subclass is one kind. The probe names it by its `type`."""

    job: int


class Unusable(Message):
    type: Literal["unusable"]
    reason: str


class Ready(Message):
    type: Literal["ready"]
    forks: bool
    loaded: tuple[str, ...]


class Uncollectable(Message):
    type: Literal["uncollectable"]
    test: str
    failure: Failure


class Collected(Message):
    type: Literal["collected"]
    tests: tuple[str, ...]
    files: tuple[str, ...] | None = None  # Only these were collected.
    imports: Touched = Field(default_factory=Touched)
    modules: tuple[str, ...] = ()  # The workspace's files that are imported.
    libraries: tuple[str, ...] = ()


class Prepared(Message):
    """A warm process has set up what it can, since it collected."""

    type: Literal["prepared"]
    imports: Touched
    modules: tuple[str, ...]
    forkable: bool
    leaves_files: bool  # It may have written some, which its tests need.
    seconds: float


class Chosen(Message):
    type: Literal["chosen"]
    tests: tuple[str, ...]


class Unswappable(Message):
    type: Literal["unswappable"]
    reason: str


class Start(Message):
    type: Literal["start"]
    test: str


class Failed(Message):
    type: Literal["failure"]
    test: str
    failure: Failure


class Result(Message):
    type: Literal["result"]
    test: str
    status: Literal["passed", "failed", "skipped"]
    seconds: float
    setup: float = 0
    fixtures: dict[str, float] = {}
    touched: Touched | None = None
    imports: Touched | None = None
    parts: dict[str, bool] = {}
    note: str = ""
    printed: str = ""
    values: tuple[TracedCall, ...] = ()
    walk: str = ""
    is_denied: bool = False
    effects: str = ""


class SkippedFile(Message):
    type: Literal["skipped_file"]
    path: str
    reason: str = ""


class Denied(Message):
    """It comes before the test's result, and in place of its failure."""

    type: Literal["denied"]
    test: str
    needs: tuple[Need, ...]


class Stopping(Message):
    type: Literal["stopping"]
    waits: bool  # It lets a fixture finish first, unless it is interrupted again.


class Aborted(Message):
    """An exception has escaped from pytest itself."""

    type: Literal["aborted"]
    failure: Failure


class Interrupted(Message):
    type: Literal["interrupted"]
    failure: Failure
    touched: Touched


class Done(Message):
    type: Literal["done"]
    status: int
    leaks: tuple[str, ...]
    found_in_cwd: tuple[str, ...]


class Answer(Message):
    """To a request for evaluation."""

    type: Literal["answer"]
    lines: tuple[str, ...]


class Exit(Message):
    type: Literal["exit"] = "exit"
    status: int
