"""Finds the folders of a monorepo whose tests a person would run there, and not from the top."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from greenloop.checks.configs import config_in
from greenloop.checks.interpreter import ENVIRONMENTS
from greenloop.config import Settings
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "pytest.toml", "tox.ini")
_TESTS = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests?|conftest)\.py")
_NOT_PROJECTS = re.compile(r"(^|/)(\.[^/]+|tests?|testing|test_?data|fixtures)(/|$)")


def holds_tests(path: str) -> bool:
    return path.endswith(".py") and _TESTS.fullmatch(path) is not None


def is_project_folder(folder: str) -> bool:
    """A project among the tests is their data."""
    return not _NOT_PROJECTS.search(folder)


def owner(folders: Iterable[str], path: str) -> str:
    """The innermost of these folders that holds a path or a test; "" is the workspace."""
    return max((each for each in folders if path.startswith(each + "/")), key=len, default="")


def find_subprojects(
    snapshot: Snapshot, settings: Settings, ignored: Callable[[str], bool]
) -> list[str]:
    paths = list(snapshot.entries)
    if settings.pytest_cwd != "." or any(_is_path(snapshot, each) for each in settings.pytest_args):
        return []  # the user has said what is to run
    projects = {posixpath.dirname(p) for p in paths if p.endswith(PROJECT_FILES) and _is_marker(p)}
    top_rules = config_in(snapshot, "", "pytest") is not None
    members = _uv_members(snapshot)

    def stands_alone(folder: str) -> bool:
        if any(f"{folder}/{name}" in snapshot.entries for name in (*ENVIRONMENTS, "poetry.lock")):
            return True
        is_member = any(fnmatchcase(folder, pattern) for pattern in members)
        return not top_rules and (is_member or "" not in projects)

    alone = [
        folder
        for folder in projects
        if folder and is_project_folder(folder) and not ignored(folder + "/")
        if stands_alone(folder)
    ]
    tested = {owner(alone, path) for path in paths if holds_tests(path)} if alone else set()
    return sorted(folder for folder in alone if folder in tested)


def _is_marker(path: str) -> bool:
    return posixpath.basename(path) in PROJECT_FILES


def _is_path(snapshot: Snapshot, argument: str) -> bool:
    place = snapshot.root / argument.partition("::")[0]
    try:
        return not argument.startswith("-") and place != snapshot.root and place.exists()
    except OSError:  # such as a long expression
        return False


def _uv_members(snapshot: Snapshot) -> list[str]:
    try:
        project = tomllib.loads(decode(snapshot.read("pyproject.toml") or b"").text)
        return [posixpath.normpath(each) for each in project["tool"]["uv"]["workspace"]["members"]]
    except (ValueError, KeyError, TypeError):
        return []
