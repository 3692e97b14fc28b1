"""Carves a test into examples. Each is one expression, after the statements that it needs."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from greenloop.source.imports import imported_by
from greenloop.source.syntax import last_name, parse, parse_or_empty, unparse

_EXPECTS = re.compile(r"(assert)?(raises|warns|Raises|Warns|Logs)(Regex)?|deprecated_call|subTest")
_OF_UNITTEST = re.compile(r"assert[A-Z]\w*")
_SUMMARIES = ("next", "len", "bool", "any", "all", "isinstance", "set", "sorted", "sum")
_ROUNDS_OF_A_LOOP = 3
_MOST_EFFECTS = 4
_HOMES = {
    **dict.fromkeys(("date", "time", "datetime", "timedelta"), "datetime"),
    "Decimal": "decimal",
    "Fraction": "fractions",
    "Path": "pathlib",
}


@dataclass(frozen=True)
class Example:
    source: str  # Its last line is the call.
    test: str = ""  # It runs among this test's fixtures.
    is_as_tested: bool = True  # None of its inputs is invented.
    is_direct: bool = False  # It calls what the test itself only reaches through other code.
    is_guessed: bool = False  # An input has a type that no test and no annotation gives.

    @property
    def call(self) -> str:
        return self.source.rpartition("\n")[2].strip()

    @property
    def setup(self) -> str:
        return self.source.rpartition("\n")[0]

    @property
    def depth(self) -> int:
        return (len(self.source.rpartition("\n")[2]) - len(self.call)) // 4


@dataclass(frozen=True)
class _Step:
    text: str
    binds: frozenset[str]
    uses: frozenset[str]
    callee: str = ""
    opens_a_block: bool = False


def carve(body: Sequence[ast.stmt], given: Iterable[str] = ()) -> list[str]:
    """`given` are the test's parameters."""
    local = {*given, *(name for node in body for name in _bound(node))}
    return list(dict.fromkeys(_carve(body, [], "", local)))


def _carve(
    body: Sequence[ast.stmt], outer: list[_Step], indent: str, local: set[str]
) -> Iterator[str]:
    steps = list(outer)
    for node, may_raise in _flattened(body, False):
        if isinstance(node, ast.With | ast.AsyncWith):
            header = unparse(node).partition("\n")[0]
            opening = _Step(indent + header, _bound(*node.items), _used(*node.items), "", True)
            yield from _carve(node.body, [*steps, opening], indent + "    ", local)
        for call in _observed(node):
            needed = _needed(steps, call, local)
            yield "\n".join([*(step.text for step in needed), indent + unparse(call)])
        if not may_raise and not _is_an_assertion(node):
            text = textwrap.indent(unparse(node), indent)
            steps.append(_Step(text, _bound(node), _used(node), _callee(node)))


def _flattened(body: Sequence[ast.stmt], may_raise: bool) -> Iterator[tuple[ast.stmt, bool]]:
    """Without the control flow, which other inputs would not follow anyway."""
    for node in body:
        match node:
            case ast.If() | ast.Try() | ast.While():
                yield from _flattened([*node.body, *node.orelse], may_raise)
            case ast.For():
                for index in range(_ROUNDS_OF_A_LOOP):
                    item = f"{unparse(node.target)} = list({unparse(node.iter)})[{index}]"
                    taken = parse_or_empty(item)
                    yield from _flattened([*taken.body, *node.body], may_raise)
            case ast.With(items=[ast.withitem(ast.Call(func=name)), *_]) if _expects(name):
                yield from _flattened(node.body, last_name(name) != "subTest" or may_raise)
            case ast.Break() | ast.Continue() | ast.Return() | ast.Raise() | ast.Pass():
                pass
            case ast.Expr(ast.Constant()):
                pass
            case _:
                yield node, may_raise


def _expects(function: ast.expr) -> bool:
    return _EXPECTS.fullmatch(last_name(function)) is not None


def _is_an_assertion(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(func=function)):
            return _expects(function) or last_name(function).startswith(("assert", "fail", "skip"))
    return isinstance(node, ast.Assert)


def _observed(node: ast.stmt) -> Iterator[ast.AST]:
    match node:
        case ast.Assert():
            yield from _operands(node.test)
        case ast.Expr(ast.Call(function, [_, *rest], keywords)) if _expects(function):
            match rest[1:] if last_name(function).endswith("Regex") else rest:
                case [ast.Lambda(body=call)]:
                    yield call
                case [callee, *arguments]:
                    yield ast.Call(callee, arguments, keywords)
        case ast.Expr(ast.Call(function, arguments)) if _OF_UNITTEST.fullmatch(last_name(function)):
            yield from (operand for each in arguments for operand in _operands(each))
        case ast.Assign(targets=[ast.Subscript()]) | ast.AugAssign() | ast.Delete():
            yield node
        case ast.Expr(value) | ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            yield from _operands(value)


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    """What an assertion looks at. The whole of a result shows more than the part that it checks."""
    match node:
        case ast.BoolOp(values=parts) | ast.Tuple(elts=parts):
            yield from (operand for part in parts for operand in _operands(part))
        case ast.UnaryOp(ast.Not(), inner):
            yield from _operands(inner)
        case ast.Compare():
            parts = [node.left, *node.comparators]
            yield from (operand for part in parts for operand in _operands(part))
            if not any(isinstance(part, ast.Constant) for part in parts):
                yield node  # The comparison may be the project's own.
        case ast.Attribute(ast.Call() | ast.Subscript() as inner):
            yield from _operands(inner)
        case ast.Call(ast.Name(name), [ast.Call() as inner, *_]) if name in _SUMMARIES:
            yield from _operands(inner)
            yield node
        case ast.Name() | ast.Lambda():
            pass
        case _ if _used(node):
            yield node


def _needed(steps: Sequence[_Step], call: ast.AST, local: set[str]) -> list[_Step]:
    wanted, kept, effects = set(_used(call)), [], 0
    for step in reversed(steps):
        # What binds nothing may still change an object that is needed, or something global.
        may_matter = not (step.uses & local) or bool(step.uses & local & wanted)
        is_an_effect = may_matter and not step.binds and effects < _MOST_EFFECTS
        if (
            step.callee
            and step.callee == _callee(call)
            and step.callee.partition(".")[0] not in local - {"self"}
        ):
            is_an_effect = False  # It is another case of the same function or helper.
        if step.opens_a_block or step.binds & wanted or is_an_effect:
            kept.append(step)
            effects += is_an_effect
            wanted = (wanted - step.binds) | step.uses
    return kept[::-1]


def _callee(node: ast.AST) -> str:
    call = node.value if isinstance(node, ast.Expr) else node
    return unparse(call.func) if isinstance(call, ast.Call) else ""


def _bound(*nodes: ast.AST) -> frozenset[str]:
    names, pending = set(), list(nodes)
    for node in pending:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.Import() | ast.ImportFrom():
                names.update(each.name for each in imported_by(node))
            case ast.Name(name, ast.Store()):
                names.add(name)
            case ast.comprehension() | ast.Lambda():
                pass
            case _:
                pending += ast.iter_child_nodes(node)
    return frozenset(names)


def _used(*nodes: ast.AST) -> frozenset[str]:
    every = [each for node in nodes for each in ast.walk(node)]
    names = [n for n in every if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)]
    names += (
        n.target for n in every if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)
    )
    return frozenset(each.id for each in names)


def with_values(source: str, literals: Mapping[str, str]) -> str:
    """Writes out the values of its names, so that they can be varied and read."""
    tree = parse(source)
    if tree is None:
        return source
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    loads = Counter(node.id for node in names if isinstance(node.ctx, ast.Load))
    stores = Counter(node.id for node in names if not isinstance(node.ctx, ast.Load))
    stores.update(2 * [node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)])
    inlined, declared = {}, []
    for name, text in literals.items():
        is_shared = loads[name] > 1 and ("[" in text or "{" in text) and text[0] not in "'\"b"
        if is_shared and not stores[name]:
            declared.append(f"{name} = {text}")
        elif not is_shared and stores[name] <= 1 and loads[name] and text != name:
            match parse(f"({text})"):
                case ast.Module([ast.Expr(value)]):
                    inlined[name] = value
    _Inliner(inlined).visit(tree)
    for node in reversed(tree.body[:-1]):
        others = (each for each in tree.body if each is not node)
        if isinstance(node, ast.Assign) and _bound(node) and not _bound(node) & _used(*others):
            tree.body.remove(node)
    written = " ".join(literals[name] for name in inlined) + " ".join(declared)
    return "\n".join([*imports_for(written), *declared, unparse(tree)])


def imports_for(text: str) -> list[str]:
    """For values as the probe writes them, and as we invent them."""
    called = sorted(_HOMES.keys() & re.findall(r"(?<![\w.])(\w+)\(", text))
    return [f"from {_HOMES[name]} import {name}" for name in called]


@dataclass
class _Inliner(ast.NodeTransformer):
    values: Mapping[str, ast.expr]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.values.get(node.id, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Interpolation(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        vars(node)["str"] = unparse(vars(node)["value"])  # This text is what is written out.
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.args = [each for argument in node.args for each in _spread(argument)]
        node.keywords = [each for keyword in node.keywords for each in _spread_keyword(keyword)]
        return node


def _spread(argument: ast.expr) -> list[ast.expr]:
    match argument:
        case ast.Starred(ast.List(items) | ast.Tuple(items)):
            return items
    return [argument]


def _spread_keyword(keyword: ast.keyword) -> list[ast.keyword]:
    if keyword.arg or not isinstance(keyword.value, ast.Dict):
        return [keyword]
    names = [str(getattr(key, "value", "")) for key in keyword.value.keys]
    if not all(name.isidentifier() for name in names):
        return [keyword]
    return list(map(ast.keyword, names, keyword.value.values))
