"""Hears SQL at the driver, so that Django, SQLAlchemy and plain DB-API code are all alike."""

from __future__ import annotations

import functools
from typing import Any

from greenloop_probe.effects.record import RECORD, as_text, listen, listening

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLAC")
_MOST_VALUES = 500


def _note(statement: object, rows_of_values: Any, rows: int) -> None:
    sql = as_text(statement).lstrip()
    if sql[:6].upper() in _WRITES:
        RECORD.note("write", sql, {"rows": rows, "values": list(map(_plain, rows_of_values))})
    elif sql:
        RECORD.note("query", sql, None)


def _plain(values: Any) -> object:
    """A driver's own wrappers, as for JSON, have the value within."""
    if isinstance(values, dict):
        return dict(zip(values, _plain(list(values.values()))))  # type: ignore[call-overload]
    inner = (getattr(each, "adapted", getattr(each, "obj", each)) for each in values or ())
    return list(inner)[:_MOST_VALUES]


def _after_one(result: Any, cursor: Any, sql: object = "", values: Any = (), **named: Any) -> None:
    rows = getattr(result, "rowcount", getattr(cursor, "rowcount", -1))
    _note(sql, [values or named.get("params")], rows)


def _after_many(result: Any, cursor: Any, sql: object = "", values: Any = (), **_: Any) -> None:
    rows = getattr(result, "rowcount", getattr(cursor, "rowcount", -1))
    _note(sql, values[:_MOST_VALUES] if isinstance(values, (list, tuple)) else (), rows)


def _listen_to(cursor: Any) -> Any:
    listen(cursor, "execute", _after_one)
    listen(cursor, "executemany", _after_many)
    return cursor


@functools.cache
def _heard(kind: Any) -> Any:
    """A class that is written in C can be listened to only through a subclass."""
    return _listen_to(type(kind.__name__, (kind,), {}))


def adapt_sqlite(sqlite3: Any) -> None:
    connect = sqlite3.connect

    class Connection(sqlite3.Connection):  # type: ignore[misc]
        def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
            return super().cursor(_heard(factory) if isinstance(factory, type) else factory)

        def execute(self, *values: Any) -> Any:
            return self.cursor().execute(*values)

        def executemany(self, *values: Any) -> Any:
            return self.cursor().executemany(*values)

    @functools.wraps(connect)
    def connecting(*values: Any, **named: Any) -> Any:
        return connect(*values, **{"factory": Connection, **named} if len(values) < 6 else named)

    sqlite3.connect = connecting


def adapt_psycopg(psycopg: Any) -> None:
    _listen_to(psycopg.Cursor)
    _listen_to(psycopg.AsyncCursor)


def adapt_psycopg2(psycopg2: Any) -> None:
    connect, extensions = psycopg2.connect, psycopg2.extensions

    class Connection(extensions.connection):  # type: ignore[misc, name-defined]
        def cursor(self, name: Any = None, cursor_factory: Any = None, *more: Any, **k: Any) -> Any:
            factory = cursor_factory or self.cursor_factory or extensions.cursor
            return super().cursor(name, _heard(factory), *more, **k)

    @functools.wraps(connect)
    def connecting(dsn: Any = None, connection_factory: Any = None, *more: Any, **k: Any) -> Any:
        return connect(dsn, connection_factory or Connection, *more, **k)

    psycopg2.connect = connecting


def adapt_pymysql(cursors: Any) -> None:
    """Its `executemany` goes through `execute`."""
    cursors.Cursor.execute = listening(cursors.Cursor.execute, _after_one)


def adapt_asyncpg(asyncpg: Any) -> None:
    def rows_in(status: object) -> int:
        number = as_text(status).rpartition(" ")[2]
        return int(number) if number.isdigit() else -1

    def after_a_command(status: Any, _: Any, sql: str, *values: Any, **__: Any) -> None:
        _note(sql, [values], rows_in(status))

    def after_a_prepared_one(_: Any, statement: Any, *values: Any, **__: Any) -> None:
        _note(statement.get_query(), [values], rows_in(statement.get_statusmsg()))

    for name in ("execute", "fetch", "fetchrow", "fetchval"):
        listen(asyncpg.Connection, name, after_a_command)
    listen(asyncpg.prepared_stmt.PreparedStatement, "fetch", after_a_prepared_one)
