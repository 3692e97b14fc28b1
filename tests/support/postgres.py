"""A real PostgreSQL on loopback, with a port and a folder of its own."""

import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

# PostgreSQL refuses to run as root.
_AS_A_USER = ["unshare", "--user", "--map-user=1000"] if os.geteuid() == 0 else []
_WHO_MAY_COME = "local all all trust\nhost all tests all trust\nhost all all all scram-sha-256\n"


class Server(NamedTuple):
    """Its superuser, `tests`, needs no password. Over TCP, any other role does."""

    port: int
    folder: Path  # It holds the Unix socket.

    def url(self, database="postgres", login="tests"):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def connections(self):
        return (self.folder / "log").read_text().count("connection received")

    def connect(self, database="postgres", login="tests"):
        import psycopg  # It is installed only on Linux.

        return psycopg.connect(self.url(database, login), autocommit=True)

    def ask(self, sql, database="postgres", login="tests"):
        """The first column of what it gives."""
        with self.connect(database, login) as connection:
            answer = connection.execute(sql)
            return [row[0] for row in answer] if answer.description else []

    def databases(self):
        return self.ask("select datname from pg_database order by 1")


@contextlib.contextmanager
def running(programs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")

        def run(program, *arguments):
            command = [*_AS_A_USER, programs / program, "-D", data, *arguments]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=tests", "--encoding=UTF8", "--no-sync")
        (data / "pg_hba.conf").write_text(_WHO_MAY_COME)
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F -c log_connections=on"
        run("pg_ctl", "start", "--log", Path(folder, "log"), "--options", options)
        try:
            yield Server(port, Path(folder))
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
