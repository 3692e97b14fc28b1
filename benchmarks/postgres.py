"""A PostgreSQL of conda-forge's, on loopback, for as long as a benchmark needs it."""

import contextlib
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import sdists
from support import postgres
from support.postgres import Server

_PREFIX = sdists.CACHE / "postgresql"


def running() -> contextlib.AbstractContextManager[Server]:
    if not (_PREFIX / "bin" / "pg_ctl").exists():
        create = ["micromamba", "create", "-qy", "--prefix", _PREFIX, "--channel", "conda-forge"]
        subprocess.run([*create, "postgresql=18"], check=True)
    return postgres.running(_PREFIX / "bin")
