"""The sets of bugs: real ones, slips seeded in the same projects, and QuixBugs."""

import ast
import itertools
import random
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

import real_bugs
import sdists
from repair_slips import slip


@dataclass(frozen=True)
class Case:
    name: str
    project: str  # the cases of one project share its tree and its tests
    lay_out: Callable[[Path], object]  # writes the project, with or without the bug
    file: str
    buggy: bytes
    fixed: bytes
    settings: dict[str, Any] = field(default_factory=dict)
    one_line: bool = True
    failing: tuple[str, ...] = ()  # the tests that catch it, where that is known
    green: bool = False  # every test is known to pass with the fix
    held_out: bool = False  # it is for measuring only: tune nothing on it


def _python(entries: list[dict[str, Any]]) -> str:
    needs = sorted({name for entry in entries for name in entry["test_dependencies"]})
    return str(sdists.environment("repair", ["pytest", *needs]))


def _settings(entry: dict[str, Any], python: str) -> dict[str, Any]:
    environment = {"PYTHONPATH": entry["import_root"]}
    return {"python": python, "pytest_args": entry["pytest_args"], "env": environment}


def sources(package: str, version: str) -> Path:
    root = sdists.CACHE / "sources" / f"{package}-{version}"
    with FileLock(sdists.CACHE / "sources.lock"):  # Two benchmarks may want it at once.
        return root if root.exists() else sdists.unpack(package, version, root)


def _copy(source: Path, root: Path) -> None:
    shutil.copytree(source, root)


def real() -> Iterator[Case]:
    entries = real_bugs.load()
    python = _python(entries)
    for number, entry in enumerate(entries):
        package, file = entry["package"], entry["file"]
        tree = sources(package, entry["fixed_version"])
        buggy = real_bugs.buggy_file(entry, sources(package, entry["buggy_version"]), tree)
        lay_out, settings = partial(_copy, tree), _settings(entry, python)
        yield Case(
            *(entry["id"], tree.name, lay_out, file, buggy, (tree / file).read_bytes(), settings),
            one_line=entry["one_line_fix"],
            failing=tuple(entry["failing_tests"]),
            held_out=number % 2 == 1,
        )


def _unseen() -> list[dict[str, Any]]:
    """Projects for measuring only: tune nothing on them. Once you have, replace them."""
    return [
        {"package": package, "fixed_version": version, "file": file, "import_root": root}
        | {"pytest_args": ["-o", "addopts=", tests], "test_dependencies": []}
        for package, version, root, file, tests in (
            ("semver", "3.0.4", "src", "src/semver/__init__.py", "tests"),
            ("schema", "0.7.7", ".", "schema.py", "test_schema.py"),
            ("h11", "0.16.0", ".", "h11/__init__.py", "h11/tests"),
            ("tinydb", "4.8.2", ".", "tinydb/__init__.py", "tests"),
            ("pyjwt", "2.10.1", ".", "jwt/__init__.py", "tests"),
        )
    ]


def seeded(seed: int, unseen: bool = False) -> Iterator[Case]:
    """Without end, taking the projects in turn. Not every slip is one that a test catches."""
    entries = real_bugs.load()
    python = _python(entries)
    latest = {entry["package"]: entry for entry in (_unseen() if unseen else entries)}
    for number, entry in itertools.product(range(10_000), latest.values()):
        tree = sources(entry["package"], entry["fixed_version"])
        files = sorted(
            path
            for path in (tree / entry["file"]).parent.glob("*.py")
            if path.name != "setup.py" and not path.name.startswith("test")
        )
        name = f"{entry['package']}-{seed}-{number}"
        chance = random.Random(name)
        path = chance.choices(files, [each.stat().st_size for each in files])[0]
        fixed = path.read_bytes()
        if made := slip(fixed, chance):
            file, settings = path.relative_to(tree).as_posix(), _settings(entry, python)
            settings["test_timeout"] = 5
            lay_out = partial(_copy, tree)
            yield Case(f"{name}-{made[0]}", tree.name, lay_out, file, made[1], fixed, settings)


def quixbugs(folder: Path) -> Iterator[Case]:
    python = str(sdists.environment("repair-plain", ["pytest"]))
    tests = sorted((folder / "python_testcases").glob("test_*.py"))
    if not tests:
        raise SystemExit(f"{folder} is not a copy of jkoppel/QuixBugs.")
    for test in tests:
        name = test.stem.removeprefix("test_")
        file = f"python_programs/{name}.py"
        buggy, fixed = ((folder / each).read_bytes() for each in (file, f"correct_{file}"))
        settings = {"python": python, "env": {"PYTHONPATH": "."}, "test_timeout": 10}
        lay_out = partial(_one_program, folder, name)
        yield Case(name, name, lay_out, file, buggy, fixed, settings, green=True)


def _one_program(folder: Path, name: str, root: Path) -> None:
    """Without the corrected programs, which an executor must not see."""
    tests = (f"python_testcases/{each}.py" for each in (f"test_{name}", "load_testdata", "node"))
    for path in (
        "conftest.py",
        f"python_programs/{name}.py",
        f"json_testcases/{name}.json",
        *tests,
    ):
        if (folder / path).exists():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / path, root / path)


def code_of(source: bytes) -> str:
    """A program without its layout, comments and free-standing strings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                each
                for each in body
                if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
            ]
    return ast.dump(tree)
