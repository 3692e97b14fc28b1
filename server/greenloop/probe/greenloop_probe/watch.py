"""Evaluates an expression each time that a statement is about to run."""

from __future__ import annotations

from types import FrameType
from typing import Any

from greenloop_probe.inspector import Call, Inspector
from greenloop_probe.statements import Statement

_MOST_VALUES, _LONGEST = 100, 1000


class Watch(Inspector):
    """It reports each value as a call of its own."""

    def __init__(self, place: list[Any], expression: str) -> None:
        self._path, self.line = place
        self._expression = expression.strip()
        super().__init__()

    def begin_test(self) -> None:
        super().begin_test()
        self._seen: list[tuple[str, str]] = []
        self._times = 0

    def report(self) -> dict[str, Any]:
        shared = {"path": self._path, "calls": self._times}
        values = [
            {**shared, "function": function, "lines": {self.line: text}, "number": number}
            for number, (function, text) in enumerate(self._seen, 1)
        ]
        return {"values": values}

    def follow(self, frame: FrameType, path: str) -> _Call | None:
        return _Call(self, frame, path) if path == self._path else None

    def note(self, frame: FrameType) -> None:
        self._times += 1
        if self._times <= _MOST_VALUES:
            try:
                text = repr(eval(self._expression, {**frame.f_globals, **frame.f_locals}))
            except (Exception, SystemExit) as error:
                text = f"raises {type(error).__name__}: {error}"
            text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
            self._seen.append((frame.f_code.co_name, text.encode("utf-8", "replace").decode()))


class _Call(Call[Watch]):
    def step(self, frame: FrameType, statement: Statement) -> None:
        if statement is self.statements.get(self.view.line):
            self.view.note(frame)
