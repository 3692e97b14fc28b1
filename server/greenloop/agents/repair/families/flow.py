"""The right statements in the wrong order, at the wrong depth, or under the wrong keyword."""

import ast

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutation, Mutations, Source, Splice
from greenloop.source.syntax import unparse
from greenloop.workspace.text import bare

_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
_LEAVES = (ast.Return, ast.Raise, ast.Break, ast.Continue)


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source = scope.source
    if not isinstance(node, ast.stmt) or scope.function is None or source.indent(node) is None:
        return
    block, start = source.block(node), source.span(node)[0]
    previous = block[block.index(node) - 1] if node is not block[0] else None
    if isinstance(node, ast.If):
        if source.text.startswith("elif", start):
            yield source.rewrite(node.lineno, start, start + len("elif"), "if", 3.8)
            return
        if isinstance(previous, ast.If) and not previous.orelse:
            yield source.rewrite(node.lineno, start, start + len("if"), "elif", 3.6)
        if not node.orelse and _changes_what_it_tests(node):
            yield source.rewrite(node.lineno, start, start + len("if"), "while", 3.8)
    if isinstance(node, _SIMPLE) and previous and node.lineno == node.end_lineno:
        yield from _moved(node, previous, source)
    if previous and node is block[-1] and node.lineno == node.end_lineno:
        yield from _dedented(node, source)


def _dedented(node: ast.stmt, source: Source) -> Mutations:
    parent, start = source.parents[node], source.offsets[node.lineno - 1]
    if isinstance(parent, ast.For | ast.While | ast.If) and node.end_lineno == parent.end_lineno:
        end, indent = source.span(node)[0], source.indent(parent) or ""
        yield source.rewrite(node.lineno, start, end, indent, 3.4, "indent one level less")


def _moved(node: ast.stmt, previous: ast.stmt, source: Source) -> Mutations:
    start, indent = source.offsets[node.lineno - 1], source.indent(node) or ""
    if isinstance(previous, ast.For | ast.While | ast.If) and not previous.orelse:
        last = previous.body[-1]
        # After a `return` it would never run, which is to remove it.
        if (deeper := source.indent(last)) and not isinstance(last, _LEAVES):
            end, cost = start + len(indent), 4.4 if isinstance(previous, ast.If) else 3.6
            yield source.rewrite(node.lineno, start, end, deeper, cost, "indent one level more")
    is_line = previous.lineno == previous.end_lineno and source.indent(previous) == indent
    if isinstance(previous, _SIMPLE) and is_line and _places(node) & _places(previous):
        first, second = (bare(source.lines[each.lineno - 1]) for each in (previous, node))
        above = source.offsets[previous.lineno - 1]
        moved_up = Splice(source.path, above, above + len(first), second)
        splices = moved_up, Splice(source.path, start, start + len(second), first)
        yield Mutation(splices, node.lineno, "swap with the statement before", 4.6)


def _places(node: ast.AST) -> set[str]:
    places = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    return set(map(unparse, places)) - {"self", "cls"}


def _changes_what_it_tests(node: ast.If) -> bool:
    changed: set[str] = set()
    for each in (inner for statement in node.body for inner in ast.walk(statement)):
        match each:
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                changed.add(unparse(each))
            case ast.Call(func=ast.Attribute(value=holder, attr="pop" | "popleft" | "remove")):
                changed.add(unparse(holder))
    return not isinstance(node.body[-1], _LEAVES) and bool(changed & _places(node.test))
