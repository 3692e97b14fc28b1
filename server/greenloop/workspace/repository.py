"""Finds the git repository that holds a folder, without running git."""

from pathlib import Path
from typing import NamedTuple


class Repository(NamedTuple):
    top: Path
    git_dir: Path
    common_dir: Path  # Linked work trees share this one, with the objects and the references.


def find_repository(root: Path) -> Repository | None:
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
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
