"""A bound, an index or a term that is off: by one, by a variable, or for want of a slice."""

import ast

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import SUM, Mutations, binding
from greenloop.source.syntax import last_name

_PLAIN = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.BinOp)


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source = scope.source
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub(), left=kept, right=ast.Constant(value=1)):
            yield source.replace(node, source.code(kept), 1.9, binding(kept))
        case ast.BinOp(op=ast.Add(), left=ast.Constant(value=1), right=kept):
            yield source.replace(node, source.code(kept), 2.2, binding(kept))
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper, step=None), ctx=ast.Load()):
            base = source.operand(node.value)
            if lower and not upper:
                yield source.replace(node, f"{base}[:{source.code(lower)}]", 3.2)
            elif upper and not lower:
                yield source.replace(node, f"{base}[{source.code(upper)}:]", 3.2)
    if isinstance(node, _PLAIN) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        yield from _shifted(node, scope)
        if isinstance(node, ast.Name | ast.Attribute):
            yield from _sliced(node, scope)


def _shift_cost(node: ast.expr, parent: ast.AST) -> float | None:
    """A value is likeliest to be off by one where it is a bound or an index."""
    match parent:
        case ast.Call(func=ast.Name(id="range")) if node is not parent.func:
            return 2.2
        case ast.Slice():
            return 2.4
        case ast.Subscript() if node is parent.slice:
            return 2.8
        case ast.Call() if node in parent.args and last_name(parent.func) != "isinstance":
            return 4
        case ast.Return() | ast.Assign() | ast.AugAssign() | ast.keyword():
            return 4.4
    return None


def _shifted(node: ast.expr, scope: Scope) -> Mutations:
    source = scope.source
    cost, code = _shift_cost(node, source.parents[node]), source.operand(node, SUM)
    has_offset = binding(node) == SUM and isinstance(getattr(node, "right", None), ast.Constant)
    if cost is None or has_offset:
        return
    terms = {"1": cost}
    if isinstance(node, ast.Name | ast.BinOp):
        others = [name for name in scope.variables(node) if name != code][:7]
        terms |= {name: cost + 2.4 + 0.1 * rank for rank, name in enumerate(others)}
    for term, price in terms.items():
        for sign in "-+":
            yield source.replace(node, f"{code} {sign} {term}", price, SUM)


def _sliced(node: ast.expr, scope: Scope) -> Mutations:
    source = scope.source
    match source.parents[node]:
        case ast.For(iter=taken) | ast.comprehension(iter=taken) if taken is node:
            cost = 3.8
        case ast.Call(args=arguments) if node in arguments:
            cost = 5.6
        case _:
            return
    yield source.replace(node, f"{source.code(node)}[1:]", cost)
    yield source.replace(node, f"{source.code(node)}[:-1]", cost + 0.3)
