"""What a sandbox holds besides its snapshot's files: things too big to keep, and the repository.

None of it is ever a link that can be written through.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from greenloop.workspace.links import is_a_link, is_a_real_folder, make_link
from greenloop.workspace.storage import remove, write_atomically
from greenloop.workspace.walk import is_an_environment, is_left_out

# The launcher mounts a throwaway layer; or it keeps the original read-only; or there is none.
Lending = Literal["mount", "link", "copy"]

MOST_BYTES = 2 * 2**30  # For all that one sandbox has to copy.
_CHEAP_BYTES = 200 * 2**20  # So much is copied although a read-only link could be had.
_BYTES_FOR_A_FILE = 10_000  # Many small files take as long as a few large ones.


class Loans:
    def __init__(self, sandbox: Path, lending: Lending, listing: Path) -> None:
        """The launcher finds in `listing` the originals that it is to mount or to protect."""
        self._sandbox = self._origin = sandbox
        self._lending, self._listing = lending, listing
        self.paths: set[str] = set()  # From the workspace. Its neighbours begin with `..`.
        self.taken_over: set[str] = set()  # A test has tried to remove or to rename these.
        self.left_out: list[str] = []  # These can be neither lent nor copied.

    def keep_only(self, wanted: set[str]) -> None:
        for path in self.paths - wanted:
            if self._mine(path).parent.resolve() == self._mine(path).parent:
                remove(self._mine(path))
        self.paths = wanted

    def take_over(self, paths: Sequence[str]) -> bool:
        """The loans that hold these are copied from now on. Returns whether that is news."""
        holders = {each for each in self.paths for p in paths if f"{p}/".startswith(f"{each}/")}
        is_news = not holders <= self.taken_over
        self.taken_over |= holders
        return is_news

    def refresh(self, origin: Path) -> None:
        """Lends each from this workspace, and undoes what tests have done to it."""
        self._origin, self.left_out = origin, []
        lent, used = [], 0
        for path in sorted(self.paths, key=lambda each: (each.startswith(".."), each)):
            theirs, mine = Path(os.path.normpath(self._origin / path)), self._mine(path)
            if not os.path.lexists(theirs) or mine.parent.resolve() != mine.parent:
                continue
            mine.parent.mkdir(parents=True, exist_ok=True)
            room = self._room_for(path, theirs) - used
            if room > 0 and (size := _size_of(theirs, room)) <= room:
                self._copy(theirs, mine, frozenset())
                used += size
            elif self._lending == "copy":
                remove(mine)
                self.left_out += [path] if room > 0 else []
            else:
                self._lend(theirs, mine)
                lent.append(theirs)
        write_atomically(self._listing, b"\0".join(map(os.fsencode, lent)))

    def _mine(self, path: str) -> Path:
        return Path(os.path.normpath(self._sandbox / path))

    def _room_for(self, path: str, theirs: Path) -> int:
        """The most that may be copied, with this. Python is started from where it really is."""
        with contextlib.suppress(OSError):
            if is_an_environment(os.listdir(theirs)):
                return 0
        if self._lending == "copy" or path in self.taken_over:
            return MOST_BYTES
        is_data = theirs.name != "node_modules" and not (path.startswith("..") and theirs.is_dir())
        return _CHEAP_BYTES if self._lending == "link" and is_data else 0

    def _lend(self, theirs: Path, mine: Path) -> None:
        """A mount point that is still good stays, since running processes have mounts on it."""
        if self._lending == "link" and theirs.name == "node_modules" and theirs.is_dir():
            if mine.is_symlink():
                mine.unlink()
            _mirror(theirs, mine, self._origin, self._sandbox)
        elif self._lending == "link" or theirs.is_symlink():
            target = os.readlink(theirs) if self._lending == "mount" else str(theirs)
            if not (mine.is_symlink() and os.readlink(mine) == target):
                remove(mine)
                mine.symlink_to(target)
        elif mine.is_symlink() or not mine.exists() or mine.is_dir() != theirs.is_dir():
            remove(mine)
            if theirs.is_dir():
                mine.mkdir()
            else:
                mine.touch()

    def _copy(self, theirs: Path, mine: Path, above: frozenset[Path]) -> None:
        """By difference. A link becomes one to our own copy, or else a copy of its target."""
        real = Path(os.path.realpath(theirs))
        try:
            status, is_linked = real.stat(), is_a_link(theirs.lstat())
            held = mine.lstat() if os.path.lexists(mine) else None
            if is_linked and real.is_relative_to(self._origin):
                remove(mine)
                make_link(mine, self._sandbox / real.relative_to(self._origin), real.is_dir())
            elif stat.S_ISDIR(status.st_mode) and real not in above:
                if held is None or not is_a_real_folder(held):
                    remove(mine)
                    mine.mkdir()
                names = set(_names_in(real))
                for name in set(_names_in(mine)) - names:
                    remove(mine / name)
                for name in names:
                    self._copy(real / name, mine / name, above | {real})
            elif stat.S_ISREG(status.st_mode) and (not held or _stamp(held) != _stamp(status)):
                remove(mine)
                shutil.copy2(real, mine)
        except (FileNotFoundError, PermissionError):  # It has just gone, or is not ours to read.
            return


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_size, status.st_mtime_ns


def _names_in(folder: Path) -> Iterator[str]:
    return (name for name in os.listdir(folder) if not is_left_out(folder, name))


def _size_of(path: Path, most: int) -> int:
    """It stops counting above `most`, and so comes to an end in a ring of links too."""
    size, pending = 0, [path]
    while pending and size <= most:
        each = pending.pop()
        with contextlib.suppress(OSError):
            status = each.stat()
            size += max(status.st_size, _BYTES_FOR_A_FILE)
            if stat.S_ISDIR(status.st_mode):
                pending += (each / name for name in _names_in(each))
    return size


def neighbours_of(origin: Path, top: Path) -> set[str]:
    """All else that the repository holds, by its path from the workspace."""
    found: set[str] = set()
    for depth, child in enumerate((origin, *origin.parents), start=1):
        if child == top:
            break
        names = (name for name in _names_in(child.parent) if name != child.name)
        found.update("../" * depth + name for name in names)
    return found


def _mirror(theirs: Path, mine: Path, origin: Path, sandbox: Path) -> None:
    """Makes `mine` a folder of links, one for each package of a read-only `node_modules`.

    The caches that tools keep beside the packages then land in the sandbox, and a package of
    the workspace's own, which npm links into `node_modules`, is the sandbox's copy.
    """
    wanted = {}
    for name in _packages(theirs):
        real = Path(os.path.realpath(theirs / name))
        own = real.is_relative_to(origin) and "node_modules" not in real.relative_to(origin).parts
        wanted[name] = sandbox / real.relative_to(origin) if own else real
    mine.mkdir(exist_ok=True)
    for name in _packages(mine):
        link = mine / name
        if link.is_symlink() and link.resolve() != wanted.get(name):
            link.unlink()
    for name, target in wanted.items():
        link = mine / name
        if not os.path.lexists(link) and link.parent.resolve().is_relative_to(sandbox):
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(target)


def _packages(folder: Path) -> Iterator[str]:
    for name in os.listdir(folder):
        if name.startswith("@") and (folder / name).is_dir():
            yield from (f"{name}/{inner}" for inner in os.listdir(folder / name))
        elif name in (".bin", ".pnpm", ".prisma") or not name.startswith("."):
            yield name
