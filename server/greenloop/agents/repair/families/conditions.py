"""A condition that is the wrong way round, or lacks a case."""

import ast
from collections.abc import Iterator

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import AND, COMPARISON, NOT, OR, Mutations

_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source = scope.source
    match node:
        case ast.If() | ast.While() | ast.IfExp() | ast.comprehension():
            for test in node.ifs if isinstance(node, ast.comprehension) else [node.test]:
                yield from _truth(test, scope, 1.6)
                yield from _extended(test, scope)
        case ast.BoolOp():
            for each in node.values:
                yield from _truth(each, scope, 1.9)
        case ast.Compare(
            ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(value=None)]
        ):
            code = source.code(node.left)
            yield source.replace(node, f"not {code}" if isinstance(op, ast.Is) else code, 3, NOT)
        case ast.Return(value=value) | ast.Assign(value=value) | ast.keyword(value=value) if value:
            if isinstance(value, _VALUES):
                yield source.replace(value, f"not {source.code(value)}", 3.8, NOT)
            elif isinstance(value, ast.Compare):
                yield from _extended(value, scope)


def _truth(test: ast.expr, scope: Scope, cost: float) -> Mutations:
    source = scope.source
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=ast.Name() | ast.Attribute() as value):
            yield source.replace(test, f"{source.code(value)} is None", 2.8, COMPARISON)
        case ast.BoolOp():
            yield source.replace(test, f"not {source.operand(test)}", cost + 1.2, NOT)
        case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call() | ast.BinOp():
            yield source.replace(test, f"not {source.code(test)}", cost, NOT)
            if not isinstance(test, ast.Call | ast.BinOp):
                yield source.replace(test, f"{source.code(test)} is not None", 2.8, COMPARISON)


def _subjects(test: ast.expr) -> Iterator[str]:
    match test:
        case ast.Name(id=name) | ast.Compare(left=ast.Name(id=name), ops=[ast.Is() | ast.IsNot()]):
            yield name
        case ast.UnaryOp(op=ast.Not()):
            yield from _subjects(test.operand)
        case ast.BoolOp():
            for each in test.values:
                yield from _subjects(each)


def _extended(test: ast.expr, scope: Scope) -> Mutations:
    source = scope.source
    if isinstance(test, ast.Constant):
        return  # A clause beside `True` would decide nothing, or everything.
    either, both = source.operand(test, OR), source.operand(test, AND)

    def guarded(clause: str, opposite: str, cost: float) -> Mutations:
        yield source.replace(test, f"{clause} or {either}", cost, OR)
        yield source.replace(test, f"{opposite} and {both}", cost, AND)

    # What the condition looks into may not be there at all.
    for node in source.head(test):
        match node:
            case ast.Attribute(value=ast.Name(id=name)) if name in scope.variables(test):
                yield from guarded(f"{name} is None", f"{name} is not None", 3.8)
            case ast.Subscript(value=ast.Name() | ast.Attribute() as holder):
                yield from guarded(f"not {source.code(holder)}", source.code(holder), 3.8)
            case ast.Compare(
                left=left, ops=[ast.Is() | ast.IsNot()], comparators=[ast.Name() as mark]
            ):
                for name in scope.parameters[:20]:  # The same sentinel may apply to another value.
                    if name != source.code(left):
                        yield source.replace(test, f"{name} is not {mark.id} or {either}", 5.4, OR)
    tested = set(_subjects(test))  # A second clause on these could make the condition constant.
    for rank, name in enumerate([n for n in scope.variables(test) if n not in tested][:6]):
        cost = 5 + 0.2 * rank - (not scope.reads[name])
        for clause in (f"not {name}", name):
            yield source.replace(test, f"{either} or {clause}", cost, OR)
            yield source.replace(test, f"{both} and {clause}", cost + 0.2, AND)
            cost += 0.3
