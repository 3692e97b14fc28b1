"""Keeps one example's rows from the next, where forks share a connection to PostgreSQL."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

_DRIVERS = (("psycopg", "Connection"), ("psycopg2.extensions", "connection"))
_IDLE = 0  # The status of a connection that is in no transaction.


def open_connections() -> list[Any]:
    kinds = tuple(getattr(sys.modules[at], name) for at, name in _DRIVERS if at in sys.modules)
    if not kinds:
        return []
    gc.unfreeze()
    found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    gc.freeze()
    return [each for each in found if not each.closed]


@contextlib.contextmanager
def rolled_back(connections: list[Any]) -> Iterator[None]:
    """It raises if an earlier fork has spoilt a connection, whose answers would then be wrong."""
    with contextlib.ExitStack() as undoing:
        for connection in connections:
            if hasattr(connection, "prepare_threshold"):  # Each fork would use the same names.
                connection.prepare_threshold = None
            is_idle, token = connection.info.transaction_status == _IDLE, os.urandom(8).hex()
            cursor = connection.cursor()
            cursor.execute(f"select '{token}'")
            if token not in str(cursor.fetchone()):
                raise ConnectionError("The answer is to an earlier question.")
            if is_idle:
                connection.rollback()
                undoing.callback(connection.rollback)
            else:
                cursor.execute("savepoint greenloop")
                undoing.callback(cursor.execute, "rollback to greenloop; release greenloop")
        yield
