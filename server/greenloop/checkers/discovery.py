"""Which checkers a project has: those that it configures, and those in the settings."""

import posixpath
import re
from collections.abc import Collection, Iterator

from greenloop.checkers.checker import Checker
from greenloop.checkers.command import CommandChecker, GoTest, Vitest
from greenloop.checkers.frameworks import framework_checkers
from greenloop.checkers.invocations import COMMAND_FILES, holds_commands
from greenloop.checkers.language_server import LanguageServer
from greenloop.checkers.type_checkers import SETTINGS_FILES, Mypy, Pyright, Ty, TypeChecker
from greenloop.checkers.versions import LOCK_FILES, states_versions
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import checker_of
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Setup
from greenloop.runner.subprojects import is_project_folder
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import config_in

DECIDING_FILES = (
    *(*SETTINGS_FILES, *COMMAND_FILES, *LOCK_FILES),
    *("package.json", "go.mod", "node_modules"),
)
_TYPE_CHECKERS: dict[str, type[TypeChecker]] = {"mypy": Mypy, "pyright": Pyright, "ty": Ty}


def decides_checkers(path: str) -> bool:
    """Whether a change to this file can change which checkers there are, or how they run."""
    return path.endswith(DECIDING_FILES) or holds_commands(path) or states_versions(path)


def discover(
    setup: Setup,
    snapshot: Snapshot,
    sources: Collection[str] = (),
    warm: bool = False,
    for_patches: bool = False,
) -> list[Checker]:
    """`sources` are those of the diagnostics to be fixed: their checkers need no settings.

    A proof compares two reports, so `for_patches` it can use a checker of the wrong version.
    This may start programs, to ask for their versions.
    """
    python, settings, asked = setup.interpreter, setup.settings, set(map(checker_of, sources))
    left_out = {*settings.skip_checks, *settings.checks}  # A user's check replaces a built-in one.
    found = list(_presets(setup, snapshot))
    for folder in ("", *(folder for folder, _ in python.subprojects)):
        for checker in _type_checkers(snapshot, folder, python.of(folder), asked):
            if checker.name not in left_out:
                checker.follow(snapshot, for_patches, checker_of(checker.name) in asked)
                checker.stays_warm = warm
                found.append(checker)
        found += framework_checkers(snapshot, folder, python.of(folder), settings)
    names = [name for name in settings.checks if name not in settings.skip_checks]
    own = [_own(name, settings, snapshot, python) for name in names]
    return [*(each for each in found if each.name not in left_out), *own]


def _type_checkers(
    snapshot: Snapshot, folder: str, python: Interpreter, asked: Collection[str]
) -> Iterator[TypeChecker]:
    # basedpyright reads pyright's settings too, and can stand in for it.
    stands_in = python.find("basedpyright") and not python.find("pyright")
    is_based = stands_in or config_in(snapshot, folder, "basedpyright")
    for name in ("mypy", "basedpyright" if is_based else "pyright", "ty"):
        config = config_in(snapshot, folder, name) or config_in(snapshot, folder, checker_of(name))
        if config or (checker_of(name) in asked and not folder):
            yield _TYPE_CHECKERS[checker_of(name)](name, folder, python, config)


def _presets(setup: Setup, snapshot: Snapshot) -> Iterator[Checker]:
    manifests = [p for p in snapshot.entries if re.search(r"(^|/)(package\.json|go\.mod)$", p)]
    for path in sorted(manifests):
        folder, name = posixpath.split(path)
        if not is_project_folder(folder) or setup.tree.is_ignored(path):
            continue
        if name == "go.mod":
            yield GoTest(folder, setup.interpreter)
        elif re.search(r'"vitest"\s*:', snapshot.text(path)):
            yield Vitest(folder, snapshot, setup.interpreter)


def _own(name: str, settings: Settings, snapshot: Snapshot, python: Interpreter) -> Checker:
    spec = settings.checks[name]
    try:
        kind = LanguageServer if spec.output == "lsp" else CommandChecker
        checker = kind(name, spec, python)
    except (ValueError, re.error) as error:
        raise GreenloopError(f"Correct `files` of the check {name}: {error}.") from None
    home, program = (snapshot.root / checker.folder).resolve(), spec.command[0]
    if not (home.is_dir() and home.is_relative_to(snapshot.root)) or checker.folder.startswith("/"):
        raise GreenloopError(
            f"The cwd of the check {name} ({spec.cwd}) is no folder of the workspace. Correct it."
        )
    if not (python.find(str(home / program)) if "/" in program else python.find(program)):
        raise GreenloopError(
            f"The check {name} needs {program}, which was not found. Install it, or correct "
            "the check's command."
        )
    return checker
