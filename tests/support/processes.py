"""Asks after processes, any of which may end in the middle of the question."""

import contextlib

import psutil

HANGS = """
import subprocess, sys

def test_hangs():
    subprocess.run([sys.executable, "-c", "import time; time.sleep(200)", {!r}])
"""


def status(pid):
    """None for one that has ended, even if its parent has yet to collect it."""
    try:
        found = psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return None
    return None if found == psutil.STATUS_ZOMBIE else found


def sleeper(mark):
    """The process that has this argument. A confined one does not know its own real number."""
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if str(mark) in (process := psutil.Process(pid)).cmdline():
                return process
    return None


def daemons_of(home):
    found = []
    for each in psutil.process_iter() if (home / "cache" / "daemons").exists() else ():
        with contextlib.suppress(psutil.Error, OSError):
            words = each.cmdline()
            if "greenloop.daemon.server" in words and words[-1].startswith(f"{home}/"):
                found.append(each)
    return found
