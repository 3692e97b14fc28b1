"""A snapshot: the workspace's files at one moment, which later edits cannot change."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from greenloop.core.edits import Change, Edit, Patch
from greenloop.core.errors import GreenloopError, Refused
from greenloop.workspace.blobs import Blobs, digest_of
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.spelling import folded, folders_of
from greenloop.workspace.text import read_text, source_of
from greenloop.workspace.walk import MAX_FILE_BYTES

PathTest = Callable[[str], bool]
MAX_DEPTH = 100  # folders in a path


class OnDisk(NamedTuple):
    entry: Entry
    mode: int
    time: int  # Of its last change, in nanoseconds.


@dataclass(frozen=True)
class Snapshot:
    root: Path
    entries: Entries
    blobs: Blobs
    held: Mapping[str, bytes]  # content that is not on disk, by digest
    stamps: Mapping[str, OnDisk] = field(default_factory=dict)  # As each file was last seen.

    @property
    def digest(self) -> str:
        return self.entries.digest

    def files(self) -> list[str]:
        return sorted(path for path, entry in self.entries.items() if entry.kind == "file")

    def read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        if entry is None or entry.kind != "file":
            return None
        if entry.ref in self.held:
            return self.held[entry.ref]
        return self.blobs.get(entry.ref, os.path.join(self.root, path))

    def text(self, path: str) -> str:
        return read_text(self.read(path), path)

    def source(self, path: str) -> str:
        """A Python file as the compiler sees it; "" if it is not there, or has left the cache."""
        entry = self.entries.get(path)
        if entry is None or not path.endswith(".py"):
            return ""
        versions = self.blobs.sources.get(path, {})
        if entry.ref not in versions:
            try:
                source = source_of(self.read(path))
            except GreenloopError:
                return ""
            # A search for a name reads every file, so the last few versions of each are kept.
            versions = dict([*versions.items()][-2:]) | {entry.ref: source}
            self.blobs.sources[path] = versions
        return versions[entry.ref]

    def is_executable(self, path: str) -> bool:
        return path in self.entries and self.entries[path].executable

    def is_lent(self, path: str) -> bool:
        return path in self.entries and self.entries[path].kind == "outside"

    def on_disk(self, path: str) -> OnDisk | None:
        """None unless the user's own file has this very content."""
        seen = self.stamps.get(path)
        return seen if seen and seen.entry == self.entries.get(path) else None

    def resolve(self, path: str) -> str:
        """The real, relative path of a file that may be edited. All containment is decided here."""
        plain = path.replace("\\", "/") if os.name == "nt" else path
        if not plain.strip() or "\0" in plain:
            raise Refused(f"{path!r} is not a path.")
        if plain.startswith("/") or re.match(r"[A-Za-z]:[/\\]", plain):
            raise Refused(f"{path} is an absolute path. Give it relative to the workspace.")
        if ".." in re.split(r"[/\\]", plain):
            raise Refused(f"{path} has '..' in it. Give a path inside the workspace.")
        parts, done = posixpath.normpath(plain).split("/"), ""
        if len(parts) > MAX_DEPTH:
            raise Refused(f"{path[:80]}… lies more than {MAX_DEPTH} folders deep.")
        for _ in range(len(parts) + 200):  # bounded, because links can form a ring
            done = posixpath.join(done, parts.pop(0))
            if posixpath.basename(done).lower().rstrip(". ") in (".git", "git~1"):
                raise Refused(f"{path} is inside .git, which is never edited.")
            entry = self.entries.get(done)
            if entry and entry.kind == "outside":
                raise Refused(
                    f"{path} is not edited: {done} leads out of the workspace, is an "
                    "environment, or is too large to copy."
                )
            if entry and entry.kind == "link":
                parts, done = [*filter(None, entry.ref.split("/")), *parts], ""
                if not parts:
                    break
            elif entry and entry.kind == "file" and parts:
                raise Refused(f"{path} cannot exist, because {done} is a file.")
            elif not parts:
                return self._as_file(done, path)
        raise Refused(f"{path} is a link that leads to no file.")

    def _as_file(self, real: str, given: str) -> str:
        entry = self.entries.get(real)
        if entry and entry.kind == "file":
            return real
        if entry or real == "." or any(path.startswith(real + "/") for path in self.entries):
            raise Refused(f"{given} is a folder. Name a file.")
        if twin := self._namesake_of(real):
            raise Refused(f"{given} is {twin} on this file system. Spell it so.")
        if not real.isprintable() or max(map(len, real.encode().split(b"/"))) > 255:
            raise Refused(f"{given!r} is not a usable file name.")
        return real

    def _namesake_of(self, path: str) -> str | None:
        """Where case is ignored, a patch could otherwise rewrite a test as a new file."""
        if not os.path.lexists(self.root / path):
            return None
        for other in self.entries:
            if folded(other) == folded(path):
                with contextlib.suppress(OSError):
                    if os.path.samefile(self.root / other, self.root / path):
                        return other
        return None

    def with_edits(self, edits: Iterable[Edit]) -> "Snapshot":
        """The edits' paths must be resolved already."""
        changes: dict[str, Entry | None] = {}
        held = dict(self.held)
        for edit in edits:
            changes[edit.path] = None
            if edit.content is not None:
                keep = self.is_executable(edit.path)
                executable = keep if edit.executable is None else edit.executable
                changes[edit.path] = entry = Entry("file", digest_of(edit.content), executable)
                held[entry.ref] = edit.content
        return replace(self, entries=self.entries.changed(changes), held=held)

    def without(self, paths: Iterable[str]) -> "Snapshot":
        return self.with_edits(Edit(path=path, content=None) for path in paths)

    def patch_to(self, other: "Snapshot") -> Patch:
        return self.patch(
            Edit(path=path, content=other.read(path), executable=other.is_executable(path))
            for path in self.entries.differences(other.entries)
        )

    def patch(self, edits: Iterable[Edit]) -> Patch:
        """The patch that these edits make, the later winning. Refuses all if one is refused."""
        changes: dict[str, Change] = {}
        for edit in edits:
            path = self.resolve(edit.path)
            was = self.is_executable(path)
            keep = changes[path].executable if path in changes else was
            changes[path] = Change(
                path=path,
                before=self.read(path),
                after=edit.content,
                was_executable=was,
                executable=keep if edit.executable is None else edit.executable,
            )
        folders = {folder for path in changes for folder in folders_of(path)}
        for path, change in changes.items():
            if len(change.after or b"") > MAX_FILE_BYTES:
                raise Refused(f"{path} would be over {MAX_FILE_BYTES >> 20} MB. Split it.")
            if change.after is not None and path in folders:
                raise Refused(f"{path} cannot be both a file and a folder.")
        return make_patch(changes.values())
