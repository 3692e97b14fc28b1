"""Starts the proxy, once for each greenloop process. It outlives a kill, to drop its copies."""

import atexit
import contextlib
import os
import secrets
import socket
import subprocess
import sys
import threading

from greenloop.workspace.places import data_folder

_NAME = f"greenloop-{secrets.token_hex(8)}"
_SECONDS_TO_TIDY_UP = 30
_starting = threading.Lock()
_proxies: list[subprocess.Popen[bytes]] = []


def proxy_address() -> str:
    """The name of its abstract socket. Whoever connects early waits there until it has started."""
    with _starting:
        if not _proxies or _proxies[-1].poll() is not None:
            _proxies.append(_start())
            atexit.register(_stop, _proxies[-1])
    return _NAME


def _start() -> subprocess.Popen[bytes]:
    with socket.create_server(f"\0{_NAME}", family=socket.AF_UNIX) as listener:
        arguments = str(listener.fileno()), data_folder() / "databases"
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "greenloop.runner.database.proxy", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            cwd="/",
            env={name: value for name, value in os.environ.items() if not name.startswith("PG")},
            start_new_session=True,
        )


def _stop(proxy: subprocess.Popen[bytes]) -> None:
    """The end of its input tells it to drop every copy."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        proxy.communicate(timeout=_SECONDS_TO_TIDY_UP)
