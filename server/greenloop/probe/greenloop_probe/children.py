"""Notices when the project's code may be running in another process, where we cannot see it."""

from __future__ import annotations

import os
import subprocess
import sys
import weakref
from typing import Any, Callable

# Where the command line is among each audit event's arguments.
_COMMAND_AT = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.spawn": 2}
_SPAWNS = frozenset((*_COMMAND_AT, "os.fork", "os.forkpty", "os.system", "_winapi.CreateProcess"))
# Libraries ask these about the machine as they are imported. None of them runs the project's code.
_SYSTEM_PROGRAMS = frozenset(
    ("git", "uname", "ldconfig", "lscpu", "sysctl", "sw_vers", "file", "gcc", "ld", "objdump")
)


class Children:
    def __init__(self, on_spawn: Callable[[bool], None]) -> None:
        """`on_spawn` is told whether the child is only one of the system's own programs."""
        self._on_spawn = on_spawn
        self._started: weakref.WeakSet[Any] = weakref.WeakSet()
        self._multiprocessing_count = ""
        sys.addaudithook(
            lambda event, values: self._audit(event, values) if event in _SPAWNS else None
        )
        if os.name != "nt":
            self._notice_fork_exec()

    def may_have_worked(self) -> bool:
        """Whether a child is alive, or `multiprocessing` has made one since the last call.

        A pool takes work from many tests, and a fork server starts children with no audit event.
        """
        if any(each.returncode is None for each in self._started if hasattr(each, "returncode")):
            return True
        if getattr(subprocess, "_active", None):  # These run on, though nobody holds them.
            return True
        processes = sys.modules.get("multiprocessing.process")
        if not hasattr(processes, "_process_counter"):
            return False
        before = self._multiprocessing_count or "count(1)"
        self._multiprocessing_count = repr(processes._process_counter)  # type: ignore[union-attr]
        return self._multiprocessing_count != before or bool(getattr(processes, "_children", ()))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen":
            popen = sys._getframe(2).f_locals.get("self")
            if popen is not None:
                self._started.add(popen)
        command = arguments[_COMMAND_AT[event]] if event in _COMMAND_AT else None
        self._on_spawn(_is_a_system_program(command))

    def _notice_fork_exec(self) -> None:
        # The `spawn` method of `multiprocessing` starts a child without any audit event.
        import _posixsubprocess

        original: Any = _posixsubprocess.fork_exec

        def fork_exec(*arguments: Any) -> Any:
            self._on_spawn(_is_a_system_program(arguments[0]))
            return original(*arguments)

        _posixsubprocess.fork_exec = fork_exec


def _is_a_system_program(command: object) -> bool:
    program = command[0] if isinstance(command, (list, tuple)) and command else None
    return isinstance(program, str) and os.path.basename(program) in _SYSTEM_PROGRAMS
