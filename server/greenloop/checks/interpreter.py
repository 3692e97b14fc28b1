"""Finds the project's own Python, in the order in which editors look for it."""

import json
import os
import re
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from greenloop.core.errors import GreenloopError
from greenloop.workspace import process

OLDEST = (3, 9)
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

    def fingerprint(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        stamps = [p.stat().st_mtime_ns if p.exists() else 0 for p in (self.path, *self.packages)]
        return f"{self.path} {stamps}"

    def program(self, name: str) -> str | None:
        return shutil.which(name, path=self.path.parent)


async def find_interpreter(root: Path, setting: str | None) -> Interpreter:
    if setting:
        given = root / Path(setting).expanduser()
        found = _python_in(given) if given.is_dir() else given
        if found is None or not found.is_file():
            on_path = shutil.which(setting)
            if not on_path:
                raise GreenloopError(
                    f"There is no Python at {setting}. Correct --python or the python setting."
                )
            found = Path(on_path)
        return await _inspected(found, "the python setting", root)
    async for environment, why in _environments(root):
        if found := _python_in(environment):
            return await _inspected(found, why, root)
    if on_path := shutil.which("python") or shutil.which("python3"):
        return await _inspected(Path(on_path), "PATH", root)
    raise GreenloopError(
        "No Python was found for this project. Create one with `python -m venv .venv`, "
        "or name it with --python."
    )


async def _environments(root: Path) -> AsyncIterator[tuple[Path, str]]:
    for name in (".venv", "venv", "env", ".conda"):
        yield root / name, f"{name} in the workspace"
    if active := os.environ.get("VIRTUAL_ENV"):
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
    if (root / "poetry.lock").is_file() and (poetry := shutil.which("poetry")):
        answer = await process.run([poetry, "env", "info", "--path"], root, timeout=30)
        if answer.status == 0:
            yield Path(os.fsdecode(answer.out.strip())), "Poetry"
    if conda:
        yield Path(conda), "conda's base environment"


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
        raise GreenloopError(
            f"{path} (from {why}) is not a working Python. Name another with --python."
        ) from None
    if (major, minor) < OLDEST:
        raise GreenloopError(
            f"{path} (from {why}) is Python {major}.{minor}; tests need 3.9 or later. "
            "Name another with --python."
        )
    return Interpreter(Path(executable), why, (major, minor), tuple(map(Path, packages)))
