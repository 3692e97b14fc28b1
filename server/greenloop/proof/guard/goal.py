"""What the user's own words allow."""

import re

_SILENCE = re.compile(
    r"\b(add|use|put|insert|with)\b[^.]{0,30}(noqa|type: ?ignore)|\b(silence|suppress)\b", re.I
)
_CHANGE_TESTS = re.compile(
    r"\b(update|change|adjust|rewrite|correct|remove|delete|drop|skip|xfail|refactor)\b"
    r"(?:(?!\b(?:so|until|that|make)\b)[^.]){0,40}\b(tests?|test_\w+|snapshots?|doctests?)\b",
    re.I,
)
_NOT = r"\b(don't|do not|never|without|no|not)\b[^.]{0,30}"


def asks_to_silence(goal: str) -> bool:
    forbids = re.search(_NOT + "(noqa|ignore|silenc|suppress)", goal, re.I)
    return bool(_SILENCE.search(goal)) and not forbids


def asks_for_test_changes(goal: str) -> bool:
    return bool(_CHANGE_TESTS.search(goal)) and not re.search(_NOT + r"\btests?\b", goal, re.I)
