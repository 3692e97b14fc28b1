"""What a patch may do only if the user says so. Each item can be allowed alone, or by its kind."""

import hashlib
import re
from collections.abc import Iterable, Sequence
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
    "package",  # It needs one that is not installed. This alone cannot be allowed beforehand.
]
KINDS: tuple[ConsentKind, ...] = get_args(ConsentKind)
TEST_CHANGE: ConsentKind = "test-change"
ID_LENGTH = 6


class Consent(Value):
    id: str
    kind: ConsentKind
    path: str
    line: int
    message: str
    package: str = ""  # The requirement, for an item of that kind.


def id_of(*facts: str) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:ID_LENGTH]


def with_test_changes(allow: Iterable[str], flag: bool) -> tuple[str, ...]:
    """Users may spell the consent to this one kind as the flag `allow_test_changes`."""
    return (*allow, TEST_CHANGE) if flag else tuple(allow)


def names_to_allow(items: Sequence[Consent]) -> list[str]:
    """Changes to tests are approved as a kind, since running the originals may show more."""
    if all(item.kind == TEST_CHANGE for item in items):
        return [TEST_CHANGE]
    return [item.id for item in items]


def require_ids_or_kinds(names: Iterable[str]) -> None:
    for name in names:
        if name not in KINDS and not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", name):
            message = f"{name} cannot be allowed. Give an item's id, or a kind: {', '.join(KINDS)}."
            raise GreenloopError(message)
