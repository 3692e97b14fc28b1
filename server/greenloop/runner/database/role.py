"""What we do on the user's server ourselves, as the role with which the tests log in."""

import asyncio
import contextlib
import glob
import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import asyncpg
import psutil

from greenloop.runner.database.statements import quoted

TROUBLE = (asyncpg.PostgresError, asyncpg.InterfaceError, OSError)
_LARGEST = 2**30  # Bytes. Each run makes a copy.
_OTHERWISE = "Or take the grant back, and give `greenloop grant network`"
_FACTS = """
select pg_database_size(d.oid) as size, rolsuper, rolsuper or rolcreatedb as may_create,
    datistemplate or pg_has_role(datdba, 'usage') as may_copy,
    (select count(*) from pg_stat_activity a where a.datid = d.oid and pid <> pg_backend_pid()
        and usesysid is not null) as others,
    format('template template0 encoding %L lc_collate %L lc_ctype %L',
        pg_encoding_to_char(encoding), datcollate, datctype) as blank
from pg_database d, pg_roles where datname = $1 and rolname = current_user
"""
_SETTINGS = """
select unnest(setconfig) from pg_db_role_setting s join pg_database d on d.oid = setdatabase
where datname = $1 and setrole in (0, (select oid from pg_roles where rolname = current_user))
order by setrole
"""
# What `initdb` makes has a lower number.
_HOLDS_ANYTHING = """
select count(*) > 0 from (select oid from pg_class union all select oid from pg_proc
    union all select oid from pg_type union all select oid from pg_namespace) as o where oid > 16383
"""


class CannotCopy(Exception):
    """It says why, and what the user can do."""


@dataclass(frozen=True)
class Role:
    address: str  # As `host:port`, or the path of a socket.
    name: str
    password: str | None = field(default=None, repr=False)

    @property
    def _host_and_port(self) -> tuple[str, str]:
        host, _, port = self.address.rpartition("/.s.PGSQL." if "/" in self.address else ":")
        return host, port

    @contextlib.asynccontextmanager
    async def connected(self, database: str = "postgres") -> AsyncIterator[asyncpg.Connection]:
        """Never for long, since a database cannot be copied while anyone else is in it."""
        host, port = self._host_and_port
        connection = await asyncpg.connect(
            host=host,
            port=int(port),
            user=self.name,
            password=self.password,
            database=database,
            ssl=False,
            timeout=10,
        )
        try:
            yield connection
        finally:
            await connection.close()

    async def copy(self, original: str, copy: str) -> None:
        async with self.connected() as server:
            facts = await server.fetchrow(_FACTS, original)
            if facts is None:
                raise asyncpg.InvalidCatalogNameError(f'database "{original}" does not exist')
            if not facts["may_create"]:
                raise CannotCopy(
                    f"the role {self.name} may not create databases. Have an administrator run "
                    f"`ALTER ROLE {quoted(self.name)} CREATEDB`. {_OTHERWISE}"
                )
            if facts["size"] > _LARGEST:
                raise CannotCopy(f"it is over 1 GB. Give the tests a smaller one. {_OTHERWISE}")
            await self._fill(server, original, copy, facts)
            for (setting,) in await server.fetch(_SETTINGS, original):
                name, _, value = setting.partition("=")
                with contextlib.suppress(asyncpg.InsufficientPrivilegeError):
                    async with server.transaction():
                        await server.execute("select set_config($1, $2, true)", name, value)
                        alter = f"alter database {quoted(copy)} set {quoted(name)} from current"
                        await server.execute(alter)

    async def _fill(
        self, server: asyncpg.Connection, original: str, copy: str, facts: asyncpg.Record
    ) -> None:
        """A template is quickest, but must be the role's own, and in nobody's use."""
        create = f"create database {quoted(copy)}"
        from_a_template = f"{create} template {quoted(original)}"
        if facts["may_copy"] and not facts["others"]:
            with contextlib.suppress(asyncpg.ObjectInUseError):
                await server.execute(from_a_template)
                return
        async with self.connected(original) as source:
            holds_anything = await source.fetchval(_HOLDS_ANYTHING)
        version = server.get_server_version().major
        tools = await asyncio.to_thread(_tools_for, version) if holds_anything else None
        if tools or not holds_anything:
            await server.execute(f"{create} {facts['blank']}")
            if tools:
                await asyncio.to_thread(self._dump, tools, original, copy, facts["rolsuper"])
            return
        try:
            await server.execute(from_a_template)  # The server waits for the others for a while.
        except (asyncpg.ObjectInUseError, asyncpg.InsufficientPrivilegeError):
            why = "another program is connected to it"
            why = why if facts["may_copy"] else f"the role {self.name} does not own it"
            raise CannotCopy(f"{why}. Put pg_dump {version} and psql on PATH") from None

    def _dump(self, tools: Path, original: str, copy: str, keeps_owners: bool) -> None:
        host, port = self._host_and_port
        env = {"PGHOST": host, "PGPORT": port, "PGUSER": self.name, "PGSSLMODE": "disable"}
        env |= {"PGPASSWORD": self.password} if self.password else {}

        def run(database: str, program: str, *options: str, given: bytes = b"") -> bytes:
            command = [str(tools / program), "--no-password", *options]
            own = {**os.environ, **env, "PGDATABASE": database}
            done = subprocess.run(command, input=given, capture_output=True, env=own)
            if done.returncode:
                said = done.stderr.decode("utf-8", "replace").strip()
                raise CannotCopy(f"{program} says: {said[-300:]}. {_OTHERWISE}")
            return done.stdout

        options = ["--lock-wait-timeout=10s", "--no-subscriptions", "--no-comments"]
        script = run(original, "pg_dump", *options, *([] if keeps_owners else ["--no-owner"]))
        script = script.replace(b"SET transaction_timeout = 0;", b"", 1)  # It came with 17.
        run(copy, "psql", "--no-psqlrc", "--single-transaction", "-vON_ERROR_STOP=1", given=script)

    async def drop_all_that_begin(self, start: str) -> None:
        listing = "select datname, datistemplate from pg_database where starts_with(datname, $1)"
        async with self.connected() as server:
            for name, is_a_template in await server.fetch(listing, start):
                if is_a_template:
                    await server.execute(f"alter database {quoted(name)} is_template false")
                await server.execute(f"drop database if exists {quoted(name)} with (force)")


def _tools_for(version: int) -> Path | None:
    """The folder of the oldest pg_dump that can read this server."""
    found = []
    for program in set(_pg_dumps()):
        with contextlib.suppress(OSError):
            said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
            if (number := re.search(r"\d+", said)) and int(number[0]) >= version:
                found.append((int(number[0]), program.parent))
    return min(found)[1] if found else None


def _pg_dumps() -> Iterator[Path]:
    """On PATH, where packages put them, and beside a server that this user runs."""
    yield from map(Path, filter(None, [shutil.which("pg_dump")]))
    for pattern in ("/usr/lib/postgresql/*/bin/pg_dump", "/usr/pgsql-*/bin/pg_dump"):
        yield from map(Path, glob.glob(pattern))
    for each in psutil.process_iter(["name", "exe", "uids"]):
        is_own = each.info["uids"] and each.info["uids"].real == os.getuid()
        if is_own and each.info["name"] == "postgres" and each.info["exe"]:
            yield Path(each.info["exe"]).with_name("pg_dump")
