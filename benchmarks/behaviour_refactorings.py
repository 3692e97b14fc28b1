"""Mechanical rewrites of one function, none of which changes what it does."""

import ast
import copy
import textwrap
from collections.abc import Callable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef


def rename_locals(function: Function) -> None:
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


def invert_conditions(function: Function) -> None:
    for node in list(ast.walk(function)):
        if isinstance(node, ast.If | ast.IfExp):
            node.test = ast.UnaryOp(ast.Not(), node.test)
            node.body, node.orelse = node.orelse or [ast.Pass()], node.body


def name_results(function: Function) -> None:
    class Namer(ast.NodeTransformer):
        def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
            value = ast.unparse(node.value) if node.value else "None"
            return (
                ast.parse(f"outcome_ = ({value})\nreturn outcome_").body if node.value else [node]
            )

    Namer().visit(function)


def name_conditions(function: Function) -> None:
    class Namer(ast.NodeTransformer):
        def visit_If(self, node: ast.If) -> list[ast.stmt]:
            self.generic_visit(node)
            (naming,) = ast.parse(f"applies_ = ({ast.unparse(node.test)})").body
            node.test = ast.Name("applies_")
            return [naming, node]

    Namer().visit(function)


def split_conjunctions(function: Function) -> None:
    for node in list(ast.walk(function)):
        match node:
            case ast.If(ast.BoolOp(ast.And(), [first, *rest]), body, []):
                inner = ast.BoolOp(ast.And(), rest) if rest[1:] else rest[0]
                node.test, node.body = first, [ast.If(inner, body, [])]


REWRITES: tuple[Callable[[Function], None], ...] = (
    rename_locals,
    invert_conditions,
    name_results,
    name_conditions,
    split_conjunctions,
)


def refactorings(source: str, line: int | None = None) -> Iterator[tuple[str, str]]:
    """Of the function nearest to the line, or else of each. Each has a name and the new source."""
    functions = list(_functions(ast.parse(source)))
    if line is not None:
        functions = [min(functions, key=lambda f: max(f.lineno - line, line - f.end_lineno))]
    lines = source.split("\n")
    for function in functions:
        for rewrite in REWRITES:
            rewritten = copy.deepcopy(function)
            rewrite(rewritten)
            if ast.unparse(rewritten) != ast.unparse(function):
                first, text = _statements(rewritten, function)
                edited = [*lines[: first - 1], text, *lines[function.end_lineno :]]
                yield f"{function.name}-{rewrite.__name__}", "\n".join(edited)


def _statements(rewritten: Function, function: Function) -> tuple[int, str]:
    """Where the body starts after its docstring, and its new text from there."""
    skipped = int(ast.get_docstring(function) is not None)
    first = function.body[skipped]
    line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
    text = "\n".join(map(ast.unparse, rewritten.body[skipped:]))
    return line, textwrap.indent(text, " " * first.col_offset)


def _functions(scope: ast.AST) -> Iterator[Function]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, Function):
            yield node
        else:
            yield from _functions(node)
