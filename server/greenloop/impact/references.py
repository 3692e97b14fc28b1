"""Reads from a source what a walk through caches needs: who names what, and who keeps results."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from greenloop.source.syntax import (
    FunctionNode,
    defaults,
    function_nodes,
    keys_of,
    parse,
    unparse,
)

Classes = tuple[str, ...]  # Those around a function.
_Store = tuple[str, ast.expr | None]  # A place's name, and what is put there.
_NOTHING = frozenset[str]()
INNER = ".<locals>"  # after a function's key: the functions that are defined within it
CACHING = re.compile(r"cache|memo|lazy|once|singleton", re.IGNORECASE)
_A_CACHE = re.compile(r"cache|memo(?!ry)", re.IGNORECASE)
_STORING = frozenset(("setdefault", "update", "append", "add", "extend", "insert"))
# pytest puts its own streams back for each test, so nothing is found there later.
_STREAMS = re.compile(r"sys\.std(in|out|err)\b")
_CONSTRUCTORS = frozenset(("__init__", "__new__", "__post_init__"))
_OF_WITH = frozenset((".__enter__", ".__exit__", ".__aenter__", ".__aexit__"))


@dataclass(frozen=True, slots=True)
class Facts:
    """Of a function; or of an alias, which is any other name that a module or a class binds.

    A name is spelled `x` where it is bare, `.x` as an attribute, `:x` in an annotation, and
    `:x()` in the annotation of a parameter that is called.
    """

    names: frozenset[str] = frozenset()  # those by which it can be reached
    uses: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()  # the places in which a later test can find what it put
    wrappers: frozenset[str] = frozenset()  # its decorators; for an alias, what its value calls
    keeps_arguments: bool = False  # what it keeps can be its caller's work


def compact(names: Iterable[str]) -> frozenset[str]:
    """Most sets are empty and most names recur, in tens of thousands of functions."""
    return frozenset(map(sys.intern, names)) or _NOTHING


def alias_key(path: str, name: str) -> str:
    return f"{path}::={name}"


def read_facts(path: str, source: str) -> dict[str, Facts]:
    tree = parse(source)
    if tree is None:
        return {}
    found: dict[str, Facts] = {}

    def enter(key: str, new: Facts) -> None:
        # One key can stand for several: a getter and its setter, or two classes' methods.
        if old := found.get(key):
            new = Facts(
                old.names | new.names,
                old.uses | new.uses,
                old.kept | new.kept,
                old.wrappers | new.wrappers,
                old.keeps_arguments or new.keeps_arguments,
            )
        found[key] = new

    functions = list(function_nodes(tree))
    guards: dict[Classes, list[ast.If]] = defaultdict(list)
    for classes, node in functions:
        if classes:
            guards[classes] += (each for each in ast.walk(node) if isinstance(each, ast.If))
    flags = {classes: _Flags(tests) for classes, tests in guards.items()}
    for classes, node in functions:
        own, inner = _of_function(path, node, classes, flags.get(classes) or _Flags([]))
        for key in set(keys_of(path, ".".join((*classes, node.name)))):
            enter(key, own)
            if inner.uses:
                enter(key + INNER, inner)
    for name, facts in _aliases(tree):
        enter(alias_key(path, name), facts)
    return found


def spellings(name: str) -> frozenset[str]:
    return frozenset((name, f".{name}"))


def _aliases(scope: ast.AST) -> Iterator[tuple[str, Facts]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            nodes = list(ast.walk(node.value))
            calls = _calls(nodes)
            # In a class's body, a method is named bare.
            uses = frozenset(each for name in _names(nodes) for each in spellings(name))
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            bound = _names([inner for target in targets for inner in ast.walk(target)])
            if uses:
                yield from ((name, Facts(spellings(name), uses, wrappers=calls)) for name in bound)
        elif isinstance(node, ast.alias) and node.asname:
            yield node.asname, Facts(spellings(node.asname), frozenset([node.name]))
        elif not isinstance(node, ast.expr | FunctionNode):
            if isinstance(node, ast.ClassDef):  # it has its bases' special methods
                yield node.name, Facts(spellings(node.name), frozenset(map(_last_name, node.bases)))
            yield from _aliases(node)


class _Flags:
    """The attributes by which a class's methods may decide that some work is done already."""

    def __init__(self, guards: list[ast.If]) -> None:
        self._calls_behind: dict[str, set[str]] = defaultdict(set)
        self._calls_if_empty: dict[str, set[str]] = defaultdict(set)
        for guard in guards:
            asked = (n for n in ast.walk(guard.test) if isinstance(n, ast.Attribute))
            names = {each.attr for each in asked if _root(each) == "self"}
            if not names:
                continue
            behind = if_empty = _calls(ast.walk(guard))
            # The body of `if self.items:` runs only when there are some, so it does not fill them.
            if isinstance(guard.test, ast.Attribute):
                if_empty = _calls(node for each in guard.orelse for node in ast.walk(each))
            for name in names:
                self._calls_behind[name].update(behind)
                self._calls_if_empty[name].update(if_empty)

    def is_set_by(self, function: FunctionNode, place: ast.expr, value: ast.expr | None) -> bool:
        name = _last_name(place)
        if name not in self._calls_behind or function.name in _CONSTRUCTORS:
            return False
        is_a_mark = isinstance(value, ast.Constant) and value.value is not None
        calls = self._calls_behind if _is_bound(place) else self._calls_if_empty
        return is_a_mark or function.name in calls[name]


def _is_bound(place: ast.expr) -> bool:
    """It is assigned to, and not a container that gets one more item."""
    return isinstance(getattr(place, "ctx", None), ast.Store)


def _of_function(
    path: str, function: FunctionNode, classes: Classes, flags: _Flags
) -> tuple[Facts, Facts]:
    """Its facts, and what only the functions within it use."""
    nodes = list(ast.walk(function))
    bodies = (each for n in nodes[1:] if isinstance(n, FunctionNode) for each in n.body)
    within = {n for statement in bodies for n in ast.walk(statement)}
    uses = list(_uses(path, function, nodes, classes))
    stores = list(_lasting_stores(function, nodes, flags))
    given = {n.arg for n in nodes if isinstance(n, ast.arg)} - {"self", "cls"}
    for node in nodes:
        if stores and isinstance(node, ast.Assign) and _is_or_calls(node.value, given):
            given |= {each.id for each in node.targets if isinstance(each, ast.Name)}
    own = Facts(
        compact(_reached_by(path, function.name, classes)),
        compact(name for node, name in uses if node not in within),
        compact(place for place, _ in stores),
        compact(map(_last_name, function.decorator_list)),
        any(_is_or_calls(value, given) for _, value in stores),
    )
    return own, Facts(uses=compact(name for node, name in uses if node in within))


def _reached_by(path: str, name: str, classes: Classes) -> frozenset[str]:
    if not classes:
        return spellings(name) | {f"any in {path}"}
    if name in _CONSTRUCTORS:
        return spellings(classes[-1])
    if name.startswith("__") and name.endswith("__") and f".{name}" not in _OF_WITH:
        hint = f":{classes[-1]}()" if name == "__call__" else f":{classes[-1]}"
        return spellings(classes[-1]) | {f".{name}", hint}  # called by syntax
    return frozenset((f".{name}", f"any in {path}"))


def _uses(
    path: str, function: FunctionNode, nodes: list[ast.AST], classes: Classes
) -> Iterator[tuple[ast.AST, str]]:
    hints = (getattr(n, "annotation", None) or getattr(n, "returns", None) for n in nodes)
    hinted = {n for hint in hints if hint for n in ast.walk(hint)}
    parameters = {n.arg: n for n in ast.iter_child_nodes(function.args) if isinstance(n, ast.arg)}
    in_header = set(ast.walk(function.args))

    def of_call(call: ast.Call) -> Iterator[str]:
        name = _last_name(call)
        if name in ("getattr", "globals"):
            named = call.args[1] if call.args[1:] else None
            yield f".{named.value!s}" if isinstance(named, ast.Constant) else f"any in {path}"
        elif name.startswith("enter_"):  # as an ExitStack does
            yield from _OF_WITH
        if name in ("cls", "__class__", *_CONSTRUCTORS) or isinstance(call.func, ast.Call):
            yield from classes[-1:]
        if isinstance(call.func, ast.Name) and name in parameters:
            yield from (f":{each}()" for each in _names(list(ast.walk(parameters[name]))))

    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and node in hinted:
            yield node, f":{_last_name(node)}"
        elif isinstance(node, ast.Attribute):
            yield node, f".{node.attr}"
        elif isinstance(node, ast.Name) and (node.id not in parameters or node in in_header):
            yield node, node.id
        elif isinstance(node, ast.alias):
            yield node, node.name
        elif isinstance(node, ast.With | ast.AsyncWith):
            yield from ((node, name) for name in _OF_WITH)
        elif isinstance(node, ast.Call):
            yield from ((node, name) for name in of_call(node))


def _names(nodes: list[ast.AST]) -> frozenset[str]:
    return frozenset(_last_name(n) for n in nodes if isinstance(n, ast.Name | ast.Attribute))


def _calls(nodes: Iterable[ast.AST]) -> frozenset[str]:
    return frozenset(_last_name(n) for n in nodes if isinstance(n, ast.Call))


def _last_name(node: ast.expr) -> str:
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", "")


def _is_or_calls(value: ast.expr | None, names: set[str]) -> bool:
    value = value.value if isinstance(value, ast.Await) else value
    value = value.func if isinstance(value, ast.Call) else value
    return isinstance(value, ast.Name) and value.id in names


def _stores(nodes: list[ast.AST]) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each name, attribute or container that is written to, and the value if that is plain."""
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    values = {target: node.value for node in assignments for target in node.targets}
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            if isinstance(node.ctx, ast.Store):
                yield node.value if isinstance(node, ast.Subscript) else node, values.get(node)
        elif isinstance(node, ast.Call) and node.args:
            if isinstance(node.func, ast.Attribute) and (
                node.func.attr in _STORING
                or (node.args[1:] and _A_CACHE.search(_last_name(node.func.value)))
            ):
                yield node.func.value, node.args[-1]
            elif getattr(node.func, "id", "") == "setattr":
                yield node.args[0], node.args[-1]


def _lasting_stores(
    function: FunctionNode, nodes: list[ast.AST], flags: _Flags
) -> Iterator[_Store]:
    """The writes to long-lived places, by the place's name."""
    stores = list(_stores(nodes))
    if not stores:
        return
    arguments, values = function.args, defaults(function)
    lasting = {name for name, value in values.items() if isinstance(value, ast.Dict | ast.List)}
    lasting |= {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
    local = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    local |= {n.name for n in nodes if isinstance(n, ast.ExceptHandler) and n.name}
    inner = {n.name for n in nodes[1:] if isinstance(n, FunctionNode)}
    local = (local | inner) - {"cls", *lasting}
    # A decorator's wrapper outlives the call, and with it the decorator's own variables.
    returned = (n.value for n in function.body if isinstance(n, ast.Return) and n.value)
    wraps = any(inner & _names(list(ast.walk(value))) for value in returned)
    enclosed = {name for n in nodes if isinstance(n, ast.Nonlocal) for name in n.names}
    tested = set() if function.name == "__init__" else set(map(unparse, _looked_up(nodes)))
    tested -= {each.arg for each in (arguments.vararg, arguments.kwarg) if each}  # new in each call
    # What a context manager or a fixture sets, and sets back after its `yield`, is only lent.
    endings = (
        list(ast.walk(statement))
        for n in nodes
        if isinstance(n, ast.Try)
        and any(isinstance(getattr(each, "value", None), ast.Yield) for each in ast.walk(n))
        for statement in n.finalbody
    )
    lent = {unparse(place) for ending in endings for place, _ in _stores(ending)}
    for place, value in stores:
        root, name = _root(place), _last_name(place)
        is_bound = _is_bound(place)
        if is_bound and isinstance(place, ast.Name):
            keeps = root in lasting or (wraps and root in enclosed)
        elif root in local:
            filled_once = (root == "self" or wraps) and unparse(place) in tested
            filled_once |= root == "self" and flags.is_set_by(function, place, value)
            keeps = filled_once or bool(_A_CACHE.search(name)) or "__class__" in ast.dump(place)
        else:
            spelled = unparse(place)
            keeps = not _STREAMS.match(spelled) if root else "type(" in spelled
        if keeps and not (lent and unparse(place) in lent):
            # A plain attribute of `self` is the state of one object, not a store for others.
            yield name, None if root == "self" and is_bound else value


def _looked_up(nodes: list[ast.AST]) -> Iterator[ast.expr]:
    """The places of which the code asks whether they hold something yet."""
    for node in nodes:
        if isinstance(node, ast.If | ast.IfExp):
            yield from _absence_tests(node.test)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("get", "setdefault"):
            yield node.func.value  # type: ignore[attr-defined]
        elif isinstance(node, ast.Call) and _last_name(node) in ("hasattr", "getattr"):
            if node.args[1:] and isinstance(node.args[1], ast.Constant):
                yield ast.Attribute(node.args[0], str(node.args[1].value), ast.Load())
        elif isinstance(node, ast.Try) and node.handlers:
            value = getattr(node.body[0], "value", None)
            if isinstance(value, ast.Subscript | ast.Attribute):
                yield value.value if isinstance(value, ast.Subscript) else value


def _absence_tests(test: ast.expr) -> list[ast.expr]:
    """The `x` of `x is None`, `not x` and `key in x`."""
    if isinstance(test, ast.BoolOp):
        return [place for each in test.values for place in _absence_tests(each)]
    if isinstance(test, ast.UnaryOp):
        return [test.operand]
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In | ast.NotIn):
        return [test.comparators[0]]
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot):
        return [test.left]
    return []
