"""Puts probes into a module's tree. Each keeps the place of the code that it stands before."""

from __future__ import annotations

import ast
import zlib
from collections.abc import Iterator
from typing import Any

from greenloop_probe.probes import NAME

_BLOCKS = ("body", "orelse", "finalbody")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def probe_functions(module: Any, path: str) -> None:
    """A function within another counts as the outer one, as it does in the server's outline."""

    def visit(node: Any, prefix: str, outer: str) -> None:
        for name in (*_BLOCKS, "handlers", "cases"):
            for child in getattr(node, name, ()):
                if isinstance(child, _FUNCTIONS):
                    key = outer or prefix + child.name
                    visit(child, prefix, key)
                    _begin_with(child.body, key)
                elif isinstance(child, ast.ClassDef):
                    visit(child, f"{prefix}{child.name}.", outer)
                elif hasattr(child, "body") or hasattr(child, "cases"):
                    visit(child, prefix, outer)

    visit(module, f"{path}::", "")
    if module.body:
        _begin_with(module.body, f"{path}::<module>")


def probe_lines(module: Any, path: str, lines: set[int]) -> None:
    for node in list(ast.walk(module)):
        if isinstance(node, ast.Lambda):
            if node.lineno in lines:  # Lambdas may share a line, so their code tells them apart.
                key = f"{path}\t{node.lineno}:<lambda>:{zlib.crc32(ast.dump(node).encode())}"
                at = _place(node.body)
                pair = ast.Tuple([_lookup(key, at), node.body], ast.Load(), **at)
                node.body = ast.Subscript(pair, ast.Constant(1, **at), ast.Load(), **at)
            continue
        for name in _BLOCKS:
            block = getattr(node, name, None)
            if isinstance(block, list) and block:
                first = _entries(node, lines) if name == "body" else []
                setattr(node, name, _probed_block(block, first, path, lines))


def probe_calls(module: Any, functions: dict[int, str]) -> None:
    """The functions at these lines tell of their arguments and their results."""
    for node in list(ast.walk(module)):
        if isinstance(node, _FUNCTIONS) and node.lineno in functions:
            own = list(_own_nodes(node))
            if not any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in own):
                node.body.append(last := ast.Return(None, **_place(node.body[-1])))
                for each in (each for each in (*own, last) if isinstance(each, ast.Return)):
                    each.value = _telling("returned", each, each.value or ast.Constant(None))
            arguments = ast.Call(ast.Name("locals", ast.Load()), [], [])
            entry = _telling("entered", node, ast.Constant(functions[node.lineno]), arguments)
            node.body.insert(_must_come_first(node.body[0], 0), ast.Expr(entry, **_place(node)))
    ast.fix_missing_locations(module)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*_FUNCTIONS, ast.Lambda, ast.ClassDef)):
            yield child
            yield from _own_nodes(child)


def _telling(what: str, beside: Any, *values: ast.expr) -> ast.expr:
    method = ast.Attribute(ast.Name(NAME, ast.Load()), what, ast.Load())
    return ast.Call(method, list(values), [], **_place(beside))


def _begin_with(block: list[Any], key: str) -> None:
    index = 0
    while index < len(block) and _must_come_first(block[index], index):
        index += 1
    block.insert(index, _probe(key, block[min(index, len(block) - 1)]))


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
        probed += [_probe(f"{path}\t{what}", statement) for what in waiting]
        probed.append(statement)
        waiting = []
    return probed + [_probe(f"{path}\t{what}", block[-1]) for what in waiting]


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
    last = max(first, _first_line(inner[0]) - 1) if inner else node.end_lineno or first
    return [*sorted(lines.intersection(range(first, last + 1)))[:1]]


def _probe(key: str, beside: Any) -> ast.stmt:
    at = _place(beside)
    return ast.Expr(_lookup(key, at), **at)


def _lookup(key: str, at: dict[str, Any]) -> ast.expr:
    hits = ast.Name(NAME, ast.Load(), **at)
    return ast.Subscript(hits, ast.Constant(key, **at), ast.Load(), **at)


def _place(node: Any) -> dict[str, Any]:
    line = _first_line(node)
    return {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
