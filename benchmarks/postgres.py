"""A PostgreSQL of conda-forge's, on loopback, for as long as a benchmark needs it."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import sdists

_PREFIX = sdists.CACHE / "postgresql"
# PostgreSQL refuses to run as root.
_AS_A_USER = ["unshare", "--user", "--map-user=1000"] if os.geteuid() == 0 else []


class Server(NamedTuple):
    url: str
    log: Path

    def connections(self) -> int:
        return self.log.read_text().count("connection received")


@contextlib.contextmanager
def running() -> Iterator[Server]:
    programs = _PREFIX / "bin"
    if not (programs / "pg_ctl").exists():
        create = ["micromamba", "create", "-qy", "--prefix", _PREFIX, "--channel", "conda-forge"]
        subprocess.run([*create, "postgresql=18"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        data, log = Path(folder, "data"), Path(folder, "log")

        def run(program: str, *arguments: object) -> None:
            command = [*_AS_A_USER, programs / program, "-D", data, *arguments]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=tests", "--encoding=UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F -c log_connections=on"
        run("pg_ctl", "start", "--log", log, "--options", options)
        try:
            yield Server(f"postgresql://tests@127.0.0.1:{port}/postgres", log)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
