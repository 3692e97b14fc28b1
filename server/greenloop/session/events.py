"""Everything that can change a session's state. Front ends hear these after the state has moved."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.behaviour import Difference
from greenloop.core.errors import Problem
from greenloop.core.findings import Finding
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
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
    is_saved: bool = True  # The disk holds the same text.


class FilesSaved(NamedTuple):
    paths: Sequence[str]


class FilesSeen(NamedTuple):
    """The user's files have this digest now."""

    digest: str


class UserEdited(NamedTuple):
    path: str


class CheckStarted(NamedTuple):
    pass


class TestFailed(NamedTuple):
    finding: Finding
    snapshot: Snapshot


class CheckFinished(NamedTuple):
    check_id: str
    result: CheckResult
    snapshot: Snapshot | None = None  # None if the check was cancelled, or met an error.
    is_a_repeat: bool = False  # The tests end as before: slow checkers are in, or it has settled.


class TypingChecked(NamedTuple):
    """The verdict on unsaved text. It stands until the next check of any kind."""

    result: CheckResult
    snapshot: Snapshot


class Warmed(NamedTuple):
    """The next save will find warm processes."""


class RunProgressed(NamedTuple):
    event: events.Event
    run: RunState


class RunFinished(NamedTuple):
    """The run has ended, and so have its processes."""

    run: RunState
    title: str


class CulpritsFound(NamedTuple):
    culprits: tuple[Finding, ...]
    snapshot: Snapshot


class DifferencesFound(NamedTuple):
    """Between a commit and the user's files. No test pins them."""

    differences: Sequence[Difference]
    commit: str
    snapshot: Snapshot


class PatchDelivered(NamedTuple):
    """Our own edit, or its undoing, has reached the user's files."""


class Warned(NamedTuple):
    problem: Problem


SessionEvent = (
    SettingsChanged
    | ChecksSwitched
    | CheckersHidden
    | BufferChanged
    | FilesSaved
    | FilesSeen
    | UserEdited
    | CheckStarted
    | TestFailed
    | CheckFinished
    | TypingChecked
    | Warmed
    | RunProgressed
    | RunFinished
    | CulpritsFound
    | DifferencesFound
    | PatchDelivered
    | Warned
)
Emit = Callable[[SessionEvent], None]
