"""Records each step of a test, so that it can be walked through forwards and back.

Describing every variable at every step is slow. So one run does that for as long as it can afford,
and another run of the same test does it from a later step on, or opens one object.
"""

from __future__ import annotations

import json
import threading
import time
from types import FrameType
from typing import Any

from greenloop_probe.failures import clip
from greenloop_probe.inspector import Call, Inspector
from greenloop_probe.objects import in_brief, opened
from greenloop_probe.statements import Statement

MOST_STEPS = 200_000
_MOST_VALUES = 100_000  # In one run. Each has at most 160 characters.
_SECONDS_FOR_VALUES = 0.2
_encode, _clock = json.JSONEncoder().encode, time.perf_counter  # Tests patch these modules.


class Walk(Inspector):
    def __init__(self, request: dict[str, Any]) -> None:
        self._first, self._place = request["step"], tuple(request["at"] or ())
        self._expression, self._route = request["expression"], request["route"]
        self._turn = threading.RLock()
        super().__init__()

    def begin_test(self) -> None:
        super().begin_test()
        self._known: list[_Call] = []
        self._steps: list[list[Any]] = []  # The call, the line, the caller's step, and how it ends.
        self._values: dict[int, list[Any]] = {}
        self._answer: dict[str, Any] = {}
        self._spent, self._room, self._is_cut = 0.0, _MOST_VALUES, False
        self._latest_by_thread: dict[int, int] = {}

    def report(self) -> dict[str, Any]:
        calls = [[c.path, c.code.co_name, c.number, self.calls[c.code]] for c in self._known]
        found = {"calls": calls, "steps": self._steps, "values": self._values}
        return {"walk": _encode({**found, "answer": self._answer, "is_cut": self._is_cut})}

    def follow(self, frame: FrameType, path: str) -> _Call | None:
        if self._is_cut:
            return None
        with self._turn:
            self._known.append(_Call(self, frame, path, len(self._known)))
            return self._known[-1]

    def caller_of(self, frame: FrameType) -> int:
        """For the top of another thread, it is the step at which the test waits."""
        outer = frame.f_back
        while outer and not isinstance(outer.f_trace, _Call):
            outer = outer.f_back
        if outer and isinstance(outer.f_trace, _Call):
            return outer.f_trace.latest
        if threading.current_thread() is threading.main_thread():
            return -1
        return self._latest_by_thread.get(threading.main_thread().ident or 0, -1)

    def note(
        self, call: _Call, frame: FrameType, line: int, ending: str = "", *value: object
    ) -> None:
        with self._turn:
            number = len(self._steps)
            if number >= MOST_STEPS:
                self._is_cut, frame.f_trace_lines = True, False
                return
            call.latest = self._latest_by_thread[threading.get_ident()] = number
            self._steps.append([call.index, line, call.caller, ending])
            if self._expression:
                if number == self._first:
                    self._answer = self._evaluate(frame, ending, value)
                return
            is_the_start = (call.path, line) == self._place
            self._place = () if is_the_start else self._place
            is_affordable = self._spent < _SECONDS_FOR_VALUES and self._room > 0
            if is_the_start or (number >= self._first and is_affordable):
                began, written = _clock(), _written_by(call.current, line, ending)
                variables = _variables(frame, ending, value)
                self._values[number] = [{k: in_brief(v) for k, v in variables.items()}, written]
                self._spent += _clock() - began
                self._room -= len(variables)

    def _evaluate(self, frame: FrameType, ending: str, value: tuple[object, ...]) -> dict[str, Any]:
        variables = _variables(frame, ending, value)
        seen = {"variables": {name: in_brief(each) for name, each in variables.items()}}
        try:
            if self._expression in variables:
                found = variables[self._expression]
            else:
                found = eval(self._expression, {**frame.f_globals, **variables})
            return {**seen, **opened(found, self._route)}
        except (Exception, SystemExit) as error:
            return {**seen, "error": clip(f"{type(error).__name__}: {error}")}


def _written_by(statement: Statement | None, next_line: int, ending: str) -> list[str]:
    """Nothing is assigned by a statement that raises, or by a loop that has come to its end."""
    if statement is None or ending == "raises":
        return []
    has_ended = statement.kind.endswith("For") and not statement.encloses(next_line)
    return [] if has_ended else statement.written


def _variables(frame: FrameType, ending: str, value: tuple[object, ...]) -> dict[str, object]:
    """pytest keeps the parts of an assertion in variables whose names no program could have."""
    own = {name: each for name, each in frame.f_locals.items() if name.isidentifier()}
    return {**{f"({ending})": each for each in value}, **own}


class _Call(Call[Walk]):
    def __init__(self, walk: Walk, frame: FrameType, path: str, index: int) -> None:
        super().__init__(walk, frame, path)
        self.index = index
        self.latest = self.caller = walk.caller_of(frame)

    def resumed(self, frame: FrameType) -> None:
        self.caller = self.view.caller_of(frame)

    def step(self, frame: FrameType, statement: Statement) -> None:
        self.view.note(self, frame, statement.line)

    def raised(self, frame: FrameType, statement: Statement, error: BaseException) -> None:
        self.view.note(self, frame, statement.line, "raises", error)

    def left(self, frame: FrameType, result: object, has_returned: bool) -> None:
        if has_returned and self.current:
            self.view.note(self, frame, self.current.line, "returns", result)
