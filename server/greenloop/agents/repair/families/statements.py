"""A statement that is missing, or of the wrong kind."""

import ast

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutations
from greenloop.source.syntax import FunctionNode, without_docstring
from greenloop.workspace.text import usual_indent

_EMPTY_RESULTS = ("None", "0", '""', "[]", "False")
_ADDERS = {"[]": "append", "set()": "add"}


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source, function = scope.source, scope.function
    if not isinstance(node, ast.stmt) or function is None:
        return
    match node:
        case ast.Break():
            yield source.replace(node, "continue", 1.8)
        case ast.Continue():
            yield source.replace(node, "break", 1.8)
        case ast.Expr(value=value) if not isinstance(value, ast.Yield | ast.YieldFrom):
            yield from _discarded(node, value, scope)
    indent = source.indent(node)
    if indent is None or source.code(node).startswith("elif") or isinstance(node, FunctionNode):
        return
    block, after = source.block(node), (node.end_lineno or node.lineno) + 1
    leaves = isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue)
    if node is function.body[-1] and not leaves:
        for rank, name in enumerate(scope.variables(node)[:3]):
            yield source.insert(after, indent, [f"return {name}"], 3.6 + 0.3 * rank)
        for target in getattr(node, "targets", ())[:1]:
            yield source.insert(after, indent, [f"return {source.code(target)}"], 3.2)
    if node in without_docstring(function)[:1]:
        yield from _guards(node, indent, scope)
    yield from _updates(node.lineno, indent, scope, 4.8 if node is block[0] or leaves else 5.2)
    if node is block[-1] and not leaves:
        yield from _updates(after, indent, scope, 4.8)


def _discarded(node: ast.Expr, value: ast.expr, scope: Scope) -> Mutations:
    """A value that is worked out and then dropped."""
    source, code = scope.source, scope.source.code(node)
    if node is source.block(node)[-1] and not scope.loops:  # Elsewhere it would skip the rest.
        ends = scope.function and scope.function.end_lineno == node.end_lineno
        yield source.replace(node, f"return {code}", 2.2 if ends else 3.2)
    match value:
        case ast.Call(func=ast.Name(id=name)) if name.endswith(("Error", "Exception")):
            yield source.replace(node, f"raise {code}", 1.5)
        case (
            ast.Call(func=ast.Attribute(value=ast.Name(id=name)))
            | ast.Call(args=[ast.Name(id=name), *_])
        ) if name in scope.variables(node):
            yield source.replace(node, f"{name} = {code}", 4)
        case ast.Compare(ops=[ast.Eq()], left=left, comparators=[right]):
            yield source.replace(node, f"{source.code(left)} = {source.code(right)}", 1.2)
        case ast.Attribute():
            yield source.replace(node, f"{code}()", 1.5)


def _guards(node: ast.stmt, indent: str, scope: Scope) -> Mutations:
    """An early return for an argument that is `None` or empty."""
    source, deeper = scope.source, usual_indent(scope.source.text)
    for rank, name in enumerate(scope.parameters[:3]):
        for order, result in enumerate(_EMPTY_RESULTS):
            for extra, test in enumerate((f"not {name}", f"{name} is None")):
                code = [f"if {test}:", f"{deeper}return {result}"]
                cost = 4.8 + 0.3 * (rank + order) + 0.1 * extra
                yield source.insert(node.lineno, indent, code, cost)


def _updates(line: int, indent: str, scope: Scope, cost: float) -> Mutations:
    """A forgotten addition to a collection that starts empty, or to a counter that starts at 0."""
    source, variables = scope.source, scope.variables(scope.statement)
    for node in scope.nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in variables:
                if adder := _ADDERS.get(source.code(value)):
                    for rank, item in enumerate([each for each in variables if each != name][:4]):
                        code = f"{name}.{adder}({item})"
                        yield source.insert(line, indent, [code], cost + 0.4 + 0.2 * rank)
                elif scope.loops and source.code(value) == "0":
                    yield source.insert(line, indent, [f"{name} += 1"], cost)
