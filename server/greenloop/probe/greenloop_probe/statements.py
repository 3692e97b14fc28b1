"""A file's statements, as the inspector steps through them."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from typing import NamedTuple


class Statement(NamedTuple):
    line: int  # Its first.
    last: int  # With its body.
    written: list[str]  # Names, and dotted paths such as `self.total`.
    read: list[str]
    kind: str  # Such as `Return` or `AsyncWith`.

    def encloses(self, line: int) -> bool:
        return self.line < line <= self.last


def statements_in(file: str) -> dict[int, Statement]:
    """Each line's statement. That of a compound one is its header."""
    linecache.checkcache(file)
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found = {}
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.stmt)):
        inner = [each for each in ast.iter_child_nodes(node) if not _is_a_block(each)]
        written, read = (list(dict.fromkeys(_names(inner, kind))) for kind in (ast.Store, ast.Load))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            written = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        last = node.end_lineno or node.lineno
        statement = Statement(node.lineno, last, written, read, type(node).__name__)
        placed = [each for part in inner for each in ast.walk(part) if isinstance(each, ast.expr)]
        lines = [node.lineno, *(line for e in placed for line in (e.lineno, e.end_lineno) if line)]
        found.update(dict.fromkeys(range(min(lines), max(lines) + 1), statement))
    return found


def _is_a_block(node: ast.AST) -> bool:
    return isinstance(node, (ast.stmt, ast.ExceptHandler)) or type(node).__name__ == "match_case"


def _names(nodes: list[ast.AST], context: type) -> Iterator[str]:
    for node in nodes:
        is_used_so = isinstance(getattr(node, "ctx", None), context)
        if isinstance(node, ast.Subscript) and is_used_so and context is ast.Store:
            yield from _names([node.value], ast.Load)
        elif is_used_so and all(part.isidentifier() for part in ast.unparse(node).split(".")):
            yield ast.unparse(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield from _names([node.func.value, *node.args, *node.keywords], context)
        elif not isinstance(node, ast.comprehension) or context is ast.Load:
            yield from _names(list(ast.iter_child_nodes(node)), context)
