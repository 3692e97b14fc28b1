"""Finds the project's own Python, in the order in which editors look for it."""

import base64
import contextlib
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import platformdirs

from greenloop.core.errors import Action, GreenloopError
from greenloop.workspace import process
from greenloop.workspace.repository import in_the_main_tree
from greenloop.workspace.text import read_text
from greenloop.workspace.tool_config import read_table

OLDEST = (3, 9)
ENVIRONMENTS = (".venv", "venv", "env", ".conda")
_QUERY = (
    "import json, site, sys; print(json.dumps([sys.version_info[:2], sys.executable, "
    "getattr(site, 'getsitepackages', list)() + [site.getusersitepackages()]]))"
)
_HERE = " in the workspace"
_Found = tuple[Path, str]  # An environment, and how it was found.


@dataclass(frozen=True)
class Layer:
    """A throwaway folder of packages, which stands before those of the environment."""

    folder: Path
    versions: tuple[str, ...]  # Each as name==version.


@dataclass(frozen=True)
class Interpreter:
    path: Path  # never resolved: a virtual environment's python is a link out of it
    why: str
    version: tuple[int, int]
    packages: tuple[Path, ...]
    subprojects: tuple[tuple[str, "Interpreter"], ...] = ()  # a monorepo's folders, with theirs
    layer: Layer | None = None

    def with_layer(self, layer: Layer | None) -> "Interpreter":
        own = self.packages[1:] if self.layer else self.packages
        return replace(self, layer=layer, packages=(layer.folder, *own) if layer else own)

    def of(self, folder: str) -> "Interpreter":
        return dict(self.subprojects).get(folder, self)

    def fingerprint(self) -> str:
        """Changes when a package is installed, upgraded or removed."""
        stamps = [p.stat().st_mtime_ns if p.exists() else 0 for p in (self.path, *self.packages)]
        others = (f" {folder}: {each.fingerprint()}" for folder, each in self.subprojects)
        return f"{self.path} {stamps}{''.join(others)}"

    def install_command(self) -> list[str]:
        """An environment that uv made has no pip."""
        if not self.has("pip") and shutil.which("uv"):
            return ["uv", "pip", "install", "--python", str(self.path)]
        return [str(self.path), "-m", "pip", "install"]

    def installer(self, requirement: str) -> str:
        """What the user would type to install it here."""
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return f"{join(self.install_command())} -U {requirement}"

    def has(self, package: str) -> bool:
        """It does not see one that only PYTHONPATH leads to."""
        places = (*self.packages, *self.editable_folders())
        return any((folder / package).is_dir() for folder in places)

    def has_bytecode(self) -> bool:
        """Whether its packages were compiled as they were installed. pytest stands for them all."""
        pattern = "_pytest/__pycache__/junitxml.*{}{}.pyc".format(*self.version)
        holders = [folder for folder in self.packages if (folder / "_pytest").is_dir()]
        return all(any(folder.glob(pattern)) for folder in holders)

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
    own = [(folder, await _for_subproject(root, folder) or top) for folder in subprojects]
    return replace(top, subprojects=tuple(own))


async def _for_subproject(root: Path, folder: str) -> Interpreter | None:
    places = environments_of(root / folder)
    if not places and (in_main := in_the_main_tree(root / folder)):
        places = environments_of(in_main)
    for place, why in places or await _poetry_environments(root / folder):
        if found := _python_in(place):
            inside = why.removesuffix(_HERE)
            why = f"{why} in {folder}" if inside == why else f"{folder}/{inside}"
            return await _query(found, why, root)
    return None


async def _for_workspace(root: Path, setting: str | None) -> Interpreter:
    if setting:
        given = root / Path(setting).expanduser()
        if named := given if given.is_file() else _python_in(given) or shutil.which(setting):
            return await _query(Path(named), "the python setting", root)
        message = f"There is no Python at {setting}. Correct the path."
        raise GreenloopError(message, Action.CHOOSE_PYTHON)
    async for environment, why in _environments(root):
        if found := _python_in(environment):
            return await _query(found, why, root)
    folders = os.pathsep.join(f for f in os.get_exec_path() if not _is_pre_commits(Path(f).parent))
    if on_path := shutil.which("python", path=folders) or shutil.which("python3", path=folders):
        return await _query(Path(on_path), "PATH", root)
    message = "No Python was found for this project. Create one with `python -m venv .venv`."
    raise GreenloopError(message, Action.CHOOSE_PYTHON)


async def _environments(root: Path) -> AsyncIterator[tuple[Path, str]]:
    own = environments_of(root)
    if any(_local_environments(root)):
        yield own[0]
    if (active := os.environ.get("VIRTUAL_ENV")) and not _is_pre_commits(Path(active)):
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
    for each in await _poetry_environments(root):
        yield each
    for each in own or _with_pytest_first(await _outer_pixi_environments(root)):
        yield each
    if main := in_the_main_tree(root):
        for place, why in environments_of(main) or await _poetry_environments(main):
            yield place, f"{why.removesuffix(_HERE)} of the main work tree"
    if conda:
        yield Path(conda), "conda's base environment"


def environments_of(project: Path) -> list[_Found]:
    """Those that exist for this very folder. One that is kept elsewhere must have pytest.

    Hatch and PDM are not asked where theirs are. That takes most of a second each time, and they
    may install plugins or create an environment before they answer.
    """
    outside = (*_hatch_environments(project), *_pdm_environments(project))
    usable = [(place, why) for place, why in outside if _has_pytest(place)]
    return _with_pytest_first([*_local_environments(project), *usable])


def _local_environments(project: Path) -> Iterator[_Found]:
    """Those that lie in the project's folder, or that a file there points to."""
    places = [(project / name, name + _HERE) for name in ENVIRONMENTS]
    with contextlib.suppress(OSError, ValueError):
        chosen = project / read_text((project / ".pdm-python").read_bytes()).strip()
        for place in chosen.parents[:2]:
            if (place / "pyvenv.cfg").is_file() or (place / "conda-meta").is_dir():
                places.insert(0, (place, ".pdm-python" + _HERE))
    places += _pixi_environments(project)
    return ((place, why) for place, why in places if _python_in(place))


def _with_pytest_first(found: Iterable[_Found]) -> list[_Found]:
    """A project may have one environment for its tests, one for its linters, and so on."""
    return sorted(found, key=lambda each: not _has_pytest(each[0]))


def _has_pytest(environment: Path) -> bool:
    layouts = ("lib/*/site-packages/pytest", "Lib/site-packages/pytest")
    return any(any(environment.glob(layout)) for layout in layouts)


def _ranked_by_name(places: Iterable[Path], tool: str, default: str = "default") -> list[_Found]:
    active = {os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")}

    def rank(place: Path) -> tuple[object, ...]:
        name, is_active = place.name, str(place) in active
        return not is_active, name != default, "test" not in name, "dev" not in name, name

    return [(place, f"{tool}'s environment {place.name}") for place in sorted(places, key=rank)]


def _pixi_environments(project: Path) -> list[_Found]:
    # With `detached-environments` the folder is a link, and an environment knows its real path.
    return _ranked_by_name(Path(os.path.realpath(project / ".pixi" / "envs")).glob("*"), "pixi")


async def _outer_pixi_environments(root: Path) -> list[_Found]:
    """Those of a pixi workspace above, or detached ones where pixi could make no link to them."""
    for folder in (root, *root.parents):
        if found := _pixi_environments(folder) if folder != Path.home() else []:
            return found  # In the home folder they are those of `pixi global`.
    if (root / "pixi.lock").is_file() and (pixi := shutil.which("pixi")):
        answer = await process.run([pixi, "info", "--json"], root, timeout=30)
        with contextlib.suppress(ValueError, LookupError, TypeError):
            listed = json.loads(answer.out)["environments_info"]
            return _ranked_by_name((Path(each["prefix"]) for each in listed), "pixi")
    return []


def _hatch_environments(project: Path) -> list[_Found]:
    pyproject = project / "pyproject.toml"
    if not (pyproject.is_file() or (project / "hatch.toml").is_file()):
        return []
    usual = platformdirs.user_config_path("hatch", appauthor=False) / "config.toml"
    config = Path(os.environ.get("HATCH_CONFIG") or usual)
    data = os.environ.get("HATCH_DATA_DIR") or _table(config, "dirs").get("data")
    data = _expanded(data or platformdirs.user_data_dir("hatch", appauthor=False))
    home = project / _expanded(_table(config, "dirs", "env").get("virtual") or data / "env/virtual")
    name = re.sub(r"[-_.]+", "-", str(_table(pyproject, "project").get("name", ""))).lower()
    declared = _table(project / "hatch.toml", "envs") or _table(pyproject, "tool", "hatch", "envs")
    if home == Path.home() / ".virtualenvs":  # Other projects' environments lie there too.
        places = [home / each for each in (name, *declared) if each]
    elif project in home.parents:
        places = list(home.glob("*"))
    else:
        spelled = str(project).casefold() if sys.platform in ("win32", "darwin") else str(project)
        digest = hashlib.sha256(os.fsencode(spelled)).digest()
        places = list(home.glob(f"*/{_short_hash(digest)}/*"))
    given = (each.get("path") for each in declared.values() if isinstance(each, dict))
    places += [project / path for path in given if isinstance(path, str)]
    places = [each for each in places if not each.name.endswith("-build")]
    return _ranked_by_name(places, "Hatch", name)


def _pdm_environments(project: Path) -> list[_Found]:
    usual = platformdirs.user_config_path("pdm") / "config.toml"
    location = _table(Path(os.environ.get("PDM_CONFIG_FILE") or usual), "venv").get("location")
    home = _expanded(location or platformdirs.user_data_path("pdm") / "venvs")
    digest = hashlib.md5(os.fsencode(project.as_posix()), usedforsecurity=False).digest()
    return _ranked_by_name(home.glob(f"*-{_short_hash(digest)}-*"), "PDM")


def _short_hash(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode()[:8]


def _expanded(path: object) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(str(path))))


def _table(file: Path, *keys: str) -> Mapping[str, Any]:
    try:
        return read_table(file.read_bytes(), ".toml", *keys) or {}
    except OSError:
        return {}


def _is_pre_commits(environment: Path) -> bool:
    """pre-commit activates an environment that holds greenloop and nothing of the project."""
    is_ours = environment == Path(sys.prefix)
    return is_ours and "PRE_COMMIT" in os.environ and environment.name.startswith("py_env")


async def _poetry_environments(project: Path) -> list[_Found]:
    if (project / "poetry.lock").is_file() and (poetry := shutil.which("poetry")):
        answer = await process.run([poetry, "env", "info", "--path"], project, timeout=30)
        if answer.status == 0:
            return [(Path(os.fsdecode(answer.out.strip())), "Poetry")]
    return []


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
    return next((place for place in places if os.path.isfile(place)), None)


async def _query(path: Path, why: str, root: Path) -> Interpreter:
    answer = await process.run([path, "-I", "-c", _QUERY], root, timeout=30)
    try:
        (major, minor), executable, packages = json.loads(answer.out.splitlines()[-1])
    except (ValueError, IndexError, TypeError):
        message = f"{path} (from {why}) is not a working Python."
        raise GreenloopError(message, Action.CHOOSE_PYTHON) from None
    if (major, minor) < OLDEST:
        message = f"{path} (from {why}) is Python {major}.{minor}; tests need 3.9 or later."
        raise GreenloopError(message, Action.CHOOSE_PYTHON)
    return Interpreter(Path(executable), why, (major, minor), tuple(map(Path, packages)))
