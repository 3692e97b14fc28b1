"""How the project's programs are started in a sandbox: the command, the folder, the environment."""

import hashlib
import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS
from greenloop.runner.confinement import confinement
from greenloop.runner.frameworks import Framework, find_framework
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.rights import Code, Rights
from greenloop.runner.subprojects import holds_tests, owner
from greenloop.workspace.git import without_git_variables
from greenloop.workspace.repository import in_the_main_tree
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.secrets import Redactor, read_env_file, redactor_for, without_model_keys
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import real_path
from greenloop.workspace.tool_config import config_above, config_in
from greenloop.workspace.tree import Tree

PROBE = Path(__file__).parents[1] / "probe"
_PYTEST = Framework("pytest", "", ())


@dataclass(frozen=True)
class Setup:
    """All that decides how a workspace's programs run, but for its files."""

    tree: Tree
    interpreter: Interpreter
    settings: Settings
    low_priority: bool = False
    code: Code = Code.SAVED


@dataclass(frozen=True)
class Launch:
    interpreter: Interpreter
    settings: Settings
    origin: Path
    sandbox: Path
    root: Path  # Where a program within the wrapper sees the sandbox. It may be the origin's path.
    temporary: Path  # Such programs share it with us, and with each other.
    cwd: Path  # This is in the sandbox, so a program with no wrapper is not in the user's tree.
    command: tuple[str, ...]  # That of the tests.
    env: dict[str, str]
    redact: Redactor
    fingerprint: str  # changes with the interpreter, its packages and the settings for tests
    low_priority: bool = False
    wrapper: tuple[str, ...] = ()  # put before a command, it confines it
    rights: Rights = field(default_factory=Rights)
    folder: str = ""  # the subproject whose tests it runs
    framework: Framework = _PYTEST

    @property
    def is_isolated(self) -> bool:
        """Whether nothing that the tests leave behind can outlast their sandbox."""
        return not self.rights.reaches_outside

    def presentable(self, text: str) -> str:
        """A test's words, without secrets and without the sandbox's path."""
        for place in (self.sandbox, self.root):
            text = text.replace(f"{place}{os.sep}", "")
        return self.redact(text)

    def within(self, folder: str, interpreter: Interpreter) -> "Launch":
        """As for a person who has gone to this folder, and activated its environment."""
        folders = str(interpreter.path.parent), self.env.get("PATH")
        programs = os.pathsep.join(filter(None, folders))
        env = self.env | {"PATH": programs, "PWD": str(self.root / folder)}
        return replace(self, interpreter=interpreter, cwd=self.sandbox / folder, env=env)


def prepare(
    setup: Setup, snapshot: Snapshot, sandbox: Sandbox, root: Path, temporary: Path
) -> list[Launch]:
    """The workspace's own launch, followed by one for each folder in which pytest is to run."""
    interpreter, settings, origin = setup.interpreter, setup.settings, snapshot.root
    cwd = Path(os.path.normpath(origin / settings.pytest_cwd))
    if not cwd.is_relative_to(origin) or not cwd.is_dir():
        raise GreenloopError(
            f"pytest_cwd ({settings.pytest_cwd}) is not a folder in the workspace. Correct it."
        )
    own = {**read_env_setting(setup), **settings.env}
    env = without_model_keys(without_git_variables({**os.environ, **own}))
    env |= redirection(interpreter, snapshot, root, env.get("PYTHONPATH"))
    # The sandbox removes stale bytecode where it expects it, and needs the rest for speed.
    for name in ("PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE", "PYTHONSAFEPATH"):
        env.pop(name, None)
    # A confined program can add no bytecode to the environment, so one without any would be slow.
    if confinement().available and not interpreter.has_bytecode():
        env["PYTHONPYCACHEPREFIX"] = str(sandbox.keep_bytecode_apart(root))
    folders, above = tested_folders(interpreter, settings, snapshot), config_above(origin, TESTS)
    described = (
        interpreter.fingerprint(),
        settings.test_runner,
        settings.pytest_args,
        settings.pytest_cwd,
        settings.test_timeout,
        sorted(own.items()),
        folders,
        settings.skip_checks,
        above and above.read_bytes(),
    )
    bare = Launch(
        interpreter=interpreter,
        settings=settings,
        origin=origin,
        sandbox=sandbox.root,
        root=root,
        temporary=temporary,
        cwd=sandbox.root,
        command=(),
        env=env,
        redact=redactor_for(setup.tree, snapshot, own),
        fingerprint=hashlib.sha256(repr(described).encode()).hexdigest()[:16],
        low_priority=setup.low_priority,
    )

    def for_folder(folder: str) -> Launch:
        python, framework = interpreter.of(folder), framework_in(folder, setup, snapshot)
        start = framework.folder
        arguments = [each.replace(str(origin), str(root)) for each in framework.arguments]
        if framework.name == "pytest":
            inner = (other for other in folders if other and owner(folders, other) == folder)
            arguments += [f"--ignore={root / other}" for other in inner]
            if root != origin and not _has_own_config(snapshot, start, settings):
                arguments = [*_without_own_config(above, root, start), *arguments]
        probe = str(python.path), str(PROBE / "greenloop_probe" / "__main__.py")
        launch, command = bare.within(start, python), (*probe, framework.name, *arguments)
        return replace(launch, command=command, folder=folder, framework=framework)

    parts = [for_folder(folder) for folder in folders]
    return [parts[0] if len(parts) == 1 else for_folder(""), *parts]


def redirection(
    python: Interpreter, snapshot: Snapshot, root: Path, search_path: str | None
) -> dict[str, str]:
    """With these variables, an editable install of the project is imported from the sandbox."""
    entries = snapshot.entries.values()
    in_place = [entry.ref for entry in entries if entry.kind == "outside" and not entry.version]
    in_place += [str(real_path(folder)) for folder in python.packages]
    folders = PROBE, search_path, python.layer and python.layer.folder
    return {
        "GREENLOOP_ORIGIN": str(snapshot.root),
        "GREENLOOP_SANDBOX": str(root),
        "GREENLOOP_MAIN_TREE": str(in_the_main_tree(snapshot.root) or ""),
        "GREENLOOP_IN_PLACE": os.pathsep.join(in_place),
        "PYTHONPATH": os.pathsep.join(str(each) for each in folders if each),
    }


def framework_in(folder: str, setup: Setup, snapshot: Snapshot) -> Framework:
    """For one of the `tested_folders`."""
    cwd = Path(os.path.relpath(snapshot.root / setup.settings.pytest_cwd, snapshot.root))
    start = folder or "/".join(cwd.parts)
    return find_framework(snapshot, start, setup.interpreter.of(folder), setup.settings)


def may_fork(settings: Settings) -> bool:
    """On macOS, the system's own libraries crash in a forked child."""
    return settings.fork and hasattr(os, "fork") and sys.platform != "darwin"


def tested_folders(interpreter: Interpreter, settings: Settings, snapshot: Snapshot) -> list[str]:
    """Where pytest is to run; "" is the workspace. Nowhere, if its tests are all of other kinds."""
    if TESTS in settings.skip_checks:
        return []
    inner, entries = [folder for folder, _ in interpreter.subprojects], snapshot.entries
    if not (inner or settings.checks or "go.mod" in entries or "package.json" in entries):
        return [""]
    own = any(holds_tests(path) and not owner(inner, path) for path in entries)
    asked = not inner and (settings.pytest_args or config_in(snapshot, "", TESTS))
    return ["", *inner] if own or asked else inner


def _without_own_config(above: Path | None, sandbox: Path, start: str) -> list[str]:
    """pytest looks upwards. It must find what lies above the workspace, and not above the cache."""
    limit = f"--confcutdir={sandbox}"
    if above:  # Its `testpaths` hold only for a pytest that is started beside it.
        return ["-c", str(above), f"--rootdir={sandbox}", limit, "-o", "testpaths="]
    if config_above(sandbox, TESTS):
        return ["-c", os.devnull, f"--rootdir={sandbox / start}", limit]
    marks = (folder / name for folder in sandbox.parents for name in ("setup.py", "pyproject.toml"))
    return [f"--rootdir={sandbox / start}", limit] if any(map(os.path.exists, marks)) else []


def _has_own_config(snapshot: Snapshot, start: str, settings: Settings) -> bool:
    if any(each.startswith(("-c", "--config-file", "--rootdir")) for each in settings.pytest_args):
        return True
    named = [start, *(f"{start}/{each}".strip("/") for each in settings.pytest_args)]
    steps = (path.split("/") for path in named)
    folders = {"/".join(parts[:depth]) for parts in steps for depth in range(len(parts) + 1)}
    return any(config_in(snapshot, folder, TESTS) for folder in folders)


def read_env_setting(setup: Setup) -> dict[str, str]:
    """The variables of `env_file`, which may lie outside the workspace."""
    root, name = setup.tree.root, setup.settings.env_file
    try:
        return read_env_file((root / name).read_bytes()) if name else {}
    except OSError as error:
        raise GreenloopError(
            f"env_file ({name}) cannot be read: {error.strerror}. Correct or remove the setting."
        ) from None
