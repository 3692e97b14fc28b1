"""A check as a value, and the pure function that moves it on.

    stale → running → provisional → confirming → confirmed        (a save: back to stale)

Where nothing is known of the tests, or only a final answer will do, it goes from running straight
to confirming.
"""

import secrets
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import NamedTuple

CHECK_ID_PREFIX = "check-"


@dataclass(frozen=True)
class CheckRequest:
    """With none of these set, it is that of a save."""

    id: str = field(default_factory=lambda: CHECK_ID_PREFIX + secrets.token_hex(3))
    is_a_command: bool = False
    names: tuple[str, ...] = ()  # Only these tests, and those that run these files.
    forgets: bool = False  # What earlier checks have recorded is thrown away.
    is_quick: bool = False  # A failure waits for no other checker.
    is_final: bool = False  # It gives no provisional verdict.


class Phase(StrEnum):
    STALE = auto()  # No verdict holds for the files as they are.
    RUNNING = auto()  # The likely tests are running.
    PROVISIONAL = auto()  # They have run, and the user has their verdict.
    CONFIRMING = auto()  # The whole suite is running on these files.
    CONFIRMED = auto()  # It has run. Only this verdict has a tick.


@dataclass(frozen=True)
class Check:
    phase: Phase = Phase.STALE
    request: CheckRequest | None = None
    number: int = 0  # It grows whenever the work for an earlier request must stop.
    has_verdict: bool = False
    has_whole_run: bool = False  # One is going. Unless it is confirming, its files may be older.

    @property
    def is_awaited(self) -> bool:
        return self.request is not None and not self.has_verdict


class Requested(NamedTuple):
    request: CheckRequest
    spares_whole_run: bool = False  # One that is going is long, and so may finish.


class Dropped(NamedTuple):
    """It was cancelled, or it cannot get to the tests."""


class Started(NamedTuple):
    pass


class LikelyTestsRan(NamedTuple):
    pass


class WholeRunDue(NamedTuple):
    """The user has paused, or only the whole suite can give this verdict."""


class WholeRunEnded(NamedTuple):
    is_current: bool  # It ran on the very files of this check.
    has_news: bool = False  # It has found a failure that was not known.


class WholeRunStopped(NamedTuple):
    """Something more pressing needs the machine, or what the tests have been granted."""


Event = (
    Requested | Dropped | Started | LikelyTestsRan | WholeRunDue | WholeRunEnded | WholeRunStopped
)


def step(check: Check, event: Event) -> Check:
    """An event that makes no sense in the present phase changes nothing."""
    match event, check.phase:
        case Requested(request, spares_whole_run), _:
            if check.request and check.is_awaited and check.request.is_a_command:
                # Whoever waits for a command's verdict gets it for the files as they are now.
                request = request if request.is_a_command else check.request
            goes_on = check.has_whole_run and spares_whole_run
            return Check(Phase.STALE, request, check.number + 1, has_whole_run=goes_on)
        case Dropped(), _:
            return Check(number=check.number + 1)
        case Started(), Phase.STALE if check.request:
            return replace(check, phase=Phase.RUNNING)
        case LikelyTestsRan(), Phase.RUNNING:
            return replace(check, phase=Phase.PROVISIONAL, has_verdict=True)
        case WholeRunDue(), Phase.RUNNING | Phase.PROVISIONAL:
            return replace(check, phase=Phase.CONFIRMING, has_whole_run=True)
        case WholeRunEnded(is_current=True), Phase.CONFIRMING | Phase.PROVISIONAL if (
            check.has_whole_run
        ):
            return replace(check, phase=Phase.CONFIRMED, has_verdict=True, has_whole_run=False)
        case WholeRunEnded(has_news=True), Phase.PROVISIONAL if check.has_whole_run:
            # What it has found on older files is tried on the new ones.
            return Check(Phase.STALE, CheckRequest(), check.number + 1)
        case WholeRunStopped(), Phase.CONFIRMING if check.has_verdict:
            return replace(check, phase=Phase.PROVISIONAL, has_whole_run=False)
        case WholeRunEnded() | WholeRunStopped(), Phase.STALE | Phase.RUNNING | Phase.PROVISIONAL:
            return replace(check, has_whole_run=False)
    return check
