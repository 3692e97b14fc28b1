"""Finds the copy of a linter or a type checker that is of the project's version."""

import contextlib
import functools
import os
import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from greenloop.checkers.invocations import files_with_commands
from greenloop.checkers.scripts import HOOKS_FILE
from greenloop.runner.interpreter import Interpreter
from greenloop.workspace.repository import top_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import read_text

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "pixi.lock", "Pipfile.lock")
_FIXED_NAMES = (*LOCK_FILES, HOOKS_FILE, "pyproject.toml", "ruff.toml", ".ruff.toml", "setup.cfg")
_LISTS_PACKAGES = re.compile(
    r"(^|/)((requirements[^/]*(/[^/]+)?|[^/]*[-_]requirements|constraints[^/]*)\.(txt|in)"
    r"|environment\.ya?ml|setup\.py|\.tool-versions|\.?mise\.toml)$"
)
_NUMBER = r"\d+(?:\.\d+)+(?:(?:a|b|rc)\d+)?"
_RANGE = r"(?:(?:[=~!]=|[<>]=?) *\d[\w.*]*(?: *, *)?)+"
# How a version is written, with TOOL for the tool's name. A bare number is an exact version.
_SPELLINGS = (
    rf"(?<![\w.-])TOOL(?:\[[\w, -]*\])? *\(?({_RANGE})",  # a requirement
    rf"(?<![\w.-])TOOL[@=]({_NUMBER})",  # for uvx, or for conda
    rf"""/TOOL-action@.*\n(?:(?! *- ).*\n)*? *version: *["']?({_NUMBER})""",  # GitHub's step
    rf"""^TOOL +(?:= *)?(?:\{{ *version *= *)?["']?(\^?{_NUMBER}|{_RANGE})""",  # Poetry, pixi, mise
)
_IN_LOCK_FILES = (
    rf'^name = "TOOL"\r?\nversion = "({_NUMBER})',  # uv, Poetry, PDM and pylock.toml
    rf"/TOOL-({_NUMBER})-",  # pixi
    rf'"TOOL": \{{[^}}]*"version": "({_RANGE})',  # Pipenv
)


@dataclass(frozen=True)
class Stated:
    versions: SpecifierSet
    file: str

    @property
    def exact(self) -> Version | None:
        pins = (each.version for each in self.versions if each.operator == "==")
        return next((Version(pin) for pin in pins if "*" not in pin), None)


@dataclass(frozen=True)
class Copy:
    program: str = ""  # It is empty if the tool is not installed.
    is_projects: bool = False
    stated: Stated | None = None  # What the project asks for, if it says.


def states_versions(path: str) -> bool:
    return posixpath.basename(path) in _FIXED_NAMES or bool(_LISTS_PACKAGES.search(path))


def our_ruff() -> str:
    return str(find_ruff_bin())


def find_copy(tool: str, python: Interpreter, snapshot: Snapshot, folder: str = "") -> Copy:
    """The first copy of a version that the project states; or else any, marked as not its own.

    Where it names no exact version, the copy that the user has installed is taken for its own.
    The ruff that comes with greenloop never is. This may start the programs.
    """
    stated = list(_stated(tool, snapshot, folder))
    pins, path = [each for each in stated if each.exact], os.get_exec_path()
    first, ours = next(iter(pins or stated), None), our_ruff() if tool == "ruff" else ""
    if ours:
        path = [each for each in path if Path(each) != Path(sys.executable).parent]
    programs = [python.program(tool), shutil.which(tool, path=os.pathsep.join(path))]
    if ours and pins:
        programs += [ours, *_installed_by_pre_commit(tool)]
    for program in filter(None, programs):
        fits = (_is_of(program, each, snapshot.root) for each in pins or stated)
        # A lock file and a hook are often a release apart, and the project runs both.
        if any(fits) if pins else all(fits):
            return Copy(program, True, first)
    return Copy(ours or python.find(tool) or "", False, first)


def _installed_by_pre_commit(tool: str) -> Iterator[str | None]:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = Path(os.environ.get("PRE_COMMIT_HOME") or caches / "pre-commit")
    return (shutil.which(tool, path=each) for each in sorted(home.glob("repo*/py_env-*/[bS]*")))


def _is_of(program: str, stated: Stated, root: Path) -> bool:
    try:
        version = _version(program, os.stat(program).st_mtime_ns, root)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return bool(version) and stated.versions.contains(version, prereleases=True)


@functools.lru_cache(maxsize=128)
def _version(program: str, modified: int, root: Path) -> str:
    """The folder matters to the shims of pyenv and mise."""
    env = {**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    done = subprocess.run(
        [program, "--version"], cwd=root, env=env, input=b"", capture_output=True, timeout=30
    )
    number = re.search(_NUMBER, done.stdout.decode("utf-8", "replace"))
    return number[0] if number else ""


def _stated(tool: str, snapshot: Snapshot, folder: str) -> Iterator[Stated]:
    for file, text in _texts(snapshot, folder):
        if tool not in text and not file.endswith(f"{tool}.toml"):
            continue
        for spelled in dict.fromkeys(_spelled_in(tool, file, text)):
            with contextlib.suppress(InvalidSpecifier):
                yield Stated(SpecifierSet(_as_specifier(spelled)), file)


def _spelled_in(tool: str, file: str, text: str) -> Iterator[str]:
    if file.endswith(HOOKS_FILE):
        for repository in re.split(r"(?m)^[ -]*repo:", text)[1:]:
            address = repository.partition("\n")[0]
            # A frozen hook has a commit for its `rev`, and the version in a comment.
            revision = re.search(rf"(?m)^ *rev:.*?({_NUMBER})", repository)
            if revision and re.search(rf"[/-]{tool}\b[^/]*/?\s*$", address):
                yield revision[1]
    text = re.sub(r"(?m)(^|\s)#.*", "", text)
    if tool == "ruff":
        is_own_file = file.endswith("ruff.toml")
        table = re.search(r"(?ms)^\[tool\.ruff\].*?(?=^\[|\Z)", text)
        settings = text if is_own_file else table[0] if table else ""
        yield from re.findall(r"""(?m)^required-version *= *["']([^"']+)""", settings)
    # A lock file also repeats the ranges that other packages ask for.
    for spelling in _IN_LOCK_FILES if file.endswith(LOCK_FILES) else _SPELLINGS:
        yield from re.findall(spelling.replace("TOOL", tool), text, re.MULTILINE)


def _as_specifier(spelled: str) -> str:
    if spelled.startswith("^"):  # Poetry lets all but the first number that is not 0 grow.
        major, minor, *_ = spelled[1:].split(".")
        return f">={spelled[1:]},=={f'0.{minor}' if major == '0' else major}.*"
    return f"=={spelled}" if spelled[0].isdigit() else spelled


def _texts(snapshot: Snapshot, folder: str) -> Iterator[tuple[str, str]]:
    """The files that may state a version, from the workspace and from its repository's top."""
    with_commands = files_with_commands(snapshot)
    homes = {"", folder, *with_commands.values()}
    if folder:
        homes = {home for home in homes if not home or f"{folder}/".startswith(f"{home}/")}
    for path in filter(states_versions, snapshot.entries):
        if posixpath.dirname(path).removesuffix("requirements").rstrip("/") in homes:
            yield path, snapshot.text(path)
    for path, home in with_commands.items():
        if home in homes and not states_versions(path):
            yield path, snapshot.text(path)
    top = top_of(snapshot.root)
    above = (up for up in snapshot.root.parents if up.is_relative_to(top))
    for file in (up / name for up in above for name in _FIXED_NAMES):
        with contextlib.suppress(OSError):
            yield str(file), read_text(file.read_bytes())
