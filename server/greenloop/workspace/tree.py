"""Keeps track of the files on disk, and takes snapshots of them with the editor's buffers."""

import os
import posixpath
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError, Refused
from greenloop.workspace.blobs import Blobs
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import recall, store, workspace_cache
from greenloop.workspace.text import decode, with_line_end
from greenloop.workspace.walk import Found, Walker, left_out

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
        self.walker = Walker(root)
        self._blobs = Blobs(self.cache / "blobs")
        self._lock = threading.Lock()
        self._entries = Entries()
        self._scanned = False
        self._known: dict[str, list[object]] = {}  # a file's stamp, and its digest at that stamp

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
            disk = Snapshot(self.root, self._entries, self._blobs, {})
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

    def watches(self, path: str) -> bool:
        """Whether a change at this path could matter to a snapshot."""
        return not any(map(left_out, path.split("/"))) and self._container(path) is None

    def _container(self, path: str) -> str | None:
        while path := posixpath.dirname(path):
            if path in self._entries and self._entries[path].kind in ("outside", "link"):
                return path
        return None

    def _scan(self) -> None:
        index = self.cache / "index.json"
        self.walker.forget_rules()
        stored = self._blobs.digests()
        before = self._known or recall(index)
        self._known = {
            path: known
            for path, known in before.items()
            if isinstance(known, list) and known and known[-1] in stored
        }
        found: list[Found] = []
        for each in self.walker.walk():
            found.append(each)
            if len(found) > MAX_FILES:
                raise GreenloopError(
                    f"{self.root} has over {MAX_FILES:,} files. Open the project's own folder, "
                    "or list the large folders in .gitignore."
                )
        self._replace(list(self._entries), found)
        self._known = {path: self._known[path] for path in self._entries if path in self._known}
        if self._known != before:
            store(index, self._known)
        if not self._scanned:
            self._blobs.prune({entry.ref for entry in self._entries.values()})
        self._scanned = True

    def _rescan(self, path: str) -> None:
        if not path or not self.watches(path):
            return
        if posixpath.basename(path) == ".gitignore":
            self.walker.forget_rules()
        entry = self._entries.get(path)
        if entry and entry.kind == "file":
            self._replace([path], self.walker.walk(path))
            return
        # A new path may lie in a new environment or build folder: judge that folder first.
        parts = path.split("/")
        for depth in range(1, len(parts)):
            folder = "/".join(parts[:depth])
            try:
                names = os.listdir(self.root / folder)
            except OSError:
                names = None
            was_empty = folder in self._entries
            if names is None or was_empty or self.walker.stays_in_place(folder, names):
                path = folder
                break
        below = [each for each in self._entries if each == path or each.startswith(path + "/")]
        self._replace(below, self.walker.walk(path))

    def _replace(self, old: list[str], found: Iterable[Found]) -> None:
        new = {path: e for path, kind, status in found if (e := self._filled(path, kind, status))}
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


def _unsaved(disk: Snapshot, path: str, text: str) -> Edit | None:
    """The bytes that saving this buffer would give, unless they are on disk already."""
    try:
        path = disk.resolve(path)
    except Refused:
        return None
    data = disk.read(path)
    saved, text = decode(data or b""), text.removeprefix("\ufeff")
    if text == saved.text:
        return None
    # Editors even out line ends, add a last one, and show U+FFFD for bytes they cannot decode.
    lossy = (data or b"").decode("utf-8-sig", "replace")
    shown = {with_line_end(each) for each in (saved.text, lossy)}
    if with_line_end(text) in shown | {each + "\n" for each in shown if not each.endswith("\n")}:
        return None
    text = keep_line_ends(saved.text, text) if data else text
    try:
        return Edit(path=path, content=saved.encode(text, path))
    except Refused:
        return Edit(path=path, content=text.encode("utf-8", "replace"))
