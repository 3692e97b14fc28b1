"""Whether a collected session may be forked, and what each fork must then do for itself."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any

from greenloop_probe.reads import is_for_the_project

_WRITING = os.O_WRONLY | os.O_RDWR
_EVENTS = frozenset(("open", "sqlite3.connect", "os.mkdir"))
_OF_TOOLS = ("__pycache__", ".hypothesis", os.devnull)


class SharedState:
    """Watches collection for things that a fork does not copy, and that all would thus share."""

    def __init__(self) -> None:
        self._written: set[str] = set()
        self._is_watching = True
        self._open_at_first = _open_files()
        sys.addaudithook(
            lambda event, values: self._audit(event, values) if event in _EVENTS else None
        )

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching or isinstance(arguments[0], int):
            return
        # A file that is only appended to is a log.
        if event == "open" and (not arguments[2] & _WRITING or arguments[2] & os.O_APPEND):
            return
        file = os.path.abspath(os.fsdecode(arguments[0]))
        if any(name in file for name in _OF_TOOLS):
            return
        is_there_already = event == "os.mkdir" and os.path.lexists(file)
        if not is_there_already and is_for_the_project(sys._getframe(1)):
            self._written.add(file)

    def has_left_files(self) -> bool:
        """This ends the watch."""
        self._is_watching = False
        return any(map(os.path.lexists, self._written))

    def has_open_objects(self) -> bool:
        """Whether the imports hold a pipe, a socket, a lock or an open file."""
        has_locks = "multiprocessing.synchronize" in sys.modules  # It is loaded for the first lock.
        return has_locks or not _open_files() <= self._open_at_first


def _open_files() -> set[tuple[int, int]]:
    """pytest's capture files have no name, and are left out. Each fork gets its own of those."""
    found = set()
    with contextlib.suppress(OSError):
        for descriptor in os.listdir("/dev/fd"):
            with contextlib.suppress(OSError):
                status = os.fstat(int(descriptor))
                is_a_stream = stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
                if is_a_stream or (stat.S_ISREG(status.st_mode) and status.st_nlink):
                    found.add((status.st_dev, status.st_ino))
    return found


def take_own_files(config: Any, scratch: str) -> None:
    """Forks would otherwise share pytest's capture files and its numbered temporary folders."""
    capture = getattr(config.pluginmanager.getplugin("capturemanager"), "_global_capturing", None)
    for stream in ("out", "err"):
        shared = getattr(getattr(capture, stream, None), "tmpfile", None)
        if shared is not None and hasattr(getattr(capture, stream), "targetfd"):
            with tempfile.TemporaryFile() as own:
                os.dup2(own.fileno(), shared.fileno())
    factory = getattr(config, "_tmp_path_factory", None)
    if factory is not None and factory._basetemp is None:
        factory._given_basetemp = Path(scratch)
