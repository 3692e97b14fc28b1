"""Finds where the project defines a name, imports it and uses it."""

import ast
import re
from collections.abc import Iterator

from greenloop.source.imports import imports_in
from greenloop.source.syntax import FunctionNode, parse_or_empty

_MOST_OF_A_GOAL = 40


def definitions_of(name: str, source: str) -> list[int]:
    """The lines that define it as a function, a class, an attribute or a variable of the module."""
    defined = _defined(parse_or_empty(source)) if name in source else ()
    return sorted(line for each, line in defined if each == name)


def _defined(node: ast.AST, is_in_a_function: bool = False) -> Iterator[tuple[str, int]]:
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield child.name, child.lineno
            case ast.Name(ctx=ast.Store()) if not is_in_a_function:
                yield child.id, child.lineno
            case ast.Attribute(ctx=ast.Store(), value=ast.Name(id="self")):
                yield child.attr, child.lineno
        yield from _defined(child, is_in_a_function or isinstance(child, FunctionNode))


def imported_as(name: str, source: str) -> list[str]:
    """The dotted names that this file's absolute imports bind to the name."""
    imports = imports_in(parse_or_empty(source)) if name in source else []
    return [each.origin for each in imports if each.name == name and not each.level]


def identifiers_in(goal: str) -> list[str]:
    """The words that may name code. Those that are spelled like code come first."""
    words = dict.fromkeys(re.findall(r"[^\W\d]\w{2,}", goal))
    ranked = sorted(words, key=lambda word: "_" not in word and word[1:].islower())
    return ranked[:_MOST_OF_A_GOAL]
