"""A parsed file that makes mutations: text is replaced in place, so the rest keeps its form."""

import ast
import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from greenloop.core.words import headline
from greenloop.source.imports import imported_by
from greenloop.source.syntax import (
    BLOCKS,
    FORMATTED_STRINGS,
    FORMATTED_VALUES,
    FunctionNode,
    first_line,
    inner_statements,
    parse,
    parse_or_empty,
    unparse,
)
from greenloop.workspace.text import bare, from_units, split_lines, usual_line_end

Statement = ast.stmt | ast.ExceptHandler
Located = ast.expr | ast.stmt | ast.keyword | ast.alias | ast.arg | ast.excepthandler

# How tightly an expression binds.
TUPLE, CHOICE, OR, AND, NOT, COMPARISON = range(6)
SUM, PRODUCT, SIGN, POWER, ATOM = range(10, 15)
_BINDING: dict[type[ast.AST], int] = {
    **dict.fromkeys((ast.Tuple, ast.NamedExpr, ast.Yield, ast.YieldFrom), TUPLE),
    **dict.fromkeys((ast.IfExp, ast.Lambda), CHOICE),
    ast.Or: OR,
    ast.And: AND,
    ast.Not: NOT,
    ast.Compare: COMPARISON,
    ast.BitOr: 6,
    ast.BitXor: 7,
    ast.BitAnd: 8,
    ast.LShift: 9,
    ast.RShift: 9,
    **dict.fromkeys((ast.Add, ast.Sub), SUM),
    **dict.fromkeys((ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult), PRODUCT),
    **dict.fromkeys((ast.USub, ast.UAdd, ast.Invert), SIGN),
    **dict.fromkeys((ast.Pow, ast.Await), POWER),
}
_UNEVALUATED = ("annotation", "returns", "type_params")


def binding(node: ast.AST) -> int:
    return _BINDING.get(type(getattr(node, "op", node)), ATOM)


class Splice(NamedTuple):
    path: str
    start: int
    end: int
    new: str

    def overlaps(self, other: "Splice") -> bool:
        return self.path == other.path and self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Mutation:
    """Costs are on a log scale: 1 is an everyday slip, 4 a rare one, 7 a long shot."""

    splices: tuple[Splice, ...]
    line: int
    label: str
    cost: float
    effect: str = ""  # Two spellings of one change, such as `>= n` and `> n - 1`, share this.

    @property
    def path(self) -> str:
        return self.splices[0].path

    def __str__(self) -> str:
        return f"{self.label} at {self.path}:{self.line}"


Mutations = Iterator[Mutation]


def spliced(text: str, splices: list[Splice]) -> str:
    for splice in sorted(splices, reverse=True):
        text = text[: splice.start] + splice.new + text[splice.end :]
    return text


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.lines = path, text, split_lines(text)
        self.offsets = [0, *itertools.accumulate(map(len, self.lines))]
        self.tree = parse_or_empty(text)
        self.statement_at = functools.cache(self._statement_at)

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @property
    def nodes(self) -> Iterable[ast.AST]:
        return self.parents.keys()

    @functools.cached_property
    def definitions(self) -> list[FunctionNode | ast.ClassDef]:
        statements: list[ast.AST] = list(self.tree.body)
        for each in statements:
            statements += inner_statements(each)
        return [each for each in statements if isinstance(each, FunctionNode | ast.ClassDef)]

    @property
    def classes(self) -> list[ast.ClassDef]:
        return [each for each in self.definitions if isinstance(each, ast.ClassDef)]

    @functools.cached_property
    def globals(self) -> dict[str, ast.AST]:
        """The names that the module binds, each with the statement that does."""
        found: dict[str, ast.AST] = {}
        pending: list[ast.AST] = list(self.tree.body)
        for node in pending:
            found |= {each.name: node for each in imported_by(node) if each.name != "*"}
            if isinstance(node, FunctionNode | ast.ClassDef):
                found[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
                found |= {each.id: node for each in names if isinstance(each.ctx, ast.Store)}
            elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
                pending += ast.iter_child_nodes(node)
        return found

    @functools.cached_property
    def attributes(self) -> defaultdict[str, Counter[str]]:
        """The attributes that the file takes from each receiver."""
        found = defaultdict[str, Counter[str]](Counter)
        for node in self.parents:
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name | ast.Attribute):
                found[unparse(node.value)][node.attr] += 1
        return found

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def functions_around(self, node: ast.AST) -> list[FunctionNode]:
        """The innermost comes first."""
        return [each for each in self.ancestors(node) if isinstance(each, FunctionNode)]

    def block(self, node: ast.stmt) -> list[ast.stmt]:
        """The statement with those beside it."""
        blocks = (value for _, value in ast.iter_fields(self.parents[node]))
        return next(block for block in blocks if isinstance(block, list) and node in block)

    def _statement_at(self, line: int) -> Statement | None:
        found = None
        pending: list[ast.AST] = list(self.tree.body)
        while pending:
            each = pending.pop()
            if isinstance(each, ast.stmt | ast.ExceptHandler):
                if not first_line(each) <= line <= (each.end_lineno or each.lineno):
                    continue
                found, pending = each, []
                if line == each.lineno:
                    break
            pending += inner_statements(each)
        return found

    def head(self, node: ast.AST) -> Iterator[ast.AST]:
        """A statement and the expressions that it evaluates, without its blocks."""
        if isinstance(node, ast.expr) and not self._has_true_position(node):
            for inner in ast.iter_child_nodes(node):
                if isinstance(inner, FORMATTED_VALUES):
                    yield from self.head(vars(inner)["value"])
            return
        yield node
        for name, value in ast.iter_fields(node):
            if name in _UNEVALUATED or (name in BLOCKS and not isinstance(node, ast.expr)):
                continue
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from self.head(child)

    def _has_true_position(self, node: ast.expr) -> bool:
        """Python 3.11 gives some wrong positions inside f-strings."""
        if isinstance(node, FORMATTED_STRINGS):
            return False
        if not any(isinstance(each, ast.JoinedStr) for each in self.ancestors(node)):
            return True
        written, meant = (re.sub(r"[\s'\"]", "", t) for t in (self.code(node), unparse(node)))
        return written == meant

    def span(self, node: Located) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            line = min(line, len(self.lines))
            return self.offsets[line - 1] + from_units(self.lines[line - 1], column, "utf-8")

        end = offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return offset(node.lineno, node.col_offset), end

    def code(self, node: Located) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def operand(self, node: ast.expr, level: int = ATOM) -> str:
        """Its code, in brackets if it binds less tightly than `level`."""
        return self.code(node) if binding(node) >= level else f"({self.code(node)})"

    def rewrite(
        self, line: int, start: int, end: int, new: str, cost: float, label: str = ""
    ) -> Mutation:
        label = label or f"`{_short(self.text[start:end])}` → `{_short(new)}`"
        return Mutation((Splice(self.path, start, end, new),), line, label, cost)

    def replace(self, node: Located, new: str, cost: float, level: int = ATOM) -> Mutation:
        """`level` is how tightly the new code binds; it gets brackets where it needs them."""
        if level < self._binding_needed(node):
            new = f"({new})"
        return self.rewrite(node.lineno, *self.span(node), new, cost)

    def _binding_needed(self, node: Located) -> int:
        parent, (start, end) = self.parents.get(node), self.span(node)
        if self.text[start - 1 : start] == "(" and self.text[end : end + 1] == ")":
            return TUPLE
        match parent:
            case ast.BinOp():
                return binding(parent) + ((node is parent.right) != isinstance(parent.op, ast.Pow))
            case ast.BoolOp() | ast.UnaryOp():
                return binding(parent)
            case ast.Compare():
                return COMPARISON + 1
            case ast.IfExp() | ast.comprehension():
                return OR
            case ast.Attribute() | ast.Await() | ast.Starred():
                return ATOM
            case ast.Subscript(value=inner) | ast.Call(func=inner) if inner is node:
                return ATOM
        return OR if isinstance(parent, FORMATTED_VALUES) else TUPLE

    def swap(self, first: ast.expr, second: ast.expr, cost: float, level: int = CHOICE) -> Mutation:
        (start, gap), (resume, end) = self.span(first), self.span(second)
        one, other = (
            self.code(each) if isinstance(each, ast.Tuple) else self.operand(each, level)
            for each in (first, second)
        )
        return self.rewrite(first.lineno, start, end, other + self.text[gap:resume] + one, cost)

    def indent(self, node: Located) -> str | None:
        """What stands before a statement on its line; None unless that is only blank."""
        before = self.text[self.offsets[node.lineno - 1] : self.span(node)[0]]
        return None if before.strip() else before

    def insert(self, line: int, indent: str, code: list[str], cost: float) -> Mutation:
        """New lines before this one, which may be just past the end of the file."""
        end, at = usual_line_end(self.text), self.offsets[line - 1]
        new = "".join(f"{indent}{each}{end}" for each in code)
        if line > len(self.lines) > 0 and bare(self.lines[-1]) == self.lines[-1]:
            new = end + new.removesuffix(end)
        return self.rewrite(line, at, at, new, cost, f"add `{_short(' '.join(code))}`")

    def fingerprint(self, statement: ast.AST, mutation: Mutation) -> str | None:
        """Equal for mutations that give equal code. None if it is unchanged or does not parse."""
        chain = [statement, *self.ancestors(statement)]
        outer = [each for each in chain if isinstance(each, ast.stmt)]
        whole = next((each for each in reversed(outer) if not isinstance(each, ast.ClassDef)), None)
        unit = next((each for each in outer if self._encloses(each, mutation)), whole or outer[0])
        first = first_line(unit)
        start, end = self.offsets[first - 1], self.offsets[unit.end_lineno or first]
        moved = [s._replace(start=s.start - start, end=s.end - start) for s in mutation.splices]
        old = self.text[start:end]
        was, now = _normal(old), _normal(spliced(old, moved))
        return None if now in (None, was) else f"{self.path}:{first}:{hash(now)}"

    def _encloses(self, node: ast.stmt, mutation: Mutation) -> bool:
        """Whether the statement holds all of the change, and can be parsed by itself."""
        start, end = self.span(node)
        if self.indent(node) is None or self.text.startswith("elif", start):
            return False
        splices = mutation.splices
        return all(start <= s.start and s.end <= end and s.new != "elif" for s in splices)


@functools.lru_cache(maxsize=16)
def _normal(code: str) -> str | None:
    tree = parse("if 1:\n" + code if code[:1] in " \t" else code)
    try:
        return ast.dump(tree) if tree else None
    except RecursionError:  # Generated code can nest without end.
        return None


def _short(code: str) -> str:
    return headline(" ".join(code.split()), 70)
