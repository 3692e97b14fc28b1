"""Notes the values that the project's statements leave behind, for the editor to show by them.

It calls `repr` in the middle of a test, so the result of such a run is never a verdict.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import linecache
import sys
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from greenloop_probe.failures import safe_repr
from greenloop_probe.redirect import relative

_LONGEST = 200  # Characters of one value.
_MOST_ON_A_LINE = 4
_MOST_CALLS = 200  # Of one function. A later call is noted only if it raises.
_MOST_STEPS = 2000  # In one call. What runs after that shows no value, rather than an old one.
_MISSING = object()
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class _Statement(NamedTuple):
    line: int  # Its first.
    written: list[str]  # Names, and dotted paths such as `self.total`.
    read: list[str]
    returns: bool
    is_a_with: bool


class Inspector:
    """Each function shows one call: the last, or the last that ran the line that was asked for."""

    def __init__(self, place: list[Any] | None) -> None:
        self._place = tuple(place) if place else None
        self._statements: dict[str, dict[int, _Statement]] = {}
        self._calls: Counter[CodeType] = Counter()
        self._shown: dict[CodeType, _Call] = {}

    def begin_test(self) -> None:
        self._calls, self._shown = Counter(), {}

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        earlier = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def values(self) -> list[dict[str, Any]]:
        return [each.as_json(self._calls[code]) for code, each in self._shown.items()]

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code, path = frame.f_code, relative(frame.f_code.co_filename)
        is_a_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
        if not (path and is_a_function):
            return None
        if frame.f_trace is not None:  # A generator or a coroutine goes on.
            return frame.f_trace
        if path not in self._statements:
            self._statements[path] = statements_in(code.co_filename)
        self._calls[code] += 1
        return _Call(frame, path, self._statements[path], self._calls[code], self)

    def ended(self, code: CodeType, call: _Call) -> None:
        shown = self._shown.get(code)
        if shown is None or self._was_asked_for(call) or not self._was_asked_for(shown):
            self._shown[code] = call

    def _was_asked_for(self, call: _Call) -> bool:
        return self._place is not None and call.has_run(*self._place)


class _Call:
    """This is the trace function of one frame. It keeps no reference to the frame's objects."""

    def __init__(
        self,
        frame: FrameType,
        path: str,
        statements: dict[int, _Statement],
        number: int,
        values: Inspector,
    ) -> None:
        self._path, self._statements, self._number, self._values = path, statements, number, values
        self._function = frame.f_code.co_name
        self._texts: dict[int, list[str]] = {}
        self._current: _Statement | None = None
        self._steps, self._is_raising = 0, False
        if number > _MOST_CALLS:
            frame.f_trace_lines = False
        elif header := statements.get(frame.f_code.co_firstlineno):
            self._texts[header.line] = _worded(frame, header.written)

    def has_run(self, path: str, line: int) -> bool:
        statement = self._statements.get(line)
        return path == self._path and statement is not None and statement.line in self._texts

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        statement = self._statements.get(frame.f_lineno)
        if event == "line":
            self._is_raising = False
            self._step(frame, statement)
        elif event == "exception" and statement and not _ends_an_iteration(argument[0]):
            self._current, self._is_raising = None, True
            raised = [] if argument[0] is AssertionError else [f"raises {argument[0].__name__}"]
            self._texts[statement.line] = [*_worded(frame, statement.read), *raised]
        elif event == "return" and (self._number <= _MOST_CALLS or self._is_raising):
            self._returned(frame, argument)
        return self

    def _step(self, frame: FrameType, statement: _Statement | None) -> None:
        if statement is self._current and statement and statement.line != frame.f_lineno:
            return
        self._finish_the_statement(frame)
        self._current, self._steps = statement, self._steps + 1
        if statement and not statement.written:
            is_noted = self._steps <= _MOST_STEPS
            self._texts[statement.line] = _worded(frame, statement.read) if is_noted else []

    def _finish_the_statement(self, frame: FrameType) -> None:
        statement = self._current
        if statement and statement.written:
            is_noted = self._steps <= _MOST_STEPS
            self._texts[statement.line] = _worded(frame, statement.written) if is_noted else []

    def _returned(self, frame: FrameType, result: object) -> None:
        statement, may_go_on = self._current, frame.f_code.co_flags & _SUSPENDS
        if statement and statement.returns and not may_go_on and not self._is_raising:
            self._texts[statement.line] = [f"returns {_text_of(result)}"]
        elif not may_go_on:
            self._finish_the_statement(frame)
        self._values.ended(frame.f_code, self)

    def as_json(self, calls: int) -> dict[str, Any]:
        lines = {line: ", ".join(texts) for line, texts in self._texts.items()}
        place = {"path": self._path, "function": self._function}
        return {**place, "lines": lines, "number": self._number, "calls": calls}


def _ends_an_iteration(kind: type) -> bool:
    return issubclass(kind, (StopIteration, StopAsyncIteration, GeneratorExit))


def _worded(frame: FrameType, names: list[str]) -> list[str]:
    variables, texts = frame.f_locals, []
    for name in names:
        first, *attributes = name.split(".")
        value = variables.get(first, _MISSING)
        for attribute in attributes:  # No property is called.
            value = inspect.getattr_static(value, attribute, _MISSING)
        if _says_something(value):
            texts.append(f"{name} = {_text_of(value)}")
    return texts[:_MOST_ON_A_LINE]


def _says_something(value: object) -> bool:
    kind = type(value)
    if value is _MISSING or issubclass(kind, (ModuleType, FunctionType, type)):
        return False
    is_a_test_case = hasattr(kind, "assertEqual")
    return not (kind.__repr__ is object.__repr__ or hasattr(kind, "__get__") or is_a_test_case)


def _text_of(value: object) -> str:
    if type(value).__repr__ is object.__repr__:
        return f"<{type(value).__name__}>"
    return safe_repr(value, _LONGEST).encode("utf-8", "backslashreplace").decode()


def statements_in(file: str) -> dict[int, _Statement]:
    """Each line's statement. That of a compound one is its header."""
    linecache.checkcache(file)
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found = {}
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.stmt)):
        inner = [each for each in ast.iter_child_nodes(node) if not _is_a_block(each)]
        written, read = (list(dict.fromkeys(_names(inner, kind))) for kind in (ast.Store, ast.Load))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            written = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        is_a_with = isinstance(node, (ast.With, ast.AsyncWith))
        statement = _Statement(node.lineno, written, read, isinstance(node, ast.Return), is_a_with)
        placed = [each for part in inner for each in ast.walk(part) if isinstance(each, ast.expr)]
        lines = [node.lineno, *(line for e in placed for line in (e.lineno, e.end_lineno) if line)]
        found.update(dict.fromkeys(range(min(lines), max(lines) + 1), statement))
    return found


def _is_a_block(node: ast.AST) -> bool:
    return isinstance(node, (ast.stmt, ast.ExceptHandler)) or type(node).__name__ == "match_case"


def _names(nodes: list[ast.AST], context: type) -> Iterator[str]:
    for node in nodes:
        is_used_so = isinstance(getattr(node, "ctx", None), context)
        if isinstance(node, ast.Subscript) and is_used_so and context is ast.Store:
            yield from _names([node.value], ast.Load)
        elif is_used_so and all(part.isidentifier() for part in ast.unparse(node).split(".")):
            yield ast.unparse(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield from _names([node.func.value, *node.args, *node.keywords], context)
        elif not isinstance(node, ast.comprehension) or context is ast.Load:
            yield from _names(list(ast.iter_child_nodes(node)), context)
