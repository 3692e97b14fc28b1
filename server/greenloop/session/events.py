"""Everything that can change a session's state. Front ends hear these after the state has moved."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Literal, NamedTuple

from greenloop.checking.events import CheckEvent
from greenloop.checking.events import CheckFinished as CheckFinished
from greenloop.checking.events import CheckStarted as CheckStarted
from greenloop.checking.events import TestEnded as TestEnded
from greenloop.checking.events import TestFailed as TestFailed
from greenloop.checking.events import TestIsSlow as TestIsSlow
from greenloop.checking.events import Warmed as Warmed
from greenloop.checking.events import WholeRunAdvanced as WholeRunAdvanced
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.difference import Difference
from greenloop.core.errors import Problem
from greenloop.core.findings import Finding
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.runner.messages import TracedCall
from greenloop.workspace.snapshot import Snapshot


class SettingsChanged(NamedTuple):
    settings: Settings


class ChecksSwitched(NamedTuple):
    on: bool


class CheckersHidden(NamedTuple):
    names: set[str]


class BufferChanged(NamedTuple):
    path: str
    text: str | None  # None means that the editor has closed it.
    is_saved: bool  # The disk holds the same text.
    is_typing: bool  # It was open already, and differs from the disk.


class FilesSaved(NamedTuple):
    paths: Sequence[str]


class FilesSeen(NamedTuple):
    """The user's files have this digest now."""

    digest: str


class DiskChanged(NamedTuple):
    """Any program may have done it, the editor too."""

    paths: Set[str]


class UserEdited(NamedTuple):
    path: str


class TypingChecked(NamedTuple):
    """The verdict on unsaved text. It stands until the next check of any kind."""

    result: CheckResult
    snapshot: Snapshot


class RunProgressed(NamedTuple):
    event: events.Event
    run: RunState


class RunFinished(NamedTuple):
    """The run has ended, and so have its processes."""

    run: RunState


class CulpritsFound(NamedTuple):
    culprits: tuple[Finding, ...]
    snapshot: Snapshot


class DifferencesFound(NamedTuple):
    """Between a commit and the user's files. No test pins them."""

    differences: Sequence[Difference]
    commit: str
    snapshot: Snapshot
    not_compared: Sequence[str] = ()  # These changed functions may differ all the same.


Covering = Literal["passing", "failing", "none", "pending"]  # Which tests run a line.


class FunctionCoverage(NamedTuple):
    name: str
    line: int
    last: int
    tests: Sequence[str]
    runs_unseen: bool  # It runs at import, or not every test has been recorded.


class Covered(NamedTuple):
    """Which tests run an open file. A line is left out until that is known."""

    path: str
    snapshot: Snapshot
    functions: Sequence[FunctionCoverage]
    lines: Mapping[int, Covering]
    holds_tests: bool

    def lines_not_run(self, function: FunctionCoverage) -> list[int]:
        lines = range(function.line, function.last + 1)
        return [line for line in lines if self.lines.get(line) == "none"]


class ValuesWanted(NamedTuple):
    """Those of some tests, or of a test that runs a line. With neither, those of what fails."""

    tests: tuple[str, ...] = ()
    path: str = ""
    line: int = 0
    text: str = ""  # The line is counted in this.


class ValuesSeen(NamedTuple):
    snapshot: Snapshot
    calls: Sequence[tuple[str, TracedCall]]  # Each with its test.


class RunRestored(NamedTuple):
    """It waits for the user again: after a restart, or after it was discarded."""

    run: RunState


class PartlyUndone(NamedTuple):
    """Whether the editor's own undo has taken back some of the last delivery, but not all."""

    run: RunState
    is_partly_undone: bool


class PatchDelivered(NamedTuple):
    """Our own edit, or its undoing, has reached the user's files."""

    paths: Sequence[str]


class Warned(NamedTuple):
    problem: Problem


SessionEvent = (
    CheckEvent
    | SettingsChanged
    | ChecksSwitched
    | CheckersHidden
    | BufferChanged
    | FilesSaved
    | FilesSeen
    | DiskChanged
    | UserEdited
    | TypingChecked
    | RunProgressed
    | RunFinished
    | CulpritsFound
    | DifferencesFound
    | Covered
    | ValuesWanted
    | ValuesSeen
    | RunRestored
    | PartlyUndone
    | PatchDelivered
    | Warned
)
Emit = Callable[[SessionEvent], None]
