"""The ways in which work stops."""

import logging

from greenloop.core.actions import Action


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


class Malformed(GreenloopError):
    """A model answered, but not in the form that was asked for."""


def as_problem(error: Exception) -> Problem:
    """What to tell the user of any exception. One that we did not foresee is also logged."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, OSError):
        return Problem(f"{error}. Check the disk's space and permissions.")
    logging.getLogger(__name__).error("an unexpected error", exc_info=error)
    return Problem(f"{type(error).__name__}: {error}. The log has the traceback.")
