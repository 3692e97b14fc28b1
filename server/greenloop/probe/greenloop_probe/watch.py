"""Evaluates an expression each time that a statement is about to run."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from greenloop_probe.inspector import statements_in
from greenloop_probe.redirect import relative

_MOST_VALUES, _LONGEST = 100, 1000


class Watch:
    """It stands in for an `Inspector`, and reports each value as a call of its own."""

    def __init__(self, place: list[Any], expression: str) -> None:
        self._path, self._line = place
        self._expression = expression.strip()
        self._statements: dict[int, Any] | None = None
        self.begin_test()

    def begin_test(self) -> None:
        self._seen: list[tuple[str, str]] = []
        self._times = 0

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

    def values(self) -> list[dict[str, Any]]:
        shared = {"path": self._path, "calls": self._times}
        return [
            {**shared, "function": function, "lines": {self._line: text}, "number": number}
            for number, (function, text) in enumerate(self._seen, 1)
        ]

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if relative(code.co_filename) != self._path or code.co_name.startswith("<"):
            return None
        if frame.f_trace is not None:  # A generator or a coroutine goes on.
            return frame.f_trace
        statements = self._statements = self._statements or statements_in(code.co_filename)
        wanted, previous, entered_at = statements.get(self._line), None, sys.maxsize

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal previous, entered_at
            if event == "line":
                statement = statements.get(frame.f_lineno)
                # Python comes back to a statement's line after its inner lines, or to end a `with`.
                is_an_exit = wanted and wanted.is_a_with and frame.f_lasti > entered_at
                if statement and statement is wanted and previous is not wanted and not is_an_exit:
                    entered_at = frame.f_lasti
                    self._note(frame)
                previous = statement
            return on_line

        return on_line

    def _note(self, frame: FrameType) -> None:
        self._times += 1
        if self._times <= _MOST_VALUES:
            try:
                text = repr(eval(self._expression, {**frame.f_globals, **frame.f_locals}))
            except (Exception, SystemExit) as error:
                text = f"raises {type(error).__name__}: {error}"
            text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
            self._seen.append((frame.f_code.co_name, text.encode("utf-8", "replace").decode()))
