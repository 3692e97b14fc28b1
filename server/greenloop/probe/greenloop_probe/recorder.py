"""Records what a stretch of the run touches: functions, files, child processes, lines."""

from __future__ import annotations

import functools
import sys
import threading
from _lsprof import Profiler
from types import CodeType, FrameType
from typing import Any, Callable

from greenloop_probe import docstrings
from greenloop_probe.branches import Branches
from greenloop_probe.children import Children
from greenloop_probe.redirect import relative
from greenloop_probe.surroundings import Surroundings
from greenloop_probe.touched import Touched, is_importing
from greenloop_probe.tracing import line_tracer

_INNER = ".<locals>"


class _Marks:
    """What it tells us that some code ran. The code is kept, so that its id stays its own."""

    __slots__ = ("code", "functions", "reads")

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.reads = docstrings.marks_of(code)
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
        self._branches = None if self._tool is None else Branches(self._tool)
        if self._tool is not None:
            for code in docstrings.loaded_readers():
                self._arm(code)
        else:
            self._spare_the_rewriting()
        self.surroundings = Surroundings(lambda: self._listening, self._note_read)
        self.children = Children(self._note_spawn)
        sys.addaudithook(
            lambda event, values: self._on_exec(values[0]) if event == "exec" else None
        )

    def _spare_the_rewriting(self) -> None:
        """Rewriting assertions is most of collection, and profiling would treble its cost."""
        rewriter: Any = sys.modules["_pytest.assertion.rewrite"]
        rewrite = rewriter._rewrite_test

        def unprofiled(*arguments: Any) -> Any:
            profiler = self._profiler
            if sys.getprofile() is not profiler or not isinstance(profiler, Profiler):
                return rewrite(*arguments)
            profiler.disable()
            try:
                return rewrite(*arguments)
            finally:
                profiler.enable()

        rewriter._rewrite_test = unprofiled

    def trace_lines(self, files: list[str] | None) -> None:
        """Records lines too, in these files or in all of the project's."""
        self._line_files = (lambda path: True) if files is None else set(files).__contains__

    def trace_no_lines(self) -> None:
        self._line_files = None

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
        self._late_import = False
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
        for code, mask in self._branches.take() if self._branches else ():
            if self._listening:
                function = self._marks_of(code).functions[0]
                self.current.masks[function] = self.current.masks.get(function, 0) | mask
        self._listening = False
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
        wanted = events.PY_START | events.PY_RESUME
        if self._branches and self._branches.watches(code):
            # A line falls silent once it has run. This wakes ours, and leaves other tools' alone.
            self._monitoring.set_local_events(self._tool, code, 0)
            wanted |= events.LINE
        self._monitoring.set_local_events(self._tool, code, wanted)

    def _arm_all(self, code: CodeType) -> None:
        self._arm(code)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._arm_all(inner)

    def arm(self, codes: list[CodeType]) -> None:
        """For code that no `exec` announced: it was there before us, or was swapped in."""
        if self._branches:
            for code in codes:
                self._branches.consider(code)
                self._arm_all(code)

    def _rearm(self) -> None:
        if self._tool is not None:
            for key, code in list(self._seen.items()):
                if self._marks[key].functions or self._marks[key].reads:
                    self._arm(code)
        self._seen.clear()

    def _monitored(self, code: CodeType, offset: int) -> None:
        has_lines = self._branches is not None and self._branches.watches(code)
        remaining = self._monitoring.events.LINE if has_lines else 0
        self._monitoring.set_local_events(self._tool, code, remaining)
        self._first_call(code, sys._getframe(1))
        if self._listening and not has_lines:
            self.current.masks.update(dict.fromkeys(self._marks_of(code).functions[:1], -1))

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
            if self._late_import and is_importing(frame):
                marks.enter(self.imports)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and id(frame.f_code) not in self._seen:
            self._first_call(frame.f_code, frame)

    def _line_tracer(self, is_wanted: Callable[[str], bool]) -> Any:
        def on_line(path: str, line: int) -> None:
            self.current.lines.setdefault(path, set()).add(line)

        def on_call(path: str, frame: FrameType) -> None:
            if id(frame.f_code) not in self._seen:
                self._first_call(frame.f_code, frame)

        return line_tracer(is_wanted, on_line, on_call)

    def _on_exec(self, code: object) -> None:
        if not isinstance(code, CodeType):
            return
        if relative(code.co_filename):
            self.arm([code])
            if self._listening and self.current is not self.imports:
                # A test imports a module late. What runs under it shapes later tests too.
                self._late_import = True
                self.switch(self.current)
        elif self._tool is not None:
            for reader in docstrings.readers_in(code):
                self._arm(reader)

    def _note_read(self, name: str) -> None:
        self.current.reads.add(name)
        if self._late_import and is_importing(sys._getframe()):
            self.imports.reads.add(name)

    def _note_spawn(self, is_a_system_program: bool) -> None:
        if not self._listening:
            return
        if self.current is not self.imports:
            self.current.opaque = True
        is_at_import = self.current is self.imports or is_importing(sys._getframe())
        if is_at_import and not is_a_system_program:
            self.imports.opaque = True


@functools.cache
def _is_of_interest(file: str) -> bool:
    return docstrings.matters(file) or relative(file) is not None
