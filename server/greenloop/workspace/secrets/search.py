"""Finds the files whose values are masked: in the workspace, around it, and behind its links."""

import contextlib
import itertools
import os
import posixpath
import re
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from greenloop.core.errors import GreenloopError
from greenloop.workspace.entries import Entries
from greenloop.workspace.ignore import IgnoreRules
from greenloop.workspace.repository import find_repository
from greenloop.workspace.secrets.formats import Secret, secrets_of_file, secrets_of_pairs
from greenloop.workspace.secrets.hidden import LIBRARY, HiddenFiles, by_depth
from greenloop.workspace.secrets.names import SECRET_NAME, is_secret, random_words
from greenloop.workspace.secrets.redactor import Redactor
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree, stamp_of
from greenloop.workspace.walk import is_an_environment, is_left_out

_MOST_NAMES = 30_000  # So many are looked at outside the snapshot, the nearest first.
_MOST_SETTINGS_FILES = 100  # So many ignored files among those are read.
_MOST_SECRET_BYTES = 2**20  # This is of one secret file.
_MOST_SETTINGS_BYTES = 2**18  # This is of all ignored files together.
_FORMATS = (".py", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties")
_TELLING = re.compile(rf"settings|config|local(?!e)|{SECRET_NAME.pattern}", re.IGNORECASE)
_PLAIN = re.compile(r"\.?[^.]+(\.txt|\.xml)?")


def redactor_for(tree: Tree, snapshot: Snapshot, variables: Mapping[str, str]) -> Redactor:
    """`variables` are those that the settings add to the user's."""
    known = _KnownSecrets(tree, snapshot, variables)
    return Redactor([os.environ], known.current, known.is_public)


def secret_files(snapshot: Snapshot) -> list[Path]:
    """Where they lie on disk. git's settings are among them if a remote has credentials."""
    inside = [snapshot.root / path for path in snapshot.files() if is_secret(path)]
    return inside + [path for name, path in _beyond(snapshot) if _values_of(name, path)]


class _KnownSecrets:
    """A server outlives edits to these files. An old value is kept, as a process may hold it."""

    def __init__(self, tree: Tree, snapshot: Snapshot, variables: Mapping[str, str]) -> None:
        self._tree, self._snapshot, self._variables = tree, snapshot, variables
        self._hidden = HiddenFiles(tree, snapshot)
        self._secrets: frozenset[Secret] = frozenset()
        self._disk: Entries | None = None
        self._watched: list[Path] = []
        self._stamps: list[list[int]] = []
        self._lock = threading.Lock()

    def is_public(self, text: str) -> bool:
        return self._hidden.is_public(text)

    def current(self) -> frozenset[Secret]:
        with self._lock:
            disk, read = self._tree.entries, self._disk
            changed = disk.differences(self._snapshot.entries if read is None else read)
            if read is None:
                self._secrets = frozenset(secrets_of_pairs(self._variables.items()))
                self._read(self._snapshot)
            is_stale = any(is_secret(path) or self._may_matter(path, disk) for path in changed)
            if is_stale or self._stamps != list(map(_stamp, self._watched)):
                self._read(replace(self._snapshot, entries=disk))
            self._disk = disk
            return self._secrets

    def _may_matter(self, path: str, disk: Entries) -> bool:
        if path.endswith(".gitignore") or (path in disk and disk[path].kind != "file"):
            return True
        is_private = self._tree.is_ignored(path) and _may_hold_settings(path)
        return is_private or path in self._hidden.behind_links

    def _read(self, snapshot: Snapshot) -> None:
        hidden, beyond = HiddenFiles(self._tree, snapshot), list(_beyond(snapshot))
        above = [folder / ".env" for folder in snapshot.root.parents]
        self._watched = [*above, *(path for _, path in beyond)]
        self._stamps = list(map(_stamp, self._watched))
        found = [*_within(self._tree, snapshot, hidden), *itertools.starmap(_values_of, beyond)]
        self._hidden, self._secrets = hidden, self._secrets.union(*found)


def _may_hold_settings(path: str) -> bool:
    """A file of plain text must say so by its name, as `token.txt` and `secrets/db` do."""
    is_plain = _PLAIN.fullmatch(posixpath.basename(path))
    return path.endswith(_FORMATS) or bool(is_plain and _is_telling(path))


def _is_telling(path: str) -> bool:
    return bool(_TELLING.search(re.sub(r"\W", "_", path)))


def _within(tree: Tree, snapshot: Snapshot, hidden: HiddenFiles) -> Iterator[frozenset[Secret]]:
    room, files = _MOST_SETTINGS_BYTES, snapshot.files()
    secret = {path for path in files if is_secret(path) and not LIBRARY.search(path)}
    secret |= hidden.behind_links
    settings = [path for path in files if _may_hold_settings(path) and path in hidden]
    settings.sort(key=lambda path: (not _is_telling(path), by_depth(path)))
    for path in dict.fromkeys([*secret, *settings]):
        with contextlib.suppress(GreenloopError, OSError):  # It has gone since the snapshot.
            data = snapshot.read(path) or b""
            if path in secret:
                yield secrets_of_file(path, data[:_MOST_SECRET_BYTES])
            elif len(data) <= room // 2:
                room -= len(data)
                found, folder = secrets_of_file(path, data), posixpath.dirname(path)
                # A folder that is ignored as a whole mostly has data or generated code in it.
                if folder and tree.is_ignored(f"{folder}/") and not _is_telling(path):
                    found = frozenset(s for s in found if s.is_credential or random_words(s.value))
                yield found


def _beyond(snapshot: Snapshot) -> Iterator[tuple[str, Path]]:
    """The files that a snapshot has no copy of, each after the name that tells its format."""
    root, repository = snapshot.root, find_repository(snapshot.root)
    top = repository.top if repository else root
    rules = IgnoreRules(top)
    if repository:
        modules = repository.common_dir.glob("modules/*/config")
        yield from ((".git/config", file) for file in (repository.common_dir / "config", *modules))
    # python-dotenv looks upwards, and does not stop at the top of a repository.
    yield from ((".env", up / ".env") for up in top.parents if os.path.isfile(up / ".env"))

    def holds_settings(path: Path, name: str) -> bool:
        is_near = path.parent == root or path.parent in root.parents
        is_likely = (is_near or _is_telling(path.name)) and _may_hold_settings(name)
        return is_likely and rules.is_ignored(name)

    starts = [root / path for path, entry in snapshot.entries.items() if entry.kind == "outside"]
    above = [up for up in root.parents if up.is_relative_to(top)]
    left = _MOST_SETTINGS_FILES
    for path in _files_in([*above, *starts], {root}):
        name = path.relative_to(top).as_posix()
        if is_secret(name):
            yield name, path
        elif os.path.islink(path) and is_secret(real := Path(os.path.realpath(path)).as_posix()):
            yield real, path
        elif left and holds_settings(path, name):
            left -= 1
            yield name, path


def _files_in(starts: list[Path], seen: set[Path]) -> Iterator[Path]:
    """Breadth first, through links, and past installed libraries."""
    pending, left = deque(starts), _MOST_NAMES
    while pending and left > 0:
        place = pending.popleft()
        if not os.path.isdir(place):
            yield place
        elif (real := Path(os.path.realpath(place))) not in seen and not LIBRARY.search(place.name):
            seen.add(real)
            with contextlib.suppress(OSError):
                entries = list(os.scandir(place))
                left -= len(entries)
                if is_an_environment([entry.name for entry in entries]):
                    continue
                for entry in entries:
                    path = place / entry.name
                    if entry.is_dir() and not is_left_out(place, entry.name):
                        pending.append(path)
                    elif is_secret(path.as_posix()) or _may_hold_settings(entry.name):
                        yield path


def _values_of(name: str, path: Path) -> frozenset[Secret]:
    if not os.path.isfile(path):  # A password manager may serve `.env` as a pipe.
        return frozenset()
    try:
        with path.open("rb") as file:
            most = _MOST_SECRET_BYTES if is_secret(name) else _MOST_SETTINGS_BYTES // 8
            return secrets_of_file(name, file.read(most))
    except OSError:
        return frozenset()


def _stamp(path: Path) -> list[int]:
    try:
        return stamp_of(path.stat())
    except OSError:
        return []
