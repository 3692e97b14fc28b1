"""What a statement could have named: the variables around it, and what each seems to hold."""

import ast
import functools
import re
from collections import Counter
from difflib import SequenceMatcher
from typing import Literal

from greenloop.agents.repair.source import Source
from greenloop.source.syntax import FunctionNode, last_name, parameters, unparse

Kind = Literal["number", "text", "list", "set", "dict", "bool", "callable", ""]

_BY_NAME: dict[str, Kind] = {
    **dict.fromkeys(("int", "float", "len", "abs", "round", "ord", "index", "count"), "number"),
    **dict.fromkeys(("str", "bytes", "repr", "join", "format", "strip", "lower", "upper"), "text"),
    **dict.fromkeys(("list", "tuple", "sorted", "deque", "split", "Sequence", "range"), "list"),
    **dict.fromkeys(("set", "frozenset"), "set"),
    **dict.fromkeys(("dict", "defaultdict", "Counter", "Mapping"), "dict"),
    **dict.fromkeys(("bool", "isinstance", "any", "all", "startswith", "endswith"), "bool"),
}
_BY_METHOD: dict[str, Kind] = {
    **dict.fromkeys(("append", "extend", "sort", "popleft"), "list"),
    **dict.fromkeys(("split", "strip", "lower", "upper", "startswith", "endswith"), "text"),
    **dict.fromkeys(("items", "keys", "setdefault"), "dict"),
    "add": "set",
}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower(), other.lower()).ratio()


class Scope:
    def __init__(self, source: Source, statement: ast.stmt | ast.ExceptHandler) -> None:
        self.source, self.statement = source, statement
        around = list(source.ancestors(statement))
        self.functions = [up for up in around if isinstance(up, FunctionNode)]  # Innermost first.
        self.function = self.functions[0] if self.functions else None
        self.owner = next((each for each in around if isinstance(each, ast.ClassDef)), None)
        self.loops = [each for each in around if isinstance(each, ast.For | ast.While)]
        self.nodes = list(ast.walk(self.functions[-1] if self.functions else statement))

    @functools.cached_property
    def parameters(self) -> list[str]:
        names = [each.arg for function in self.functions for each in parameters(function)]
        return [name for name in dict.fromkeys(names) if name not in ("self", "cls")]

    @functools.cached_property
    def reads(self) -> Counter[str]:
        names = (node for node in self.nodes if isinstance(node, ast.Name))
        return Counter(node.id for node in names if isinstance(node.ctx, ast.Load))

    @functools.cached_property
    def _locals(self) -> list[str]:
        """Those that may be set by now, the most recently mentioned first."""
        line = self.statement.lineno
        reach = self.loops[-1].end_lineno or line if self.loops else line - 1
        distance = dict.fromkeys(self.parameters, 30)
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        for node in names:
            if isinstance(node.ctx, ast.Store) and node.lineno <= reach and node.id != "_":
                around = list(self.source.ancestors(node))
                home = next((each for each in around if isinstance(each, FunctionNode)), None)
                if home in self.functions and not any(type(e) is ast.comprehension for e in around):
                    distance[node.id] = 30
        for node in names:
            if node.id in distance:
                distance[node.id] = min(distance[node.id], abs(node.lineno - line))
        return sorted(distance, key=distance.__getitem__)

    def variables(self, node: ast.AST) -> list[str]:
        inner: list[str] = []
        for each in self.source.ancestors(node):
            if isinstance(each, ast.Lambda):
                inner += [parameter.arg for parameter in parameters(each)]
            elif isinstance(each, _COMPREHENSIONS):
                targets = (node for clause in each.generators for node in ast.walk(clause.target))
                inner += [target.id for target in targets if isinstance(target, ast.Name)]
        return list(dict.fromkeys((*inner, *self._locals)))

    def nearest(self, node: ast.AST, kinds: tuple[Kind, ...], most: int) -> list[str]:
        """Variables of one of these kinds; "" stands for those of no known kind."""
        return [name for name in self.variables(node) if self._kinds.get(name, "") in kinds][:most]

    def kind_of(self, name: str) -> Kind:
        return self._kinds.get(name, "")

    def kind(self, node: ast.AST | None) -> Kind:
        return _kind(node, self._kinds)

    @functools.cached_property
    def _kinds(self) -> dict[str, Kind]:
        """A guess from what is assigned to each variable, and from what is done with it."""
        kinds: dict[str, Kind] = {}

        def note(node: ast.AST | None, kind: Kind) -> None:
            name = node.arg if isinstance(node, ast.arg) else getattr(node, "id", "")
            if name and kind:
                kinds.setdefault(name, kind)

        for node in self.nodes:
            match node:
                case ast.arg(annotation=hint) | ast.AnnAssign(annotation=hint) if hint:
                    word = re.split(r"[\[ ]", unparse(hint))[0].rpartition(".")[2]
                    note(getattr(node, "target", node), _BY_NAME.get(word, ""))
                case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
                    note(target, _kind(node.value, kinds))
                case ast.For(iter=ast.Call(func=ast.Name(id="range"))):
                    note(node.target, "number")
        for node in self.nodes:
            match node:
                case ast.Call(func=ast.Attribute(value=receiver, attr=method)):
                    note(receiver, _BY_METHOD.get(method, ""))
                case ast.Call(func=ast.Name()):
                    note(node.func, "callable")
                case (
                    ast.BinOp(op=ast.Add() | ast.Sub(), left=left, right=right)
                    | ast.Compare(
                        left=left,
                        ops=[ast.Lt() | ast.Gt() | ast.LtE() | ast.GtE()],
                        comparators=[right],
                    )
                ):
                    note(left, _kind(right, kinds))
                    note(right, _kind(left, kinds))
        return kinds


def _kind(node: ast.AST | None, known: dict[str, Kind]) -> Kind:
    match node:
        case ast.Name():
            return known.get(node.id, "")
        case ast.Constant(value=bool()) | ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return "bool"
        case ast.Constant(value=int() | float()) | ast.UnaryOp():
            return "number"
        case ast.Constant(value=str() | bytes()) | ast.JoinedStr():
            return "text"
        case ast.List() | ast.Tuple() | ast.ListComp() | ast.GeneratorExp():
            return "list"
        case ast.Set() | ast.SetComp():
            return "set"
        case ast.Dict() | ast.DictComp():
            return "dict"
        case ast.Lambda():
            return "callable"
        case ast.Call():
            return _BY_NAME.get(last_name(node.func), "")
        case ast.Subscript(slice=ast.Slice()):
            return _kind(node.value, known) or "list"
        case ast.BinOp():
            sides = [_kind(node.left, known), _kind(node.right, known)]
            return next((k for k in sides if k not in ("", "number")), "") or sides[0] or sides[1]
    return ""
