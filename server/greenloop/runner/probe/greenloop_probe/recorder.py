"""Records what a stretch of the run touches: functions, files, child processes, lines."""

from __future__ import annotations

import functools
import os
import sys
import threading
from _lsprof import Profiler
from types import CodeType, FrameType
from typing import Any, Callable

from greenloop_probe import docstrings
from greenloop_probe.redirect import relative

_OS_SPAWNS = {"os.fork", "os.forkpty", "os.exec", "os.system", "os.posix_spawn", "os.spawn"}
_SPAWNS = frozenset(("subprocess.Popen", "_winapi.CreateProcess", *_OS_SPAWNS))
# Reading a source file to import it, or to word a warning, makes nothing depend on its text.
_LOADERS = frozenset(("get_data", "_rewrite_test", "_formatwarnmsg_impl", "_formatwarnmsg"))
_AUDITED = _SPAWNS | {"exec", "open"}
_MODULE = "<module>"
_INNER = ".<locals>"


class Touched:
    def __init__(self) -> None:
        self.functions: set[str] = set()  # as path::qualified.name
        self.reads: set[str] = set()
        self.lines: dict[str, set[int]] = {}
        self.opaque = False  # it ran code that we could not see

    def absorb(self, other: Touched) -> None:
        self.functions |= other.functions
        self.reads |= other.reads
        self.opaque |= other.opaque
        for path, lines in other.lines.items():
            self.lines.setdefault(path, set()).update(lines)

    def as_json(self) -> dict[str, Any]:
        return {
            "functions": list(self.functions),
            "reads": list(self.reads),
            "lines": {path: list(lines) for path, lines in self.lines.items()},
            "opaque": self.opaque,
        }


class _Marks:
    """What it tells us that some code ran. The code is kept, so that its id stays its own."""

    __slots__ = ("code", "functions", "reads")

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.reads = (docstrings.READ,) if docstrings.reads_them(code) else ()
        self.functions: tuple[str, ...] = ()
        if path := relative(code.co_filename):
            name, _, within = getattr(code, "co_qualname", code.co_name).partition(_INNER)
            self.functions = (f"{path}::{name}",)
            # An inner `def` or class is told apart; a lambda or a comprehension is not.
            if any(part[:1] != "<" for part in within.split(".")[1:]):
                self.functions += (f"{path}::{name}{_INNER}",)

    def enter(self, touched: Touched) -> None:
        touched.functions.update(self.functions)
        touched.reads.update(self.reads)


class _Profiler(Profiler):
    def __call__(self, *_: object) -> None:
        """A test paused it and put it back, as pytest-benchmark does. It cannot go on so."""
        sys.setprofile(None)


class Recorder:
    """Watches by the cheapest means at hand.

    `sys.monitoring`, armed on the project's code alone, costs almost nothing. Before Python 3.12
    the profiler behind cProfile lists the functions that ran, at C speed, and leaves the trace
    function to debuggers and coverage.py. Only lines, threads and late imports need a Python hook.
    """

    def __init__(self) -> None:
        self.imports = Touched()  # all that ran while a module was being imported
        self.current = self.imports
        self._listening = False
        self._line_files: Callable[[str], bool] | None = None
        self._marks: dict[int, _Marks] = {}
        self._seen: dict[int, CodeType] = {}
        self._late_import = False
        self._tracer: Any = None
        self._profiler: Any = None
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self._tool = self._claim_tool()
        if self._tool is not None:
            for code in docstrings.loaded_readers():
                self._arm(code)
        sys.addaudithook(
            lambda event, values: self._audit(event, values) if event in _AUDITED else None
        )
        self._notice_multiprocessing()

    def trace_lines(self, files: list[str] | None) -> None:
        """Records lines too, in these files or in all of the project's."""
        self._line_files = (lambda path: True) if files is None else set(files).__contains__

    def switch(self, to: Touched) -> Touched:
        """Records into `to` from now on, and returns what was recorded into before."""
        self._stop()
        previous, self.current = self.current, to
        self._rearm()
        self._listening = True
        if self._line_files and sys.gettrace() is None:
            self._tracer = self._line_tracer(self._line_files)
            threading.settrace(self._tracer)
            sys.settrace(self._tracer)
        elif self._tool is None:
            self._profile()
        return previous

    def pause(self) -> Touched:
        """Returns what was being recorded into, now complete."""
        self._stop()
        previous, self.current = self.current, self.imports
        self._listening = self._late_import = False
        return previous

    def _profile(self) -> None:
        if sys.getprofile() is not None:
            self.current.opaque = True
            return
        threading.setprofile(self._on_call)
        if self._late_import or self._monitoring:  # where both exist, they share their hooks
            self._profiler = self._on_call
            sys.setprofile(self._profiler)
        else:
            self._profiler = _Profiler(subcalls=False, builtins=False)
            self._profiler.enable()

    def _stop(self) -> None:
        """If a test has put a hook of its own in place of ours, we no longer know what ran."""
        profiler, tracer, self._profiler, self._tracer = self._profiler, self._tracer, None, None
        if profiler is not None:
            threading.setprofile(None)
            if sys.getprofile() is not profiler:
                self.current.opaque = True
            elif isinstance(profiler, Profiler):
                profiler.disable()  # which also counts the calls that have yet to return
                for entry in profiler.getstats():
                    # Most are pytest's own, and in a fork each page that is looked at is copied.
                    code = entry.code
                    if isinstance(code, CodeType) and _is_of_interest(code.co_filename):
                        marks = self._marks_of(code)
                        if marks.functions or marks.reads:
                            marks.enter(self.current)
            else:
                sys.setprofile(None)
        if tracer is not None:
            if sys.gettrace() is tracer:
                sys.settrace(None)
            else:
                self.current.opaque = True
            threading.settrace(None)

    def _claim_tool(self) -> int | None:
        if not self._monitoring:
            return None
        for tool in (4, 3):  # The others belong to coverage and to debuggers.
            if self._monitoring.get_tool(tool) is None:
                self._monitoring.use_tool_id(tool, "greenloop")
                for event in (self._monitoring.events.PY_START, self._monitoring.events.PY_RESUME):
                    self._monitoring.register_callback(tool, event, self._monitored)
                return tool
        return None

    def _arm(self, code: CodeType) -> None:
        events = self._monitoring.events
        self._monitoring.set_local_events(self._tool, code, events.PY_START | events.PY_RESUME)

    def _arm_all(self, code: CodeType) -> None:
        self._arm(code)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._arm_all(inner)

    def arm(self, codes: list[CodeType]) -> None:
        """For code that no `exec` announced: it was there before us, or was swapped in."""
        if self._tool is not None:
            for code in codes:
                self._arm_all(code)

    def _rearm(self) -> None:
        if self._tool is None:
            return
        for key, code in list(self._seen.items()):
            if self._marks[key].functions or self._marks[key].reads:
                self._arm(code)
        self._seen.clear()

    def _monitored(self, code: CodeType, offset: int) -> None:
        self._monitoring.set_local_events(self._tool, code, 0)
        self._first_call(code, sys._getframe(1))

    def _marks_of(self, code: CodeType) -> _Marks:
        known = self._marks.get(id(code))
        if known is None:
            known = self._marks[id(code)] = _Marks(code)
        return known

    def _first_call(self, code: CodeType, frame: FrameType | None) -> None:
        marks = self._marks_of(code)
        self._seen[id(code)] = code
        if self._listening and (marks.functions or marks.reads):
            marks.enter(self.current)
            if self._late_import and _importing(frame):
                marks.enter(self.imports)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and id(frame.f_code) not in self._seen:
            self._first_call(frame.f_code, frame)

    def _line_tracer(self, wanted: Callable[[str], bool]) -> Any:
        tracers: dict[str, Any] = {}

        def tracer_for(path: str) -> Any:
            def on_line(frame: FrameType, event: str, argument: object) -> Any:
                if event == "line":
                    self.current.lines.setdefault(path, set()).add(frame.f_lineno)
                return on_line

            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            code = frame.f_code
            if code.co_filename not in tracers:
                path = relative(code.co_filename)
                tracers[code.co_filename] = path and (tracer_for(path) if wanted(path) else False)
            tracer = tracers[code.co_filename]
            if tracer is not None and id(code) not in self._seen:
                self._first_call(code, frame)
            return tracer or None

        return on_call

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            code = arguments[0]
            if isinstance(code, CodeType) and relative(code.co_filename):
                self.arm([code])
                if self._listening and self.current is not self.imports:
                    # A test imports a module late. What runs under it shapes later tests too.
                    self._late_import = True
                    self.switch(self.current)
            elif isinstance(code, CodeType) and self._tool is not None:
                for reader in docstrings.readers_in(code):
                    self._arm(reader)
        elif self._listening and event == "open":
            self._opened(arguments[0], sys._getframe(1))
        elif self._listening:
            self.current.opaque = True

    def _opened(self, file: object, frame: FrameType | None) -> None:
        if not isinstance(file, (str, bytes, os.PathLike)):
            return
        try:
            path = relative(os.path.abspath(os.fsdecode(file)))
        except Exception:  # the test has patched `os`, or removed its working folder
            return
        if not path or "__pycache__" in path:
            return
        if path.endswith(".py") and not _for_the_project(frame):
            return
        self.current.reads.add(path)
        if self._late_import and _importing(sys._getframe()):
            self.imports.reads.add(path)

    def _notice_multiprocessing(self) -> None:
        # Its `spawn` method starts a child without any audit event.
        if os.name == "nt":
            return
        import _posixsubprocess

        original: Any = _posixsubprocess.fork_exec

        def fork_exec(*arguments: Any) -> Any:
            self.current.opaque |= self._listening
            return original(*arguments)

        _posixsubprocess.fork_exec = fork_exec


@functools.cache
def _is_of_interest(file: str) -> bool:
    return docstrings.matters(file) or relative(file) is not None


def _for_the_project(frame: FrameType | None) -> bool:
    """Whether a source is read at the project's request; pytest reads them to place tests."""
    while frame is not None:
        code = frame.f_code
        if code.co_name in _LOADERS or frame.f_globals.get("__name__", "").startswith("_pytest."):
            return False
        if relative(code.co_filename):
            return True
        frame = frame.f_back
    return True


def _importing(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_code.co_name == _MODULE and relative(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False
