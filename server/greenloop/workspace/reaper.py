"""A program that runs beside greenloop, and ends its processes if greenloop dies, even by kill -9.

It reads `+GROUP JOB` for each process group that starts, and `-GROUP` for each that has ended. The
end of its input means that greenloop has gone. psutil is imported only when something is left to
end, so that the usual reaper starts quickly and stays small. Its folder is the one argument.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection

MARKER = "GREENLOOP_JOB"  # inherited by descendants, so that one that detaches is still found
_GRACE = 11  # Seconds for fixtures to be torn down: one more than the probe allows them.


def kill_marked(jobs: Collection[str], born_after: float) -> None:
    """Kills the descendants of these jobs, whichever group they have moved to."""
    import psutil

    for each in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if each.create_time() >= born_after and each.environ().get(MARKER) in jobs:
                each.kill()


def _still_running(groups: set[int]) -> set[int]:
    """Signal 0 would count zombies, which a container's first process may never collect."""
    import psutil

    running = set()
    for each in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            group = os.getpgid(each.pid)
            if group in groups and each.status() != psutil.STATUS_ZOMBIE:
                running.add(group)
    return running


def _send(groups: set[int], number: int) -> None:
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, number)


def _main() -> None:
    jobs: dict[int, str] = {}
    for line in sys.stdin:
        group, _, job = line[1:].strip().partition(" ")
        if line.startswith("+"):
            jobs[int(group)] = job
        else:
            jobs.pop(int(group), None)
    if not jobs:
        return

    sys.path.append(sys.argv[1])
    groups = set(jobs)
    _send(groups, signal.SIGINT)
    deadline = time.monotonic() + _GRACE
    try:
        while groups and time.monotonic() < deadline:
            time.sleep(0.05)
            groups = _still_running(groups)
    finally:
        _send(groups, signal.SIGKILL)
    kill_marked(jobs.values(), born_after=0)


if __name__ == "__main__":
    _main()
