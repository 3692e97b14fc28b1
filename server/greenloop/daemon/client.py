"""Reaches the repository's daemon, and starts one if need be. It imports none of the engine."""

import contextlib
import hashlib
import json
import os
import re
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from greenloop import __version__
from greenloop.workspace.repository import find_repository, tops_around
from greenloop.workspace.storage import cache_folder, config_file

Json = dict[str, Any]
_TRIES = 3  # A daemon may have crashed, or have been about to end.
# These differ from one terminal, agent or event to the next, and tests have no use for them.
_INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|(COLOR)?TERM|AI_AGENT|TRACEPARENT|WINDOWID|TMUX\w*"
    r"|(CLAUDE|CODEX|CURSOR|COPILOT|VSCODE|TERM_|ITERM_|MCP_)(?!\w*SANDBOX)\w*"
    r"|GIT_(EDITOR|PAGER|ASKPASS)|COREPACK_\w+|NoDefaultCurrentDirectoryInExePath"
)


def edition() -> str:
    """It changes with an upgrade."""
    with contextlib.suppress(OSError):
        return f"{__version__} {sys.executable} {__file__} {os.stat(__file__).st_mtime_ns}"
    return ""


def _name_for(folder: Path) -> str:
    """Tests take their variables from the daemon, so callers with others get another one."""
    tops = list(tops_around(folder))
    repository = find_repository(tops[-1]) if tops else None
    variables = sorted(pair for pair in os.environ.items() if not _INCIDENTAL.fullmatch(pair[0]))
    described = repository.common_dir if repository else folder, edition(), variables
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:16]


class Call:
    """One request, and its answer."""

    def __init__(self, folder: Path, request: Json, tell: Callable[[str], None]) -> None:
        self._folder, self._request, self._tell = folder, request, tell
        self._line: socket.socket | None = None
        self._is_cancelled = False

    def answer(self) -> Json | None:
        """None if no daemon can be had. The caller then does the work itself."""
        if sys.platform == "win32" or os.environ.get("GREENLOOP_NO_DAEMON"):
            return None
        for _ in range(_TRIES):
            with contextlib.suppress(OSError, ValueError), _connected(self._folder) as self._line:
                if not self._is_cancelled:
                    self._line.sendall(json.dumps(self._request).encode() + b"\n")
                    with self._line.makefile("rb") as messages:
                        for message in map(json.loads, messages):
                            if "doing" not in message:
                                return dict(message)
                            self._tell(message["doing"])
            if self._is_cancelled:
                break
        return None

    def cancel(self) -> None:
        """For another thread. The daemon drops a request whose caller has gone."""
        self._is_cancelled = True
        with contextlib.suppress(OSError):
            if self._line:
                self._line.shutdown(socket.SHUT_RDWR)


def _connected(folder: Path) -> socket.socket:
    """The socket lies in a folder that only the user can enter."""
    import fcntl

    (home := cache_folder() / "daemons").mkdir(mode=0o700, exist_ok=True)
    name, line = _name_for(folder), socket.socket(socket.AF_UNIX)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with contextlib.chdir(home):  # A socket's path may have only a hundred bytes.
            if not line.connect_ex(name):
                return line
            Path(name).unlink(missing_ok=True)
            listener = socket.create_server(name, family=socket.AF_UNIX)
            line.close()
            line = socket.socket(socket.AF_UNIX)
            line.connect(name)
        with listener:
            _start(listener, home / name)
    return line


def _start(listener: socket.socket, address: Path) -> None:
    """A caller's request waits in the socket while the daemon does its imports."""
    import subprocess

    env = dict(os.environ)
    if env.get("GREENLOOP_HOME"):
        env["GREENLOOP_HOME"] = str(config_file().parent)
    module, nowhere = "greenloop.daemon.server", subprocess.DEVNULL
    subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(listener.fileno()), address],
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        pass_fds=[listener.fileno()],
        cwd="/",
        env=env,
        start_new_session=True,
    )
