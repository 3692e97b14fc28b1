"""Follows a test through the project's statements. Each view of it notes something else.

It looks at values in the middle of a test, so the result of such a run is never a verdict.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, Generic, TypeVar

from greenloop_probe.redirect import relative
from greenloop_probe.statements import Statement, statements_in

SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_ENDS_AN_ITERATION = (StopIteration, StopAsyncIteration, GeneratorExit)
View = TypeVar("View", bound="Inspector")


class Inspector:
    def __init__(self) -> None:
        self.statements_in = functools.cache(statements_in)
        self.begin_test()

    def begin_test(self) -> None:
        self.calls: Counter[CodeType] = Counter()

    def report(self) -> dict[str, Any]:
        """What it adds to the test's result."""
        raise NotImplementedError

    def follow(self, frame: FrameType, path: str) -> Call[Any] | None:
        raise NotImplementedError

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Test clients run an application in another thread."""
        earlier = sys.gettrace()
        for_threads = getattr(threading, "settrace_all_threads", threading.settrace)
        for_threads(self._on_call)
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            for_threads(earlier)
            sys.settrace(earlier)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        path = relative(code.co_filename)
        if not path or code.co_name.startswith("<") or not path.endswith(".py"):
            return None
        if isinstance(frame.f_trace, Call):  # A generator or a coroutine goes on.
            frame.f_trace.resumed(frame)
            return frame.f_trace
        if not code.co_flags & inspect.CO_OPTIMIZED:  # It is the body of a class.
            return None
        self.calls[code] += 1
        return self.follow(frame, path)


class Call(Generic[View]):
    """The trace function of one frame. It keeps no reference to the frame's objects."""

    def __init__(self, view: View, frame: FrameType, path: str) -> None:
        self.view, self.path, self.code = view, path, frame.f_code
        self.number = view.calls[self.code]
        self.statements = view.statements_in(self.code.co_filename)
        self.current: Statement | None = None
        self._entered_at: dict[int, int] = {}  # By each `with`: the instruction that begins it.

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        statement = self.statements.get(frame.f_lineno)
        if event == "line" and statement is not self.current:
            if statement and not self._ends_a_with(frame, statement):
                self.step(frame, statement)
                self.current = statement
        elif event == "exception" and statement and _is_an_error(frame, argument[0]):
            self.raised(frame, statement, argument[1])
            self.current = None
        elif event == "return":
            # Python gives the same event for a `yield`, and for an exception on its way out.
            self.left(frame, argument, _instruction(frame).startswith("RETURN"))
        return self

    def _ends_a_with(self, frame: FrameType, statement: Statement) -> bool:
        if not statement.kind.endswith("With"):
            return False
        is_inside = self.current is None or statement.encloses(self.current.line)
        began = self._entered_at.setdefault(statement.line, frame.f_lasti)
        return is_inside and frame.f_lasti != began

    def step(self, frame: FrameType, statement: Statement) -> None:
        """It is about to run. `current` is still the one before."""

    def raised(self, frame: FrameType, statement: Statement, error: BaseException) -> None:
        """The function may yet catch it."""

    def left(self, frame: FrameType, result: object, has_returned: bool) -> None:
        """If it has not returned, it has raised or is suspended."""

    def resumed(self, frame: FrameType) -> None:
        """Perhaps by another caller than before."""


def _instruction(frame: FrameType) -> str:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def _is_an_error(frame: FrameType, kind: type) -> bool:
    """A loop or an `await` ends in the same exception that `next` raises."""
    if not issubclass(kind, _ENDS_AN_ITERATION):
        return True
    return _instruction(frame).startswith(("CALL", "PRECALL", "RAISE", "RERAISE"))
