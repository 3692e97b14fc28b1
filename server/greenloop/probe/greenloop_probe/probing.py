"""Puts probes into a module's tree. Each keeps the place of the code that it stands before."""

from __future__ import annotations

import ast
import zlib
from typing import Any

from greenloop_probe.probes import NAME

_BLOCKS = ("body", "orelse", "finalbody")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def add_probes(tree: Any, path: str, lines: set[int]) -> Any:
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Lambda):
            if node.lineno in lines:  # Lambdas may share a line, so their code tells them apart.
                call = f"{node.lineno}:<lambda>:{zlib.crc32(ast.dump(node).encode())}"
                pair = ast.Tuple([_probe(path, call), node.body], ast.Load())
                node.body = _at(ast.Subscript(pair, ast.Constant(1), ast.Load()), node.body)
            continue
        for name in _BLOCKS:
            block = getattr(node, name, None)
            if isinstance(block, list) and block:
                first = _entries(node, lines) if name == "body" else []
                setattr(node, name, _probed_block(block, first, path, lines))
    return tree


def _entries(node: Any, lines: set[int]) -> list[object]:
    """What it shows that this body has begun."""
    if isinstance(node, ast.Module):
        return ["1:<module>:"]
    if isinstance(node, _FUNCTIONS):
        return [f"{_first_line(node)}:{node.name}:"] if _first_line(node) in lines else []
    # Nothing can stand before an `except` or a `case`.
    return [] if isinstance(node, ast.stmt) else _header(node, lines)


def _probed_block(block: list[Any], first: list[object], path: str, lines: set[int]) -> list[Any]:
    probed, waiting = [], first
    for index, statement in enumerate(block):
        waiting = waiting + _header(statement, lines)
        if _must_come_first(statement, index):
            probed.append(statement)
            continue
        probed += [_at(ast.Expr(_probe(path, what)), statement) for what in waiting]
        probed.append(statement)
        waiting = []
    return probed + [_at(ast.Expr(_probe(path, what)), block[-1]) for what in waiting]


def _must_come_first(statement: Any, index: int) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    is_a_value = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return index == 0 and is_a_value  # It may be a docstring.


def _first_line(node: Any) -> int:
    parts = (getattr(node, "pattern", node), *getattr(node, "decorator_list", ()))
    return int(min(part.lineno for part in parts))


def _header(node: Any, lines: set[int]) -> list[object]:
    """The first chosen line that belongs to this statement itself, and to none inside it."""
    inner = getattr(node, "body", None) or getattr(node, "cases", None)
    first = _first_line(node)
    last = max(first, _first_line(inner[0]) - 1) if inner else node.end_lineno
    return [*sorted(lines.intersection(range(first, last + 1)))[:1]]


def _probe(path: str, what: object) -> ast.expr:
    return ast.Subscript(ast.Name(NAME, ast.Load()), ast.Constant(f"{path}\t{what}"), ast.Load())


def _at(new: Any, old: Any) -> Any:
    for node in ast.walk(new):
        if not hasattr(node, "lineno"):
            node.lineno = node.end_lineno = _first_line(old)  # type: ignore[attr-defined]
            node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
    return new
