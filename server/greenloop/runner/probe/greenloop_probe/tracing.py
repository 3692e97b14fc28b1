"""Traces the lines that run: in pytest's own process, and in the Pythons that its tests start."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType

from greenloop_probe.redirect import relative

TYPE_CHECKING = False  # `typing` is slow to import, and this runs in every child process.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from greenloop_probe.touched import Touched

LOG = "GREENLOOP_TRACE_LOG"  # The file to which children add what they run.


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


def call_of(code: CodeType) -> str:
    """Such as `12:total:`. Lambdas may share a line and a name, so their code tells them apart."""
    mark = ""
    if code.co_name == "<lambda>":
        import zlib

        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        described = ascii((code.co_code, code.co_names, code.co_varnames, constants))
        mark = str(zlib.crc32(described.encode()))
    return f"{code.co_firstlineno}:{code.co_name}:{mark}"


def trace_this_child() -> None:
    """Each line is written as it first runs, since a child may be killed at any moment."""
    import threading

    log, told = os.environ.get(LOG, ""), set()

    def tell(path: str, what: object) -> None:
        if (path, what) in told:
            return
        told.add((path, what))
        try:
            with open(log, "ab") as file:
                file.write(os.fsencode(f"{path}\t{what}\n"))
        except OSError:
            return

    tracer = line_tracer(bool, tell, lambda path, frame: tell(path, call_of(frame.f_code)))
    threading.settrace(tracer)
    sys.settrace(tracer)


class ChildLog:
    """Has the children of this process trace themselves, and reads what they report."""

    def __init__(self) -> None:
        import atexit
        import tempfile

        self._descriptor, os.environ[LOG] = tempfile.mkstemp(prefix="greenloop-trace-")
        atexit.register(os.unlink, os.environ[LOG])
        self._unread = b""
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=trace_this_child)

    def add_news_to(self, touched: Touched) -> None:
        while chunk := os.read(self._descriptor, 1 << 20):
            self._unread += chunk
        *rows, self._unread = self._unread.split(b"\n")
        for row in rows:
            path, _, what = os.fsdecode(row).rpartition("\t")
            if what.isdigit():
                touched.lines.setdefault(path, set()).add(int(what))
            else:
                touched.calls.setdefault(path, set()).add(what)
