"""A statement that is missing, of the wrong kind, or at the wrong depth."""

import ast

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.scope import Kind, Scope
from greenloop.agents.repair.source import Mutation, Mutations
from greenloop.source.syntax import FunctionNode

_EMPTY: dict[Kind, str] = {"number": "0", "text": '""', "list": "[]", "dict": "{}", "bool": "False"}
_ADDERS: dict[Kind, str] = {"list": "append", "set": "add"}


def mutate(node: ast.AST, scope: Scope, codebase: Codebase) -> Mutations:
    source, function = scope.source, scope.function
    if not isinstance(node, ast.stmt) or function is None:
        return
    match node:
        case ast.Break():
            yield source.replace(node, "continue", 1.8)
        case ast.Continue():
            yield source.replace(node, "break", 1.8)
        case ast.Expr(value=ast.Yield(value=ast.expr() as value) as whole):
            yield source.replace(whole, f"yield from {source.code(value)}", 3.8)
        case ast.Expr(value=ast.YieldFrom(value=value) as whole):
            yield source.replace(whole, f"yield {source.code(value)}", 3.8)
        case ast.Expr(value=value) if not isinstance(value, ast.Yield):
            yield from _discarded(node, value, scope)
    indent = source.indent(node)
    if indent is None or source.code(node).startswith("elif") or isinstance(node, FunctionNode):
        return
    block, after = source.block(node), (node.end_lineno or node.lineno) + 1
    leaves = isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue)
    if node is function.body[-1] and not leaves:
        for rank, name in enumerate(scope.nearest(node, (*_EMPTY, "set", ""), 3)):
            yield source.insert(after, indent, [f"return {name}"], 3.6 + 0.3 * rank)
        for target in getattr(node, "targets", ())[:1]:
            yield source.insert(after, indent, [f"return {source.code(target)}"], 3.2)
    if node in function.body[: 1 + (ast.get_docstring(function) is not None)]:
        yield from _guards(node, indent, scope, function)
    yield from _updates(node.lineno, indent, scope, 0 if node is block[0] or leaves else 0.4)
    if node is block[-1] and not leaves:
        yield from _updates(after, indent, scope, 0)
    parent = source.parents[node]
    if node is block[-1] and len(block) > 1 and isinstance(parent, ast.For | ast.While | ast.If):
        outer, ends_parent = source.indent(parent), node.end_lineno == parent.end_lineno
        if outer is not None and ends_parent and node.lineno == node.end_lineno:
            start = source.offsets[node.lineno - 1]
            splice = source.splice(start, start + len(indent), outer)
            yield Mutation((splice,), node.lineno, "indent one level less", 3.4)


def _discarded(node: ast.Expr, value: ast.expr, scope: Scope) -> Mutations:
    """A value that is worked out and then dropped."""
    source, code = scope.source, scope.source.code(node)
    if node is source.block(node)[-1] and not scope.loops:  # or it would cut the rest off
        ends = scope.function and scope.function.end_lineno == node.end_lineno
        yield source.replace(node, f"return {code}", 2.2 if ends else 3.2)
    match value:
        case ast.Call(func=ast.Name(id=name)) if name.endswith(("Error", "Exception")):
            yield source.replace(node, f"raise {code}", 1.5)
        case ast.Call(func=ast.Attribute(value=receiver, attr="update" | "extend"), args=[new]):
            yield source.replace(node, f"{source.code(receiver)} = {source.code(new)}", 5.2)
        case (
            ast.Call(func=ast.Attribute(value=ast.Name(id=name)))
            | ast.Call(args=[ast.Name(id=name), *_])
        ) if name in scope.variables(node):
            yield source.replace(node, f"{name} = {code}", 4)
        case ast.Compare(ops=[ast.Eq()], left=left, comparators=[right]):
            yield source.replace(node, f"{source.code(left)} = {source.code(right)}", 1.2)
        case ast.Attribute():
            yield source.replace(node, f"{code}()", 1.5)


def _guards(node: ast.stmt, indent: str, scope: Scope, function: FunctionNode) -> Mutations:
    """An early answer for an argument that is `None` or empty."""
    source = scope.source
    returned = [scope.kind(n.value) for n in ast.walk(function) if isinstance(n, ast.Return)]
    empties = [_EMPTY[kind] for kind in returned if kind in _EMPTY]
    for rank, name in enumerate(scope.parameters[:3]):
        for order, answer in enumerate(dict.fromkeys([*empties, "None", "0", '""', "[]"])):
            for extra, test in enumerate((f"not {name}", f"{name} is None")):
                code = [f"if {test}:", f"{source.step}return {answer}"]
                cost = 4.8 + 0.3 * (rank + order) + 0.1 * extra
                yield source.insert(node.lineno, indent, code, cost)


def _updates(line: int, indent: str, scope: Scope, extra: float) -> Mutations:
    """Bookkeeping that was forgotten: adding to a collection, or moving a variable on."""
    source, node = scope.source, scope.statement
    variables = scope.variables(node)
    for holder in scope.nearest(node, tuple(_ADDERS), 3):
        adder = _ADDERS[scope.kind_of(holder)]
        for rank, name in enumerate([name for name in variables if name != holder][:4]):
            cost = 5.2 + extra + 0.2 * rank
            yield source.insert(line, indent, [f"{holder}.{adder}({name})"], cost)
    if not scope.loops:
        return
    inside = [each for each in ast.walk(scope.loops[0]) if isinstance(each, ast.Name)]
    moved = {each.id for each in inside if isinstance(each.ctx, ast.Store)}
    stuck = [n for n in variables if n not in moved and any(each.id == n for each in inside)]
    for name in [name for name in stuck if name not in scope.parameters][:3]:
        if scope.kind_of(name) == "number":
            yield source.insert(line, indent, [f"{name} += 1"], 4.8 + extra)
        for other in [each for each in variables if each in moved][:3]:
            yield source.insert(line, indent, [f"{name} = {other}"], 5.4 + extra)
