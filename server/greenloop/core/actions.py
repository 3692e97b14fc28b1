"""What a user can do next: about a problem, or with the result of a run.

The engine only names an action. Each front end words it for itself, as a flag or as a button.
The journal stores these values, so none may be renamed.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum, auto


class Action(StrEnum):
    SET_API_KEY = auto()
    CHOOSE_EXECUTOR = auto()
    CHOOSE_PYTHON = auto()
    RAISE_COST_LIMIT = auto()
    ALLOW_TEST_CHANGES = auto()  # Start again, and let the patch change what tests expect.
    APPROVE_TEST_CHANGES = auto()  # Resume a run that is waiting for that consent.
    CHECK = auto()
    FIX = auto()
    REVIEW = auto()
    APPLY = auto()
    APPLY_UNPROVEN = auto()
    APPLY_WITHOUT_COMMIT = auto()
    DISCARD = auto()
    DISMISS = auto()
    UNDO = auto()
    CANCEL = auto()
    RESUME = auto()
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
