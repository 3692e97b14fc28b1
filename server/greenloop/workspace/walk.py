"""Decides what of a tree is copied, what is only lent, and what is left out."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from greenloop.workspace.entries import Entry
from greenloop.workspace.links import is_a_link, is_a_real_folder
from greenloop.workspace.places import cache_folder, data_folder
from greenloop.workspace.repository import in_the_main_tree
from greenloop.workspace.spelling import real_path

MAX_FILE_BYTES = 50 * 2**20
MAX_IGNORED_FILE_BYTES = 2**20  # A larger one is most likely a database, which keeps changing.
MAX_IGNORED_BYTES = 50 * 2**20
MAX_IGNORED_FILES = 2000

SCRATCH = ".greenloop_cache"  # ours in a sandbox; like any cache, it outlasts a sync
EXAMPLES = ".hypothesis"
# These stay in a sandbox from one run to the next. Nothing else that a test writes does.
LASTING = frozenset((".git", "__pycache__", EXAMPLES, ".mypy_cache", ".ruff_cache", SCRATCH))
# These are in no snapshot, but a sandbox has them wherever they can be mounted.
MOUNTED = (".git", ".hg", ".svn", ".jj", ".tox", ".nox")
_OF_TOOLS = LASTING | {*MOUNTED, ".pytest_cache", ".import_linter_cache"}
_SCRATCH_FILE = re.compile(r"\.DS_Store|\..*\.sw[a-p]|.*~|\.#.*|\.greenloop-\w+\.tmp", re.DOTALL)

# A file comes without its digest: whoever reads it fills that in.
Found = tuple[str, Entry, os.stat_result]


def is_left_out(folder: str | Path, name: str) -> bool:
    """Whether this is a tool's cache, or a scratch file of an editor's or of ours."""
    if _SCRATCH_FILE.fullmatch(name):
        return not os.path.isdir(os.path.join(folder, name))
    return name in _OF_TOOLS


def is_an_environment(names: list[str]) -> bool:
    """Whether a folder with these names in it holds a Python."""
    return "pyvenv.cfg" in names or "conda-meta" in names


def is_executable(status: os.stat_result) -> bool:
    return os.name != "nt" and bool(status.st_mode & stat.S_IXUSR)


class Walker:
    def __init__(self, root: Path, is_ignored: Callable[[str], bool]) -> None:
        self.root, self._is_ignored = root, is_ignored
        self._ours = {str(cache_folder()), str(data_folder())}

    def walk(self, path: str = "") -> Iterator[Found]:
        """All that is at or below a relative path."""
        full = os.path.join(self.root, path) if path else str(self.root)
        try:
            status = os.lstat(full)
            names = sorted(os.listdir(full)) if is_a_real_folder(status) else []
        except OSError:
            return
        if is_a_link(status):
            target = real_path(full)
            if target.is_relative_to(self.root):
                inside = "/".join(target.relative_to(self.root).parts)
                yield path, Entry("link", inside), status
            else:
                version = target.stat().st_mtime_ns if os.path.isfile(target) else 0
                yield path, Entry("outside", str(target), version=version), status
        elif stat.S_ISREG(status.st_mode):
            if self._is_too_large(path, status.st_size):
                yield path, Entry("outside", full, version=status.st_mtime_ns), status
            else:
                yield path, Entry("file", "", is_executable(status)), status
        elif stat.S_ISDIR(status.st_mode) and full not in self._ours:
            if path and self.stays_in_place(path, names):
                yield path, Entry("outside", full), status
                return
            if path and not names:
                yield path, Entry("folder"), status
            for name in names:
                if not is_left_out(full, name):
                    yield from self.walk(f"{path}/{name}" if path else name)

    def _is_too_large(self, path: str, size: int) -> bool:
        if size > MAX_IGNORED_FILE_BYTES and not path.endswith(".py") and self._is_ignored(path):
            return True
        return size > MAX_FILE_BYTES

    def stays_in_place(self, folder: str, names: list[str]) -> bool:
        if is_an_environment(names) or posixpath.basename(folder) == "node_modules":
            return True
        if ".git" in names and in_the_main_tree(self.root / folder):  # It is another work tree.
            return True
        return self._is_ignored(folder + "/") and _is_large(self.root / folder)


def _is_large(folder: Path) -> bool:
    files = size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                size += os.lstat(os.path.join(parent, name)).st_size
            except OSError:
                continue
            files += 1
            if files > MAX_IGNORED_FILES or size > MAX_IGNORED_BYTES:
                return True
    return False
