"""A private copy of the workspace, kept between uses and synchronised by difference."""

import contextlib
import glob
import itertools
import os
import posixpath
import stat
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError, Refused
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.links import is_a_link, is_a_real_folder, make_link
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import load_json, remove, save_json
from greenloop.workspace.tree import stamp_of
from greenloop.workspace.walk import (
    LASTING,
    MAX_FILE_BYTES,
    SCRATCH,
    is_an_environment,
    is_left_out,
)


class Sandbox:
    """One holder at a time, across processes. A holder that dies frees it for the next."""

    def __init__(self, cache: Path, name: str, purpose: str, for_checkers: bool = False) -> None:
        self._for_checkers = for_checkers
        for number in itertools.count():
            self.folder = cache / f"{purpose}{number}"
            self.folder.mkdir(parents=True, exist_ok=True)
            self._claim = FileLock(self.folder / "lock", thread_local=False)
            with contextlib.suppress(Timeout):
                self._claim.acquire(blocking=False)
                break
        os.utime(self.folder)  # the sweep goes by this
        self.root = self.folder / "tree" / (name or "root")
        self._lock = threading.Lock()
        self._entries: dict[str, Entry] = {}
        self._stamps: dict[str, list[int]] = {}
        with contextlib.suppress(TypeError, ValueError):
            for path, (entry, stamp) in load_json(self.folder / "manifest.json").items():
                kind, ref, executable = entry
                self._entries[path] = Entry(kind, str(ref), bool(executable))
                self._stamps[path] = stamp
        self._holds: Entries | None = None  # known only after a complete sync

    def close(self) -> None:
        with self._lock:
            if not self._claim.is_locked:
                return
            manifest = {path: (e, self._stamps[path]) for path, e in self._entries.items()}
            with contextlib.suppress(OSError):  # without it, the next holder copies afresh
                save_json(self.folder / "manifest.json", manifest)
            self._claim.release()

    def distance_to(self, snapshot: Snapshot) -> int | None:
        """How many paths a sync would change; None if what the sandbox holds is not known."""
        held = self._holds
        return None if held is None else len(snapshot.entries.differences(held))

    def sync(self, snapshot: Snapshot, clean: bool = True) -> None:
        """Makes the sandbox equal to the snapshot.

        Only a clean sync looks at every file, and so undoes what tests have written.
        """
        with self._lock:
            held, self._holds = self._holds, None
            if clean or held is None or self._is_diverted(snapshot.entries.differences(held)):
                self._undo_strays()
                changed = sorted({p for p, _ in self._entries.items() ^ snapshot.entries.items()})
            else:
                changed = sorted(snapshot.entries.differences(held))
            for path in reversed(changed):
                if path in snapshot.entries:
                    self._entries.pop(path, None)  # creating it replaces what is there
                else:
                    self._remove(path)
            wanted = [path for path in changed if path in snapshot.entries]
            links = [path for path in wanted if snapshot.entries[path].kind == "link"]
            if os.name == "nt" and changed:  # There a link to a file is a copy, which may be stale.
                links += (path for path, entry in self._entries.items() if entry.kind == "link")
            # A junction needs its target, so the links come last.
            for path in (*(path for path in wanted if path not in links), *links):
                self._create(path, snapshot)
            self._holds = snapshot.entries

    def share_dependencies(self, snapshot: Snapshot) -> None:
        """For checkers, each `node_modules` leads to a mirror, which this brings up to date."""
        scratch = self.root / SCRATCH
        if scratch.is_symlink():  # a candidate's doing
            scratch.unlink()
        scratch.mkdir(exist_ok=True)
        for path, entry in snapshot.entries.items():
            if (mine := self._mirror_of(path, entry)) and mine.resolve() == mine:
                mirror(Path(entry.ref), mine, snapshot.root, self.root)

    def _mirror_of(self, path: str, entry: Entry) -> Path | None:
        shared = entry.kind == "outside" and posixpath.basename(path) == "node_modules"
        return self.root / SCRATCH / "shared" / path if shared and self._for_checkers else None

    def _is_diverted(self, paths: set[str]) -> bool:
        """Whether a test has put a link in a folder's place, which we would write through."""
        folders = {(self.root / path).parent for path in paths}
        return any(Path(os.path.realpath(folder)) != folder for folder in folders)

    def collect_edits(self, snapshot: Snapshot) -> list[Edit]:
        """What a program has changed since the sandbox was synchronised to this snapshot."""
        found = self._scan("", is_left_out)
        present = {path: status for path, status in found if not (self.root / path).is_dir()}
        edits = [Edit(path=path, content=None) for path in snapshot.files() if path not in present]
        for path, status in present.items():
            if self._stamps.get(path) == stamp_of(status):
                continue
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                raise Refused(f"{path} was made a link or a very large file, which is not taken.")
            executable = os.name != "nt" and bool(status.st_mode & stat.S_IXUSR)
            content = (self.root / path).read_bytes()
            if (content, executable) != (snapshot.read(path), snapshot.is_executable(path)):
                edits.append(Edit(path=path, content=content, executable=executable))
        return edits

    def _scan(
        self, folder: str, is_skipped: Callable[[Path, str], bool]
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Everything below a folder, children before their parent."""
        place = self.root / folder
        for name in os.listdir(place):
            if is_skipped(place, name):
                continue
            # Not the listing's own status: on Windows that lacks the file's number.
            path, full = posixpath.join(folder, name), os.path.join(place, name)
            try:
                status = os.lstat(full)
            except FileNotFoundError:  # A test that is still ending has removed it.
                continue
            if is_a_real_folder(status):
                if not os.access(full, os.R_OK | os.W_OK | os.X_OK):
                    os.chmod(full, 0o755)
                yield from self._scan(path, is_skipped)
            yield path, status

    def _undo_strays(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        intact, occupied = set(), set()
        for path, status in self._scan("", lambda _, name: name in LASTING):
            entry = self._entries.get(path)
            if is_a_real_folder(status):
                keep = path in occupied or (entry is not None and entry.kind == "folder")
            else:
                keep = self._stamps.get(path) == stamp_of(status)
            if keep:
                intact.add(path)
                occupied.add(posixpath.dirname(path))
            else:
                self._erase(self.root / path)
        self._entries = {path: entry for path, entry in self._entries.items() if path in intact}

    def _remove(self, path: str) -> None:
        was = self._entries.pop(path, None)
        if was is None or (was.kind == "folder" and any(_listing(self.root / path))):
            return
        self._erase(self.root / path)
        # A folder left behind would still import, as a namespace package.
        while (path := posixpath.dirname(path)) and path not in self._entries:
            if any(_listing(self.root / path)):
                break
            self._erase(self.root / path)

    def _erase(self, target: Path) -> None:
        remove(target)
        if (target.parent / "__pycache__").is_symlink():
            (target.parent / "__pycache__").unlink()
        elif target.suffix == ".py":
            # Bytecode is trusted by size and whole seconds, which two quick edits can share.
            for stale in (target.parent / "__pycache__").glob(glob.escape(target.stem) + ".*"):
                stale.unlink(missing_ok=True)

    def _create(self, path: str, snapshot: Snapshot) -> None:
        entry, target = snapshot.entries[path], self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        self._erase(target)
        if entry.kind == "file":
            target.write_bytes(snapshot.read(path) or b"")
            if self._for_checkers and path in self._stamps:
                # mypy trusts a file by its size and whole seconds, which two edits can share.
                later = max(time.time_ns(), self._stamps[path][1] + 10**9)
                os.utime(target, ns=(later, later))
            if entry.executable:
                target.chmod(0o755)
        elif entry.kind == "folder":
            target.mkdir()
        else:
            to = self.root / entry.ref if entry.kind == "link" else Path(entry.ref)
            to = self._mirror_of(path, entry) or to
            relative = os.path.relpath(to, target.parent) if entry.kind == "link" else to
            try:
                make_link(target, relative, (snapshot.root / path).is_dir())
            except OSError as error:
                if not is_an_environment(_listing(snapshot.root / path)):
                    advice = "Set GREENLOOP_HOME to a folder on a drive that has links."
                    message = f"The sandbox needs a link to {path}: {error.strerror}. {advice}"
                    raise GreenloopError(message) from error
                target.mkdir(exist_ok=True)  # Its Python is started from where it really is.
        self._entries[path], self._stamps[path] = entry, stamp_of(target.lstat())


def _listing(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name != "__pycache__"]
    except OSError:
        return []


def mirror(theirs: Path, mine: Path, origin: Path, sandbox: Path) -> None:
    """Makes `mine` a folder of links, one for each package.

    The caches that tools keep beside the packages then land in the sandbox, and a package of
    the workspace's own, which npm links into `node_modules`, is the sandbox's copy.
    """
    wanted = {}
    for name in _packages(theirs):
        real = Path(os.path.realpath(theirs / name))
        own = real.is_relative_to(origin) and "node_modules" not in real.relative_to(origin).parts
        wanted[name] = sandbox / real.relative_to(origin) if own else real
    mine.mkdir(parents=True, exist_ok=True)
    for name in _packages(mine):
        link = mine / name
        if is_a_link(link.lstat()) and Path(os.path.realpath(link)) != wanted.get(name):
            link.unlink()
    for name, target in wanted.items():
        link = mine / name
        if not os.path.lexists(link) and link.parent.resolve().is_relative_to(sandbox):
            link.parent.mkdir(exist_ok=True)
            make_link(link, target, is_a_folder=True)


def _packages(folder: Path) -> Iterator[str]:
    if not folder.is_dir():
        return
    for name in os.listdir(folder):
        if name.startswith("@") and (folder / name).is_dir():
            yield from (f"{name}/{inner}" for inner in os.listdir(folder / name))
        elif name in (".bin", ".pnpm", ".prisma") or not name.startswith("."):
            yield name
