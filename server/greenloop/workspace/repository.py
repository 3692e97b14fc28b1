"""Finds the git repository that holds a folder, without running git."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Repository(NamedTuple):
    top: Path
    git_dir: Path
    common_dir: Path  # Linked work trees share this one, with the objects and the references.


def tops_around(folder: Path) -> Iterator[Path]:
    """The tops of the work trees that hold this folder, the innermost first."""
    return (each for each in (folder, *folder.parents) if (each / ".git").exists())


def find_repository(root: Path) -> Repository | None:
    top = next(tops_around(root), None)
    if top is None:
        return None
    git_dir = top / ".git"
    try:
        if git_dir.is_file():  # This is a linked work tree, or a submodule.
            git_dir = top / git_dir.read_text().partition(":")[2].strip()
        pointer = git_dir / "commondir"
        common_dir = git_dir / pointer.read_text().strip() if pointer.exists() else git_dir
    except (OSError, UnicodeError):
        return None
    return Repository(top, git_dir, common_dir.resolve())


def top_of(root: Path) -> Path:
    """Of the repository that holds this folder. With none, the folder itself."""
    repository = find_repository(root)
    return repository.top if repository else root


def in_the_main_tree(folder: Path) -> Path | None:
    """The same folder in the repository's main work tree, if this one is in a linked one."""
    repository = find_repository(folder)
    if repository is None or repository.common_dir.name != ".git":
        return None
    # Any folder can claim to be a repository's work tree. The repository must say so too.
    record = repository.common_dir / "worktrees" / repository.git_dir.name
    with contextlib.suppress(OSError, UnicodeError):
        if (record / (record / "gitdir").read_text().strip()).samefile(repository.top / ".git"):
            return repository.common_dir.parent / folder.relative_to(repository.top)
    return None
