"""Which of the user's secret variables a patch's tests must do without."""

import os
import re
from collections.abc import Iterable, Mapping

from greenloop.runner.interpreter import Interpreter
from greenloop.runner.rights import Rights
from greenloop.workspace.secrets import without_secrets
from greenloop.workspace.snapshot import Snapshot

# A server is of no use without its password, so these come with the network or the database.
_OF_A_DATABASE = re.compile(r"^PG|(^|_)DB($|_)|DATABASE|POSTGRES|SQL|MARIADB|MONGO|REDIS|BROKER")
_LOCAL_POSTGRESQL = re.compile(r"postg[\w+]+://(.*@)?(localhost|127\.0\.0\.1|\[::1\])?[:/][^@]*$")
_DRIVERS = ("psycopg", "psycopg2", "asyncpg", "pg8000")


def is_of_a_database(name: str) -> bool:
    return _OF_A_DATABASE.search(name.upper()) is not None


def is_of_a_local_postgresql(name: str, python: Interpreter) -> bool:
    """An address says so itself. A password is taken for one if the project has a driver."""
    if "://" in (value := os.environ.get(name, "")):
        return _LOCAL_POSTGRESQL.match(value) is not None
    has_a_driver = any(map(python.has, _DRIVERS))
    return has_a_driver and re.search("MYSQL|MARIADB|MONGO|REDIS|BROKER", name.upper()) is None


def allowed_variables(env: Mapping[str, str], rights: Rights) -> dict[str, str]:
    if rights.variables is None:
        return dict(env)
    has_servers = rights.network or rights.database
    granted = {*rights.variables, *(filter(is_of_a_database, env) if has_servers else ())}
    return without_secrets(env, os.environ, granted)


def named_in(snapshot: Snapshot, variables: Iterable[str]) -> list[str]:
    """A settings class takes the whole environment, and picks from it by its fields' names."""
    names = {name.lower().encode(): name for name in variables if name.isascii()}
    if not names:
        return []
    pattern = re.compile(rb"(?m)^ +(%s): " % b"|".join(map(re.escape, names)))
    sources = (snapshot.read(path) or b"" for path in snapshot.files() if path.endswith(".py"))
    return sorted({names[each] for text in sources for each in pattern.findall(text.lower())})
