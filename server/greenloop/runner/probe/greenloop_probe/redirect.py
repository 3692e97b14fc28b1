"""Makes imports of the project find the sandbox, though an editable install names the original."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec

from greenloop_probe.spelling import real_path

TYPE_CHECKING = False  # `typing` is slow to import, and this runs in every child process
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType

ORIGIN = os.environ.get("GREENLOOP_ORIGIN", "")
SANDBOX = os.environ.get("GREENLOOP_SANDBOX", "")

_relative: dict[str, str | None] = {}
_twins: dict[str, str] = {}
_in_place = tuple(filter(None, os.environ.get("GREENLOOP_IN_PLACE", "").split(os.pathsep)))


def _below(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def twin(folder: str) -> str:
    """A folder's copy in the sandbox; itself if it is not one that was copied."""
    if folder not in _twins:
        real = real_path(folder)
        copied = _below(real, ORIGIN) and not any(_below(real, p) for p in (SANDBOX, *_in_place))
        _twins[folder] = SANDBOX + real[len(ORIGIN) :] if copied else folder
    return _twins[folder]


def twin_file(file: str) -> str:
    folder, name = os.path.split(os.path.realpath(file) if os.path.islink(file) else file)
    return os.path.join(twin(folder), name) if twin(folder) != folder else file


def relative(file: str) -> str | None:
    """The workspace's name for a file in the sandbox; None for any other file."""
    if file not in _relative:
        inside = os.path.isabs(file) and _below(os.path.normpath(file), SANDBOX)
        real = real_path(file) if inside else ""
        found = real[len(SANDBOX) + 1 :].replace(os.sep, "/") if _below(real, SANDBOX) else None
        _relative[file] = found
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


def leaks() -> list[str]:
    """Modules that came from the user's own tree in spite of us."""
    probe = os.path.dirname(os.path.dirname(__file__))
    folders = {n: os.path.dirname(f) for n, f in module_files().items() if not _below(f, probe)}
    return sorted(name for name, folder in folders.items() if twin(folder) != folder)


class SandboxFinder:
    """Asks the other finders, and moves an answer that points into the original tree."""

    on_found: Callable[[str], None] | None = None  # It hears of each file before that is read.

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
                spec = self._moved(spec) if spec.has_location else spec
                if SandboxFinder.on_found and spec and spec.origin:
                    SandboxFinder.on_found(spec.origin)
                return spec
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
        ours = os.path.dirname(os.path.dirname(__file__))
        sys.path[:] = [e if e == ours or not os.path.isabs(e) else twin(e) for e in sys.path]
        sys.meta_path.insert(0, SandboxFinder())
