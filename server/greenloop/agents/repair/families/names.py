"""The wrong variable, attribute, function or exception, where the right one was at hand."""

import ast
import builtins
import re

from greenloop.agents.repair.scope import Scope, likeness
from greenloop.agents.repair.source import Mutations
from greenloop.source.syntax import FunctionNode, last_name, unparse

_CONFUSED = """
    min max, any all, int float round, floor ceil round, sorted reversed list, list tuple set,
    str repr, len sum, sum max, map filter, append extend, append insert, append appendleft,
    pop popleft, add update, remove discard, remove pop, keys values items, get pop setdefault,
    strip lstrip rstrip, split rsplit, find rfind, index rindex, index find, ljust rjust center,
    partition rpartition, startswith endswith, lower upper title capitalize, encode decode,
    match search fullmatch, union intersection difference, issubset issuperset, sort reverse,
    removeprefix removesuffix, isdigit isalpha isalnum, islower isupper, copy deepcopy,
    bisect_left bisect_right, heappush heappop, heappushpop heapreplace, nsmallest nlargest,
    takewhile dropwhile, filter filterfalse, zip zip_longest, isinstance issubclass, load loads,
    dump dumps, dirname basename, seconds days, sin cos, lt le gt ge, eq ne, add sub mul
"""
_GROUPS = [group.split() for group in _CONFUSED.split(",")]
_OPPOSITES = """
    min max, left right, start end, start stop, first last, lo hi, low high, lower upper, x y,
    prev next, old new, src dst, row col, width height, open close, before after, head tail
"""
_PAIRS = [pair.split() for pair in _OPPOSITES.split(",")]
_RELATED_TYPES = {
    "int": ["float"],
    "float": ["int"],
    "str": ["bytes"],
    "bytes": ["bytearray", "str"],
    "list": ["tuple", "set"],
    "tuple": ["list"],
    "set": ["frozenset", "list"],
}
_NEED_DISTINCT_OPERANDS = (ast.Compare, ast.Assign, ast.BoolOp)
_USUAL_ERRORS = ("ValueError", "TypeError", "KeyError", "IndexError", "AttributeError")
_RARER_ERRORS = ("RuntimeError", "NotImplementedError", "OSError", "ZeroDivisionError")


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source, statement, parent = scope.source, scope.statement, scope.source.parents[node]
    called = isinstance(parent, ast.Call) and parent.func is node
    raised = statement.exc if isinstance(statement, ast.Raise) else None
    if isinstance(statement, ast.ExceptHandler):
        only_silences = all(isinstance(each, ast.Pass | ast.Continue) for each in statement.body)
        if isinstance(node, ast.Name) and not only_silences:
            yield from _exception(node, scope)
        return
    match node:
        case ast.Name() if node is getattr(raised, "func", raised):
            yield from _exception(node, scope)
        case ast.Name(ctx=ast.Load()) if node.id not in ("self", "cls", "super"):
            if node.id not in scope.variables(node):
                yield from _global(node, scope)
            if node.id in scope.variables(node) or not called:
                yield from _variable(node, scope)
            if isinstance(parent, ast.Call) and _lists_cases(node, parent):
                yield from _second_type(node, scope)
        case ast.Name(ctx=ast.Store()) if isinstance(parent, ast.Assign | ast.AugAssign):
            if scope.reads[node.id]:
                yield from _variable(node, scope)
        case ast.Attribute():
            yield from _attribute(node, scope)
        case ast.Tuple(elts=items) | ast.List(elts=items) if _lists_cases(node, parent):
            yield from _member(items, scope)
    if isinstance(node, ast.Call | ast.Attribute) and not called:
        is_target = isinstance(getattr(node, "ctx", None), ast.Store)
        for name in scope.variables(node):  # It was worked out above, and then not used.
            is_unused = not scope.reads[name] or name == last_name(getattr(node, "func", node))
            if is_unused and not is_target:
                yield source.replace(node, name, 3.8)


def _similarity(old: str, new: str) -> float:
    """From 0 to 1: how easily one is written for the other."""
    was, now = (set(re.split(r"_+", name.lower())) for name in (old, new))
    if any({*pair} == was ^ now for pair in _PAIRS):
        return 1
    return max(likeness(old, new), 0.6 if len(old) == len(new) == 1 else 0)


def _variable(node: ast.Name, scope: Scope) -> Mutations:
    source, variables = scope.source, scope.variables(node)
    base = (4.1 if isinstance(node.ctx, ast.Store) else 3.3) + (0 if node.id in variables else 1.5)
    # `a < a` is constant, and `a = a` is no statement at all.
    parent = source.parents[node]
    beside = ast.iter_child_nodes(parent) if isinstance(parent, _NEED_DISTINCT_OPERANDS) else [node]
    taken = {each.id for each in beside if isinstance(each, ast.Name)}
    for rank, name in enumerate(name for name in variables if name not in taken):
        unused = 0 if scope.reads[name] else 1.5
        cost = base + min(0.12 * rank, 1.6) - unused - 1.2 * _similarity(node.id, name) ** 2
        yield source.replace(node, name, cost)
    if "self" in scope.reads:
        for member in scope.members & {node.id, f"_{node.id}"}:
            yield source.replace(node, f"self.{member}", 2.8)


def _second_type(node: ast.Name, scope: Scope) -> Mutations:
    known = scope.source.globals
    own = [name for name in known if isinstance(known[name], ast.ClassDef) and name != node.id]
    own.sort(key=lambda name: -_similarity(node.id, name))
    for rank, name in enumerate(_RELATED_TYPES.get(node.id, own[:4])):
        yield scope.source.replace(node, f"({node.id}, {name})", 3.4 + 0.3 * rank)


def _global(node: ast.Name, scope: Scope) -> Mutations:
    source, known = scope.source, scope.source.globals
    for rank, name in enumerate(_confused(node.id)):
        if name in known or hasattr(builtins, name):
            yield source.replace(node, name, 1.8 + 0.4 * rank)
    if node.id in known:
        alike = [n for n in known if n != node.id and type(known[n]) is type(known[node.id])]
        for name in sorted(alike, key=lambda name: -_similarity(node.id, name))[:4]:
            yield source.replace(node, name, 5.5 - 3 * _similarity(node.id, name))


def _confused(name: str) -> list[str]:
    return [other for group in _GROUPS if name in group for other in group if other != name]


def _attribute(node: ast.Attribute, scope: Scope) -> Mutations:
    source, old = scope.source, node.attr
    costs = {name: 1.9 + 0.4 * rank for rank, name in enumerate(_confused(old))}
    used = source.attributes[unparse(node.value)]
    others = {*used, *scope.codebase.sibling_members(old)} - {old}
    if scope.owner and last_name(node.value) in ("self", "cls"):
        methods = {each.name for each in scope.owner.body if isinstance(each, FunctionNode)}
        others = {name for name in others if (name in methods) == (old in methods)}
    ordered = sorted(others, key=lambda name: (-_similarity(old, name), name))
    for rank, name in enumerate([name for name in ordered if not name.endswith("__")][:8]):
        costs.setdefault(name, 4.4 + 0.1 * rank - 2 * _similarity(old, name))
    end = source.span(node)[1]
    for name, cost in costs.items():
        yield source.rewrite(node.end_lineno or node.lineno, end - len(old), end, name, cost)


def _lists_cases(node: ast.expr, parent: ast.AST) -> bool:
    match parent:
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[group]):
            return group is node
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, group]):
            return group is node
    return False


def _member(items: list[ast.expr], scope: Scope) -> Mutations:
    """A list of cases that lacks one."""
    source = scope.source
    present, extra = set(map(unparse, items)), list[str]()
    for item in items:
        if isinstance(item, ast.Attribute):
            receiver = unparse(item.value)
            for each in (source, *scope.codebase.matching(receiver, r"\b@\.", 12)):
                used = each.attributes[receiver].most_common(12)
                extra += [f"{receiver}.{name}" for name, _ in used]
        elif isinstance(item, ast.Name) and hasattr(builtins, item.id):
            extra += [*_RELATED_TYPES.get(item.id, ()), *_confused(item.id)]
    for rank, name in enumerate([e for e in dict.fromkeys(extra) if e not in present][:20]):
        yield source.replace(items[-1], f"{source.code(items[-1])}, {name}", 4 + 0.05 * rank)


def _exception(node: ast.Name, scope: Scope) -> Mutations:
    own = [name for name in scope.source.globals if re.search("Error|Exception|Invalid", name)]
    for rank, name in enumerate(dict.fromkeys((*_USUAL_ERRORS, *own[:10], *_RARER_ERRORS))):
        yield scope.source.replace(node, name, 2.4 + 0.1 * rank)
