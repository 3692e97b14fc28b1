"""Finds the folders of a monorepo whose tests a person would run there, and not from the top."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from greenloop.config import Settings
from greenloop.runner.ids import is_conftest, is_test_module
from greenloop.runner.interpreter import ENVIRONMENTS, environments_of
from greenloop.workspace.snapshot import PathTest, Snapshot
from greenloop.workspace.tool_config import config_in, read_table

PROJECT_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "pixi.toml"),
    *("pytest.ini", "pytest.toml", "tox.ini"),
)
_NOT_PROJECTS = re.compile(r"(^|/)(\.[^/]+|tests?|testing|test_?data|fixtures)(/|$)")


def holds_tests(path: str) -> bool:
    return path.endswith(".py") and (is_test_module(path) or is_conftest(path))


def is_project_folder(folder: str) -> bool:
    """A project among the tests is their data."""
    return not _NOT_PROJECTS.search(folder)


def owner(folders: Iterable[str], path: str) -> str:
    """The innermost of these folders that holds a path or a test; "" is the workspace."""
    return max((each for each in folders if path.startswith(each + "/")), key=len, default="")


def find_subprojects(snapshot: Snapshot, settings: Settings, ignored: PathTest) -> list[str]:
    paths = list(snapshot.entries)
    if settings.pytest_cwd != "." or any(_is_path(snapshot, each) for each in settings.pytest_args):
        return []  # the user has said what is to run
    places = (posixpath.split(path) for path in paths if path.endswith(PROJECT_FILES))
    projects = {folder for folder, name in places if name in PROJECT_FILES}
    top_rules = config_in(snapshot, "", "pytest") is not None
    members = _uv_members(snapshot)

    def stands_alone(folder: str) -> bool:
        if any(f"{folder}/{name}" in snapshot.entries for name in (*ENVIRONMENTS, "poetry.lock")):
            return True
        if environments_of(snapshot.root / folder):
            return True
        is_member = any(fnmatchcase(folder, pattern) for pattern in members)
        return not top_rules and (is_member or "" not in projects)

    inner = (each for each in projects if each and is_project_folder(each))
    alone = [folder for folder in inner if not ignored(folder + "/") and stands_alone(folder)]
    tested = {owner(alone, path) for path in paths if holds_tests(path)} if alone else set()
    return sorted(folder for folder in alone if folder in tested)


def _is_path(snapshot: Snapshot, argument: str) -> bool:
    place = snapshot.root / argument.partition("::")[0]
    try:
        return not argument.startswith("-") and place != snapshot.root and place.exists()
    except OSError:  # such as a long expression
        return False


def _uv_members(snapshot: Snapshot) -> list[str]:
    table = read_table(snapshot.read("pyproject.toml"), "pyproject.toml", "tool", "uv", "workspace")
    members = table.get("members") if table else None
    return [posixpath.normpath(str(each)) for each in members] if isinstance(members, list) else []
