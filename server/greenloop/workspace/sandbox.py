"""A private copy of the workspace, kept between uses and synchronised by difference."""

import contextlib
import glob
import itertools
import os
import posixpath
import shutil
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError, Refused
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.links import is_a_real_folder, make_link
from greenloop.workspace.loans import Lending, Loans, neighbours_of
from greenloop.workspace.repository import find_repository
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import load_json, remove, save_json
from greenloop.workspace.text import PYTHON_SUFFIXES
from greenloop.workspace.tree import stamp_of
from greenloop.workspace.walk import (
    EXAMPLES,
    LASTING,
    MAX_FILE_BYTES,
    MOUNTED,
    SCRATCH,
    is_executable,
    is_left_out,
)

_DATABASES = (".sqlite", ".sqlite3", ".db", "-wal", "-shm", "-journal")


class Sandbox:
    """One holder at a time, across processes. A holder that dies frees it for the next."""

    def __init__(
        self,
        cache: Path,
        name: str,
        purpose: str,
        for_checkers: bool = False,
        lending: Lending | None = None,
        has_history: bool = True,
    ) -> None:
        """Without `lending`, it holds the snapshot's own files and nothing else."""
        self._for_checkers, self._lending = for_checkers, lending
        self._mounted = MOUNTED if has_history else ()
        for number in itertools.count():
            self.folder = cache / f"{purpose}{number}"
            self.folder.mkdir(parents=True, exist_ok=True)
            self._claim = FileLock(self.folder / "lock", thread_local=False)
            with contextlib.suppress(Timeout):
                self._claim.acquire(blocking=False)
                break
        os.utime(self.folder)  # the sweep goes by this
        self.root = self.folder / "tree" / (name or "root")
        self._lock, self._is_closing = threading.Lock(), False
        self._entries: dict[str, Entry] = {}
        self._stamps: dict[str, list[int]] = {}
        self.lent = self.folder / "lent"
        self.loans = Loans(self.root, lending or "copy", self.lent)
        self._bytecode: Path | None = None  # Given if Python keeps it apart from the source.
        manifest = load_json(self.folder / "manifest.json")
        if manifest.get("lending", "") != lending:  # Its links may not be protected any more.
            remove(self.folder / "tree")
            manifest = {}
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
            self.loans.paths, self.loans.taken_over = map(set, manifest["loans"])
            for path, (entry, stamp) in manifest["files"].items():
                self._entries[path], self._stamps[path] = Entry(*entry), stamp
        self._holds: Entries | None = None  # known only after a complete sync

    def close(self) -> None:
        """A sync that another thread is doing stops halfway. The next holder finishes it."""
        self._is_closing = True
        with self._lock:
            if not self._claim.is_locked:
                return
            manifest = {
                "lending": self._lending,
                "loans": [list(self.loans.paths), list(self.loans.taken_over)],
                "files": {path: (e, self._stamps[path]) for path, e in self._entries.items()},
            }
            with contextlib.suppress(OSError):  # without it, the next holder copies afresh
                save_json(self.folder / "manifest.json", manifest)
            self._claim.release()

    def keep_bytecode_apart(self, seen_at: Path) -> Path:
        """A folder for `PYTHONPYCACHEPREFIX`, for programs that see the sandbox at this path."""
        prefix = self.root / SCRATCH / "bytecode"
        self._bytecode = prefix / seen_at.relative_to(seen_at.anchor)
        return prefix

    def distance_to(self, snapshot: Snapshot) -> int | None:
        """How many paths a sync would change; None if what the sandbox holds is not known."""
        held = self._holds
        return None if held is None else len(snapshot.entries.differences(held))

    def sync(self, snapshot: Snapshot, clean: bool = True, spared: Collection[str] = ()) -> None:
        """Makes the sandbox equal to the snapshot.

        Only a clean sync looks at every file, and so undoes what tests have written, but for
        the `spared` paths.
        """
        with self._lock:
            if self._is_closing:  # It may be another holder's by now.
                return
            held, self._holds = self._holds, None
            differing = set() if held is None else snapshot.entries.differences(held)
            clean = clean or held is None or self._has_linked_folder(differing)
            is_lent = (snapshot.is_lent(path) or path in self.loans.paths for path in differing)
            lends_anew = clean or any(is_lent)
            if lends_anew:
                self.loans.keep_only(self._to_lend(snapshot))
            if clean:
                self._remove_stray_files(snapshot, spared)
                differing = {path for path, _ in self._entries.items() ^ snapshot.entries.items()}
            changed = sorted(differing - self.loans.paths)
            for path in reversed(changed):
                if path in snapshot.entries:
                    self._entries.pop(path, None)  # creating it replaces what is there
                else:
                    self._remove(path)
            wanted = [path for path in changed if path in snapshot.entries]
            links = [path for path in wanted if snapshot.entries[path].kind == "link"]
            for folder in set(map(posixpath.dirname, wanted)):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
            if os.name == "nt" and changed:  # There a link to a file is a copy, which may be stale.
                links += (path for path, entry in self._entries.items() if entry.kind == "link")
            # A junction needs its target, so the links come last.
            for path in (*sorted(set(wanted).difference(links)), *links):
                if self._is_closing:
                    return
                self._create(path, snapshot)
            if lends_anew and self._lending:
                self.loans.refresh(snapshot.root)
                self._add_saved_examples(snapshot)
            if self._for_checkers:
                if (self.root / SCRATCH).is_symlink():  # A patch's tests have put it there.
                    (self.root / SCRATCH).unlink()
                (self.root / SCRATCH).mkdir(exist_ok=True)
            self._holds = snapshot.entries

    def _to_lend(self, snapshot: Snapshot) -> set[str]:
        paths = {path for path, entry in snapshot.entries.items() if entry.kind == "outside"}
        if self._lending == "mount":  # The launcher sees to the rest of the repository.
            paths.update(_found_beside_files(snapshot, self._mounted))
        elif self._lending and (repository := find_repository(snapshot.root)):
            paths |= neighbours_of(snapshot.root, repository.top)
        return paths

    def _add_saved_examples(self, snapshot: Snapshot) -> None:
        """Hypothesis tries its old counterexamples first: the user's, and those of our runs."""
        for path in _found_beside_files(snapshot, [EXAMPLES]):
            for theirs in (snapshot.root / path).rglob("*"):
                mine = self.root / theirs.relative_to(snapshot.root)
                if theirs.is_file() and not mine.exists() and mine.resolve() == mine:
                    with contextlib.suppress(OSError):
                        mine.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(theirs, mine)

    def _has_linked_folder(self, paths: set[str]) -> bool:
        """Whether a test has put a link in a folder's place, which we would write through."""
        folders = {(self.root / path).parent for path in paths}
        return any(Path(os.path.realpath(folder)) != folder for folder in folders)

    def collect_edits(self, snapshot: Snapshot, is_ignored: Callable[[str], bool]) -> list[Edit]:
        """What a program has changed since the sandbox was synchronised to this snapshot.

        A new file that git would ignore is no edit, and nor are the rows of a database.
        """

        def is_skipped(folder: str, name: str) -> bool:
            is_lent = posixpath.join(folder, name) in self.loans.paths
            return is_lent or is_left_out(self.root / folder, name)

        found = self._scan("", is_skipped)
        present = {path: status for path, status in found if not (self.root / path).is_dir()}
        edits = [Edit(path=path, content=None) for path in snapshot.files() if path not in present]
        for path, status in present.items():
            is_unwanted = path not in snapshot.entries and is_ignored(path)
            if is_unwanted or self._stamps.get(path) == stamp_of(status):
                continue
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                raise Refused(f"{path} was made a link or a very large file, which is not taken.")
            content, executable = (self.root / path).read_bytes(), is_executable(status)
            was = snapshot.read(path), snapshot.is_executable(path)
            is_data = content.startswith(b"SQLite format 3\0") or path.endswith(_DATABASES)
            if (content, executable) != was and not is_data:
                edits.append(Edit(path=path, content=content, executable=executable))
        return edits

    def _scan(
        self, folder: str, is_skipped: Callable[[str, str], bool]
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Everything below a folder, children before their parent."""
        place = self.root / folder
        for name in os.listdir(place):
            if is_skipped(folder, name):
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

    def _is_never_cleaned(self, folder: str, name: str) -> bool:
        return name in LASTING or posixpath.join(folder, name) in self.loans.paths

    def strays(self) -> set[str]:
        """What programs have made or changed since it was cleaned."""
        with self._lock:
            found = dict(self._scan("", self._is_never_cleaned))
        parents = set(map(posixpath.dirname, (*found, *self.loans.paths)))
        return {
            path
            for path, status in found.items()
            if path not in parents
            and self._stamps.get(path) != stamp_of(status)
            and not (is_a_real_folder(status) and path in self._entries)
        }

    def _remove_stray_files(self, snapshot: Snapshot, spared: Collection[str]) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        intact, occupied = set(), set(map(posixpath.dirname, self.loans.paths))
        for path, status in self._scan("", self._is_never_cleaned):
            entry = self._entries.get(path)
            if path in spared:
                keep = True
            elif is_a_real_folder(status):
                keep = path in occupied or (entry is not None and entry.kind == "folder")
            else:
                keep = self._stamps.get(path) == stamp_of(status)
                if keep and entry and entry.kind == "file" and entry == snapshot.entries.get(path):
                    self._stamp(path, snapshot, status)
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
        if target.suffix == ".py":
            # Bytecode is trusted by size and whole seconds, which two quick edits can share.
            folders = [target.parent / "__pycache__"]
            if self._bytecode:
                folders.append(self._bytecode / target.parent.relative_to(self.root))
            for folder in (each for each in folders if each.is_dir() and each.resolve() == each):
                for stale in folder.glob(glob.escape(target.stem) + ".*"):
                    stale.unlink(missing_ok=True)

    def _create(self, path: str, snapshot: Snapshot) -> None:
        # A first copy may have 100,000 files, and a `Path` costs more than writing a small one.
        entry, target = snapshot.entries[path], f"{self.root}{os.sep}{path}"
        if path.endswith(".py") or os.path.lexists(target):
            self._erase(self.root / path)
        if entry.kind == "file":
            with open(target, "wb") as file:
                file.write(snapshot.read(path) or b"")
            if self._for_checkers and path in self._stamps:
                # mypy trusts a file by its size and whole seconds, which two edits can share.
                later = max(time.time_ns(), self._stamps[path][1] + 10**9)
                os.utime(target, ns=(later, later))
            if entry.executable:
                os.chmod(target, 0o755)
        elif entry.kind == "folder":
            os.mkdir(target)
        else:
            to = os.path.relpath(self.root / entry.ref, os.path.dirname(target))
            try:
                make_link(self.root / path, to, (snapshot.root / path).is_dir())
            except OSError as error:
                advice = "Set GREENLOOP_HOME to a folder on a drive that has links."
                message = f"The sandbox needs a link to {path}: {error.strerror}. {advice}"
                raise GreenloopError(message) from error
        self._entries[path], self._stamps[path] = entry, stamp_of(status := os.lstat(target))
        if entry.kind == "file":
            self._stamp(path, snapshot, status)

    def _stamp(self, path: str, snapshot: Snapshot, status: os.stat_result) -> None:
        """Gives a file the original's mode and time, by which a build tells what is stale."""
        seen = snapshot.on_disk(path)
        if seen is None or (self._for_checkers and path.endswith(PYTHON_SUFFIXES)):
            return
        if (seen.mode, seen.time) != (stat.S_IMODE(status.st_mode), status.st_mtime_ns):
            target = f"{self.root}{os.sep}{path}"
            os.utime(target, ns=(seen.time, seen.time))
            os.chmod(target, seen.mode)
            self._stamps[path] = stamp_of(os.lstat(target))


def _found_beside_files(snapshot: Snapshot, names: Sequence[str]) -> Iterator[str]:
    """Where the user's tree has these names, which no snapshot holds."""
    folders = {""}
    for path in snapshot.entries:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    paths = (posixpath.join(folder, name) for folder in folders for name in names)
    return (path for path in paths if os.access(f"{snapshot.root}/{path}", os.F_OK))


def _listing(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name != "__pycache__"]
    except OSError:
        return []
