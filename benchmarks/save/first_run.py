"""What `greenloop check` costs: the first time, when it records every footprint."""

import os
import shutil
import statistics
import subprocess
from collections import defaultdict

from save import ours, peers
from save.subjects import Subject, install

_ROUNDS = 3


def measure(subject: Subject, python: str) -> dict:
    """Nobody starts with the project's bytecode, since a new sandbox has none either."""
    python = os.path.realpath(shutil.which(python) or python)
    asked = [python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    version = subprocess.check_output(asked, text=True).strip()
    user, times = "first", defaultdict(list)
    copy = install(subject, user, python)
    peers.pytest(copy, "--collect-only", cap=600)  # This writes the environment's own bytecode.
    for _ in range(_ROUNDS):
        copy = install(subject, user, python)
        times["pytest"].append(peers.pytest(copy, cap=7200)[0])
        copy = install(subject, user, python)
        shutil.rmtree(copy.home, ignore_errors=True)
        times["greenloop"].append(ours.command(copy, "check")[0])
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    return {"project": subject.name, "python": version, **medians}
