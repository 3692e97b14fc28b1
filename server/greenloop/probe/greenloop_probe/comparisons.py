"""Takes the two sides of a failed comparison from pytest and unittest, as they word its failure."""

from __future__ import annotations

import ast
import linecache
import pprint
import re
import sys
import tokenize
import traceback
import unittest
from types import CodeType
from typing import Any, NamedTuple

from greenloop_probe.failures import safe_repr

_LONGEST = 20_000  # Characters of each side.
_WIDTH = 72
_EQUALITIES = re.compile(r"assert(Is|(?!Not)\w*Equals?)")
_WANTED = re.compile(r"expect|want|golden|correct|approx|snapshot", re.IGNORECASE)
_GOT = re.compile(r"actual|result|got|output|observed", re.IGNORECASE)
_CONTAINERS = ("list", "tuple", "set", "frozenset", "dict", "Decimal", "Path", "date", "datetime")


class _Compared(NamedTuple):
    code: CodeType  # The function that holds the assertion.
    method: str  # unittest's, or "" for an `assert`.
    left: str
    right: str


class Comparisons:
    """The sides are worded at once, since a teardown may change them before the report."""

    def __init__(self) -> None:
        self.is_wanted = True
        self._last: _Compared | None = None
        self._listen_to_unittest()

    def begin_test(self) -> None:
        self._last = None

    def note_an_assert(self, op: str, left: object, right: object) -> None:
        self._last = None
        if self.is_wanted and op in ("==", "is"):
            for frame, _ in traceback.walk_stack(sys._getframe()):
                if frame.f_code.co_name == "_call_reprcompare" and frame.f_back:
                    self._last = _Compared(frame.f_back.f_code, "", *_worded(left, right))
                    return

    def _listen_to_unittest(self) -> None:
        """It has no hook, but each of its assertions calls this method, and only as it fails."""
        case: Any = unittest.TestCase
        format_message = case._formatMessage

        def listening(test: object, message: object, standard: object) -> object:
            if self.is_wanted:
                self._note_unittest()
            return format_message(test, message, standard)

        case._formatMessage = listening

    def _note_unittest(self) -> None:
        self._last, frame = None, sys._getframe(2)
        while frame.f_back and frame.f_back.f_globals is frame.f_globals:
            frame = frame.f_back
        code = frame.f_code
        if "__unittest" in frame.f_globals and frame.f_back and _EQUALITIES.fullmatch(code.co_name):
            sides = (frame.f_locals.get(name) for name in code.co_varnames[1:3])
            self._last = _Compared(frame.f_back.f_code, code.co_name, *_worded(*sides))

    def sides_of(self, error: BaseException) -> dict[str, str]:
        """`expected` and `actual`, if this error is the failure of the last comparison."""
        last, steps = self._last, traceback.walk_tb(error.__traceback__)
        own = [(frame, line) for frame, line in steps if "__unittest" not in frame.f_globals]
        if not (last and own and isinstance(error, AssertionError)):
            return {}
        frame, line = own[-1]
        operands = _operands(_statement_at(frame.f_code.co_filename, line), last.method)
        if frame.f_code is not last.code or operands is None:
            return {}
        if operands and _looks_expected(operands[0]) > _looks_expected(operands[1]):
            return {"expected": last.left, "actual": last.right}
        return {"expected": last.right, "actual": last.left}


def _statement_at(file: str, line: int) -> ast.stmt | None:
    """Only this statement is parsed, since a long file would hold up the first failure."""
    linecache.checkcache(file)
    lines = linecache.getlines(file)[line - 1 :]
    try:
        tokens = tokenize.generate_tokens(iter(lines).__next__)
        last = next(token.end[0] for token in tokens if token.type == tokenize.NEWLINE)
        return ast.parse("".join(lines[:last]).lstrip()).body[-1]
    except (SyntaxError, StopIteration, tokenize.TokenError, ValueError, IndexError):
        return None


def _operands(statement: ast.stmt | None, method: str) -> list[ast.expr] | None:
    """None if it is not the comparison that failed; none if their order cannot be told."""
    if isinstance(statement, ast.Assert) and not method:
        test = statement.test
        if isinstance(test, ast.Compare):
            return [test.left, *test.comparators] if len(test.ops) == 1 else []
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            return [] if all(isinstance(each, ast.Compare) for each in test.values) else None
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call) and method:
        arguments = statement.value.args
        return arguments[:2] if len(arguments) >= 2 else []
    return None


def _looks_expected(side: ast.expr) -> int:
    """People write the two in either order. The one that computes less is what they expect."""
    name = ast.unparse(side.func if isinstance(side, ast.Call) else side).rpartition(".")[2]
    inner = list(ast.walk(side))
    names = {each.id for each in inner if isinstance(each, ast.Name)}
    if names.issubset(_CONTAINERS):
        return 4
    if name.isidentifier() and _WANTED.search(name):
        return 3
    if name.isupper() or isinstance(side, (ast.List, ast.Tuple, ast.Set, ast.Dict)):
        return 2
    is_computed = any(isinstance(each, ast.Call) for each in inner)
    return 0 if is_computed or _GOT.search(name) else 1


def _worded(left: object, right: object) -> tuple[str, str]:
    if isinstance(left, str) and isinstance(right, str) and "\n" in left + right:
        first, second = str.__str__(left), str.__str__(right)
    else:
        first, second = _pretty(left), _pretty(right)
    if max(len(first), len(second)) <= _LONGEST:
        return _encodable(first), _encodable(second)
    differing = (at for at, pair in enumerate(zip(first, second)) if pair[0] != pair[1])
    start = max(next(differing, min(len(first), len(second))) - _LONGEST // 10, 0)
    return _encodable(_part_of(first, start)), _encodable(_part_of(second, start))


def _pretty(value: object) -> str:
    try:
        text = repr(value)
        is_worth_it = _WIDTH < len(text) < 10 * _LONGEST and not isinstance(value, (str, bytes))
        return pprint.pformat(value, width=_WIDTH) if is_worth_it else text
    except Exception:
        return safe_repr(value)


def _part_of(text: str, start: int) -> str:
    rest = len(text) - start - _LONGEST
    head = f"[… {start:,} characters that are the same on both sides …]\n" if start else ""
    tail = f"\n[… {rest:,} more characters …]" if rest > 0 else ""
    return head + text[start : start + _LONGEST] + tail


def _encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()
