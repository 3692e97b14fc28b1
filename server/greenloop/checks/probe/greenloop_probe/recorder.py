"""Records what a stretch of the run touches: functions, files, child processes, lines."""

from __future__ import annotations

import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable

from greenloop_probe.redirect import relative

_SPAWNS = frozenset(
    (
        "subprocess.Popen",
        "os.fork",
        "os.forkpty",
        "os.exec",
        "os.system",
        "os.posix_spawn",
        "os.spawn",
    )
) | {"_winapi.CreateProcess"}
# Reading a source file to import it, or to word a warning, makes nothing depend on its text.
_LOADERS = frozenset(("get_data", "_rewrite_test", "_formatwarnmsg_impl", "_formatwarnmsg"))
_NOT_A_FUNCTION = ""
_MODULE = "<module>"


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


class Recorder:
    """Uses `sys.monitoring` on the project's code alone where it can, and else a trace function."""

    def __init__(self) -> None:
        self.imports = Touched()  # all that ran while a module was being imported
        self.current = self.imports
        self._listening = False
        self._line_files: Callable[[str], bool] | None = None
        self._keys: dict[
            int, tuple[CodeType, str]
        ] = {}  # the code is kept, so its id stays its own
        self._seen: dict[int, CodeType] = {}
        self._late_import = False
        self._hook: Any = None
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self._tool = self._claim_tool()
        sys.addaudithook(self._audit)
        self._notice_multiprocessing()

    def trace_lines(self, files: list[str] | None) -> None:
        """Records lines too, in these files or in all of the project's."""
        self._line_files = (lambda path: True) if files is None else set(files).__contains__

    def switch(self, to: Touched) -> Touched:
        """Records into `to` from now on, and returns what was recorded into before."""
        previous, self.current = self.current, to
        if self._hook is not None and self._hook not in (sys.gettrace(), sys.getprofile()):
            previous.opaque = True
            self._hook = None
        self._rearm()
        self._listening = True
        if self._hook is None and (self._tool is None or self._line_files):
            self._install()
        return previous

    def pause(self) -> None:
        self.switch(self.imports)
        self._listening = self._late_import = False
        if self._hook is not None:
            if sys.gettrace() is self._hook:
                sys.settrace(None)
                threading.settrace(None)
            else:
                sys.setprofile(None)
                threading.setprofile(None)
            self._hook = None

    def _claim_tool(self) -> int | None:
        for tool in (4, 3) if self._monitoring else ():  # the others are coverage's and debuggers'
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
        for code in codes if self._tool is not None else ():
            self._arm_all(code)

    def _rearm(self) -> None:
        for key, code in list(self._seen.items()) if self._tool is not None else ():
            if self._keys[key][1]:
                self._arm(code)
        self._seen.clear()

    def _monitored(self, code: CodeType, offset: int) -> None:
        self._monitoring.set_local_events(self._tool, code, 0)
        self._first_call(code, sys._getframe(1))

    def _first_call(self, code: CodeType, frame: FrameType | None) -> None:
        if id(code) not in self._keys:
            path = relative(code.co_filename)
            name = getattr(code, "co_qualname", code.co_name).partition(".<locals>")[0]
            self._keys[id(code)] = code, f"{path}::{name}" if path else _NOT_A_FUNCTION
        key = self._keys[id(code)][1]
        if key and self._listening and code.co_name == _MODULE and self.current is not self.imports:
            # A test imports a module late. What runs under it shapes all later tests too.
            self._late_import = True
            self._rearm()
        self._seen[id(code)] = code
        if key and self._listening:
            self.current.functions.add(key)
            if self._late_import and _importing(frame):
                self.imports.functions.add(key)

    def _install(self) -> None:
        seen, first_call, wanted = self._seen, self._first_call, self._line_files
        names: dict[str, str | None] = {}

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line":
                path = names[frame.f_code.co_filename] or ""
                self.current.lines.setdefault(path, set()).add(frame.f_lineno)
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            if id(frame.f_code) not in seen:
                first_call(frame.f_code, frame)

        def on_call_with_lines(frame: FrameType, event: str, argument: object) -> Any:
            on_call(frame, event, argument)
            file = frame.f_code.co_filename
            if file not in names:
                path = relative(file)
                names[file] = path if path and wanted and wanted(path) else None
            return on_line if names[file] else None

        if sys.gettrace() is None:
            self._hook = on_call_with_lines if wanted else on_call
            threading.settrace(self._hook)
            sys.settrace(self._hook)
        elif sys.getprofile() is None:  # a debugger or coverage.py has the trace function
            self._hook = on_call
            threading.setprofile(on_call)
            sys.setprofile(on_call)
        else:
            self.current.opaque = True

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            code = arguments[0]
            if isinstance(code, CodeType) and relative(code.co_filename):
                self.arm([code])
        elif not self._listening:
            return
        elif event == "open":
            self._opened(arguments[0], sys._getframe(1))
        elif event in _SPAWNS:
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
        while frame is not None and path.endswith(".py"):
            if frame.f_code.co_name in _LOADERS:
                return
            frame = frame.f_back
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


def _importing(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_code.co_name == _MODULE and relative(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False
