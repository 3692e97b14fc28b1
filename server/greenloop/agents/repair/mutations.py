"""Small edits that undo everyday slips: a comparison, an operator, a bound that is off by one."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from greenloop.workspace.text import from_units, split_lines

# For each operator, what it was most likely meant to be comes first.
_COMPARISONS = {
    "<": ("<=", ">=", ">", "==", "!="),
    "<=": ("<", ">", ">=", "==", "!="),
    ">": (">=", "<=", "<", "==", "!="),
    ">=": (">", "<", "<=", "==", "!="),
    "==": ("!=", "<=", ">=", "<", ">"),
    "!=": ("==", "<", ">", "<=", ">="),
    "is": ("is not", "=="),
    "is not": ("is", "!="),
    "in": ("not in",),
    "not in": ("in",),
}
_OPERATORS = {
    "+": ("-", "*"),
    "-": ("+",),
    "*": ("/", "+", "//", "**"),
    "/": ("//", "*"),
    "//": ("/", "%", "*"),
    "%": ("//",),
    "**": ("*",),
    "&": ("|",),
    "|": ("&",),
    "^": ("|", "&"),
    "<<": (">>",),
    ">>": ("<<",),
    "and": ("or",),
    "or": ("and",),
}
_TOKEN = re.compile(r"#[^\r\n]*|(is\s+not|not\s+in|[a-z]+|[-+*/%&|^<>=!]+)")


@dataclass(frozen=True)
class Mutation:
    line: int
    start: int
    end: int
    old: str
    new: str
    cost: float  # how unlikely a slip it undoes

    def apply(self, text: str) -> str:
        return text[: self.start] + self.new + text[self.end :]

    def __str__(self) -> str:
        return f"`{self.old}` → `{self.new}`"


class Mutator:
    def __init__(self, text: str) -> None:
        self._text, self._lines = text, split_lines(text)
        self._offsets = [0]
        for line in self._lines:
            self._offsets.append(self._offsets[-1] + len(line))

    def mutations(self, lines: set[int]) -> list[Mutation]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(self._text)
        except (SyntaxError, ValueError, RecursionError):
            return []
        # Python 3.11 gives wrong positions inside f-strings, and annotations do nothing.
        skipped = {
            id(inner)
            for node in ast.walk(tree)
            for part in (
                node if isinstance(node, ast.JoinedStr) else None,
                getattr(node, "annotation", None),
                getattr(node, "returns", None),
            )
            if part
            for inner in ast.walk(part)
        }
        return [
            mutation
            for node in ast.walk(tree)
            if getattr(node, "lineno", 0) in lines and id(node) not in skipped
            for mutation in self._of(node)
        ]

    def _of(self, node: ast.AST) -> Iterator[Mutation]:
        match node:
            case ast.Compare():
                for left, right in zip(
                    [node.left, *node.comparators], node.comparators, strict=False
                ):
                    yield from self._operator(node.lineno, left, right, _COMPARISONS, 1)
                for side in (node.left, *node.comparators):
                    yield from self._off_by_one(node.lineno, side, 4)
            case ast.BinOp():
                yield from self._operator(node.lineno, node.left, node.right, _OPERATORS, 1.5)
                if isinstance(node.op, ast.Add | ast.Sub) and getattr(node.right, "value", 0) == 1:
                    yield self._replace(node.lineno, node, self._source(node.left), 1.8)
            case ast.AugAssign():
                table = {f"{op}=": tuple(f"{n}=" for n in new) for op, new in _OPERATORS.items()}
                yield from self._operator(node.lineno, node.target, node.value, table, 1.5)
            case ast.BoolOp():
                for left, right in zip(node.values, node.values[1:], strict=False):
                    yield from self._operator(node.lineno, left, right, _OPERATORS, 1.5)
            case ast.UnaryOp(op=ast.Not()):
                yield self._replace(node.lineno, node, self._source(node)[3:].lstrip(), 2)
            case ast.If() | ast.While() | ast.IfExp() if _is_atom(node.test):
                yield self._replace(
                    node.test.lineno, node.test, f"not {self._source(node.test)}", 2
                )
            case ast.Constant(value=bool(value)):
                yield self._replace(node.lineno, node, str(not value), 2)
            case ast.Constant(value=int(value)) if self._source(node).isdigit():
                yield self._replace(node.lineno, node, str(value + 1), 2.5)
                yield self._replace(node.lineno, node, str(value - 1), 2.5)
            case ast.Call(func=ast.Name(id="range")):
                for argument in node.args[:2]:
                    yield from self._off_by_one(node.lineno, argument, 2.8)
            case ast.Subscript():
                index = node.slice
                for bound in (
                    (index.lower, index.upper) if isinstance(index, ast.Slice) else (index,)
                ):
                    yield from self._off_by_one(node.lineno, bound, 3)
            case ast.Return() | ast.Assign():
                yield from self._off_by_one(node.lineno, node.value, 5)

    def _off_by_one(self, line: int, node: ast.expr | None, cost: float) -> Iterator[Mutation]:
        arithmetic = isinstance(node, ast.BinOp) and isinstance(
            node.op, ast.Add | ast.Sub | ast.Mult | ast.FloorDiv
        )
        if (
            node
            and (_is_atom(node) or arithmetic)
            and not isinstance(getattr(node, "right", None), ast.Constant)
        ):
            for sign in "+-":
                yield self._replace(line, node, f"{self._source(node)} {sign} 1", cost)

    def _operator(
        self,
        line: int,
        left: ast.expr,
        right: ast.expr,
        table: dict[str, tuple[str, ...]],
        cost: float,
    ) -> Iterator[Mutation]:
        between = _TOKEN.finditer(self._text, self._span(left)[1], self._span(right)[0])
        if token := next((match for match in between if match[1]), None):
            old = " ".join(token[1].split())
            for rank, new in enumerate(table.get(old, ())):
                yield Mutation(line, token.start(), token.end(), old, new, cost + rank * 0.3)

    def _span(self, node: ast.expr) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            return self._offsets[line - 1] + from_units(self._lines[line - 1], column, "utf-8")

        return offset(node.lineno, node.col_offset), offset(
            node.end_lineno or 1, node.end_col_offset or 0
        )

    def _source(self, node: ast.expr) -> str:
        start, end = self._span(node)
        return self._text[start:end]

    def _replace(self, line: int, node: ast.expr, new: str, cost: float) -> Mutation:
        return Mutation(line, *self._span(node), self._source(node), new, cost)


def _is_atom(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
