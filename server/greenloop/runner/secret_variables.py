"""Which of the user's secret variables a patch's tests must do without."""

import os
import re
from collections.abc import Iterable, Mapping

from greenloop.runner.rights import Rights
from greenloop.workspace.secrets import without_secrets
from greenloop.workspace.snapshot import Snapshot

# A server is of no use without its password, so these come with the network.
_OF_A_DATABASE = re.compile(r"^PG|(^|_)DB($|_)|DATABASE|POSTGRES|SQL|MARIADB|MONGO|REDIS|BROKER")


def is_of_a_database(name: str) -> bool:
    return _OF_A_DATABASE.search(name.upper()) is not None


def allowed_variables(env: Mapping[str, str], rights: Rights) -> dict[str, str]:
    if rights.variables is None:
        return dict(env)
    granted = {*rights.variables, *(filter(is_of_a_database, env) if rights.network else ())}
    return without_secrets(env, os.environ, granted)


def named_in(snapshot: Snapshot, variables: Iterable[str]) -> list[str]:
    """A settings class takes the whole environment, and picks from it by its fields' names."""
    names = {name.lower().encode(): name for name in variables if name.isascii()}
    if not names:
        return []
    pattern = re.compile(rb"(?m)^ +(%s): " % b"|".join(map(re.escape, names)))
    sources = (snapshot.read(path) or b"" for path in snapshot.files() if path.endswith(".py"))
    return sorted({names[each] for text in sources for each in pattern.findall(text.lower())})
