"""Where a Python file's functions are."""

import ast
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from greenloop.workspace.syntax import parse

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, slots=True)
class Function:
    """A function that is not inside another. Its lines include its decorators."""

    name: str
    classes: tuple[str, ...]
    first: int
    last: int
    body: int  # the first line after its docstring

    @property
    def qualified(self) -> str:
        return ".".join((*self.classes, self.name))


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def function_nodes(
    node: ast.AST | None, classes: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], FunctionNode]]:
    if node is None:  # The source does not parse.
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FunctionNode):
            yield classes, child
        elif isinstance(child, ast.ClassDef):
            yield from function_nodes(child, (*classes, child.name))
        elif not isinstance(child, ast.expr):
            yield from function_nodes(child, classes)


def without_docstring(node: FunctionNode | ast.ClassDef | ast.Module) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node, clean=False) is not None else node.body


@functools.lru_cache(maxsize=512)
def cached_per_file(work: Callable[..., Any], path: str) -> Callable[..., Any]:
    """Remembers a few versions of each file, so that saving one again and again costs no memory."""
    return functools.lru_cache(maxsize=4 if path else 32)(work)


def functions(source: str, path: str = "") -> tuple[Function, ...] | None:
    """None if the source does not parse."""
    found: tuple[Function, ...] | None = cached_per_file(_functions, path)(source)
    return found


def _functions(source: str) -> tuple[Function, ...] | None:
    tree = parse(source)
    if tree is None:
        return None
    return tuple(
        Function(
            node.name,
            classes,
            first_line(node),
            node.end_lineno or node.lineno,
            first_line((without_docstring(node) or node.body)[0]),
        )
        for classes, node in function_nodes(tree)
    )


def keys_of(path: str, qualified: str) -> tuple[str, str]:
    """The names under which the probe may report a function: old Pythons give no classes."""
    return f"{path}::{qualified}", f"{path}::{qualified.rpartition('.')[2]}"
