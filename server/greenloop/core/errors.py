"""The ways in which work stops, and what the user can do next.

The engine only names an action. Each front end words it for itself, as a flag or as a button.
"""

import logging
from collections.abc import Iterable, Mapping
from enum import StrEnum, auto


class Action(StrEnum):
    """The journal stores these values, so renaming or removing one needs a migration."""

    SET_API_KEY = auto()
    CHOOSE_EXECUTOR = auto()
    USE_OWN_AGENT = auto()  # Resume with the agent that is installed.
    CHOOSE_PYTHON = auto()
    RAISE_COST_LIMIT = auto()
    ALLOW_ITEMS = auto()  # Start again, and allow each item that needs consent.
    APPROVE_ITEMS = auto()  # Resume a run that is waiting for that.
    REFUSE_ITEMS = auto()
    APPROVE_TEST_CHANGES = auto()  # Resume a run that has asked to edit a file of tests.
    GRANT_NETWORK = auto()
    GRANT_DATABASE = auto()
    GRANT_PATHS = auto()
    GRANT_VARIABLES = auto()
    GRANT_UNCONFINED = auto()
    CHECK = auto()
    FIX = auto()
    REVIEW = auto()
    APPLY = auto()
    APPLY_UNPROVEN = auto()
    APPLY_WITHOUT_COMMIT = auto()
    MERGE = auto()  # Settle a clash by hand.
    DISCARD = auto()
    DISMISS = auto()
    UNDO = auto()
    UNDO_THE_REST = auto()  # Also in the files that the user has edited since.
    RESTORE = auto()
    APPLY_AGAIN = auto()
    CANCEL = auto()
    STEER = auto()
    RESUME = auto()
    SPEND_MORE = auto()  # Resume a run that has used up its time or its money.
    FOLLOW_UP = auto()
    SHOW_ANSWER = auto()
    RETRY = auto()
    TRY_ALTERNATIVE = auto()
    ANSWER = auto()
    RUN_PLAN = auto()
    EDIT_PLAN = auto()
    SHOW_RUN = auto()
    SHOW_REFLECTION = auto()
    SHOW_HISTORY = auto()


Advice = Mapping[Action, str]  # One front end's sentence for each remedy that it can offer.


def with_advice(text: str, remedies: Iterable[Action], advice: Advice) -> str:
    return " ".join([text, *(advice[remedy] for remedy in remedies if remedy in advice)])


class Problem(Exception):
    """The message names the cause. A next step that differs between front ends is a remedy."""

    def __init__(self, message: str, *remedies: Action) -> None:
        super().__init__(message)
        self.remedies = remedies


class GreenloopError(Problem):
    """The usage or the environment is at fault, so no edit can help."""


class Refused(GreenloopError):
    """An edit, or a look at a file, that we will not carry out."""


class Conflict(GreenloopError):
    """The user's text has moved in a way that our change cannot be merged with."""


class NeedsUser(Problem):
    """Only the user can decide how to go on."""


class BudgetSpent(Problem):
    """One of the run's limits is reached."""


class Unavailable(GreenloopError):
    """One rung of the ladder cannot be used; another may."""


class Busy(Unavailable):
    """It cannot be used just now, but may well answer the next time."""


class Malformed(GreenloopError):
    """A model or an agent has given no answer that can be used."""


def as_problem(error: Exception) -> Problem:
    """What to tell the user of any exception. One that we did not foresee is also logged."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, OSError):
        return Problem(f"{error}. Check the disk's space and permissions.")
    logging.getLogger(__name__).error("an unexpected error", exc_info=error)
    return Problem(f"{type(error).__name__}: {error}. The log has the traceback.")
