"""Confines the tests of a run: bubblewrap on Linux, Seatbelt on macOS."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from greenloop.runner.launch import PROBE, Launch
from greenloop.workspace.secrets import without_secrets
from greenloop.workspace.storage import cache_folder, config_file, data_folder, workspace_key

_SEATBELT = "/usr/bin/sandbox-exec"
_CREDENTIALS = (
    ".ssh .aws .azure .gnupg .kube .docker .netrc .pypirc .npmrc .pgpass .git-credentials "
    ".password-store .vault-token .terraform.d .mozilla .claude .claude.json .anthropic "
    ".bash_history .zsh_history .cargo/credentials.toml .cache/huggingface/token .config/gcloud "
    ".config/gh .config/git/credentials .config/anthropic .config/op .config/google-chrome "
    ".config/chromium .config/pypoetry/auth.toml .local/share/keyrings Library/Keychains"
)
# Replaced by empty folders, since other programs' sockets lie there: Docker's, ssh-agent's.
_PRIVATE = ("/tmp", "/var/tmp", "/run")
_MOST_LINKS = 40
_TEMPORARY = "/tmp/confined"
_BUBBLEWRAP = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-ipc --cap-drop ALL"
# Ctrl-C goes to the whole group. It is meant for pytest, and must not end bubblewrap around it.
_IGNORING_SIGINT = ("/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh")


@dataclass(frozen=True)
class Confinement:
    tool: Literal["bubblewrap", "Seatbelt"] | None
    why_not: str = ""  # If there is no tool, the reason and the next step.

    @property
    def available(self) -> bool:
        return self.tool is not None


@functools.cache
def confinement() -> Confinement:
    """Whether this system can confine tests. It tries, since being installed is not enough."""
    system = sys.platform
    if system == "darwin":
        return _tried("Seatbelt", [_SEATBELT, "-p", "(version 1)(allow default)"], "")
    if system != "linux":
        return Confinement(None, "greenloop can confine tests on Linux and macOS only.")
    if not (program := shutil.which("bwrap")):
        return Confinement(None, "bubblewrap is not installed. Install the `bubblewrap` package.")
    advice = " Allow it user namespaces, which containers and AppArmor often deny."
    return _tried("bubblewrap", [program, *_BUBBLEWRAP.split(), "--unshare-net"], advice)


def _tried(name: Literal["bubblewrap", "Seatbelt"], command: list[str], advice: str) -> Confinement:
    try:
        trial = [*command, "/bin/sh", "-c", ":"]
        done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Confinement(None, f"{name} does not start ({error}).{advice}")
    complaint = " ".join(done.stderr.decode("utf-8", "replace").split())
    if done.returncode:
        return Confinement(None, f"{name} does not work here ({complaint}).{advice}")
    return Confinement(name)


@dataclass(frozen=True)
class Enclosure:
    """What a confined program can reach. It may read the rest, but for credentials."""

    sandbox: Path
    needed: Sequence[Path]  # It can read these even in a folder that is otherwise emptied.
    opened: Sequence[Path]  # It can write to these too.
    hidden: Sequence[Path]
    network: bool

    def wrapper(self) -> tuple[list[str], dict[str, str]]:
        """What to put before a command, and the variables that name its temporary folder."""
        if confinement().tool == "Seatbelt":
            # A socket's path may have 103 bytes on macOS, and `multiprocessing` puts one here.
            # A folder beside the sandbox would be too deep. The system's is the user's own.
            temporary = Path(tempfile.gettempdir(), workspace_key(self.sandbox))
            shutil.rmtree(temporary, ignore_errors=True)
            temporary.mkdir(mode=0o700, exist_ok=True)
            # Seatbelt goes by real paths, and /var is a link.
            writable = [self.sandbox, temporary.resolve(), *self.opened]
            prefix = [_SEATBELT, "-p", seatbelt_profile(writable, self.network, self.hidden)]
            folder = str(temporary)
        else:
            prefix, folder = _bubblewrap(self), _TEMPORARY
        return prefix, dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folder)


def confine(
    launch: Launch, origin_of_history: Sequence[Path] = (), hidden: Sequence[Path] = ()
) -> Launch:
    """The same launch, confined as far as the settings and the system allow."""
    settings, system = launch.settings, confinement()
    if not settings.confine:
        return replace(launch, confinement="The tests ran unconfined, because `confine` is off.")
    env = without_secrets(launch.env, os.environ, settings.allow_env)
    if not system.available:
        note = f"The tests ran unconfined, but for secrets in the environment: {system.why_not}"
        return replace(launch, env=env, confined=True, confinement=note)
    opened = [(launch.origin / Path(each).expanduser()).resolve() for each in settings.allow_paths]
    needed = [*_needed(launch), *origin_of_history]
    enclosure = Enclosure(launch.sandbox, needed, opened, hidden, settings.allow_network)
    prefix, temporary = enclosure.wrapper()
    if system.tool == "Seatbelt":  # macOS keeps these from its own programs, and so from ours.
        loader = [f"{name}={value}" for name, value in env.items() if name.startswith("DYLD_")]
        prefix += ["/usr/bin/env", *loader] if loader else []
    allowed = [n for n in ("allow_network", "allow_paths", "allow_env") if getattr(settings, n)]
    but = f", but for {' and '.join(allowed)}" if allowed else ""
    return replace(
        launch,
        command=(*prefix, *launch.command),
        wrapper=tuple(prefix),
        env=env | temporary,
        confined=True,
        has_own_network=system.tool == "bubblewrap" and not settings.allow_network,
        confinement=f"The tests ran confined by {system.tool}{but}.",
    )


def _hidden(more: Sequence[Path]) -> list[Path]:
    """Ours too: the cache holds copies of every workspace, with their secret files."""
    places = [Path.home() / name for name in _CREDENTIALS.split()]
    places += [config_file(), data_folder(), cache_folder(), *more]
    return [place.resolve() for place in places if os.path.exists(place)]


def _needed(launch: Launch) -> Iterator[Path]:
    """What the tests must be able to read, wherever it lies."""
    python = launch.interpreter
    yield from (launch.origin, PROBE, python.path, *python.packages)
    for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "GREENLOOP_IN_PLACE"):
        yield from map(Path, filter(os.path.isabs, launch.env.get(name, "").split(os.pathsep)))
    yield from python.editable_folders()


def _steps_to(path: Path) -> Iterator[Path]:
    """A link is of no use if one that it leads through is hidden."""
    yield from (path, Path(os.path.realpath(path)))
    for _ in range(_MOST_LINKS):
        if not os.path.islink(path):
            return
        path = Path(os.path.normpath(path.parent / os.readlink(path)))
        yield path


def _bubblewrap(enclosure: Enclosure) -> list[str]:
    """Later mounts lie over earlier ones."""
    program = shutil.which("bwrap") or "bwrap"
    command = [*_IGNORING_SIGINT, program, *_BUBBLEWRAP.split(), "--die-with-parent"]
    needed, opened = enclosure.needed, enclosure.opened
    if enclosure.network:
        needed = [*needed, Path("/etc/resolv.conf")]  # often a link into /run
    else:
        command.append("--unshare-net")
    paths = {step for path in needed for step in _steps_to(path)}
    for private in (Path(p) for p in _PRIVATE if os.path.isdir(p) and not os.path.islink(p)):
        command += ["--tmpfs", str(private)]
        inside = [p.relative_to(private).parts for p in paths if p.is_relative_to(private)]
        # An interpreter needs its whole installation, and that has no marked top.
        for top in sorted({private / parts[0] for parts in inside if parts}):
            if top != Path("/run/user"):
                command += ["--ro-bind-try", str(top), str(top)]
    command += ["--dir", _TEMPORARY]
    hidden = _hidden(enclosure.hidden)
    # Opening the home folder does not open the credentials in it; naming one of them does.
    named = [path for path in opened if any(map(path.is_relative_to, hidden))]
    for path in (path for path in opened if path not in named):
        command += ["--bind-try", str(path), str(path)]
    for path in hidden:
        command += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    for path in (*named, enclosure.sandbox):
        command += ["--bind-try", str(path), str(path)]
    return [*command, "--"]


def seatbelt_profile(writable: Sequence[Path], network: bool, hidden: Sequence[Path] = ()) -> str:
    """The last rule that matches decides."""

    def below(paths: Iterable[Path]) -> str:
        return " ".join(f"(subpath {json.dumps(str(p), ensure_ascii=False)})" for p in paths)

    rules = [
        "(version 1)",
        "(allow default)",
        "(deny file-write*)",
        f"(deny file-read-data {below(_hidden(hidden))})",
        '(deny mach-lookup (global-name "com.apple.SecurityServer"))',
        f"(allow file-read-data file-write* {below([Path('/dev'), *writable])})",
    ]
    if not network:
        rules += [
            "(deny network-outbound)",
            '(allow network-outbound (remote ip "localhost:*"))',
            f"(allow network-outbound {below(writable)})",
        ]
    return "\n".join(rules)
