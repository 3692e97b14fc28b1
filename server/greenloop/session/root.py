"""Finds the project that a folder belongs to, as git and pytest do."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path

from greenloop.history.journal import Journal
from greenloop.runner.ids import is_test_module
from greenloop.runner.subprojects import PROJECT_FILES, is_project_folder
from greenloop.workspace.places import data_folder
from greenloop.workspace.repository import in_the_main_tree, top_of, tops_around
from greenloop.workspace.spelling import real_path

_MARKS = (*PROJECT_FILES, "greenloop.toml", ".pytest.ini", "requirements.txt", "manage.py")


def find_root(start: Path) -> Path:
    """The nearest folder with a project's own files, or else the top of the repository."""
    start = real_path(start.expanduser())
    if not start.is_dir():
        return start
    unmarked: Path | None = None
    for folder in (start, *start.parents):
        if folder != start and folder in (Path.home(), Path(folder.anchor)):
            break
        is_the_top = (folder / ".git").exists()
        if _may_be_a_root(folder) or is_the_top:
            if any((folder / name).exists() for name in _MARKS):
                return folder
            if unmarked is None and _has_its_own_tests(folder):
                unmarked = folder
        if is_the_top:
            return unmarked or folder
    return unmarked if unmarked and _is_part_of(start, unmarked) else start


def root_among(folder: Path, known: Sequence[Path]) -> Path:
    """For an agent that moves about. A subproject or a nested clone is part of where it began.

    In another work tree of the same repository, the same project is meant.
    """
    folder, roots = real_path(folder), list(known)
    tops = list(tops_around(folder))
    for top, root in itertools.product(tops, known):
        main_top, in_main = (in_the_main_tree(each) or each for each in (top, root))
        if top_of(in_main) == main_top and (twin := top / in_main.relative_to(main_top)).is_dir():
            roots.append(twin)
    if holders := [root for root in roots if folder.is_relative_to(root)]:
        return max(holders, key=lambda root: len(root.parts))
    found = find_root(folder)
    inner = (root for root in roots if root.is_relative_to(found) and top_of(root) in tops[:1])
    return next(inner, found)


def is_a_project(root: Path) -> bool:
    """An agent may be started anywhere. Unasked, we read no home folder and no heap of files."""
    if root in (Path.home().resolve(), Path(root.anchor)):
        return False
    return any((root / name).exists() for name in (*_MARKS, ".git")) or _has_its_own_tests(root)


def _may_be_a_root(folder: Path) -> bool:
    """Tests and docs often have settings and requirements of their own."""
    return is_project_folder(folder.name) and folder.name not in ("doc", "docs")


def _has_its_own_tests(folder: Path) -> bool:
    if any((folder / name).is_dir() for name in ("tests", "test")):
        return True
    is_a_package = (folder / "__init__.py").exists()
    return not is_a_package and any(is_test_module(file.name) for file in folder.glob("*.py"))


def _is_part_of(start: Path, folder: Path) -> bool:
    """With no repository and no settings, only its tests and its packages surely belong to it."""
    top = folder.joinpath(*start.relative_to(folder).parts[:1])
    return top == folder or top.name in ("tests", "test", "src") or (top / "__init__.py").exists()


def home_of_runs(start: Path, root: Path, run_id: str | None) -> Path:
    """A subfolder can have runs of its own, from an editor or from an earlier release."""
    start = real_path(start.expanduser())

    def latest(folder: Path) -> float:
        with contextlib.closing(Journal(data_folder() / "journal.sqlite3", folder)) as journal:
            return max((each.started for each in journal.entries(1, run_id or "")), default=0)

    return start if start != root and latest(start) > latest(root) else root
