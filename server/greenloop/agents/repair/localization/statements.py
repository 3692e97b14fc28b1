"""A Python file as statements: which lines each has, what governs it, and what it names."""

import ast
import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from greenloop.source.syntax import FunctionNode, first_line, inner_statements, parse


class Variable(NamedTuple):
    name: str
    function: "Statement | None" = None  # None for an attribute, or outside any function


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one."""

    node: ast.AST
    line: int
    last: int
    parent: "Statement | None"
    function: "Statement | None"  # the innermost one that it is in
    parts: list[ast.AST] = field(default_factory=list)  # its expressions, without its blocks

    @property
    def name(self) -> str:
        return str(getattr(self.node, "name", None) or "")

    @property
    def defines_function(self) -> bool:
        return isinstance(self.node, FunctionNode)

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for part in self.parts for node in ast.walk(part)]

    @functools.cached_property
    def reads(self) -> set[Variable]:
        return self._variables(ast.Load)

    @functools.cached_property
    def sets(self) -> set[Variable]:
        return self._variables(ast.Store)

    def _variables(self, context: type[ast.expr_context]) -> set[Variable]:
        return {
            Variable(node.id, self.function) if isinstance(node, ast.Name) else Variable(node.attr)
            for node in self.nodes
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, context)
        }


def names(variables: set[Variable]) -> set[str]:
    return {each.name for each in variables}


def statements(source: str) -> dict[int, Statement]:
    """By each of their lines."""
    found: dict[int, Statement] = {}

    def visit(node: ast.AST, parent: Statement | None, function: Statement | None) -> None:
        blocks = inner_statements(node)
        inside = set(blocks)
        parts = [child for child in ast.iter_child_nodes(node) if child not in inside]
        if isinstance(node, ast.match_case):
            line = node.pattern.lineno
        else:
            line = first_line(node) if isinstance(node, ast.stmt) else getattr(node, "lineno", 1)
        statement = Statement(node, line, line, parent, function, parts)
        own = parts if blocks else [node]
        ends = [getattr(each, "end_lineno", line) for each in own]
        ends += [each.context_expr.end_lineno for each in getattr(node, "items", ())]
        ends += [node.body[0].lineno - 1] if isinstance(node, FunctionNode) else []
        statement.last = max([getattr(node, "lineno", line), *ends])
        for number in range(line, statement.last + 1):
            found.setdefault(number, statement)
        for child in blocks:
            visit(child, statement, statement if statement.defines_function else function)

    for node in (parse(source) or ast.Module([], [])).body:
        visit(node, None, None)
    return found
