"""Confines a program: by namespaces or Landlock on Linux, and by Seatbelt on macOS."""

import contextlib
import functools
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from greenloop.workspace.loans import Lending
from greenloop.workspace.places import cache_folder, config_file, data_folder

Tool = Literal["namespaces", "Landlock", "Seatbelt"]

_TOOLS: dict[str, list[Tool]] = {"linux": ["namespaces", "Landlock"], "darwin": ["Seatbelt"]}
_SEATBELT = "/usr/bin/sandbox-exec"
_START_THE_JAIL = "import sys; sys.path.append(sys.argv.pop(1)); import jail.main; jail.main.main()"
_CREDENTIALS = (
    ".ssh .aws .azure .gnupg .kube .docker .netrc .pypirc .npmrc .git-credentials "
    ".password-store .vault-token .terraform.d .mozilla .claude .claude.json .anthropic "
    ".bash_history .zsh_history .cargo/credentials.toml .cache/huggingface/token .config/gcloud "
    ".config/gh .config/git/credentials .config/anthropic .config/op .config/google-chrome "
    ".config/chromium .config/pypoetry/auth.toml .local/share/keyrings Library/Keychains"
)
_FOR_DATABASES = (".pgpass", ".my.cnf")  # They come with the network, and with the database.


@dataclass(frozen=True)
class Confinement:
    tool: Tool | None
    why_not: str = ""  # Given if there is no tool.

    @property
    def available(self) -> bool:
        return self.tool is not None

    @property
    def copies_databases(self) -> bool:
        """Only on Linux can we answer a program's connections in the server's place."""
        return self.tool in ("namespaces", "Landlock")

    @property
    def lending(self) -> Lending:
        if self.tool is None:
            return "copy"
        return "mount" if self.tool == "namespaces" else "link"


@functools.cache
def confinement() -> Confinement:
    """It tries each tool, since containers and AppArmor deny much that the kernel has."""
    complaints = []
    for tool in _TOOLS.get(sys.platform, ()):
        # The answer holds for as long as we run, so one failure by chance must not decide it.
        complaint = _trial_of(tool) and _trial_of(tool)
        if not complaint:
            return Confinement(tool)
        complaints.append(f"{tool}: {complaint}")
    detail = f" ({'; '.join(complaints)})" if complaints else ""
    return Confinement(None, f"Nothing on this system can confine tests{detail}.")


def _trial_of(tool: Tool) -> str:
    """What has gone wrong. It is empty if the tool works."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            copy, root, temporary = (Path(tempfile.mkdtemp(dir=folder)).resolve() for _ in range(3))
            trial = [*Enclosure(tool, copy, root, temporary).wrapper(), "/bin/sh", "-c", ":"]
            done = subprocess.run(trial, input=b"", capture_output=True, timeout=30, cwd="/")
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        if done.returncode == 0:
            return ""
        said = done.stderr.decode("utf-8", "replace").strip() or f"status {done.returncode}"
    logging.getLogger(__name__).info("the trial of %s has failed: %s", tool, said)
    return said.rpartition("] ")[2].rpartition("it: ")[2]


def credentials(has_servers: bool) -> list[Path]:
    """Ours are among them: the cache holds copies of every workspace, with their secret files."""
    names = [*_CREDENTIALS.split(), *(() if has_servers else _FOR_DATABASES)]
    places = [*(Path.home() / name for name in names), config_file(), data_folder(), cache_folder()]
    return [place.resolve() for place in places if os.path.exists(place)]


@dataclass(frozen=True)
class Enclosure:
    """What a program can reach. It may read all that is not hidden."""

    tool: Tool
    copy: Path
    root: Path  # With namespaces, the copy is mounted here.
    temporary: Path
    is_confined: bool = True  # If not, it may do anything but change what is protected.
    network: bool = False
    ports: Sequence[int] | None = None  # If given, no other server of this machine is reached.
    databases: str = ""  # Where the proxy listens that hands out copies of them.
    granted: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    protected: Sequence[Path] = ()
    lent: Path | None = None  # This file lists more that is protected.

    def wrapper(self) -> list[str]:
        """What to put before a command."""
        if self.tool == "Seatbelt":
            return [_SEATBELT, "-p", self.seatbelt_profile()]
        plan: dict[str, Sequence[object]] = {
            "tool": [self.tool],
            "copy": [self.copy],
            "root": [self.root],
            "temporary": [self.temporary],
            "confined": [True] if self.is_confined else [],
            "network": [True] if self.network else [],
            "port": () if self.ports is None else [0, *self.ports],
            "databases": [self.databases] if self.databases else [],
            "granted": self.granted,
            "hidden": self.hidden,
            "protected": self.protected,
            "lent": [self.lent] if self.lent else [],
        }
        arguments = (f"{name}={value}" for name, values in plan.items() for value in values)
        home = str(Path(__file__).parent)
        return [sys.executable, "-I", "-S", "-c", _START_THE_JAIL, home, *arguments, "--"]

    @property
    def variables(self) -> dict[str, str]:
        if self.tool == "namespaces":
            # The copy is a mount, and git would not look above it for the repository.
            return {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
        return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.temporary))

    def seatbelt_profile(self) -> str:
        """The last rule that matches decides."""

        def below(paths: Iterable[Path]) -> str:
            return " ".join(f"(subpath {json.dumps(str(p), ensure_ascii=False)})" for p in paths)

        protected, own = [self.root, *self.protected], [self.copy, self.temporary]
        with contextlib.suppress(FileNotFoundError):
            listed = self.lent.read_bytes().split(b"\0") if self.lent else []
            protected += (Path(os.fsdecode(path)).resolve() for path in listed if path)
        granted = [path for path in self.granted if not path.is_relative_to(self.root)]
        within = [p for p in granted if any(map(p.is_relative_to, (*protected, *self.hidden)))]
        rules = ["(version 1)", "(allow default)"]
        if self.is_confined:
            rules += [
                "(deny file-write*)",
                f"(allow file-write* {below([Path('/dev'), *granted])})",
            ]
            rules.append('(deny mach-lookup (global-name "com.apple.SecurityServer"))')
        rules.append(f"(deny file-write* {below(protected)})")
        if self.hidden:
            rules.append(f"(deny file-read-data file-write* {below(self.hidden)})")
        rules.append(f"(allow file-read-data file-write* {below([*within, *own])})")
        if self.is_confined and not self.network:
            # It cannot tell the user's servers from those that the tests start.
            rules += ["(deny network-outbound)", f"(allow network-outbound {below(own + granted)})"]
        elif self.is_confined and self.ports is not None:
            rules.append('(deny network-outbound (remote ip "localhost:*"))')
            rules += (f'(allow network-outbound (remote ip "localhost:{n}"))' for n in self.ports)
        return "\n".join(rules)
