"""What confined tests were denied, and the question that this puts to the user."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from greenloop.core.errors import Action, Advice
from greenloop.core.value import Value
from greenloop.core.words import count, some


class Need(Value):
    """A `loan` is a large file or folder that only a real copy would let the tests remove.

    A `copy` is that of a database, which could not be made. No grant meets these two.
    """

    kind: Literal["network", "database", "path", "variable", "loan", "copy"]
    what: str  # An address, a path or a name.

    def __str__(self) -> str:
        return _NAMES[self.kind].format(self.what)


Denials = Mapping[str, Sequence[Need]]  # By test or file; "" is pytest's collection as a whole.

_NAMES = {
    "network": "{}",
    "database": "PostgreSQL at {}",
    "copy": "a copy of the database {}",
    "path": "the path {}",
    "variable": "the secret variable {}",
    "loan": "leave to move {}, which is too large to copy",
}
_RISKS = {
    "network": "With the network, tests can reach your servers and the internet, and change what "
    "is there: on every save, and with code that you have not read.",
    "database": "With the database, each run gets a throwaway copy on that server. Your own rows "
    "never change, but code that you have not read can see them.",
    "path": "With a path, tests can change what is there: on every save, and with code that you "
    "have not read.",
    "variable": "With a variable, code that you have not read can see its value.",
}
_GRANTS = {
    "network": Action.GRANT_NETWORK,
    "database": Action.GRANT_DATABASE,
    "path": Action.GRANT_PATHS,
    "variable": Action.GRANT_VARIABLES,
}
GRANTS = (*_GRANTS.values(), Action.GRANT_UNCONFINED)
HOW_TO_GRANT: Advice = {  # For a user who has a terminal.
    Action.GRANT_NETWORK: "To allow that in this workspace: `greenloop grant network`.",
    Action.GRANT_DATABASE: "To allow that in this workspace: `greenloop grant database`.",
    Action.GRANT_PATHS: "To allow that in this workspace: `greenloop grant PATH`.",
    Action.GRANT_VARIABLES: "To allow that in this workspace: `greenloop grant env:NAME`.",
    Action.GRANT_UNCONFINED: "To allow that in this workspace: `greenloop grant unconfined`. "
    "For one command, add --no-confine.",
}


def needs_in(denials: Denials) -> tuple[Need, ...]:
    return tuple(dict.fromkeys(need for needs in denials.values() for need in needs))


def grants_for(needs: Iterable[Need]) -> tuple[Action, ...]:
    return tuple(dict.fromkeys(_GRANTS[need.kind] for need in needs if need.kind in _GRANTS))


def what_was_denied(denials: Denials) -> str:
    names = [name for name in denials if name]
    who = f"{names[0]} was" if names else "The tests' imports were"
    if len(names) > 1:
        who = f"{count(len(names), 'test')}, such as {names[0]}, were"
    return f"{who} denied {some([str(need) for need in needs_in(denials)])}"


def question_about(denials: Denials) -> str:
    """What the tests reach for, and what granting that risks."""
    risks = dict.fromkeys(_RISKS.get(need.kind, "") for need in needs_in(denials))
    is_a_sentence = any(need.kind == "copy" for need in needs_in(denials))
    ending = "." if is_a_sentence else ", which is no verdict."
    return " ".join(filter(None, (what_was_denied(denials) + ending, *risks)))
