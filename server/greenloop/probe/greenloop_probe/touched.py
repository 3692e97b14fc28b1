"""What one stretch of a run has touched, and whether the project's own code asked for it."""

from __future__ import annotations

import os
from types import FrameType
from typing import Any

from greenloop_probe.redirect import relative

MODULE = "<module>"
# Reading a source file to import it, or to word a warning, makes nothing depend on its text.
_LOADERS = frozenset(("_rewrite_test", "_formatwarnmsg_impl", "_formatwarnmsg"))
_IMPORTERS = ("get_code", "exec_module")  # Whoever else calls a loader's `get_data` wants the text.
A_LIBRARY, TEMPLATES = "<a library>", "<templates>"
_ENGINES = ("jinja2.", "django.template.")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_CACHING = (
    "filecmp",
    "gettext",
    "linecache",
    "mimetypes",
    "zoneinfo",
    "pkgutil",
    "unittest.loader",
)


class Touched:
    def __init__(self) -> None:
        self.functions: set[str] = set()  # as path::qualified.name
        self.reads: set[str] = set()
        self.lines: dict[str, set[int]] = {}
        self.calls: dict[str, set[str]] = {}
        self.masks: dict[str, int] = {}  # By function: a bit for each line that ran; -1 for all.
        self.opaque = False  # it ran code that we could not see

    def absorb(self, other: Touched) -> None:
        self.functions |= other.functions
        self.reads |= other.reads
        self.opaque |= other.opaque
        for function, mask in other.masks.items():
            self.masks[function] = self.masks.get(function, 0) | mask
        for path, lines in other.lines.items():
            self.lines.setdefault(path, set()).update(lines)
        for path, calls in other.calls.items():
            self.calls.setdefault(path, set()).update(calls)

    def size(self) -> int:
        """This grows whenever something is added."""
        traced = sum(map(len, self.lines.values())) + sum(map(len, self.calls.values()))
        return len(self.functions) + len(self.reads) + traced + int(self.opaque)

    def as_json(self) -> dict[str, Any]:
        return {
            "functions": list(self.functions),
            "reads": list(self.reads),
            "lines": {path: list(lines) for path, lines in self.lines.items()},
            "calls": {path: list(calls) for path, calls in self.calls.items()},
            "masks": {function: mask for function, mask in self.masks.items() if mask > 0},
            "opaque": self.opaque,
        }


def is_for_the_project(frame: FrameType | None) -> bool:
    """Whether the project asked for what this frame does. pytest reads files for its own ends."""
    while frame is not None:
        code = frame.f_code
        if code.co_name in _LOADERS or frame.f_globals.get("__name__", "").startswith("_pytest."):
            return False
        if relative(code.co_filename):
            return True
        caller = frame.f_back
        if code.co_name == "get_data" and caller and caller.f_code.co_name in _IMPORTERS:
            return False
        frame = frame.f_back
    return True


def takers_of(frame: FrameType | None) -> set[str]:
    """Who may keep what this frame reads: the project's innermost function, and any library."""
    takers, is_for_a_traceback = set(), False
    while frame is not None:
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if path := relative(code.co_filename):
            name = getattr(code, "co_qualname", code.co_name).partition(".<locals>")[0]
            takers.add(f"{path}::{name}")
            break
        if module.startswith("_pytest."):
            break
        if module.startswith(_ENGINES):
            takers.add(TEMPLATES)
        elif module == "traceback":  # A library that logs an error words each one anew.
            is_for_a_traceback = True
        elif not is_for_a_traceback and _may_keep_it(module, code.co_filename):
            takers.add(A_LIBRARY)
        frame = frame.f_back
    # We see each use of a template, so the libraries around its engine hide nothing.
    return takers - {A_LIBRARY} if TEMPLATES in takers else takers


def _may_keep_it(module: str, file: str) -> bool:
    is_standard = file.startswith((_STANDARD_LIBRARY, "<frozen ")) and "-packages" not in file
    if is_standard:
        return module.startswith(_CACHING)
    return not module.startswith("greenloop_probe")


def is_importing(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_code.co_name == MODULE and relative(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False
