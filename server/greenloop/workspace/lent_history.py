"""Gives a sandbox a repository of its own, which borrows the objects of the user's."""

import os
import shutil
from pathlib import Path

from greenloop.workspace.repository import Repository, find_repository

_MOVING_PARTS = ("HEAD", "index", "logs/HEAD", "packed-refs", "refs/heads", "refs/tags")


def path_in_repository(root: Path) -> str:
    """The sandbox's path ends in this, so that git can see it as the same folder of a work tree."""
    repository = find_repository(root)
    return root.relative_to(repository.top.parent if repository else root.parent).as_posix()


class LentHistory:
    """`git describe` and `git log` work in the sandbox, and whatever a test commits stays there."""

    def __init__(self, root: Path, sandbox: Path) -> None:
        self._root, self._mine = root, sandbox / ".git"
        self._lent_at: list[int] | None = None

    def refresh(self) -> None:
        """Makes it anew if the user's repository has moved on, or a test has changed this one."""
        repository = find_repository(self._root)
        if self._lent_at == self._times(repository):
            return
        if self._mine.is_symlink():  # an earlier candidate's doing
            self._mine.unlink()
        shutil.rmtree(self._mine, ignore_errors=True)
        try:
            if repository:
                self._copy(repository)
        except (OSError, UnicodeError):  # Tests that need git will say so themselves.
            shutil.rmtree(self._mine, ignore_errors=True)
        self._lent_at = self._times(repository)

    def _times(self, repository: Repository | None) -> list[int]:
        folders = [self._mine, *(repository[1:] if repository else ())]
        paths = (folder / name for folder in folders for name in _MOVING_PARTS)
        return [path.stat().st_mtime_ns for path in paths if path.exists()]

    def _copy(self, repository: Repository) -> None:
        mine, (top, theirs, common) = self._mine, repository
        (mine / "objects" / "info").mkdir(parents=True)
        (mine / "objects" / "info" / "alternates").write_bytes(os.fsencode(common / "objects"))
        for folder in ("refs", "reftable"):
            if (common / folder).is_dir():
                shutil.copytree(common / folder, mine / folder)
        for file in (theirs / "HEAD", theirs / "index", common / "packed-refs", common / "shallow"):
            if file.exists():
                shutil.copyfile(file, mine / file.name)
        # The format must match; remotes, with any credentials in them, and hooks must not.
        wanted = ("repositoryformatversion", "objectformat", "refstorage")
        lines = [line.strip() for line in (common / "config").read_text("utf-8").splitlines()]
        version, *extensions = [line for line in lines if line.lower().startswith(wanted)] or [""]
        core = [version]
        if depth := len(self._root.relative_to(top).parts):
            core.append(f"worktree = {'../' * (depth + 1)}")
        (mine / "config").write_text("\n".join(["[core]", *core, "[extensions]", *extensions, ""]))
