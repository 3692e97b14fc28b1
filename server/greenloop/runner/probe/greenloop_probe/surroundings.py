"""Notices what the project takes from around it: files, folders and environment variables."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import sys
from types import FrameType
from typing import Any, Callable

from greenloop_probe.redirect import relative
from greenloop_probe.touched import is_for_the_project

# These are recorded as if they were files. The server's `runner/inputs.py` spells them alike.
_EXISTS, _LISTING, _ENVIRONMENT = "{}::<exists>", "{}::<listing>", "<environment>::{}"
_AUDITED = frozenset(("open", "sqlite3.connect", "os.listdir", "os.scandir", "os.mkdir"))
_WRITING = os.O_WRONLY | os.O_RDWR
_TOOLS_FILES = ("__pycache__", ".hypothesis", os.devnull)


class _Spy:
    """Stands in for a builtin. Unlike a function, it is not bound when a class holds it."""

    def __init__(self, original: Callable[..., Any], notice: Callable[[object], None]) -> None:
        functools.update_wrapper(self, original)
        self._original, self._notice = original, notice

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if arguments:
            self._notice(arguments[0])
        return self._original(*arguments, **options)


class Surroundings:
    def __init__(self, is_listening: Callable[[], bool], note: Callable[[str], None]) -> None:
        self._is_listening, self._note = is_listening, note
        self._written: set[str] | None = set()  # None once collection is over.
        self._open_at_first = _open_files()
        sys.addaudithook(
            lambda event, values: self._audit(event, values) if event in _AUDITED else None
        )
        self._notice_looks()
        self._notice_variables()

    def end_collection(self) -> bool:
        """Whether the imports have left files behind, which all forks would then share."""
        written, self._written = self._written or set(), None
        return any(map(os.path.lexists, written))

    def holds_shared_objects(self) -> bool:
        """Whether the imports hold a pipe, a socket, a lock or an open file: no fork copies one."""
        has_locks = "multiprocessing.synchronize" in sys.modules  # It is loaded for the first lock.
        return has_locks or not _open_files() <= self._open_at_first

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        file = _absolute(arguments[0]) if self._is_listening() else None
        if file is None or any(name in file for name in _TOOLS_FILES):
            return
        caller, path = sys._getframe(1).f_back, relative(file)
        written = self._written
        if written is not None and _writes(event, file, arguments) and is_for_the_project(caller):
            written.add(file)
        if path is None or event == "os.mkdir":
            return
        if event in ("os.listdir", "os.scandir"):
            if not _is_the_import_system(caller) and is_for_the_project(caller):
                self._note(_LISTING.format(path))
        elif path and (not path.endswith(".py") or is_for_the_project(caller)):
            self._note(path)

    def _notice_looks(self) -> None:
        """Asking whether a file exists raises no audit event, and every way to ask ends here."""
        for name in ("stat", "access"):
            original = getattr(os, name)
            spy = _Spy(original, self._looked_for)
            setattr(os, name, spy)
            for feature in ("fd", "dir_fd", "follow_symlinks", "effective_ids"):
                supporters = getattr(os, f"supports_{feature}")
                if original in supporters:
                    supporters.add(spy)
        # Before Python 3.11, pathlib keeps a reference of its own.
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        if accessor:
            accessor.stat = os.stat

    def _looked_for(self, given: object) -> None:
        file = _absolute(given) if self._is_listening() else None
        path = file and relative(file)
        if path and is_for_the_project(sys._getframe()):
            self._note(_EXISTS.format(path))

    def _notice_variables(self) -> None:
        mapping: Any = type(os.environ)
        get, iterate = mapping.__getitem__, mapping.__iter__

        def noticing_get(environ: object, name: object) -> object:
            if self._is_listening() and isinstance(name, str) and name != "PYTEST_CURRENT_TEST":
                self._note(_ENVIRONMENT.format(name))
            return get(environ, name)

        def noticing_iterate(environ: object) -> object:
            if self._is_listening():
                self._note(_ENVIRONMENT.format("*"))
            return iterate(environ)

        mapping.__getitem__, mapping.__iter__ = noticing_get, noticing_iterate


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


def _absolute(given: object) -> str | None:
    if given is None:  # That is how the current folder is listed.
        given = os.curdir
    if not isinstance(given, (str, bytes, os.PathLike)):
        return None
    try:
        return os.path.abspath(os.fsdecode(given))
    except Exception:  # The test has patched `os`, or removed its working folder.
        return None


def _writes(event: str, file: str, arguments: tuple[Any, ...]) -> bool:
    if event == "open":
        return bool(arguments[2] & _WRITING) and not arguments[2] & os.O_APPEND  # That is a log.
    if event == "os.mkdir":
        return not os.path.lexists(file)
    return event == "sqlite3.connect"


def _is_the_import_system(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_code.co_filename.startswith("<frozen importlib")
