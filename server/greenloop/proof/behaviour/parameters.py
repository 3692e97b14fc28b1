"""What may be passed to a function: by its signature, and by what the tests pass to it."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from greenloop.proof.behaviour.focus import Focus
from greenloop.source.syntax import FunctionNode, defaults, function_nodes, last_name, unparse

_BY_TYPE = {
    "None": ("None",),
    "bool": ("True", "False"),
    "int": ("0", "3"),
    "float": ("1.0", "2.5"),
    "str": ("'a'", "'10'"),
    "bytes": ("b'a'",),
    "Decimal": ("Decimal('1.5')",),
    "Fraction": ("Fraction(1, 3)",),
    "date": ("date(2024, 2, 29)",),
    "datetime": ("datetime(2024, 2, 29, 23, 59, 30)",),
    "timedelta": ("timedelta(days=1, seconds=30)",),
    **dict.fromkeys(("list", "List", "Sequence"), ("[]", "list({})")),
    **dict.fromkeys(("tuple", "Tuple"), ("()", "tuple({})")),
    **dict.fromkeys(("set", "Set"), ("set()", "set({})")),
    **dict.fromkeys(("dict", "Dict", "Mapping"), ("dict()", "dict({})")),
    **dict.fromkeys(("Iterable", "Iterator"), ("[]", "iter({})")),
    **dict.fromkeys(("Path", "PathLike", "fspath"), ("Path({})",)),
}


class Parameter(NamedTuple):
    name: str
    is_positional: bool
    default: str | None
    by_annotation: tuple[str, ...]  # In these, `{}` stands for the argument that was there.


class Parameters:
    """Functions are known by their last names, and a constructor by that of its class."""

    def __init__(self, focus: Focus) -> None:
        self._signatures: dict[str, list[Parameter]] = {}
        # The arguments for each parameter, each with the names of its own test that it needs.
        self._passed: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(dict)
        self._keywords: dict[str, dict[str, None]] = defaultdict(dict)
        self._only_new: set[tuple[str, str]] = set()
        self.read: set[str] = set()
        for path, (old, new) in focus.trees.items():
            self.learn_signatures(path, new, old)
        # A change that tests for a type is about that type, whatever the tests have passed.
        named = [unparse(n) if isinstance(n, ast.Constant) else "" for n in focus.changed_nodes]
        for node in focus.changed_nodes:
            if isinstance(node, ast.Call) and last_name(node.func) in ("isinstance", "fspath"):
                named += map(last_name, ast.walk(node))
        self.changed_names = set(map(last_name, focus.changed_nodes))
        self._compared = _compared_with(focus.all_nodes)
        self.guesses = [text for name in dict.fromkeys(named) for text in _BY_TYPE.get(name, ())]

    def learn_signatures(self, path: str, new: ast.Module, old: ast.Module | None = None) -> None:
        self.read.add(path)
        earlier = dict(_signatures(old or new))
        for callee, signature in _signatures(new):
            known = {each.name for each in earlier.get(callee, ())}
            self._only_new.update(
                (callee, each.name) for each in signature if each.name not in known
            )
            self._signatures.setdefault(callee, signature)

    def learn_calls(self, tree: ast.AST) -> None:
        own = _own_names(tree)
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            callee = last_name(call.func)
            self._keywords[callee].update((each.arg, None) for each in call.keywords if each.arg)
            for name, argument in self.arguments(call):
                passed = self._passed[callee, name]
                if len(passed) < 200:
                    used = {each.id for each in ast.walk(argument) if isinstance(each, ast.Name)}
                    passed.setdefault(unparse(argument), used & own)

    def arguments(self, call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
        """Each under its parameter's name, or else its position."""
        names = [p.name for p in self._signatures.get(last_name(call.func), ()) if p.is_positional]
        for position, argument in enumerate(call.args):
            if not isinstance(argument, ast.Starred):
                yield names[position] if position < len(names) else str(position), argument
        yield from ((each.arg, each.value) for each in call.keywords if each.arg)

    def unused_options(self, call: ast.Call) -> list[str]:
        callee, given = last_name(call.func), dict(self.arguments(call))
        optional = (p.name for p in self._signatures.get(callee, ()) if p.default is not None)
        names = dict.fromkeys([*optional, *self._keywords.get(callee, ())])
        return [
            n for n in names if n not in given and n[0] != "_" and (callee, n) not in self._only_new
        ]

    def choices(self, callee: str, name: str, at_hand: Set[str]) -> list[list[str]]:
        """What tests pass, what the signature allows, and what the code compares it with."""
        passed = [text for text, needs in self._passed[callee, name].items() if needs <= at_hand]
        own = (each for each in self._signatures.get(callee, ()) if each.name == name)
        allowed = [t for each in own for t in (each.default, *each.by_annotation) if t is not None]
        known = passed, allowed, self._compared.get(name)
        return [each for each in known if each]

    def first_arguments(self, function: FunctionNode) -> list[str]:
        """A few ways to fill its required parameters. There are none if one's type is unknown."""
        columns = []
        for each in (p for p in _parameters(function) if p.default is None):
            known = (*each.by_annotation, *self._compared.get(each.name, ()))
            texts = [text for text in known if "({})" not in text]
            if not texts:
                return []
            columns.append([t if each.is_positional else f"{each.name}={t}" for t in texts])
        rows = (", ".join(texts[turn % len(texts)] for texts in columns) for turn in range(3))
        return list(dict.fromkeys(rows))


def _own_names(tree: ast.AST) -> set[str]:
    """Those that a test binds, or takes as parameters. Another test does not have them."""
    names = {"self"}
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
    return names


def _compared_with(nodes: Iterable[ast.AST]) -> dict[str, list[str]]:
    """Where nothing is annotated, `limit == 0` still shows what `limit` may be."""
    found: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        match node:
            case ast.Compare(ast.Name(name), [ast.In() | ast.NotIn()], [ast.Tuple(items)]):
                found[name] += (unparse(e) for e in items if isinstance(e, ast.Constant))
            case ast.Compare(
                ast.Name(name), [op], [ast.Constant(int() | float() | str() as value)]
            ):
                if not isinstance(op, ast.In | ast.NotIn):
                    found[name].append(repr(value))
    return found


def _signatures(tree: ast.Module) -> Iterator[tuple[str, list[Parameter]]]:
    for classes, function in function_nodes(tree):
        is_a_constructor = classes and function.name in ("__init__", "__new__")
        yield classes[-1] if is_a_constructor else function.name, list(_parameters(function))


def _parameters(function: FunctionNode) -> Iterator[Parameter]:
    positional, optional = [*function.args.posonlyargs, *function.args.args], defaults(function)
    for each in (*positional, *function.args.kwonlyargs):
        if each.arg not in ("self", "cls"):
            default = unparse(optional[each.arg]) if each.arg in optional else None
            yield Parameter(each.arg, each in positional, default, tuple(_allowed(each.annotation)))


def _allowed(annotation: ast.expr | None) -> Iterator[str]:
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            yield from (*_allowed(left), *_allowed(right))
        case ast.Subscript(generic, inner):
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if last_name(generic) == "Literal":
                yield from map(unparse, parts)
            elif last_name(generic) in ("Union", "Optional"):
                yield from (text for part in parts for text in _allowed(part))
                yield from ["None"] if last_name(generic) == "Optional" else []
            elif last_name(generic) not in ("tuple", "Tuple"):  # That one may fix its length.
                yield from _allowed(generic)
        case ast.Constant(None):
            yield "None"
        case _:
            yield from _BY_TYPE.get(last_name(annotation), ())
