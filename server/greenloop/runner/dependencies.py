"""Tells when the interpreter lacks a package that the project needs, which no edit can mend."""

import contextlib
import difflib
import os
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from greenloop.core.errors import Action, GreenloopError
from greenloop.core.findings import Finding
from greenloop.runner.ids import family, file_of
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.results import TestRun
from greenloop.runner.subprojects import is_project_folder, owner
from greenloop.source.imports import files_of, imported_by
from greenloop.source.syntax import parse_or_empty
from greenloop.workspace import process
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import read_table

_REQUIREMENTS = re.compile(r"([\w-]*requirements[\w.-]*|requirements/[\w.-]+)\.(txt|in)")
_LISTS = re.compile(r"(.*-)?dependencies|dependency-groups")
_RECORDS = (".dist-info", ".egg-info", ".egg-link")
_ANY = re.compile(".*")
_NEEDED_FOR_TESTS = re.compile(r"(.*[-_/.])?(tests?|testing|dev|default)([-_.].*)?")


def lacking_dependencies(python: Interpreter, snapshot: Snapshot, folder: str = "") -> list[str]:
    """The packages that the project in this folder declares, and the interpreter does not have.

    One that is declared only for tests or for development counts if a module always imports it.
    """
    installed = _installed(python)
    required = _requirements(_required(snapshot, folder), python).keys() - installed
    required -= _own_projects(snapshot)
    for_tests = _requirements(_declared(snapshot, folder, _NEEDED_FOR_TESTS), python)
    others = for_tests.keys() - installed - required
    if others:
        inside = (p for p in snapshot.entries if p.startswith(folder) and p.endswith(".py"))
        statements = (node for path in inside for node in parse_or_empty(snapshot.text(path)).body)
        imported = {e.target.partition(".")[0] for e in imported_by(*statements) if not e.level}
        imported -= {*_own_modules(snapshot.entries), *sys.stdlib_module_names, *_modules(python)}
        required |= {each for each in others if any(_provides(each, name) for name in imported)}
    return sorted(required)


async def require_dependencies(
    run: TestRun, interpreter: Interpreter, snapshot: Snapshot, gone: Iterable[str] = ()
) -> None:
    """Raises if tests could not be collected or set up because a third-party module is missing.

    A test that imports one in its body has simply failed, unless the project declares the
    package or nothing else is wrong. `interpreter` is the workspace's, with its subprojects.
    The files that are `gone` were the project's own a while ago.
    """
    removed = _own_modules(gone)
    missing = {name for name, module in run.missing_modules.items() if module not in removed}
    failures = [each for each in run.findings if each.id in missing]
    judged = set()
    for finding in failures:
        module, path = run.missing_modules[finding.id], file_of(finding.id)
        folder = owner(dict(interpreter.subprojects), path)
        is_blocked = len(failures) == len(run.findings) or _never_started(finding, run)
        if (module, folder, is_blocked) in judged:
            continue
        judged.add((module, folder, is_blocked))
        python = interpreter.of(folder)
        if advice := await _install_advice(module, python, snapshot, folder, is_blocked):
            raise GreenloopError(
                f"{path} cannot import {module} with {python.path} (from {python.why}). {advice}",
                Action.CHOOSE_PYTHON,
            )


def _never_started(finding: Finding, run: TestRun) -> bool:
    function = family(finding.id).rpartition("::")[2]
    return finding.id not in run.failures or all(f.function != function for f in finding.frames)


async def _install_advice(
    module: str, python: Interpreter, snapshot: Snapshot, folder: str, is_blocked: bool
) -> str:
    """How to install the module. It is empty if an edit is the likelier cure."""
    top = module.partition(".")[0]
    if _has_module(snapshot, folder, "src", module):
        if not _own_projects(snapshot, folder) - _installed(python):
            return ""
        return f"Install the project: `{python.installer(f'-e ./{folder}'.rstrip('/'))}`."
    declared = declared_in(snapshot, python, folder).keys()
    absent = sorted(declared - _installed(python) - _own_projects(snapshot), key=len)
    is_at_the_top = any(_has_module(snapshot, folder, start, top) for start in ("", "src"))
    if top not in sys.stdlib_module_names and not is_at_the_top:
        for package in (each for each in absent if _provides(each, module)):
            return f"Install {package}, which the project declares: `{python.installer(package)}`."
    is_foreign = is_blocked and await package_for(module, python, snapshot)
    return "Install the package that provides it." if is_foreign else ""


async def package_for(module: str, python: Interpreter, snapshot: Snapshot) -> str:
    """A guess. It is empty for a typo, or a module of the project's that has moved or gone."""
    own = _own_modules(snapshot.entries)
    if "." in module or canonicalize_name(module) in _own_projects(snapshot):
        return ""
    known = [*own, *sys.stdlib_module_names, *_modules(python)]
    if f"test_{module}" in own or difflib.get_close_matches(module, known, 1, 0.8):
        return ""
    return "" if await _was_committed(module, snapshot.root) else canonicalize_name(module)


def declared_in(snapshot: Snapshot, python: Interpreter, folder: str = "") -> dict[str, str]:
    """Each requirement of any group, by its package's name."""
    return _requirements([*_required(snapshot, folder), *_declared(snapshot, folder)], python)


def newly_declared(python: Interpreter, old: Snapshot, new: Snapshot) -> list[str]:
    """Of these, only those that are not installed."""
    known = {*declared_in(old, python), *_installed(python), *_own_projects(new)}
    return [line for name, line in declared_in(new, python).items() if name not in known]


def _provides(package: str, module: str) -> bool:
    """Only the package could say for sure. Most are named as `PyYAML` or `python-dotenv` are."""
    if package.startswith("types-"):  # It holds only stubs.
        return False
    if "." in module:  # A part of a namespace, such as `google.cloud`.
        return package.startswith(canonicalize_name(module))
    words = package.split("-")
    spellings = {words[0], words[-1], "".join(words)}
    spellings |= {each.removeprefix(start) for each in spellings for start in ("py", "django")}
    return module.replace("_", "").lower() in spellings


def _has_module(snapshot: Snapshot, *parts: str) -> bool:
    return any(path in snapshot.entries for path in files_of(posixpath.join(*parts)))


def _own_modules(files: Iterable[str]) -> set[str]:
    paths = (path for path in files if path.endswith((".py", ".pyx", ".pyi")))
    return {part.partition(".")[0] for path in paths for part in path.split("/")}


def _own_projects(snapshot: Snapshot, folder: str | None = None) -> set[str]:
    """The names of the workspace's own packages, or of the one in this folder."""
    names = set[str]()
    for path in (p for p in snapshot.entries if posixpath.basename(p) == "pyproject.toml"):
        home = posixpath.dirname(path)
        if is_project_folder(home) and folder in (None, home):
            table = _table(snapshot, path, "project") or _table(snapshot, path, "tool", "poetry")
            names.add(canonicalize_name(str(table.get("name", ""))))
    return names - {""}


async def _was_committed(module: str, root: Path) -> bool:
    with contextlib.suppress(OSError, GreenloopError):  # There may be no git.
        listed = await process.run(["git", "ls-tree", "-rz", "--name-only", "HEAD"], root)
        pattern = rf"(^|[/\0]){re.escape(module)}(/[^\0]*)?\.py\0"
        return bool(re.search(pattern, os.fsdecode(listed.out)))
    return False


def _path_entries(python: Interpreter) -> Iterator[str]:
    extra = map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    for folder in (*python.packages, *python.editable_folders(), *extra):
        with contextlib.suppress(OSError):
            yield from os.listdir(folder)


def _installed(python: Interpreter) -> set[str]:
    records = (name for name in _path_entries(python) if name.endswith(_RECORDS))
    return {canonicalize_name(name.rpartition(".")[0].partition("-")[0]) for name in records}


def _modules(python: Interpreter) -> set[str]:
    return {name.partition(".")[0] for name in _path_entries(python) if "-" not in name}


def _requirements(requirements: Iterable[object], python: Interpreter) -> dict[str, str]:
    """Those that are meant for this version of Python, on this system."""
    version = ".".join(map(str, python.version))
    facts = {"python_version": version, "python_full_version": f"{version}.99", "extra": ""}
    found: dict[str, str] = {}
    for line in requirements:
        with contextlib.suppress(ValueError, LookupError):  # Such as an option, or a path.
            requirement = Requirement(re.split(r"\s+(?:#|--|\\)", str(line))[0].strip())
            if requirement.marker is None or requirement.marker.evaluate(facts):
                requirement.marker = None
                found[canonicalize_name(requirement.name)] = str(requirement)
    return {name: line for name, line in found.items() if name != "python"}


def _required(snapshot: Snapshot, folder: str) -> list[object]:
    """What the project cannot run without. `requirements.txt` counts if nothing else says."""
    pyproject, setup = (posixpath.join(folder, name) for name in ("pyproject.toml", "setup.cfg"))
    listed = _table(snapshot, pyproject, "project").get("dependencies")
    if isinstance(listed, list):
        return listed
    poetry = _table(snapshot, pyproject, "tool", "poetry", "dependencies")
    conditions = {"optional", "python", "markers", "platform"}
    always: list[object] = [
        name
        for name, value in poetry.items()
        if isinstance(value, str) or (isinstance(value, dict) and conditions.isdisjoint(value))
    ]
    lines = _table(snapshot, setup, "options").get("install_requires")
    lines = lines or snapshot.text(posixpath.join(folder, "requirements.txt"))
    return always or [*lines.splitlines()]


def _declared(snapshot: Snapshot, folder: str, groups: re.Pattern[str] = _ANY) -> Iterator[object]:
    """The packages of these groups, extras and environments, in whichever tool's spelling."""

    def within(value: object, keys: tuple[str, ...]) -> Iterator[object]:
        is_a_list = any(map(_LISTS.fullmatch, keys))
        # pixi's own list has no group, and Poetry's and pixi's lists are tables.
        is_wanted = is_a_list and (any(map(groups.fullmatch, keys)) or "pixi" in keys[-2:])
        if isinstance(value, list) and is_wanted:
            yield from (each for each in value if isinstance(each, str))
        elif isinstance(value, dict):
            for key, inner in value.items():
                if is_wanted and not isinstance(inner, list) and _LISTS.fullmatch(keys[-1]):
                    yield key
                else:
                    yield from within(inner, (*keys, key))

    for tool in ("pyproject", "pixi", "hatch"):
        yield from within(_table(snapshot, posixpath.join(folder, f"{tool}.toml")), (tool,))
    for path in snapshot.entries:
        name = path.removeprefix(f"{folder}/")
        is_wanted = name == "requirements.txt" or groups.fullmatch(name)
        if path.startswith(folder) and is_wanted and _REQUIREMENTS.fullmatch(name):
            yield from snapshot.text(path).splitlines()


def _table(snapshot: Snapshot, path: str, *keys: str) -> Mapping[str, Any]:
    return read_table(snapshot.read(path), path, *keys) or {}
