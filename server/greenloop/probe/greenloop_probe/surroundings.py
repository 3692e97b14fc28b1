"""Notices what the project takes from around it: files, folders and environment variables."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import linecache
import os
import stat
import sys
from types import BuiltinFunctionType, FrameType
from typing import Any, Callable

from greenloop_probe import spelling
from greenloop_probe.redirect import relative
from greenloop_probe.touched import TEMPLATES, is_for_the_project, takers_of

# These are recorded as if they were files. The server's `runner/inputs.py` spells them alike.
_EXISTS, _LISTING, _ENVIRONMENT = "{}::<exists>", "{}::<listing>", "<environment>::{}"
_LINKS = ("os.symlink", "os.link")
_AUDITED = frozenset(("open", "sqlite3.connect", "os.listdir", "os.scandir", "os.mkdir", *_LINKS))
_WRITING = os.O_WRONLY | os.O_RDWR
_TOOLS_FILES = ("__pycache__", ".hypothesis", os.devnull)
# These look at each folder on the way only to see whether it is a link. We call them ourselves.
_RESOLVERS = ("realpath", "_joinrealpath", "islink")
_IMPORTLIB = ("importlib", "importlib._bootstrap")
_NAME_WHAT_THEY_TAKE = ("_pytest.", "pkgutil", "unittest.mock", "mock", "importlib.", "pickle")
_TEMPLATE_ENGINES: dict[str, tuple[str, str, Callable[[Any], object]]] = {
    "jinja2.environment": ("Environment", "_load_template", lambda each: each.filename),
    "django.template.loaders.cached": ("Loader", "get_template", lambda each: each.origin.name),
}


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
        self._notice_imports_by_name()
        self._notice_searches_for_modules()
        self._notice_source_lines()
        self._engines = dict(_TEMPLATE_ENGINES)  # Those that have yet to be imported.

    def end_collection(self) -> bool:
        """Whether the imports have left files behind, which all forks would then share."""
        has_left_files, self._written = self.has_left_files(), None
        return has_left_files

    def has_left_files(self) -> bool:
        return any(map(os.path.lexists, self._written or ()))

    def holds_shared_objects(self) -> bool:
        """Whether the imports hold a pipe, a socket, a lock or an open file: no fork copies one."""
        has_locks = "multiprocessing.synchronize" in sys.modules  # It is loaded for the first lock.
        return has_locks or not _open_files() <= self._open_at_first

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LINKS:
            self._linked_to(event, arguments[0], arguments[1], sys._getframe(1).f_back)
            return
        file = _absolute(arguments[0]) if self._is_listening() else None
        if file is None or any(name in file for name in _TOOLS_FILES):
            return
        caller = sys._getframe(1).f_back
        if caller and caller.f_globals is vars(spelling):
            return
        path, written = relative(file), self._written
        if written is not None and _writes(event, file, arguments) and is_for_the_project(caller):
            written.add(file)
        if path is None or event == "os.mkdir" or _is_noted_as_source_lines(caller):
            return
        if event in ("os.listdir", "os.scandir"):
            if not _is_the_import_system(caller) and is_for_the_project(caller):
                self._take(_LISTING.format(path), caller)
        elif path and (not path.endswith(".py") or is_for_the_project(caller)):
            self._take(path, caller)

    def _linked_to(self, event: str, target: Any, link: Any, caller: FrameType | None) -> None:
        """What is read through a link has another name, so all that it leads to counts as read."""
        place = _absolute(link) if self._is_listening() else None
        if place and event == "os.symlink":
            target = os.path.join(os.path.dirname(place), os.fsdecode(target))
        file = place and _absolute(target)
        path = relative(file) if file else None
        if path is not None and is_for_the_project(caller):
            self._take(path or os.curdir, caller)

    def _take(self, name: str, caller: FrameType | None) -> None:
        """Notes who took the input as well, since that is who may keep it for a later test."""
        if _is_hypothesis_seeking_constants(caller):
            return
        self._note(name)
        for taker in takers_of(caller):
            self._note(f"{name}::<by>::{taker}")
            if "::" in taker:
                self._note(f"{name}::<by the project>")

    def notice_templates(self) -> None:
        """An engine opens a template once, so we ask it which ones it hands out."""
        for module, (owner, method, file_of) in list(self._engines.items()):
            engine = getattr(sys.modules.get(module), owner, None)
            if hasattr(engine, method):
                del self._engines[module]
                setattr(engine, method, self._noticing(getattr(engine, method), file_of))

    def _noticing(self, load: Callable[..., Any], file_of: Callable[[Any], object]) -> Any:
        @functools.wraps(load)
        def noticing(*arguments: Any, **options: Any) -> Any:
            template = load(*arguments, **options)
            file = _absolute(str(file_of(template))) if self._is_listening() else None
            if path := file and relative(file):
                self._note(f"{path}::<by>::{TEMPLATES}")
                self._take(path, sys._getframe(1))
            return template

        return noticing

    def _notice_source_lines(self) -> None:
        """`inspect` and `traceback` get lines from a cache, which opens each file only once."""
        getlines = linecache.getlines

        @functools.wraps(getlines)
        def noticing_getlines(filename: str, *arguments: Any, **options: Any) -> list[str]:
            is_a_file = not str(filename).startswith("<")  # Code from a string has such a name.
            file = _absolute(filename) if is_a_file and self._is_listening() else None
            path = file and relative(file)
            if path and is_for_the_project(sys._getframe()):
                self._take(path, _caller_of_linecache(sys._getframe(1)))
            return getlines(filename, *arguments, **options)

        linecache.getlines = noticing_getlines

    def _notice_imports_by_name(self) -> None:
        """`import_module` calls this check first. To wrap more would show in warnings' places."""
        machinery: Any = sys.modules["_frozen_importlib"]
        check = machinery._sanity_check

        def noticing_check(name: str, package: str, level: int) -> None:
            check(name, package, level)
            caller: FrameType | None = sys._getframe(1)
            while caller and caller.f_globals.get("__name__", "").endswith(_IMPORTLIB):
                caller = caller.f_back
            asker = caller.f_globals.get("__name__", "") if caller else ""
            if self._is_listening() and not asker.startswith(_NAME_WHAT_THEY_TAKE):
                whole = machinery._resolve_name(name, package, level) if level else name
                self._take(f"<loaded>::{whole}", caller)

        machinery._sanity_check = noticing_check

    def _notice_searches_for_modules(self) -> None:
        """The import system lists each folder once, so later searches touch no file."""
        util: Any = importlib.util
        find_spec = util._find_spec

        def noticing_find_spec(name: str, *arguments: Any) -> Any:
            if self._is_listening():
                self._take(f"<sought>::{name}", sys._getframe(1))
            return find_spec(name, *arguments)

        util._find_spec = noticing_find_spec

    def _notice_looks(self) -> None:
        """Asking whether a file exists raises no audit event, and every way to ask ends here."""
        for name in ("stat", "lstat", "access"):
            original = getattr(os, name)
            spy = _Spy(original, self._looked_for)
            setattr(os, name, spy)
            for feature in ("fd", "dir_fd", "follow_symlinks", "effective_ids"):
                supporters = getattr(os, f"supports_{feature}")
                if original in supporters:
                    supporters.add(spy)
        for name in ("exists", "lexists", "isfile", "isdir"):
            original = getattr(os.path, name)
            if isinstance(original, BuiltinFunctionType):  # So it is on Windows, from Python 3.12.
                setattr(os.path, name, _Spy(original, self._looked_for))
        # Before Python 3.11, pathlib keeps a reference of its own.
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        if accessor:
            accessor.stat = os.stat

    def _looked_for(self, given: object) -> None:
        caller = sys._getframe(1).f_back
        if caller and caller.f_code.co_name in _RESOLVERS:
            return
        file = _absolute(given) if self._is_listening() else None
        path = file and relative(file)
        if path and is_for_the_project(sys._getframe()):
            self._take(_EXISTS.format(path), caller)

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


def _caller_of_linecache(frame: FrameType | None) -> FrameType | None:
    while frame is not None and frame.f_globals.get("__name__") in ("linecache", "tokenize"):
        frame = frame.f_back
    return frame


def _is_noted_as_source_lines(opener: FrameType | None) -> bool:
    caller = _caller_of_linecache(opener)
    return caller is not None and caller.f_code.co_name == "noticing_getlines"


def _is_the_import_system(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_code.co_filename.startswith("<frozen importlib")


def _is_hypothesis_seeking_constants(frame: FrameType | None) -> bool:
    """It reads every module of the project, only to season its random examples."""
    for _ in range(8):
        if frame is None:
            return False
        if frame.f_globals.get("__name__") == "hypothesis.internal.constants_ast":
            return True
        frame = frame.f_back
    return False
