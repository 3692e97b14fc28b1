"""The ways in which work stops. Each message names the cause and the next step."""


class GreenloopError(Exception):
    """The usage or the environment is at fault, so no edit can help."""


class Refused(GreenloopError):
    """An edit, or a look at a file, that we will not carry out."""


class Conflict(GreenloopError):
    """The user's text has moved in a way that our change cannot be merged with."""


class NeedsUser(Exception):
    """Only the user can decide how to go on."""


class BudgetSpent(Exception):
    """One of the run's limits is reached."""


class Unavailable(GreenloopError):
    """One rung of the ladder cannot be used; another may."""


class Malformed(GreenloopError):
    """A model answered, but not in the form that was asked for."""
