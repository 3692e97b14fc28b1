"""Keeps track of the files on disk, and takes snapshots of them with the editor's buffers."""

import os
import posixpath
import stat
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError, Refused
from greenloop.workspace.blobs import Blobs
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.ignore import IgnoreRules
from greenloop.workspace.snapshot import OnDisk, Snapshot
from greenloop.workspace.spelling import folders_of
from greenloop.workspace.storage import load_json, save_json, workspace_cache
from greenloop.workspace.text import BOM, PYTHON_SUFFIXES, Text, decode, is_shown_as
from greenloop.workspace.walk import Found, Walker, is_left_out

MAX_FILES = 500_000
_MOST_RESCANS = 200  # beyond this, as on a branch switch, one walk is cheaper
# A file this fresh could change again without its times showing it, so it is always read.
_RACY_NS = 2 * 10**9


def stamp_of(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.cache = workspace_cache(root)
        self._ignore_rules = IgnoreRules(root)
        self.is_ignored = self._ignore_rules.is_ignored
        self._walker = Walker(root, self.is_ignored)
        self._blobs = Blobs(self.cache / "blobs")
        self._lock = threading.Lock()
        self._entries = Entries()
        self._scanned = False
        self._known: dict[str, list[object]] = {}  # a file's stamp, and its digest at that stamp
        self._stamps: dict[str, OnDisk] = {}

    def snapshot(
        self, buffers: Mapping[str, str] | None = None, changed: Collection[str] | None = None
    ) -> Snapshot:
        """With `changed`, only those paths are looked at again; without it, the whole tree."""
        with self._lock:
            if changed is None or not self._scanned or len(changed) > _MOST_RESCANS:
                self._scan()
            else:
                for path in changed:
                    self._rescan(path)
            if self._blobs.needs_pruning:
                self._blobs.prune({entry.ref for entry in self._entries.values()})
            disk = Snapshot(self.root, self._entries, self._blobs, {}, self._stamps)
        edits = [e for path, text in (buffers or {}).items() if (e := _unsaved(disk, path, text))]
        return disk.with_edits(edits) if edits else disk

    @property
    def entries(self) -> Entries:
        """The disk, as it was at the last look."""
        return self._entries

    @property
    def idle(self) -> bool:
        """Whether a look at a few paths would return at once."""
        return self._scanned and not self._lock.locked()

    def python_files(self, paths: Iterable[str]) -> list[str]:
        """Those of these paths that a linter should see."""
        return [p for p in paths if p.endswith(PYTHON_SUFFIXES) and not self.is_ignored(p)]

    def digest_without_ignored(self, snapshot: Snapshot) -> str:
        """This is the same whenever the same commit is checked out."""
        return snapshot.without(filter(self.is_ignored, snapshot.entries)).digest

    def watches(self, path: str) -> bool:
        """Whether a change at this path could matter to a snapshot."""
        parts = path.split("/")
        folders = (os.path.join(self.root, *parts[:depth]) for depth in range(len(parts)))
        return not any(map(is_left_out, folders, parts)) and not self._is_behind_a_link(path)

    def is_saved(self, path: str, text: str) -> bool:
        """Whether an editor's text is what the file on disk holds at this moment."""
        try:
            data = (self.root / path).read_bytes()
        except OSError:
            data = b""
        return _shows(decode(data, path), text.removeprefix(BOM))

    def _is_behind_a_link(self, path: str) -> bool:
        above = map(self._entries.get, folders_of(path))
        return any(entry and entry.kind in ("outside", "link") for entry in above)

    def _scan(self) -> None:
        index = self.cache / "index.json"
        self._ignore_rules.reload()
        stored = self._blobs.digests()
        before = self._known or load_json(index)
        valid = ((path, known) for path, known in before.items() if isinstance(known, list))
        self._known = {path: known for path, known in valid if known and known[-1] in stored}
        found: list[Found] = []
        for each in self._walker.walk():
            found.append(each)
            if len(found) > MAX_FILES:
                raise GreenloopError(
                    f"{self.root} has over {MAX_FILES:,} files. Open the project's own folder, "
                    "or list the large folders in .gitignore."
                )
        self._replace(list(self._entries), found)
        self._known = {path: self._known[path] for path in self._entries if path in self._known}
        if self._known != before:
            save_json(index, self._known)
        self._scanned = True

    def _rescan(self, path: str) -> None:
        if not path or not self.watches(path):
            return
        if posixpath.basename(path) == ".gitignore":
            self._ignore_rules.reload()
        entry = self._entries.get(path)
        if entry and entry.kind == "file":
            self._replace([path], self._walker.walk(path))
            return
        # A new path may lie in a new environment or build folder: judge that folder first.
        for folder in folders_of(path):
            try:
                names = os.listdir(self.root / folder)
            except OSError:
                names = None
            was_empty = folder in self._entries
            if names is None or was_empty or self._walker.stays_in_place(folder, names):
                path = folder
                break
        below = [each for each in self._entries if each == path or each.startswith(path + "/")]
        self._replace(below, self._walker.walk(path))

    def _replace(self, old: list[str], found: Iterable[Found]) -> None:
        new = {}
        for path, kind, status in found:
            if entry := self._filled(path, kind, status):
                new[path] = entry
                self._stamps[path] = OnDisk(entry, stat.S_IMODE(status.st_mode), status.st_mtime_ns)
        for path in old:
            was = self._entries[path]
            if was.kind == "file" and was != new.get(path):
                self._blobs.touch(was.ref)  # a running snapshot may still need it
        self._entries = self._entries.changed(dict.fromkeys(old) | new)

    def _filled(self, path: str, entry: Entry, status: os.stat_result) -> Entry | None:
        if entry.kind != "file":
            return entry
        known, stamp = self._known.get(path), stamp_of(status)
        if known and known[:-1] == stamp:
            return entry._replace(ref=str(known[-1]))
        try:
            data = (self.root / path).read_bytes()
        except OSError:  # gone already, or not ours to read
            return None
        digest = self._blobs.put(data)
        if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _RACY_NS:
            self._known[path] = [*stamp, digest]
        return entry._replace(ref=digest)


def _shows(saved: Text, text: str) -> bool:
    if is_shown_as(saved.text, text):
        return True
    # If we or the editor could not decode the file, only the ASCII characters can be compared.
    if saved.has_raw_bytes or ("\ufffd" in text and "\ufffd" not in saved.text):
        ours, theirs = (each.encode("ascii", "ignore").decode() for each in (saved.text, text))
        return is_shown_as(ours, theirs)
    return False


def _unsaved(disk: Snapshot, path: str, text: str) -> Edit | None:
    """The bytes that saving this buffer would give, unless they are on disk already."""
    try:
        path = disk.resolve(path)
    except Refused:
        return None
    saved, text = decode(disk.read(path) or b"", path), text.removeprefix(BOM)
    if _shows(saved, text):
        return None
    if saved.text:
        text = keep_line_ends(saved.text, text)
    try:
        return Edit(path=path, content=saved.encode(text, path))
    except Refused:
        return Edit(path=path, content=text.encode("utf-8", "replace"))
