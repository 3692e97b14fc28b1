"""Reads from a statement what it does to which table, however it is worded."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

_WRITE = re.compile(
    r"(INSERT|REPLACE|UPDATE|DELETE)(?:\s+(?:OR\s+\w+|IGNORE|INTO|FROM))*\s+([^\s(]+)", re.I
)
_READ = re.compile(r"\(?(SELECT|WITH)\b", re.I)
_PLACEHOLDER = r"(?:%s|\?|\$\d+|%\((\w+)\)s|(?<!:):(\w+))"
_COLUMNS = re.compile(r"\(([^()]*)\)\s*(?:VALUES|SELECT)", re.I)
_ASSIGNMENT = re.compile(rf"(\w+)[\"`]?\s*=\s*{_PLACEHOLDER}")
_SOURCE = re.compile(r"\bFROM\s+([^\s(),]+)", re.I)
_ORDER = re.compile(r"\bORDER BY\s+(.*?)(?=\s+LIMIT\b|\s+OFFSET\b|$)", re.I | re.S)
_WHERE = re.compile(r"(?is)\bWHERE\b(.*?)(?=\b(?:ORDER BY|GROUP BY|LIMIT|RETURNING|FOR)\b|$)")
_NAME = re.compile(r"""(?<![\w:%])[A-Za-z_]\w*+(?!["`]?[.(])""")
_KEYWORD = re.compile(r"\b(and|or|not|in|is|null|i?like|between|escape|true|false)\b")
_LITERALS = re.compile(r"'[^']*'|\b\d+\b")


def _unquoted(name: str) -> str:
    return name.strip().rpartition(".")[2].strip('"`[]')


class Statements:
    """Those of one request, or of a test between its requests."""

    def __init__(self) -> None:
        self.total = 0  # With savepoints and the like, as Django counts.
        self.queries = Counter[str]()  # By their shape.
        self.rows = Counter[tuple[str, str]]()  # By verb and table.
        self.written = defaultdict[tuple[str, str], list[Any]](list)  # By table and column.

    @property
    def orders(self) -> set[str]:
        return {order for shape in self.queries for order in _ORDER.findall(shape)}

    def conditions_lost_in(self, later: "Statements") -> Iterator[tuple[str, str]]:
        """Tables and columns. Only a statement that has given way to one like it is judged."""
        gone, come = self.queries - later.queries, later.queries - self.queries
        for old in gone:
            alike = [new for new in come if _aim(new) == _aim(old)]
            where = _WHERE.search(old)
            if len(alike) == 1 and where and "SELECT" not in where[1].upper():
                rest = _SOURCE.split(alike[0], 1)[-1] if _READ.match(old) else alike[0]
                if _names(" ".join(_WHERE.findall(alike[0]))) < _names(where[1]):
                    yield from ((table_of(old), n) for n in sorted(_names(where[1]) - _names(rest)))

    def add(self, sql: str, write: dict[str, Any] | None) -> None:
        self.total += not sql.upper().startswith(("BEGIN", "PRAGMA"))
        match = _WRITE.match(sql)
        if match or _READ.match(sql):
            self.queries[_LITERALS.sub("?", sql)] += 1
        if not (match and write):
            return
        verb, table, rows = match[1].lower(), _unquoted(match[2]), write["rows"]
        if verb in ("insert", "replace"):
            verb, rows = "insert", max(rows, self._add_inserted(sql, table, write["values"]))
        elif verb == "update":
            self._add_updated(sql, table, write["values"])
        self.rows[verb, table] += max(rows, 0)

    def _add_inserted(self, sql: str, table: str, sets: list[Any]) -> int:
        """Returns how many rows it names, since SQLite does not count those that it returns."""
        listed = _COLUMNS.search(sql)
        columns = list(map(_unquoted, listed[1].split(","))) if listed else []
        rows = 0
        for values in sets:
            if isinstance(values, dict):
                values = [values[a or b] for a, b in re.findall(_PLACEHOLDER, sql) if a or b]
            if columns and values and len(values) % len(columns) == 0:
                rows += len(values) // len(columns)
                for index, value in enumerate(values):
                    self.written[table, columns[index % len(columns)]].append(value)
        return rows if "RETURNING" in sql.upper() else 0

    def _add_updated(self, sql: str, table: str, sets: list[Any]) -> None:
        for match in _ASSIGNMENT.finditer(re.split(r"(?i)\b(?:WHERE|CASE)\b", sql)[0]):
            place = match[2] or match[3] or len(re.findall(_PLACEHOLDER, sql[: match.start()]))
            for values in sets:
                with contextlib.suppress(LookupError, TypeError):
                    self.written[table, match[1]].append(values[place])


def _aim(sql: str) -> tuple[str, str]:
    return sql[:6].upper(), table_of(sql)


def _names(sql: str) -> set[str]:
    """Those of columns, and not of tables, functions or parameters."""
    return set(_NAME.findall(_KEYWORD.sub("", re.sub(_PLACEHOLDER, "?", sql).lower())))


def table_of(sql: str) -> str:
    match = _WRITE.match(sql) or _SOURCE.search(sql)
    return _unquoted(match[match.lastindex or 0]) if match else ""
