"""What a piece of code names, and what it does besides computing a value.

A mention is spelled in one of these ways:

    x         a name of its module's
    .x  m.x   an attribute of anything, and of what is called `m`
    'x        a word in a string, from which an attribute or a file may be looked up
    *m        `m` as a whole: if that is a module, any of its names can then be read
    import m  an import, also as `from m import x`
"""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import TypeGuard

from greenloop.impact.scopes import Scope, scope_of
from greenloop.source.syntax import FunctionNode, is_constant, last_name, unparse

# Code can also reach a name that it has computed, or by listing all names.
ANY_GLOBAL, ANY_OF_SELF, ANY_ATTRIBUTE = "?globals", "?self", "?"
_LOOK_UP = frozenset(
    (
        "getattr",
        "hasattr",
        "dir",
        "vars",
        "getmembers",
        "attrgetter",
        "methodcaller",
        "get_type_hints",
        "get_annotations",
    )
)
WORDS_OF_LOOKUPS = (*_LOOK_UP, "__dict__", "__annotations__")
_BUILTIN_TYPES = frozenset(("str", "bytes", "int", "float", "list", "tuple", "dict", "set"))
_OF_DESCRIPTORS = ("__set__", "__delete__")
_SEE_GLOBALS = frozenset(("globals", "eval", "exec", "__import__"))
_NAME_IN_A_STRING = re.compile(r"[\w.:/-]{1,200}")
_TYPE_IN_A_STRING = re.compile(r"[\w.]+(\[| ?\|)[\w.\[\], |]{1,200}")  # As in "list[Item] | None".
_FIELD = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True, slots=True)
class Code:
    mentions: frozenset[str] = frozenset()
    # What it calls when it runs, as a dotted name; ".x" is a method of a value from elsewhere.
    calls: frozenset[str] = frozenset()
    writes_elsewhere: bool = False  # It assigns to something that it has not made itself.


def read_code(nodes: Iterable[ast.AST], function: FunctionNode | None = None) -> Code:
    """`function` is the one whose body the nodes are."""
    roots = list(nodes)
    everything = [each for root in roots for each in ast.walk(root)]
    declared = {name for n in everything if isinstance(n, ast.Global) for name in n.names}
    scope = scope_of(function, everything, declared) if function else Scope()

    calls, writes = set(), bool(declared)
    for node in _evaluated(roots):
        if isinstance(node, ast.Call):
            calls.add(_callee(node.func, scope))
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            writes |= _root(node) not in scope.made
        elif isinstance(node, ast.AugAssign) and _root(node.target) in scope.borrowed:
            # `+=` changes a list in place. With a plain number or a text it cannot be one.
            writes |= not isinstance(node.value, ast.Constant | ast.JoinedStr)
        elif isinstance(node, ast.NamedExpr) and not function:  # It binds a name on the side.
            writes = True
    mentions = _mentions(everything, scope.local, function.name if function else "")
    return Code(frozenset(map(sys.intern, mentions)), frozenset(calls - {""}), writes)


def _evaluated(roots: list[ast.AST]) -> Iterator[ast.AST]:
    """Without the bodies of inner functions, which run only when something calls them."""
    pending = list(roots)
    for node in pending:
        yield node
        if isinstance(node, FunctionNode):
            pending += (ast.Call(each, [], []) for each in node.decorator_list)
        elif not isinstance(node, ast.Lambda):
            pending += ast.iter_child_nodes(node)


def _callee(node: ast.expr, scope: Scope) -> str:
    """Empty for a method of a value that the function has made itself."""
    while isinstance(node, ast.Call):  # A decorator with arguments is judged by its name.
        node = node.func
    root, dotted = _root(node), unparse(node)
    is_a_variable = root in scope.made or root in scope.borrowed
    if isinstance(node, ast.Attribute):
        if root in scope.made and dotted != f"self.{node.attr}":
            return ""
        if is_a_variable or not re.fullmatch(r"[\w.]+", dotted):
            return f".{node.attr}"
    return "<a value>" if is_a_variable else dotted


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _mentions(nodes: list[ast.AST], local: Set[str], function: str) -> Iterator[str]:
    not_whole = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    not_whole |= {node.func for node in nodes if isinstance(node, ast.Call)}
    not_whole |= {node.value for node in nodes if _is_for_doctests(node)}
    prose = {node.value for node in nodes if isinstance(node, ast.Expr) and is_constant(node)}
    for node in nodes:
        is_a_namespace = isinstance(node, ast.Attribute) and node.attr == "__dict__"
        if is_a_namespace and any(_indexed_by_a_constant(each) is node for each in nodes):
            continue  # The string says which name is meant.
        if is_a_namespace and function in _OF_DESCRIPTORS:
            continue  # It is an instance's, which holds no member of its class.
        if isinstance(node, ast.Name) and node.id not in local:
            yield node.id
            if node not in not_whole:
                yield f"*{node.id}"
        elif isinstance(node, ast.Attribute):
            root = _root(node)
            may_be_a_module = bool(root) and root not in local
            yield from _of_attribute(node, may_be_a_module and node not in not_whole)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in prose:
            yield from (f"'{word}" for word in _words(node.value))
        elif isinstance(node, ast.Call) and not _only_passes_a_name_on(node, function):
            yield from _of_call(node, local)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from _of_import(node, is_local=bool(function))
        elif isinstance(node, ast.MatchClass):
            yield from (f".{name}" for name in node.kwd_attrs)


def _only_passes_a_name_on(call: ast.Call, function: str) -> bool:
    """Whoever asks `__getattr__` for a name has mentioned it, unless another is made from it."""
    return function == "__getattr__" and all(isinstance(each, ast.Name) for each in call.args[1:2])


def _is_for_doctests(node: ast.AST) -> TypeGuard[ast.Assign]:
    """What the examples take from a module that they are given is followed in their own text."""
    match node:
        case ast.Assign([ast.Subscript(ast.Name("doctest_namespace"))]):
            return True
    return False


def _indexed_by_a_constant(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Subscript(table, ast.Constant()):
            return table
        case ast.Call(ast.Attribute(table, "get" | "setdefault" | "pop"), [ast.Constant(), *_]):
            return table
    return None


def _of_attribute(node: ast.Attribute, is_whole: bool) -> Iterator[str]:
    owner = last_name(node.value)
    yield f".{node.attr}"
    if owner and owner != "self":
        yield f"{owner}.{node.attr}"
    if is_whole:
        yield f"*{node.attr}"
    if node.attr == "__dict__" and owner != "self":  # An instance's holds no member of its class.
        yield from (f"*{owner}", ANY_OF_SELF if owner == "cls" else ANY_ATTRIBUTE)
    elif node.attr == "__annotations__":
        yield ANY_OF_SELF if owner in ("self", "cls") else ANY_ATTRIBUTE
    elif (owner, node.attr) == ("sys", "modules"):
        yield ANY_GLOBAL


def _of_call(node: ast.Call, local: Set[str]) -> Iterator[str]:
    name = last_name(node.func)
    names_it = any(isinstance(each, ast.Constant) for each in node.args[:2])
    if name in _SEE_GLOBALS or (name in ("vars", "dir", "locals") and not node.args):
        yield ANY_GLOBAL
    elif name in _LOOK_UP and node.args and not names_it:
        target = node.args[0]
        if last_name(target) in ("self", "cls"):
            yield ANY_OF_SELF
        elif not (isinstance(target, ast.Name) and target.id in _BUILTIN_TYPES - local):
            yield ANY_ATTRIBUTE


def _of_import(node: ast.Import | ast.ImportFrom, is_local: bool) -> Iterator[str]:
    source = getattr(node, "module", None) or ""
    for alias in node.names:
        yield from (f"import {part}" for part in f"{source}.{alias.name}".split("."))
        if isinstance(node, ast.ImportFrom):
            yield f"{source.rpartition('.')[2]}.{alias.name}"
        if alias.asname and is_local:  # We do not follow another name within a function.
            yield f"*{alias.name.rpartition('.')[2]}"


def _words(text: str) -> list[str]:
    if _NAME_IN_A_STRING.fullmatch(text):
        return [*re.findall(r"\w+", text), text.rpartition("/")[2]]
    if _TYPE_IN_A_STRING.fullmatch(text):
        return re.findall(r"\w+", text)
    return re.findall(r"\w+", " ".join(_FIELD.findall(text))) if "{" in text else []
