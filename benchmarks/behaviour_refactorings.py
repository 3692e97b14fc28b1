"""Mechanical rewrites of one function, none of which changes what it does."""

import ast
import copy
import textwrap
from collections.abc import Callable, Iterator

from greenloop.source.syntax import FunctionNode, first_line, function_nodes, without_docstring


def rename_locals(function: FunctionNode) -> None:
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    if any(node.id in ("locals", "vars", "eval", "exec") for node in names):
        return
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for node in nodes:  # What is also bound or declared in another way keeps its name.
        own -= {getattr(node, field, None) for field in ("arg", "name", "asname")}
        if isinstance(node, ast.Global | ast.Nonlocal):
            own -= set(node.names)
    for node in names:
        if node.id in own:
            node.id += "_value"


def invert_conditions(function: FunctionNode) -> None:
    for node in list(ast.walk(function)):
        if isinstance(node, ast.If | ast.IfExp):
            node.test = ast.UnaryOp(ast.Not(), node.test)
            node.body, node.orelse = node.orelse or [ast.Pass()], node.body


def name_results(function: FunctionNode) -> None:
    class Namer(ast.NodeTransformer):
        def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
            if node.value is None:
                return [node]
            return ast.parse(f"outcome_ = ({ast.unparse(node.value)})\nreturn outcome_").body

    Namer().visit(function)


def name_conditions(function: FunctionNode) -> None:
    class Namer(ast.NodeTransformer):
        def visit_If(self, node: ast.If) -> list[ast.stmt]:
            self.generic_visit(node)
            (naming,) = ast.parse(f"applies_ = ({ast.unparse(node.test)})").body
            node.test = ast.Name("applies_")
            return [naming, node]

    Namer().visit(function)


def split_conjunctions(function: FunctionNode) -> None:
    for node in list(ast.walk(function)):
        match node:
            case ast.If(ast.BoolOp(ast.And(), [first, *rest]), body, []):
                inner = ast.BoolOp(ast.And(), rest) if rest[1:] else rest[0]
                node.test, node.body = first, [ast.If(inner, body, [])]


REWRITES: tuple[Callable[[FunctionNode], None], ...] = (
    rename_locals,
    invert_conditions,
    name_results,
    name_conditions,
    split_conjunctions,
)


def refactorings(source: str, line: int) -> Iterator[tuple[str, str]]:
    """Of the function nearest to the line. Each has a name and the new source."""
    functions = [node for _, node in function_nodes(ast.parse(source))]
    if not functions:
        return
    function = min(functions, key=lambda each: max(each.lineno - line, line - each.end_lineno))
    lines = source.split("\n")
    for rewrite in REWRITES:
        rewritten = copy.deepcopy(function)
        rewrite(rewritten)
        if ast.unparse(rewritten) != ast.unparse(function):
            first = without_docstring(function)[0]
            body = "\n".join(map(ast.unparse, without_docstring(rewritten)))
            text = textwrap.indent(body, " " * first.col_offset)
            edited = [*lines[: first_line(first) - 1], text, *lines[function.end_lineno :]]
            yield f"{function.name}-{rewrite.__name__}", "\n".join(edited)
