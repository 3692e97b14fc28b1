"""What `greenloop check` costs: the first time, when it records the map, and with no change."""

import os
import shutil
import statistics
import subprocess
from collections import defaultdict

from save import ours, peers
from save.subjects import PEERS, Subject, install

_ROUNDS = 3
_ROUNDS_WITH_NO_CHANGE = 9


def measure(subject: Subject, python: str) -> dict:
    """Nobody starts with the project's bytecode, since a new sandbox has none either."""
    python = os.path.realpath(shutil.which(python) or python)
    asked = [python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    version = subprocess.check_output(asked, text=True).strip()
    user, times = f"first-{version}", defaultdict(list)
    copy = install(subject, user, python, PEERS)
    peers.pytest(copy, "--collect-only", cap=600)  # This writes the environment's own bytecode.
    times["testmon"].append(peers.record(install(subject, user, python, PEERS)))
    for _ in range(_ROUNDS):
        copy = install(subject, user, python, PEERS)
        times["pytest"].append(peers.pytest(copy, "-p", "no:pytest-testmon", cap=7200)[0])
        copy = install(subject, user, python, PEERS)
        shutil.rmtree(copy.home, ignore_errors=True)
        times["greenloop"].append(ours.record(copy))
    for _ in range(_ROUNDS_WITH_NO_CHANGE):
        times["no change"].append(ours.record(copy))
        times["--version"].append(peers.seconds_to_print_its_version(copy))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    return {"project": subject.name, "python": version, **medians}
