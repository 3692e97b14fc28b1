"""What a patch may do only if the user says so. Each item can be allowed alone, or by its kind."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value

ConsentKind = Literal[
    "test-change",  # An edit among the tests makes one check less, or something else.
    "lost-test",  # A test no longer runs, although no edit to it says so.
    "suppression",
    "settings",
    "hook",  # pytest or Python would load it unasked.
    "test-detection",
    "introspection",
    "patching",
]
KINDS: tuple[ConsentKind, ...] = get_args(ConsentKind)
ID_LENGTH = 6


class Consent(Value):
    id: str
    kind: ConsentKind
    path: str
    line: int
    message: str


def require_ids_or_kinds(names: Iterable[str]) -> None:
    for name in names:
        if name not in KINDS and not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", name):
            message = f"{name} cannot be allowed. Give an item's id, or a kind: {', '.join(KINDS)}."
            raise GreenloopError(message)
