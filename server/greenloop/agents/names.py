"""Finds where the project defines a name, imports it and uses it."""

import ast
import re
from collections.abc import Iterator

from greenloop.source.syntax import parse

_MOST_OF_A_GOAL = 40


def definitions_of(name: str, source: str) -> list[int]:
    """The lines that define it as a function, a class, an attribute or a variable of the module."""
    tree = parse(source) if name in source else None
    return sorted(line for each, line in _defined(tree) if each == name) if tree else []


def _defined(node: ast.AST, is_in_a_function: bool = False) -> Iterator[tuple[str, int]]:
    for child in ast.iter_child_nodes(node):
        is_a_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield child.name, child.lineno
            case ast.Name(ctx=ast.Store()) if not is_in_a_function:
                yield child.id, child.lineno
            case ast.Attribute(ctx=ast.Store(), value=ast.Name(id="self")):
                yield child.attr, child.lineno
        yield from _defined(child, is_in_a_function or is_a_function)


def imported_as(name: str, source: str) -> Iterator[str]:
    """The dotted names that this file's absolute imports bind to the name."""
    tree = parse(source) if name in source else None
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if (each.asname or each.name) == name)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            bound = (each for each in node.names if (each.asname or each.name) == name)
            yield from (f"{node.module}.{each.name}" for each in bound)


def identifiers_in(goal: str) -> list[str]:
    """The words that may name code. Those that are spelled like code come first."""
    words = dict.fromkeys(re.findall(r"[^\W\d]\w{2,}", goal))
    ranked = sorted(words, key=lambda word: "_" not in word and word[1:].islower())
    return ranked[:_MOST_OF_A_GOAL]
