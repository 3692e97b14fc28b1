"""Which names are a function's own, and which of them hold a value that it has made itself."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from greenloop.source.syntax import FunctionNode, last_name

_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
# These give an object that others hold too. Any other call is taken to make a new one.
_HAND_OUT = frozenset(("get", "setdefault", "getattr", "getLogger", "next", "cast", "type"))


@dataclass(frozen=True, slots=True)
class Scope:
    local: frozenset[str] = frozenset()  # Nowhere in the function do these mean the module's.
    made: frozenset[str] = frozenset()  # To change one of these changes nothing for others.
    borrowed: frozenset[str] = frozenset()  # Parameters, and other names for what others may hold.


def scope_of(function: FunctionNode, nodes: list[ast.AST], declared: set[str]) -> Scope:
    """`nodes` are all those of its body, and `declared` are the names that it declares global."""
    given = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    bound = {each.id for each in nodes if _is_bound(each)} - declared
    borrowed = given | (bound & set(_second_names(nodes)))
    if function.name in ("__init__", "__post_init__"):
        borrowed.discard("self")
        bound.add("self")
    local = given | (bound - _free_names(function.body))
    return Scope(frozenset(local), frozenset(bound - borrowed), frozenset(borrowed))


def _is_bound(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _free_names(body: Sequence[ast.AST]) -> set[str]:
    """The names that this scope, or one within it, takes from outside."""
    used, bound, pending = set(), set(), list(body)
    for node in pending:
        if isinstance(node, ast.Name):
            used.add(node.id)
            if _is_bound(node):
                bound.add(node.id)
        elif isinstance(node, FunctionNode):
            used |= _free_names(node.body)
            pending += (node.args, *node.decorator_list)
        elif isinstance(node, _COMPREHENSIONS):
            used |= _free_names(list(ast.iter_child_nodes(node)))
            pending.append(node.generators[0].iter)  # This part alone is evaluated outside.
        elif isinstance(node, ast.ClassDef):
            used |= _free_in_class(node)
            pending += (*node.bases, *node.keywords, *node.decorator_list)
        else:
            pending += ast.iter_child_nodes(node)
    return used - bound


def _free_in_class(node: ast.ClassDef) -> set[str]:
    """A member hides a name only from the statements after it, and never from a method."""
    free, members = set[str](), set[str]()
    for statement in node.body:
        if isinstance(statement, FunctionNode):
            free |= _free_names([statement])
            continue
        names = [each for each in ast.walk(statement) if isinstance(each, ast.Name)]
        free |= {each.id for each in names if not _is_bound(each)} - members
        if isinstance(statement, ast.Assign):
            members.update(each.id for each in statement.targets if _is_bound(each))
    return free


def _second_names(nodes: list[ast.AST]) -> Iterator[str]:
    """The names that are bound to something that was there before."""
    for node in nodes:
        match node:
            case ast.For(target) | ast.comprehension(target):
                targets: list[ast.expr] = [target]
            case ast.Assign(targets, value) if _may_be_shared(value):
                pass
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                targets = [target] if _may_be_shared(value) else []
            case _:
                continue
        yield from (each.id for target in targets for each in ast.walk(target) if _is_bound(each))


def _may_be_shared(value: ast.expr) -> bool:
    match value:
        case ast.Name() | ast.Attribute():
            return True
        case ast.Subscript(_, index):
            return not isinstance(index, ast.Slice)
        case ast.Call(function):
            return last_name(function) in _HAND_OUT
        case ast.IfExp(_, one, other):
            return _may_be_shared(one) or _may_be_shared(other)
        case ast.BoolOp(_, parts) | ast.Tuple(parts):
            return any(map(_may_be_shared, parts))
    return False
