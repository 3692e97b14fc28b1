"""Makes imports of the project find the sandbox, though an editable install names the original."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

from greenloop_probe.spelling import real_path

TYPE_CHECKING = False  # `typing` is slow to import, and this runs in every child process
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

ORIGIN = os.environ.get("GREENLOOP_ORIGIN", "")
SANDBOX = os.environ.get("GREENLOOP_SANDBOX", "")
# A linked work tree may use the environment of the main one, in which that one is installed.
_MAIN_TREE = os.environ.get("GREENLOOP_MAIN_TREE", "")
_PROBE = os.path.dirname(os.path.dirname(__file__))

_relative: dict[str, str | None] = {}
_twins: dict[str, str] = {}
IN_PLACE = tuple(filter(None, os.environ.get("GREENLOOP_IN_PLACE", "").split(os.pathsep)))
_originals_read: set[str] = set()
_cwd_entry = ""
FOUND_IN_CWD: set[str] = set()  # Modules that `python -m pytest` finds, and `pytest` would not.


def is_below(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def twin(folder: str) -> str:
    """A folder's copy in the sandbox; itself if it is not one that was copied."""
    if folder not in _twins:
        real = real_path(folder)
        if ORIGIN == SANDBOX:  # It is mounted there, but a name in another case may miss the mount.
            copied = is_below(real, ORIGIN) and real != os.path.realpath(folder)
        else:
            in_place = (SANDBOX, *IN_PLACE)
            copied = is_below(real, ORIGIN) and not any(is_below(real, p) for p in in_place)
        _twins[folder] = SANDBOX + real[len(ORIGIN) :] if copied else folder
        if _MAIN_TREE and is_below(real, _MAIN_TREE):
            others = (ORIGIN, SANDBOX, *map(real_path, (sys.prefix, sys.base_prefix)), *IN_PLACE)
            if not any(is_below(real, each) for each in others if each != _MAIN_TREE):
                _twins[folder] = SANDBOX + real[len(_MAIN_TREE) :]
    return _twins[folder]


def twin_file(file: str) -> str:
    folder, name = os.path.split(os.path.realpath(file) if os.path.islink(file) else file)
    return os.path.join(twin(folder), name) if twin(folder) != folder else file


def relative(file: str) -> str | None:
    """The workspace's name for a file in the sandbox; None for any other file."""
    if file not in _relative:
        inside = os.path.isabs(file) and is_below(os.path.normpath(file), SANDBOX)
        real = real_path(file) if inside else ""
        found = real[len(SANDBOX) + 1 :].replace(os.sep, "/") if is_below(real, SANDBOX) else None
        is_lent = any(is_below(real, each) for each in IN_PLACE)
        _relative[file] = None if is_lent else found
    return _relative[file]


def module_files() -> dict[str, str]:
    """The files of the imported modules, read in a way that wakes no lazy module."""
    files = {}
    for name, module in list(sys.modules.items()):
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str) and os.path.isabs(file):
            files[name] = file
    return files


def project_modules() -> dict[str, str]:
    """The workspace's paths of those that are its own, by their names."""
    return {name: path for name, file in module_files().items() if (path := relative(file))}


def note_a_read(file: str) -> None:
    """Where the sandbox is not mounted, an absolute path leads to the user's own file."""
    if is_below(file, ORIGIN):
        _originals_read.add(file)


def _differs_in_the_sandbox(file: str) -> bool:
    try:
        with open(file, "rb") as original, open(twin_file(file), "rb") as copy:
            return original.read() != copy.read()
    except OSError:
        return os.path.isfile(file) != os.path.isfile(twin_file(file))


def leaks() -> list[str]:
    """Modules and files that came from the user's own tree in spite of us."""
    folders = {name: os.path.dirname(file) for name, file in module_files().items()}
    modules = [name for name, at in folders.items() if not is_below(at, _PROBE) and twin(at) != at]
    files = (f for f in list(_originals_read) if "__pycache__" not in f and twin_file(f) != f)
    differing = [os.path.relpath(f, ORIGIN) for f in files if _differs_in_the_sandbox(f)]
    return sorted(modules + differing)


def put_cwd_on_the_path() -> None:
    """As `python -m` does, but so spelled that it can be told from an entry of pytest's own."""
    global _cwd_entry
    _cwd_entry = os.path.join(os.getcwd(), "")
    sys.path.insert(0, _cwd_entry)


def _is_only_in_cwd(spec: ModuleSpec, finders: Sequence[object]) -> bool:
    places = spec.submodule_search_locations or [spec.origin or ""]
    if not any(os.path.join(os.path.dirname(each), "") == _cwd_entry for each in places):
        return False
    others = [entry for entry in sys.path if entry != _cwd_entry]
    for finder in finders:
        find = getattr(finder, "find_spec", None)
        if find and find(spec.name, others if finder is PathFinder else None):
            return False
    return True


class SandboxFinder:
    """Asks the other finders, and moves an answer that points into the original tree."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        path = None if path is None else [twin(p) if isinstance(p, str) else p for p in path]
        finders: list[object] = list(sys.meta_path)
        later = finders[finders.index(self) + 1 :] if self in finders else []
        for finder in later:
            find = getattr(finder, "find_spec", None)
            spec: ModuleSpec | None = find(name, path, target) if find else None
            if spec is not None:
                if path is None and _cwd_entry and _is_only_in_cwd(spec, later):
                    FOUND_IN_CWD.add(name)
                return self._moved(spec) if spec.has_location else spec
        return None

    def _moved(self, spec: ModuleSpec) -> ModuleSpec | None:
        origin = twin_file(spec.origin or "")
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        folders = spec.submodule_search_locations
        return importlib.util.spec_from_file_location(
            spec.name, origin, submodule_search_locations=folders and [twin(f) for f in folders]
        )

    def invalidate_caches(self) -> None:
        _twins.clear()


def install() -> None:
    if ORIGIN and SANDBOX:
        sys.path[:] = [e if e == _PROBE or not os.path.isabs(e) else twin(e) for e in sys.path]
        sys.meta_path.insert(0, SandboxFinder())
