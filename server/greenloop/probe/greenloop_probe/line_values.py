"""Notes the values that the project's statements leave behind, for the editor to show by them."""

from __future__ import annotations

import inspect
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from greenloop_probe.failures import safe_repr
from greenloop_probe.inspector import SUSPENDS, Call, Inspector
from greenloop_probe.statements import Statement

_LONGEST = 200  # Characters of one value.
_MOST_ON_A_LINE = 4
_MOST_CALLS = 200  # Of one function. A later call is noted only if it raises.
_MOST_STEPS = 2000  # In one call. What runs after that shows no value, rather than an old one.
_MISSING = object()


class LineValues(Inspector):
    """Each function shows one call: the last, or the last that ran the line that was asked for."""

    def __init__(self, place: list[Any] | None) -> None:
        self._place = tuple(place) if place else None
        super().__init__()

    def begin_test(self) -> None:
        super().begin_test()
        self._shown: dict[CodeType, _Call] = {}

    def report(self) -> dict[str, Any]:
        return {"values": [each.as_json(self.calls[code]) for code, each in self._shown.items()]}

    def follow(self, frame: FrameType, path: str) -> _Call:
        return _Call(self, frame, path)

    def ended(self, call: _Call) -> None:
        shown = self._shown.get(call.code)
        if shown is None or self._was_asked_for(call) or not self._was_asked_for(shown):
            self._shown[call.code] = call

    def _was_asked_for(self, call: _Call) -> bool:
        return self._place is not None and call.has_run(*self._place)


class _Call(Call[LineValues]):
    def __init__(self, values: LineValues, frame: FrameType, path: str) -> None:
        super().__init__(values, frame, path)
        self._steps, self._has_raised = 0, False
        self._texts: dict[int, list[str]] = {}
        self._rounds: dict[int, int] = {}  # By each loop's line.
        if self.number > _MOST_CALLS:
            frame.f_trace_lines = False
        elif header := self.statements.get(frame.f_code.co_firstlineno):
            self._texts[header.line] = _worded(frame, header.written)

    def has_run(self, path: str, line: int) -> bool:
        statement = self.statements.get(line)
        return path == self.path and statement is not None and statement.line in self._texts

    def step(self, frame: FrameType, statement: Statement) -> None:
        self._finish_the_statement(frame)
        self._steps, self._has_raised, loop = self._steps + 1, False, self.current
        if loop and loop.kind.endswith(("For", "While")) and loop.encloses(statement.line):
            self._begin_a_round(loop)
        if not statement.written:
            self._note(frame, statement, statement.read)

    def _begin_a_round(self, loop: Statement) -> None:
        """What an earlier round left on the lines that this one skips would pass for its own."""
        for known in (self._texts, self._rounds):
            for line in [each for each in known if loop.encloses(each)]:
                del known[line]
        self._rounds[loop.line] = self._rounds.get(loop.line, 0) + 1

    def _finish_the_statement(self, frame: FrameType) -> None:
        if self.current and self.current.written:
            self._note(frame, self.current, self.current.written)

    def _note(self, frame: FrameType, statement: Statement, names: list[str]) -> None:
        self._texts[statement.line] = _worded(frame, names) if self._steps <= _MOST_STEPS else []

    def raised(self, frame: FrameType, statement: Statement, error: BaseException) -> None:
        raised = [] if type(error) is AssertionError else [f"raises {type(error).__name__}"]
        self._texts[statement.line] = [*_worded(frame, statement.read), *raised]
        self._has_raised = True

    def left(self, frame: FrameType, result: object, has_returned: bool) -> None:
        if self.number > _MOST_CALLS and not self._has_raised:
            return
        if has_returned and self.current and self.current.kind == "Return":
            self._texts[self.current.line] = [f"returns {_text_of(result)}"]
        elif has_returned or not self.code.co_flags & SUSPENDS:
            self._finish_the_statement(frame)
        self.view.ended(self)

    def as_json(self, calls: int) -> dict[str, Any]:
        lines = {line: ", ".join(texts) for line, texts in self._texts.items()}
        place = {"path": self.path, "function": self.code.co_name, "rounds": self._rounds}
        return {**place, "lines": lines, "number": self.number, "calls": calls}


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
