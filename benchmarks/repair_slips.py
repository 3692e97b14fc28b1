"""Seeds a one-token slip in a function. It shares no code or table with the repair."""

import ast
import itertools
import random
from collections import defaultdict
from collections.abc import Iterator

_COMPARISONS = {
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
    "==": ast.Eq,
    "!=": ast.NotEq,
}
_NEGATIONS = {ast.Is: "is not", ast.IsNot: "is", ast.In: "not in", ast.NotIn: "in"}
_ARITHMETIC = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv}
_MIXED_UP = [
    ("min", "max"),
    ("any", "all"),
    ("startswith", "endswith"),
    ("lower", "upper"),
    ("lstrip", "rstrip"),
    ("append", "extend"),
    ("keys", "values"),
]
_OTHER_CALL = {one: other for pair in _MIXED_UP for one, other in (pair, pair[::-1])}

Point = tuple[int, int]  # a line, and a column in bytes
Site = tuple[str, Point, Point, list[str]]


def slip(source: bytes, chance: random.Random) -> tuple[str, bytes] | None:
    """The kind of slip, and the file with it. Each kind that the file allows is equally likely."""
    offsets = [0, *itertools.accumulate(map(len, source.splitlines(keepends=True)))]
    sites: dict[str, list[Site]] = defaultdict(list)
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef):
            for site in _sites(function):
                sites[site[0]].append(site)
    if not sites:
        return None
    kind, first, last, options = chance.choice(sites[chance.choice(sorted(sites))])
    start, end = (offsets[line - 1] + column for line, column in (first, last))
    old, new = source[start:end].decode(), chance.choice(options)
    if kind in ("comparison", "arithmetic", "logic"):  # the gap also holds brackets and spaces
        if "#" in old:
            return None
        new = old.replace(old.strip("() \t\r\n\\"), new)
    elif kind == "negation":
        new = old.removeprefix("not").lstrip() if old.startswith("not") and not new else new
    result = source[:start] + new.encode() + source[end:]
    try:
        ast.parse(result)
    except SyntaxError:
        return None
    return kind, result


def _start(node: ast.expr) -> Point:
    return node.lineno, node.col_offset


def _end(node: ast.expr) -> Point:
    return node.end_lineno or 0, node.end_col_offset or 0


def _sites(function: ast.FunctionDef) -> Iterator[Site]:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    in_strings = {n for node in nodes if isinstance(node, ast.JoinedStr) for n in ast.walk(node)}
    born = {each.arg: 0 for each in function.args.args if each.arg not in ("self", "cls")}
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            born[node.id] = min(node.lineno, born.get(node.id, node.lineno))
    for node in (node for node in nodes if node not in in_strings):
        match node:
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                others = [text for text, kind in _COMPARISONS.items() if kind is not type(op)]
                others = [_NEGATIONS[type(op)]] if type(op) in _NEGATIONS else others
                yield "comparison", _end(left), _start(right), others
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC.values():
                others = [text for text, kind in _ARITHMETIC.items() if kind is not type(op)]
                yield "arithmetic", _end(left), _start(right), others
            case ast.BoolOp(op=op, values=[left, right, *_]):
                yield "logic", _end(left), _start(right), ["or" if type(op) is ast.And else "and"]
            case ast.UnaryOp(op=ast.Not()):
                yield "negation", _start(node), _end(node), [""]
            case ast.If(test=ast.Name() | ast.Attribute() | ast.Call() as test):
                yield "negation", _start(test), _start(test), ["not "]
            case ast.Constant(value=bool(value)):
                yield "boolean", _start(node), _end(node), [str(not value)]
            case ast.Constant(value=int(value)):
                yield "number", _start(node), _end(node), [str(value + 1), str(abs(value - 1))]
            case ast.Name(id=name, ctx=ast.Load()) if name in born:
                if others := [n for n, line in born.items() if n != name and line < node.lineno]:
                    yield "variable", _start(node), _end(node), others
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _OTHER_CALL:
                line, column = _end(node.func)
                yield "call", (line, column - len(name)), (line, column), [_OTHER_CALL[name]]
