"""Whether git ignores a path: by a `.gitignore`, the repository's excludes or the user's."""

import contextlib
import functools
import os
import posixpath
import re
import subprocess
from pathlib import Path
from subprocess import DEVNULL

from pathspec import GitIgnoreSpec

from greenloop.workspace.repository import find_repository
from greenloop.workspace.text import read_text


class IgnoreRules:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._inner: dict[str, GitIgnoreSpec | None] = {}
        self._outer: list[tuple[str, GitIgnoreSpec]] | None = None
        self._verdicts: dict[str, bool] = {}

    def reload(self) -> None:
        self._inner, self._outer, self._verdicts = {}, None, {}

    def is_ignored(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        verdicts = self._verdicts
        if path not in verdicts:
            verdicts[path] = self._decide(path)
        return verdicts[path]

    def _decide(self, path: str) -> bool:
        """The nearest rule that matches decides."""
        folder = path.rstrip("/")
        while folder:
            folder = posixpath.dirname(folder)
            rules = self._rules_in(folder)
            verdict = rules.check_file(path.removeprefix(f"{folder}/")).include if rules else None
            if verdict is not None:
                return verdict
        if self._outer is None:
            self._outer = self._read_outer_rules()
        return _matches(self._outer, path)

    def _rules_in(self, folder: str) -> GitIgnoreSpec | None:
        if folder not in self._inner:
            files = [self._root / folder / ".gitignore"]
            if folder:  # It may be a repository of its own. The top's is among the outer rules.
                files.insert(0, self._root / folder / ".git/info/exclude")
            self._inner[folder] = _read(*files)
        return self._inner[folder]

    def _read_outer_rules(self) -> list[tuple[str, GitIgnoreSpec]]:
        """The rules from outside the workspace, each with the workspace's path from its folder."""
        root, repository = self._root, find_repository(self._root)
        if repository is None:
            return []
        top = repository.top
        files = [(up, up / ".gitignore") for up in root.parents if up.is_relative_to(top)]
        files += [(top, repository.common_dir / "info" / "exclude"), (top, self._global_excludes)]
        outer = []
        for folder, file in files:
            if rules := _read(file):
                prefix = "".join(f"{part}/" for part in root.relative_to(folder).parts)
                outer.append((prefix, rules))
        # A workspace that is ignored as a whole, as below a home folder that ignores `*`, is no
        # part of that repository.
        return [] if root != top and _matches(outer, "") else outer

    @functools.cached_property
    def _global_excludes(self) -> Path:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = ["git", "config", "--path", "core.excludesFile"]
            named = subprocess.check_output(command, cwd=self._root, stdin=DEVNULL, stderr=DEVNULL)
            return self._root / os.fsdecode(named.strip())
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"


def _matches(outer: list[tuple[str, GitIgnoreSpec]], path: str) -> bool:
    verdicts = (rules.check_file(prefix + path).include for prefix, rules in outer)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _read(*files: Path) -> GitIgnoreSpec | None:
    lines: list[str] = []
    for file in files:
        with contextlib.suppress(OSError):
            lines += filter(_is_rule, read_text(file.read_bytes()).splitlines())
    return GitIgnoreSpec.from_lines(lines) if lines else None


def _is_rule(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):  # git passes over a malformed pattern too.
        return False
    return True
