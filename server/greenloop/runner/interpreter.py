"""Finds the project's own Python, in the order in which editors look for it."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from greenloop.core.errors import Action, GreenloopError
from greenloop.workspace import process
from greenloop.workspace.text import read_text

OLDEST = (3, 9)
ENVIRONMENTS = (".venv", "venv", "env", ".conda")
_ASK = (
    "import json, site, sys; print(json.dumps([sys.version_info[:2], sys.executable, "
    "getattr(site, 'getsitepackages', list)() + [site.getusersitepackages()]]))"
)


@dataclass(frozen=True)
class Interpreter:
    path: Path  # never resolved: a virtual environment's python is a link out of it
    why: str
    version: tuple[int, int]
    packages: tuple[Path, ...]
    subprojects: tuple[tuple[str, "Interpreter"], ...] = ()  # a monorepo's folders, with theirs

    def of(self, folder: str) -> "Interpreter":
        return dict(self.subprojects).get(folder, self)

    def fingerprint(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        stamps = [p.stat().st_mtime_ns if p.exists() else 0 for p in (self.path, *self.packages)]
        others = (f" {folder}: {each.fingerprint()}" for folder, each in self.subprojects)
        return f"{self.path} {stamps}{''.join(others)}"

    def installer(self, requirement: str) -> str:
        """The command that installs it here. An environment that uv made has no pip."""
        path = str(self.path)
        python = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)
        has_pip = any((folder / "pip").is_dir() for folder in self.packages)
        if not has_pip and shutil.which("uv"):
            return f"uv pip install --python {python} -U {requirement}"
        return f"{python} -m pip install -U {requirement}"

    def program(self, name: str) -> str | None:
        return shutil.which(name, path=self.path.parent)

    def find(self, program: str) -> str | None:
        """The project's own copy of a program, or else the user's."""
        return self.program(program) or shutil.which(program)

    def editable_folders(self) -> list[Path]:
        """The folders that `.pth` files put on the path, as editable installs do."""
        lines: list[str] = []
        for file in (file for folder in self.packages for file in folder.glob("*.pth")):
            with contextlib.suppress(OSError):
                lines += read_text(file.read_bytes()).splitlines()
        return [Path(line) for line in lines if os.path.isabs(line)]


async def find_interpreter(
    root: Path, setting: str | None, subprojects: Sequence[str] = ()
) -> Interpreter:
    """A subproject with no environment of its own has the workspace's."""
    top = await _for_workspace(root, setting)

    async def own(folder: str) -> Interpreter:
        for name in ENVIRONMENTS:
            if found := _python_in(root / folder / name):
                return await _inspected(found, f"{folder}/{name}", root)
        environment = await _poetry_environment(root / folder)
        if environment and (found := _python_in(environment)):
            return await _inspected(found, f"Poetry in {folder}", root)
        return top

    return replace(top, subprojects=tuple([(each, await own(each)) for each in subprojects]))


async def _for_workspace(root: Path, setting: str | None) -> Interpreter:
    if setting:
        given = root / Path(setting).expanduser()
        found = _python_in(given) if given.is_dir() else given
        if found is None or not found.is_file():
            on_path = shutil.which(setting)
            if not on_path:
                message = f"There is no Python at {setting}. Correct the path."
                raise GreenloopError(message, Action.CHOOSE_PYTHON)
            found = Path(on_path)
        return await _inspected(found, "the python setting", root)
    async for environment, why in _environments(root):
        if found := _python_in(environment):
            return await _inspected(found, why, root)
    folders = os.pathsep.join(f for f in os.get_exec_path() if not _is_hooks_own(Path(f).parent))
    if on_path := shutil.which("python", path=folders) or shutil.which("python3", path=folders):
        return await _inspected(Path(on_path), "PATH", root)
    raise GreenloopError(
        "No Python was found for this project. Create one with `python -m venv .venv`.",
        Action.CHOOSE_PYTHON,
    )


async def _environments(root: Path) -> AsyncIterator[tuple[Path, str]]:
    for name in ENVIRONMENTS:
        yield root / name, f"{name} in the workspace"
    if (active := os.environ.get("VIRTUAL_ENV")) and not _is_hooks_own(Path(active)):
        yield Path(active), "VIRTUAL_ENV"
    conda = os.environ.get("CONDA_PREFIX")
    if conda and os.environ.get("CONDA_DEFAULT_ENV") != "base":
        yield Path(conda), "the active conda environment"
    for environment in _named_conda_environments(root):
        yield environment, "environment.yml"
    for folder in (root, *root.parents):
        if (folder / "uv.lock").is_file():
            yield folder / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv"), "the uv project"
            break
    if poetry := await _poetry_environment(root):
        yield poetry, "Poetry"
    if conda:
        yield Path(conda), "conda's base environment"


def _is_hooks_own(environment: Path) -> bool:
    """pre-commit activates an environment that holds greenloop and nothing of the project."""
    is_ours = environment == Path(sys.prefix)
    return is_ours and "PRE_COMMIT" in os.environ and environment.name.startswith("py_env")


async def _poetry_environment(project: Path) -> Path | None:
    if (project / "poetry.lock").is_file() and (poetry := shutil.which("poetry")):
        answer = await process.run([poetry, "env", "info", "--path"], project, timeout=30)
        if answer.status == 0:
            return Path(os.fsdecode(answer.out.strip()))
    return None


def _named_conda_environments(root: Path) -> list[Path]:
    try:
        declared = (root / "environment.yml").read_text("utf-8-sig", "replace")
        known = (Path.home() / ".conda" / "environments.txt").read_text("utf-8", "replace")
    except OSError:
        return []
    name = re.search(r"^name:\s*['\"]?([\w.-]+)", declared, re.MULTILINE)
    return [Path(line) for line in known.splitlines() if name and Path(line).name == name[1]]


def _python_in(environment: Path) -> Path | None:
    places = (environment / each for each in ("bin/python", "Scripts/python.exe", "python.exe"))
    return next((place for place in places if place.is_file()), None)


async def _inspected(path: Path, why: str, root: Path) -> Interpreter:
    answer = await process.run([path, "-I", "-c", _ASK], root, timeout=30)
    try:
        (major, minor), executable, packages = json.loads(answer.out.splitlines()[-1])
    except (ValueError, IndexError, TypeError):
        message = f"{path} (from {why}) is not a working Python."
        raise GreenloopError(message, Action.CHOOSE_PYTHON) from None
    if (major, minor) < OLDEST:
        raise GreenloopError(
            f"{path} (from {why}) is Python {major}.{minor}; tests need 3.9 or later.",
            Action.CHOOSE_PYTHON,
        )
    return Interpreter(Path(executable), why, (major, minor), tuple(map(Path, packages)))
