"""What a program may reach. That follows from whose code it is, and from who has started it."""

import sys
from dataclasses import dataclass, replace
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


_AS_FOR_PLAIN_PYTEST = Rights(is_confined=False, network=True, variables=None)


def rights_of(code: Code, settings: Settings, why_unconfined: str) -> Rights:
    """`why_unconfined` is empty where the system can confine a program."""
    database = settings.allow_database and sys.platform == "linux" and not why_unconfined
    return replace(_but_for_databases(code, settings, why_unconfined), database=database)


def reaches_outside(settings: Settings) -> bool:
    """Whether the tests of saved files can change anything but their own copy."""
    return rights_of(Code.SAVED, settings, confinement().why_not).reaches_outside


def _but_for_databases(code: Code, settings: Settings, why_unconfined: str) -> Rights:
    if code is Code.TYPED or (why_unconfined and code is Code.SAVED):
        return _AS_FOR_PLAIN_PYTEST
    if why_unconfined and settings.confine:
        raise NeedsUser(
            f"{why_unconfined} So code that you have not chosen to run, such as a patch or a "
            "trial edit, could change your files and use the network. Nothing was run.",
            Action.GRANT_UNCONFINED,
        )
    if code is Code.INVENTED and not why_unconfined:
        return Rights(variables=settings.allow_env if settings.confine else None)
    if not settings.confine:
        return _AS_FOR_PLAIN_PYTEST
    variables = settings.allow_env if code is Code.PATCH else None
    return Rights(True, settings.allow_network, settings.allow_paths, variables)
