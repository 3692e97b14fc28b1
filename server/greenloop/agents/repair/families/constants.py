"""The wrong constant. New values come from the code around it, never from a test."""

import ast
from dataclasses import replace

from greenloop.agents.repair.families.operators import boundary
from greenloop.agents.repair.scope import Scope, likeness
from greenloop.agents.repair.source import ATOM, SIGN, Mutation, Mutations
from greenloop.source.syntax import FORMATTED_STRINGS

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source, parent = scope.source, scope.source.parents[node]
    match node:
        case ast.Constant(value=bool(value)) if not isinstance(parent, ast.While | ast.If):
            yield source.replace(node, str(not value), 1.4)
        case ast.Constant(value=False) if isinstance(parent, ast.While):
            yield source.replace(node, "True", 1.4)
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            yield from _number(node, number, scope)
        case ast.Constant(value=str(text)) if not isinstance(scope.statement, ast.Raise):
            yield from _text(node, text, scope)
        case ast.List(elts=[only], ctx=ast.Load()) if not isinstance(only, ast.Constant):
            yield source.replace(node, f"list({source.code(only)})", 4)


def _number(node: ast.Constant, value: float, scope: Scope) -> Mutations:
    source = scope.source
    parent, written = source.parents[node], source.code(node)
    signed = isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.USub)
    whole: ast.expr = parent if signed and isinstance(parent, ast.expr) else node
    value, parent = -value if signed else value, source.parents[whole]

    def becoming(new: float, cost: float) -> Mutation:
        text = hex(int(new)) if written.startswith("0x") else repr(round(new, 12))
        price = cost + 0.8 if new < 0 <= value else cost
        return source.replace(whole, text, price, SIGN if new < 0 else ATOM)

    is_round = value >= 100 and value % 100 == 0  # Nobody who wrote 1000 meant 1001.
    steps = (-1,) if is_round else (-1, 1)
    for step in steps:
        mutation = becoming(value + step, 5 if value % 1 else 1.6)
        match parent:
            case ast.Compare(ops=[order]) if isinstance(order, _ORDERINGS):
                up = (step > 0) == (whole is not parent.left)
                mutation = replace(mutation, effect=boundary(source, parent.left, up))
            case ast.BinOp(op=ast.Add() | ast.Sub()) if value + step <= 0 and whole is parent.right:
                continue  # `n + 0` is better written `n`, and `n + -1` as `n - 1`.
        yield mutation
    if value > 0 and not isinstance(parent, ast.BinOp):
        yield becoming(-value, 2.2)
    constants = (each.value for each in scope.nodes if isinstance(each, ast.Constant))
    others = {n for n in constants if isinstance(n, int | float) and not isinstance(n, bool)}
    for other in sorted(others - {value}, key=lambda other: abs(other - value))[:4]:
        yield becoming(other, 4.5)


def _text(node: ast.Constant, value: str, scope: Scope) -> Mutations:
    source = scope.source
    others = {
        each.value: source.code(each)
        for each in scope.nodes
        if isinstance(each, ast.Constant) and isinstance(each.value, str)
        if each.value != value and len(each.value) < 30
        if not isinstance(source.parents[each], (*FORMATTED_STRINGS, ast.Expr))
    }
    if len(value) < 30:
        for other in sorted(others, key=lambda other: -likeness(value, other))[:4]:
            yield source.replace(node, others[other], 5 - 2 * likeness(value, other))
