"""Traces the lines of the project that run."""

from __future__ import annotations

import os
from types import FrameType

from greenloop_probe.redirect import relative

TYPE_CHECKING = False  # `typing` is slow to import, and this runs in every child process.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def line_tracer(
    is_wanted: Callable[[str], bool],
    on_line: Callable[[str, int], None],
    on_call: Callable[[str, FrameType], None],
) -> Any:
    """A trace function. `on_call` hears of all the project's code, wanted or not."""
    by_file: dict[str, tuple[str | None, Any]] = {}

    def tracer_for(path: str) -> Any:
        def trace_lines(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line":
                on_line(path, frame.f_lineno)
            return trace_lines

        return trace_lines

    def trace_calls(frame: FrameType, event: str, argument: object) -> Any:
        file = frame.f_code.co_filename
        if file not in by_file:
            path = relative(file if file.startswith("<") else os.path.abspath(file))
            by_file[file] = path, tracer_for(path) if path and is_wanted(path) else None
        path, tracer = by_file[file]
        if path:
            on_call(path, frame)
        return tracer

    return trace_calls
