"""Which runner a person would use for a project's tests: pytest, Django's or unittest."""

import os
import posixpath
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from greenloop.config import Settings
from greenloop.core.findings import TESTS
from greenloop.runner.ids import covers, is_conftest, is_test_module
from greenloop.runner.interpreter import Interpreter
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import config_above, config_in, pytest_option

Name = Literal["pytest", "django", "unittest"]
# The other runners would pass over such tests without a word.
_FOR_PYTEST = re.compile(rb"(?m)^((async )?def test|class Test\w*(\(\))?:|(import|from) pytest\b)")


class Framework(NamedTuple):
    name: Name
    folder: str  # Where it starts.
    arguments: Sequence[str]

    def __str__(self) -> str:
        return "manage.py test" if self.name == "django" else self.name


def decides_the_framework(path: str) -> bool:
    endings = ".ini", ".toml", ".cfg", "conftest.py", "manage.py"
    return is_test_module(path) or path.endswith(endings)


def find_framework(
    snapshot: Snapshot, folder: str, python: Interpreter, settings: Settings
) -> Framework:
    name, arguments = settings.test_runner, settings.pytest_args
    if name == "auto":
        name = _usual_runner(snapshot, folder, python, settings)
    if name == "django":
        folder = _folder_of_manage_py(snapshot, folder) or folder
    elif name == "unittest" and not arguments:
        return Framework(name, folder, _discovery(_python_files(snapshot, folder), folder))
    return Framework(name, folder, arguments)


def _usual_runner(snapshot: Snapshot, folder: str, python: Interpreter, settings: Settings) -> Name:
    has_pytest = python.has("pytest")
    if config_in(snapshot, folder, TESTS) or (has_pytest and not python.has("django")):
        return "pytest"
    paths = _python_files(snapshot, folder)
    tests = list(filter(is_test_module, paths))
    if any(map(is_conftest, paths)):
        return "pytest"
    if _folder_of_manage_py(snapshot, folder) is None:
        if has_pytest or not tests:
            return "pytest"
        other: Name = "unittest"
    else:
        names_settings = "DJANGO_SETTINGS_MODULE" in {**os.environ, **settings.env}
        is_set_up = python.has("pytest_django") and (names_settings or settings.env_file)
        if has_pytest and (is_set_up or settings.pytest_args or config_above(snapshot.root, TESTS)):
            return "pytest"
        other = "django"
    needs_pytest = any(_FOR_PYTEST.search(snapshot.read(path) or b"") for path in tests)
    return "pytest" if needs_pytest else other


def _python_files(snapshot: Snapshot, folder: str) -> list[str]:
    return [p for p in snapshot.entries if p.endswith(".py") and covers(folder or ".", p)]


def _folder_of_manage_py(snapshot: Snapshot, folder: str) -> str | None:
    """It may lie further in, as in `src`, if all the tests do too."""
    paths = _python_files(snapshot, folder)
    scripts = (path for path in paths if posixpath.basename(path) == "manage.py")
    for script in sorted(scripts, key=len):
        home = posixpath.dirname(script)
        if home == folder or all(covers(home, path) for path in paths if is_test_module(path)):
            return home if b"django" in (snapshot.read(script) or b"") else None
    return None


def django_settings(
    snapshot: Snapshot, folder: str, python: Interpreter, settings: Settings
) -> tuple[str, str]:
    """Where Django starts, and its manage.py or its module of settings. That is empty if none."""
    if not python.has("django"):
        return folder, ""
    if (home := _folder_of_manage_py(snapshot, folder)) is not None:
        return home, "manage.py"
    name = "DJANGO_SETTINGS_MODULE"
    module = settings.env.get(name) or os.environ.get(name)
    return folder, module or pytest_option(snapshot, folder, name) or ""


def _discovery(paths: Sequence[str], folder: str) -> list[str]:
    """unittest looks only into packages, so it must start in the last folder that is none."""
    tests = list(filter(is_test_module, paths))
    start = posixpath.commonpath([posixpath.dirname(path) for path in tests] or [folder])
    while start != folder and posixpath.join(start, "__init__.py") in paths:
        start = posixpath.dirname(start)
    pattern = "*test*.py" if any(path.endswith("_test.py") for path in tests) else "test*.py"
    return ["discover", "-s", posixpath.relpath(start or ".", folder or "."), "-p", pattern]
