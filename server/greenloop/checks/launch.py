"""How the project's tests are started in a sandbox: the command, the folder, the environment."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from greenloop.checks.interpreter import Interpreter
from greenloop.config import Settings
from greenloop.core.errors import GreenloopError
from greenloop.workspace.git import without_git_variables
from greenloop.workspace.secrets import Redactor, env_files, read_env_file, without_model_keys
from greenloop.workspace.snapshot import Snapshot

PROBE = Path(__file__).with_name("probe")


@dataclass(frozen=True)
class Launch:
    interpreter: Interpreter
    settings: Settings
    origin: Path
    sandbox: Path
    cwd: Path
    command: tuple[str, ...]
    env: dict[str, str]
    redact: Redactor
    fingerprint: str  # changes with all that can change a test's result, but for the files
    low_priority: bool = False
    confined: bool = False  # something is kept from the tests that the user's own run would have
    confinement: str = ""  # how, as a sentence for the proof

    def presentable(self, text: str) -> str:
        """A test's words, without secrets and without the sandbox's path."""
        return self.redact(text.replace(f"{self.sandbox}{os.sep}", ""))


def prepare(
    interpreter: Interpreter,
    settings: Settings,
    snapshot: Snapshot,
    sandbox: Path,
    low_priority: bool = False,
) -> Launch:
    origin = snapshot.root
    cwd = Path(os.path.normpath(origin / settings.pytest_cwd))
    if not cwd.is_relative_to(origin) or not cwd.is_dir():
        raise GreenloopError(
            f"pytest_cwd ({settings.pytest_cwd}) is not a folder in the workspace. Correct it."
        )
    own = {**_env_file(origin, settings.env_file), **settings.env}
    env = without_model_keys(without_git_variables({**os.environ, **own}))
    in_place = [entry.ref for entry in snapshot.entries.values() if entry.kind == "outside"]
    env |= {
        "GREENLOOP_ORIGIN": str(origin),
        "GREENLOOP_SANDBOX": str(sandbox),
        "GREENLOOP_IN_PLACE": os.pathsep.join([*in_place, *map(str, interpreter.packages)]),
        "PYTHONPATH": os.pathsep.join(filter(None, (str(PROBE), env.get("PYTHONPATH")))),
        "PATH": os.pathsep.join(filter(None, (str(interpreter.path.parent), env.get("PATH")))),
        "PWD": str(sandbox / cwd.relative_to(origin)),
    }
    # The sandbox removes stale bytecode where it expects it, and needs the rest for speed.
    for name in ("PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE", "PYTHONSAFEPATH"):
        env.pop(name, None)
    arguments = [each.replace(str(origin), str(sandbox)) for each in settings.pytest_args]
    described = (
        interpreter.fingerprint(),
        settings.pytest_args,
        settings.pytest_cwd,
        settings.test_timeout,
        sorted(own.items()),
        [os.environ.get(name) for name in ("PYTHONPATH", "PYTEST_ADDOPTS", "PYTEST_PLUGINS")],
    )
    return Launch(
        interpreter=interpreter,
        settings=settings,
        origin=origin,
        sandbox=sandbox,
        cwd=sandbox / cwd.relative_to(origin),
        command=(str(interpreter.path), str(PROBE / "greenloop_probe" / "__main__.py"), *arguments),
        env=env,
        redact=Redactor([os.environ, own, *env_files(snapshot)]),
        fingerprint=hashlib.sha256(repr(described).encode()).hexdigest()[:16],
        low_priority=low_priority,
    )


def _env_file(root: Path, name: str | None) -> dict[str, str]:
    try:
        return read_env_file((root / name).read_bytes()) if name else {}
    except OSError as error:
        raise GreenloopError(
            f"env_file ({name}) cannot be read: {error.strerror}. Correct or remove the setting."
        ) from None
