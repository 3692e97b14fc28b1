"""What a check tells the session as it goes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from greenloop.core.findings import Finding
from greenloop.core.verdict import CheckResult
from greenloop.runner.results import TestResult
from greenloop.workspace.snapshot import Snapshot


class CheckStarted(NamedTuple):
    pass


class TestFailed(NamedTuple):
    finding: Finding
    snapshot: Snapshot


class TestEnded(NamedTuple):
    result: TestResult


class TestIsSlow(NamedTuple):
    test: str


class WholeRunAdvanced(NamedTuple):
    how_far: str  # In words. It is empty once the run is over.


class Suite(NamedTuple):
    tests: Sequence[str] = ()  # In the order of collection.
    results: Mapping[str, TestResult] = {}  # The latest of each.


class CheckFinished(NamedTuple):
    check_id: str
    result: CheckResult
    snapshot: Snapshot | None = None  # None if the check was cancelled, or met an error.
    is_a_repeat: bool = False  # The same tests fail as in this check's earlier verdict.
    suite: Suite | None = None


class Warmed(NamedTuple):
    """The next save will find warm processes."""


CheckEvent = (
    CheckStarted | TestFailed | TestEnded | TestIsSlow | WholeRunAdvanced | CheckFinished | Warmed
)
Emit = Callable[[CheckEvent], None]
