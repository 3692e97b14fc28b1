"""A bound, an index or a term that is off: by one, by a variable, or for want of a slice."""

import ast

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import POWER, SUM, Mutations, binding
from greenloop.source.syntax import last_name

_PLAIN = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.BinOp)


def mutate(node: ast.AST, scope: Scope, codebase: Codebase) -> Mutations:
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
                yield source.replace(node, f"{base}[{source.code(lower)}:-1]", 4.5)
            elif upper and not lower:
                yield source.replace(node, f"{base}[{source.code(upper)}:]", 3.2)
                yield source.replace(node, f"{base}[1:{source.code(upper)}]", 4.5)
            yield source.replace(node, base, 4.5)
    if isinstance(node, _PLAIN) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        if scope.kind(node) in ("number", ""):
            yield from _shifted(node, scope)
        if scope.kind(node) in ("list", "text", "") and isinstance(node, ast.Name | ast.Attribute):
            yield from _sliced(node, scope)


def _role(node: ast.expr, scope: Scope) -> float | None:
    """What it costs to suppose that the value here is off by one."""
    parents = scope.source.parents
    parent, unsure = parents[node], 0 if scope.kind(node) == "number" else 1.2
    match parent:
        case ast.Call(func=ast.Name(id="range")) if node is not parent.func:
            return 2.2
        case ast.Slice():
            return 2.4
        case ast.Subscript() if node is parent.slice:
            return 2.5 + unsure / 2
        case ast.Tuple() if getattr(parents[parent], "slice", None) is parent:
            return 2.7 + unsure / 2
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            others = [parent.left, *parent.comparators]
            return None if any(isinstance(e, ast.Constant) for e in others) else 3.2 + unsure
        case ast.Call() if node in parent.args and last_name(parent.func) != "isinstance":
            return 3.2 + unsure
        case ast.Return() | ast.Assign() | ast.AugAssign() | ast.keyword() | ast.Yield():
            return 3.2 + 1.5 * unsure
        case ast.BinOp(op=ast.Mult() | ast.Div() | ast.FloorDiv() | ast.Mod() | ast.Pow()):
            return 3.6 + unsure
    return None


def _shifted(node: ast.expr, scope: Scope) -> Mutations:
    source, cost = scope.source, _role(node, scope)
    parent, code = source.parents[node], source.operand(node, SUM)
    has_offset = binding(node) == SUM and isinstance(getattr(node, "right", None), ast.Constant)
    if isinstance(node, ast.Name) and isinstance(parent, ast.BinOp) and binding(parent) == SUM:
        yield source.replace(node, f"{code} ** 2", 5.6, POWER)
    if has_offset:
        return
    orderings = ast.Lt | ast.Gt | ast.LtE | ast.GtE
    if isinstance(parent, ast.Compare) and isinstance(parent.ops[0], orderings):
        # The other direction is what `<=` for `<` does, and that says it better.
        up = isinstance(parent.ops[0], ast.LtE | ast.Gt)
        if node is parent.comparators[0] and not isinstance(parent.left, ast.Constant):
            yield source.replace(node, f"{code} {'+' if up else '-'} 1", 4.2, SUM)
    if cost is None:
        return
    for sign in "-+":
        yield source.replace(node, f"{code} {sign} 1", cost, SUM)
    others = [name for name in scope.nearest(node, ("number", ""), 7) if name != code]
    for rank, name in enumerate(others if isinstance(node, ast.Name | ast.BinOp) else ()):
        price = cost + 2 + 0.1 * rank + (0 if scope.kind_of(name) == "number" else 0.8)
        for sign in "-+":
            yield source.replace(node, f"{code} {sign} {name}", price, SUM)


def _sliced(node: ast.expr, scope: Scope) -> Mutations:
    source = scope.source
    match source.parents[node]:
        case ast.For(iter=taken) | ast.comprehension(iter=taken) if taken is node:
            cost = 3.8
        case ast.Call(args=arguments, func=callee) if node in arguments:
            if last_name(callee) in ("isinstance", "len", "range", "getattr", "hasattr"):
                return
            cost = 4.2 if scope.kind(node) or last_name(callee) in _own_names(scope) else 5.6
        case _:
            return
    code = source.code(node)
    yield source.replace(node, f"{code}[1:]", cost)
    yield source.replace(node, f"{code}[:-1]", cost + 0.3)
    yield source.replace(node, f"{code}[::-1]", cost + 1.5)
    for name in scope.nearest(node, ("number", ""), 4):
        if name != code:
            yield source.replace(node, f"{code}[{name}:]", cost + 1.5)
            yield source.replace(node, f"{code}[:{name}]", cost + 1.8)


def _own_names(scope: Scope) -> list[str]:
    return [function.name for function in scope.functions]
