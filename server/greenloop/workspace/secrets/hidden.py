"""Which of a workspace's files a model is not shown: the secret ones, and what git ignores."""

import contextlib
import functools
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from greenloop.core.errors import GreenloopError, Refused
from greenloop.workspace import process
from greenloop.workspace.secrets.names import is_secret
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import folders_of
from greenloop.workspace.text import is_binary, read_text
from greenloop.workspace.tree import Tree

LIBRARY = re.compile(
    r"(^|/)(site-packages|node_modules|__pypackages__|\.eggs|[^/]*\.(dist|egg)-info)(/|$)"
)
_COMPILED = (".so", ".pyd", ".dylib", ".dll")
_MOST_PUBLIC_BYTES = 32 * 2**20
_MOST_PLACES = 500  # Each one becomes a mount.
_QUOTED_SOURCE = re.compile(r'(File "(?P<path>[^"\n]+)", line \d+.*)(?:\n {4,}(?! *File ").*)+')
_DIFF = re.compile(r"^(--- a/(?P<path>.+?)\t?\n\+\+\+ .*)(?:\n(?!--- a/)[-+ @\\].*)+", re.MULTILINE)


class HiddenFiles:
    """A file that the snapshot lacks is hidden only by its name: whoever makes it has seen it."""

    def __init__(
        self, tree: Tree, snapshot: Snapshot, words: str = "", paths: Sequence[str] = ()
    ) -> None:
        """The user has written `words` and chosen `paths`. What these name is not hidden."""
        self._tree, self._snapshot, self._words, self._paths = tree, snapshot, words, paths
        self.is_public = functools.lru_cache(maxsize=4096)(self._is_public)

    def __contains__(self, path: str) -> bool:
        if is_secret(path) or path in self.behind_links:
            return True
        if not self._is_ignored(path) or self._is_in_a_library(path):
            return False
        return not any(each in self._named for each in (path, *folders_of(path)))

    def refuse(self, path: str) -> None:
        if is_secret(path) or path in self.behind_links:
            raise Refused(f"{path} holds secrets, so it is neither read nor edited.")
        if path in self:
            raise Refused(
                f"git ignores {path}, so it is neither read nor edited. "
                "The programmer can allow it by naming it in the goal or in an answer."
            )

    def unquoted(self, text: str) -> str:
        """Without the lines of hidden files that a printed traceback or a diff has in it."""

        def shorten(match: re.Match[str]) -> str:
            path = match["path"].removeprefix(f"{self._snapshot.root}{os.sep}")
            is_hidden = not os.path.isabs(path) and path.replace(os.sep, "/") in self
            return f"{match[1]}\n    [the file is not shown]" if is_hidden else match[0]

        return _DIFF.sub(shorten, _QUOTED_SOURCE.sub(shorten, text))

    def not_needed(self, needed: Iterable[Path]) -> set[str]:
        """The hidden entries, but for compiled extensions and what leads to a `needed` path."""
        root = self._snapshot.root
        inside = [path.relative_to(root).as_posix() for path in needed if path.is_relative_to(root)]
        in_use = {*inside, *(folder for path in inside for folder in folders_of(path))}
        paths = (path for path in self._snapshot.entries if not path.endswith(_COMPILED))
        return {path for path in paths if path in self and path not in in_use}

    def places(self, needed: Iterable[Path]) -> list[Path]:
        """Where those lie on disk, in as few paths as will do."""
        root, gone = self._snapshot.root, self.not_needed(needed)
        kept = (path for path in self._snapshot.entries if path not in gone)
        in_use = {folder for path in kept for folder in folders_of(path)}
        tops = {
            next((each for each in folders_of(path) if each not in in_use), path)
            for path in gone
            if not os.path.islink(root / path)  # What it leads to may be anything.
        }
        return [root / path for path in sorted(tops, key=by_depth)[:_MOST_PLACES]]

    @functools.cached_property
    def behind_links(self) -> set[str]:
        """The files that hold secrets under another name, as when `.env` is a link to one."""
        entries = self._snapshot.entries.items()
        targets = {entry.ref for path, entry in entries if entry.kind == "link" and is_secret(path)}
        return {path for path in targets if path not in self._tracked}

    def _is_ignored(self, path: str) -> bool:
        entries = self._snapshot.entries
        if path in entries and entries[path].kind in ("file", "link"):
            return path not in self._tracked and self._tree.is_ignored(path)
        for place in (*folders_of(path), path):
            if place in entries and entries[place].kind == "outside":
                full = self._snapshot.root / place
                if any(os.path.exists(full / name) for name in ("pyvenv.cfg", "conda-meta")):
                    return False
                return self._tree.is_ignored(place + "/" * os.path.isdir(full))
        return False

    def _is_in_a_library(self, path: str) -> bool:
        return bool(LIBRARY.search(path)) or not self._installed.isdisjoint(folders_of(path))

    @functools.cached_property
    def _installed(self) -> set[str]:
        """The ignored folders that `pip install --target` has filled."""
        records = (path for path in self._snapshot.entries if path.endswith(".dist-info/RECORD"))
        folders = {posixpath.dirname(posixpath.dirname(path)) for path in records}
        return {folder for folder in folders if folder and self._tree.is_ignored(folder + "/")}

    @functools.cached_property
    def _tracked(self) -> set[str]:
        """git ignores no file that it tracks, whatever its patterns say."""
        # A repository's own settings could name a program for git to run as its monitor.
        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--recurse-submodules"]
        return set(process.run_blocking(command, self._snapshot.root).split("\0")) - {""}

    @functools.cached_property
    def _named(self) -> set[str]:
        """Files, and folders that are ignored as a whole. A bare word names neither."""
        words = self._words.replace(f"{self._snapshot.root}{os.sep}", "./").replace("\\", "/")
        spelled = {word.rstrip(".") for word in re.findall(r"[\w./@+-]+", words)}
        given = {*self._paths, *(word for word in spelled if "." in word or "/" in word)}
        if not given:
            return set()
        entries = list(self._snapshot.entries)
        named = {path for path in entries if " " in path and path in words}
        for name in map(posixpath.normpath, given):
            ending = [path for path in entries if path.endswith(f"/{name}")]
            if name in self._snapshot.entries or self._tree.is_ignored(f"{name}/"):
                named.add(name)
            if len(ending) == 1 and name not in self._snapshot.entries:
                named.add(ending[0])
        return named

    def _is_public(self, text: str) -> bool:
        """Whether this stands in a file that a model may read. Short text must stand alone."""
        if text not in self._public_text:
            return False
        alone = rf"{re.escape(text)}(?![^\W_])(?<![^\W_]{re.escape(text)})"
        return len(text) >= 8 or bool(re.search(alone, self._public_text))

    @functools.cached_property
    def _public_text(self) -> str:
        """An untracked log or note may well hold a secret, so only code counts among those."""
        paths = [path for path in self._snapshot.files() if path not in self]
        texts, room = [str(self._snapshot.root), *self._snapshot.entries], _MOST_PUBLIC_BYTES
        for path in sorted(paths, key=lambda path: not path.endswith(".py")):
            is_code = path.endswith(".py") and not self._is_ignored(path)
            if room > 0 and (is_code or path in self._tracked or path in self._named):
                with contextlib.suppress(GreenloopError, OSError):
                    data = self._snapshot.read(path) or b""
                    room -= len(data)
                    texts.append("" if is_binary(data) else read_text(data, path))
        return "\n".join(texts)


def by_depth(path: str) -> tuple[int, str]:
    return path.count("/"), path
