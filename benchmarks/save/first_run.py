"""What the first run, which records the map, costs beside plain pytest and testmon."""

import os
import shutil
import subprocess

from save import ours, peers
from save.subjects import PEERS, Subject, install


def measure(subject: Subject, python: str) -> dict:
    """Nobody starts with the project's bytecode, since a new sandbox has none either."""
    python = os.path.realpath(shutil.which(python) or python)
    asked = [python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    version = subprocess.check_output(asked, text=True).strip()
    user = f"first-{version}"
    row = {"project": subject.name, "python": version}
    copy = install(subject, user, python, PEERS)
    peers.pytest(copy, "--collect-only", cap=600)  # the environment's own bytecode
    copy = install(subject, user, python, PEERS)
    row["pytest"], _ = peers.pytest(copy, "-p", "no:pytest-testmon", cap=7200)
    row["testmon"] = peers.record(install(subject, user, python, PEERS))
    copy = install(subject, user, python, PEERS)
    shutil.rmtree(copy.home, ignore_errors=True)
    row["greenloop"] = ours.record(copy)
    return row
