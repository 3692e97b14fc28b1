"""Whether a process may be forked for each request, and how each fork gets the same files."""

from __future__ import annotations

import contextlib
import gc
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from typing import Any, Callable

from greenloop_probe.reads import is_for_the_project, on_audit

_WRITING = os.O_WRONLY | os.O_RDWR
_STARTS = ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system")
_OF_TOOLS = ("__pycache__", ".hypothesis", os.devnull)
_OF_SQLITE = ("-journal", "-wal", "-shm")
_MOST_BYTES = 100 * 2**20  # They are kept in memory, and compared after each fork.


class SharedState:
    """Watches for things that a fork does not copy, and that all would thus share."""

    def __init__(self) -> None:
        self._written: set[str] = set()
        self._is_watching = True
        self._notices_programs = self._has_started_a_program = False
        self._open_at_first = _open_files()
        on_audit(("open", "sqlite3.connect", "os.mkdir", *_STARTS), self._audit)

    def notice_programs(self) -> None:
        """An import may ask git for a version. A fixture's program may hold its whole state."""
        self._notices_programs = True

    def stop_watching(self) -> None:
        self._is_watching = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS:
            self._has_started_a_program |= self._is_watching and self._notices_programs
            return
        if not self._is_watching or isinstance(arguments[0], int):
            return
        # A file that is only appended to is a log.
        if event == "open" and (not arguments[2] & _WRITING or arguments[2] & os.O_APPEND):
            return
        name = os.fsdecode(arguments[0])
        if event == "sqlite3.connect" and name.startswith("file:"):
            name = name.removeprefix("file:").partition("?")[0]
        file = os.path.abspath(name)
        if any(name in file for name in _OF_TOOLS):
            return
        # A folder that is there already holds other people's files, which we may never put back.
        # `tempfile` names its folder in this event, and so does SQLite's nameless database.
        is_there_already = os.path.lexists(file) if event == "os.mkdir" else os.path.isdir(file)
        if not is_there_already and is_for_the_project(sys._getframe(1)):
            endings = ("", *_OF_SQLITE) if event == "sqlite3.connect" else ("",)
            self._written.update(file + ending for ending in endings)

    def has_left_files(self) -> bool:
        return any(map(os.path.lexists, self._written))

    def _left(self) -> Iterator[tuple[str, os.stat_result]]:
        """What has been written, with all that lies in its folders. A folder comes first."""
        pending = sorted(self._written, reverse=True)
        while pending:
            with contextlib.suppress(OSError):
                status = os.lstat(path := pending.pop())
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    pending += (os.path.join(path, name) for name in os.listdir(path))

    def can_be_copied(self, may_restore: bool) -> bool:
        """No fork can have its own of a pipe, a socket, a lock or another program."""
        left = dict(self._left())
        if left and not (may_restore and sum(s.st_size for s in left.values()) < _MOST_BYTES):
            return False
        known = self._open_at_first | {(each.st_dev, each.st_ino) for each in left.values()}
        return not (self._has_started_a_program or _shares_memory()) and _open_files() <= known

    def keep(self) -> Callable[[], None] | None:
        """A function that puts the files back as they are now, if there are any."""
        left, held = dict(self._left()), _open_files()
        contents = {path: _read(path) for path, s in left.items() if stat.S_ISREG(s.st_mode)}

        def restore() -> None:
            now = dict(self._left())
            for path in sorted(now.keys() - left.keys(), reverse=True):
                shutil.rmtree(path) if stat.S_ISDIR(now[path].st_mode) else os.unlink(path)
            for path, was in left.items():
                is_the_same_file = path in now and os.path.samestat(was, now[path])
                if not is_the_same_file and (was.st_dev, was.st_ino) in held:
                    raise OSError(f"{path} is open here, and a test has put another in its place")
                if stat.S_ISDIR(was.st_mode):
                    os.makedirs(path, exist_ok=True)
                elif path in contents and (path not in now or _read(path) != contents[path]):
                    # In place, since it may be open or mapped.
                    with open(os.open(path, os.O_WRONLY | os.O_CREAT, was.st_mode), "wb") as file:
                        file.write(contents[path])
                        file.truncate()

        return restore if left else None


def _shares_memory() -> bool:
    """Libraries make a lock of multiprocessing's just to see whether they can, and let it go."""
    names = ("multiprocessing.synchronize", "SemLock"), ("multiprocessing.heap", "BufferWrapper")
    kinds = tuple(getattr(sys.modules[home], name) for home, name in names if home in sys.modules)
    if kinds:
        gc.collect()
    return bool(kinds) and any(issubclass(type(each), kinds) for each in gc.get_objects())


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _open_files() -> set[tuple[int, int]]:
    """A log is left out. So are pytest's capture files, which have no name."""
    found = set()
    with contextlib.suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):
                import fcntl  # Windows has neither this nor that folder.

                status = os.fstat(descriptor)
                is_a_stream = stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
                is_a_log = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
                has_a_name = stat.S_ISREG(status.st_mode) and status.st_nlink
                if is_a_stream or (has_a_name and not is_a_log):
                    found.add((status.st_dev, status.st_ino))
    return found
