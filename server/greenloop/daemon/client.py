"""Reaches the editor or the daemon, and starts one if need be. It imports none of the engine."""

import contextlib
import json
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from greenloop.daemon import addresses
from greenloop.workspace.places import config_file

Json = dict[str, Any]
_TRIES = 3  # A daemon may have crashed, or have been about to end.
_GREETING_SECONDS = 2  # An editor may have been suspended.


class Call:
    """One request, and its answer."""

    def __init__(self, folder: Path, request: Json, tell: Callable[[str], None]) -> None:
        self._folder, self._request, self._tell = folder.resolve(), request, tell
        self._socket: socket.socket | None = None
        self._is_cancelled = False

    def answer(self) -> Json | None:
        """None if no daemon can be had. The caller then does the work itself."""
        for _ in range(_TRIES if addresses.are_available() else 0):
            with contextlib.suppress(OSError, ValueError):
                self._socket = _to_an_editor(self._folder) or _to_the_daemon(self._folder)
                with self._socket, self._socket.makefile("rb") as lines:
                    if self._is_cancelled:
                        break
                    self._socket.sendall(json.dumps(self._request).encode() + b"\n")
                    self._tell("Starting")  # The caller can get ready while the daemon works.
                    for message in map(json.loads, filter(bytes.strip, lines)):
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
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)


def _to_an_editor(folder: Path) -> socket.socket | None:
    for connection in filter(None, map(addresses.connect, addresses.of_editors_around(folder))):
        with contextlib.suppress(OSError):
            connection.settimeout(_GREETING_SECONDS)
            if connection.recv(1):
                connection.settimeout(None)
                return connection
        connection.close()
    return None


def _to_the_daemon(folder: Path) -> socket.socket:
    """A caller's request waits in the socket while a new daemon does its imports."""
    import fcntl

    address = addresses.of_the_daemon(folder)
    with open(address.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection := addresses.connect(address):
            return connection
        with addresses.listen(address) as listener:
            _start(listener, address, addresses.shared_variables(folder))
            if connection := addresses.connect(address):
                return connection
    raise ConnectionError(address)


def _start(listener: socket.socket, address: Path, env: dict[str, str]) -> None:
    import subprocess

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
