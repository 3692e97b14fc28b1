"""Whether git ignores a path: by a `.gitignore`, the repository's excludes or the user's."""

import contextlib
import functools
import os
import posixpath
import re
from pathlib import Path

from pathspec import GitIgnoreSpec

from greenloop.workspace import process
from greenloop.workspace.repository import find_repository
from greenloop.workspace.text import read_text


class IgnoreRules:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.reload()

    def reload(self) -> None:
        self._verdict_on = functools.cache(self._decide)
        self._rules_in = functools.cache(self._read_rules_in)
        self._outer_rules = functools.cache(self._read_outer_rules)

    def is_ignored(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        return self._verdict_on(path)

    def _decide(self, path: str) -> bool:
        """The nearest rule that matches decides."""
        folder = path.rstrip("/")
        while folder:
            folder = posixpath.dirname(folder)
            rules = self._rules_in(folder)
            verdict = rules.check_file(path.removeprefix(f"{folder}/")).include if rules else None
            if verdict is not None:
                return verdict
        return _matches(self._outer_rules(), path)

    def _read_rules_in(self, folder: str) -> GitIgnoreSpec | None:
        """A folder may be a repository of its own. The top's excludes are among the outer rules."""
        names = [".git/info/exclude", ".gitignore"] if folder else [".gitignore"]
        return _read(*(self._root / folder / name for name in names))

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
        command = ["git", "config", "--path", "core.excludesFile"]
        if named := process.run_blocking(command, self._root):
            return self._root / named.strip()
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
