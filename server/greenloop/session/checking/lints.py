"""Ruff's latest findings in each file, and which files it must read again."""

import posixpath
from typing import Any, Self

from greenloop.checkers import ruff
from greenloop.core.findings import Finding
from greenloop.runner.launch import Launch
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree

_SETTINGS_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml", ".gitignore")


class LintResults:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._stale: set[str] | None = None  # None is every file.
        self._uses_settings: bool | None = None

    def invalidate(self, paths: set[str] | None = None) -> None:
        if paths is None or any(posixpath.basename(path) in _SETTINGS_FILES for path in paths):
            self._stale = self._uses_settings = None
        elif self._stale is not None:
            self._stale |= paths

    async def refresh(self, tree: Tree, launch: Launch, snapshot: Snapshot) -> None:
        """The launch's sandbox must hold the snapshot."""
        stale, found = self._stale, list[ruff.Lint]()
        paths = tree.python_files(snapshot.files() if stale is None else sorted(stale))
        if paths and ruff.NAME not in launch.settings.skip_checks:
            if self._uses_settings is None:
                self._uses_settings = ruff.is_configured(snapshot)
            found = await ruff.lint(launch, snapshot, paths, self._uses_settings)
        kept = [] if stale is None else [f for f in self.findings if f.path not in stale]
        self.findings, self._stale = [*kept, *(each.finding for each in found)], set()

    def to_json(self) -> dict[str, Any]:
        stale = None if self._stale is None else list(self._stale)
        return {"stale": stale, "findings": [finding.model_dump() for finding in self.findings]}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        new = cls()
        try:
            new.findings = [Finding.model_validate(each) for each in data["findings"]]
            new._stale = None if data["stale"] is None else set(data["stale"])
        except (LookupError, TypeError, ValueError):
            return cls()
        return new
