"""A check as a value, and the pure function that moves it on.

    stale → running → provisional → confirming → confirmed        (a save: back to stale)

Where nothing is known of the tests, or only a final answer will do, it goes from running straight
to confirming.
"""

import secrets
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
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


class Event(Enum):
    DROPPED = auto()  # The check was cancelled, or it cannot get to the tests.
    STARTED = auto()
    LIKELY_TESTS_RAN = auto()
    WHOLE_RUN_DUE = auto()  # The user has paused, or only the whole suite can give this verdict.
    WHOLE_RUN_ENDED = auto()  # It ran on the very files of this check.
    OLDER_RUN_FAILED = auto()  # A whole run on older files has found a failure that was not known.
    WHOLE_RUN_STOPPED = auto()  # It is over or must end, and says nothing of these files.


def step(check: Check, event: Requested | Event) -> Check:
    """An event that makes no sense in the present phase changes nothing."""
    match event, check.phase:
        case Requested(request, spares_whole_run), _:
            if check.request and check.is_awaited and check.request.is_a_command:
                # Whoever waits for a command's verdict gets it for the files as they are now.
                request = request if request.is_a_command else check.request
            goes_on = check.has_whole_run and spares_whole_run
            return Check(Phase.STALE, request, check.number + 1, has_whole_run=goes_on)
        case Event.DROPPED, _:
            return Check(number=check.number + 1)
        case Event.STARTED, Phase.STALE if check.request:
            return replace(check, phase=Phase.RUNNING)
        case Event.LIKELY_TESTS_RAN, Phase.RUNNING:
            return replace(check, phase=Phase.PROVISIONAL, has_verdict=True)
        case Event.WHOLE_RUN_DUE, Phase.RUNNING | Phase.PROVISIONAL:
            return replace(check, phase=Phase.CONFIRMING, has_whole_run=True)
        case Event.WHOLE_RUN_ENDED, Phase.CONFIRMING | Phase.PROVISIONAL if check.has_whole_run:
            return replace(check, phase=Phase.CONFIRMED, has_verdict=True, has_whole_run=False)
        case Event.OLDER_RUN_FAILED, Phase.PROVISIONAL if check.has_whole_run:
            # What it has found on older files is tried on the new ones.
            return Check(Phase.STALE, CheckRequest(), check.number + 1)
        case Event.WHOLE_RUN_STOPPED, Phase.CONFIRMING if check.has_verdict:
            return replace(check, phase=Phase.PROVISIONAL, has_whole_run=False)
        case Event.WHOLE_RUN_STOPPED, Phase.STALE | Phase.RUNNING | Phase.PROVISIONAL:
            return replace(check, has_whole_run=False)
    return check
