"""Times pytest-hot-reloading, which keeps a daemon warm but selects no tests."""

import contextlib
import socket
import subprocess
import time

from save import peers
from save.slips import Slip
from save.subjects import Copy

_RELOAD_SECONDS = 0.7  # for its watcher to take the edit, which is not counted against it


def first_failure(copy: Copy, slip: Slip) -> float | None:
    """None if it did not report the failure in time. Each slip has a daemon of its own."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = ("-p", "pytest_hot_reloading.plugin", "--daemon-port", str(port))
    command = [
        copy.python,
        "-m",
        "pytest",
        *options,
        "--daemon",
        "--daemon-watch-globs",
        f"./{copy.subject.package}/*.py",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=copy.root, **quiet) as daemon:
        try:
            for _ in range(300):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            peers.pytest(copy, *options, "--collect-only", cap=60)
            with peers.slipped(copy, slip):
                time.sleep(_RELOAD_SECONDS)
                seconds, failed = peers.pytest(copy, *options, "-x", cap=peers.CAP)
        finally:
            daemon.kill()
    return seconds if failed else None
