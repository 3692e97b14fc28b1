"""What a program may reach. That follows from whose code it is, and from who has started it."""

from dataclasses import dataclass
from enum import StrEnum, auto

from greenloop.config import Settings
from greenloop.core.errors import Action, NeedsUser
from greenloop.runner.confinement import confinement


class Code(StrEnum):
    TYPED = auto()  # The saved files, for a `greenloop check` that the user has typed.
    SAVED = auto()  # The saved files, for anything else.
    COMMITTED = auto()  # The saved files beside an earlier version of them.
    PATCH = auto()  # Anyone's patch, or a model's work.
    INVENTED = auto()  # Our own trial edits, slips and inputs; and text that is not saved.


@dataclass(frozen=True)
class Rights:
    is_confined: bool = True
    network: bool = False
    paths: tuple[str, ...] = ()
    variables: tuple[str, ...] | None = ()  # Those of the secret ones that it sees. None is all.
    database: bool = False  # It gets copies from a local PostgreSQL, and never the originals.

    @property
    def reaches_outside(self) -> bool:
        return not self.is_confined or self.network or bool(self.paths)


def rights_of(code: Code, settings: Settings) -> Rights:
    system = confinement()
    database = settings.allow_database and system.copies_databases
    as_for_plain_pytest = Rights(is_confined=False, network=True, variables=None, database=database)
    if code is Code.TYPED or (code is Code.SAVED and not system.available):
        return as_for_plain_pytest
    if settings.confine and not system.available:
        raise NeedsUser(
            f"{system.why_not} So code that you have not chosen to run, such as a patch or a "
            "trial edit, could change your files and use the network. Nothing was run.",
            Action.GRANT_UNCONFINED,
        )
    if code is Code.INVENTED and system.available:
        return Rights(variables=settings.allow_env if settings.confine else None, database=database)
    if not settings.confine:
        return as_for_plain_pytest
    variables = settings.allow_env if code is Code.PATCH else None
    return Rights(True, settings.allow_network, settings.allow_paths, variables, database)


def reaches_outside(settings: Settings) -> bool:
    """Whether the tests of saved files can change anything but their own copy."""
    return rights_of(Code.SAVED, settings).reaches_outside
