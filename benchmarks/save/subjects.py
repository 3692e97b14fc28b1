"""The projects that are measured, each as two copies: one for the peers and one for greenloop."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import sdists

PEERS = ("pytest-testmon",)
_FOR_DJANGO = ("pytest-django", "crispy-bootstrap3", "crispy-bootstrap4")
PYTHON = os.path.realpath(sys.executable)  # so that every checkout finds the same environments


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    package: str  # the folder with its source
    previous: str = ""  # The release before, for real edits.
    arguments: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject("sqlparse", "0.5.5", "sqlparse", "0.5.3"),
        Subject("more-itertools", "11.2.1", "more_itertools", "11.1.0"),
        Subject("networkx", "3.6.1", "networkx", "3.6", ("networkx",)),
        Subject("click", "8.5.1", "src/click", "8.5.0"),
        Subject("django-crispy-forms", "2.7", "crispy_forms", "2.5", needs=_FOR_DJANGO),
        Subject("generated", "1", "slow"),
        Subject("trivial", "1", "wide"),
    )
}


@dataclass(frozen=True)
class Copy:
    subject: Subject
    root: Path
    python: Path

    @property
    def home(self) -> Path:
        return self.root.with_name("home")


def install(subject: Subject, user: str, python: str = PYTHON, extra: tuple[str, ...] = ()) -> Copy:
    """An editable install in an environment of its own. The tree is as published every time."""
    name = f"save-{subject.name}-{user}"
    root = sdists.CACHE / "copies" / name / "project"
    _publish(subject, root)
    interpreter = sdists.environment(
        name, ["-e", str(root), "pytest", *subject.needs, *extra], python
    )
    _publish(subject, root)  # a build rewrites the metadata, and a changed file outdates the map
    return Copy(subject, root, interpreter)


def _publish(subject: Subject, root: Path) -> None:
    if subject.name == "generated":
        _generate(root)
    elif subject.name == "trivial":  # With 5,000 such tests, nearly all the time is overhead.
        write_project(root, subject.package, 100, 50)
    else:
        sdists.unpack(subject.name, subject.version, root)


def write_project(root: Path, package: str, modules: int, functions: int, head: str = "") -> None:
    """Each function has one test, and every fourth test takes the fixture `service`."""
    shutil.rmtree(root, ignore_errors=True)
    (root / package).mkdir(parents=True)
    (root / "tests").mkdir()
    (root / package / "__init__.py").write_text(head)
    for m in range(modules):
        source, tests = [f"LIMIT = {m + 50}\n"], [f"from {package} import m{m}\n"]
        for f in range(functions):
            source.append(
                f"def f{f}(x):\n    if x < LIMIT:\n        return x + {f + 1}\n    return 0\n"
            )
            fixture = "service" if f % 4 == 0 else ""
            tests.append(
                f"def test_f{f}({fixture}):\n    assert m{m}.f{f}({m + 49}) == {m + 50 + f}\n"
                f"    assert m{m}.f{f}({m + 50}) == 0\n"
            )
        (root / package / f"m{m}.py").write_text("\n\n".join(source))
        (root / "tests" / f"test_m{m}.py").write_text("\n\n".join(tests))
    (root / "tests" / "conftest.py").write_text(_CONFTEST.format(seconds=1 if head else 0))
    (root / "pyproject.toml").write_text(_PYPROJECT.format(package=package))


def _generate(root: Path) -> None:
    """Two seconds to import, and a session fixture that takes one."""
    write_project(root, "slow", 20, 20, head="import time\n\ntime.sleep(2)\n")


_CONFTEST = """import time

import pytest


@pytest.fixture(scope="session")
def service():
    time.sleep({seconds})
"""
_PYPROJECT = """[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "{package}"
version = "1"
description = "Generated."
"""
