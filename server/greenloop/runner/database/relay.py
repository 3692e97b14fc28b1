"""Passes one connection of the tests on to the server, but to a copy of the database.

https://www.postgresql.org/docs/current/protocol-message-formats.html describes the messages.
"""

import asyncio
import contextlib
import os
import socket
import struct
from asyncio import StreamReader, StreamWriter

import asyncpg

from greenloop.runner.database import statements
from greenloop.runner.database.copies import Copies
from greenloop.runner.database.role import TROUBLE, CannotCopy, Role
from greenloop.runner.database.statements import Token, quoted

_CANCEL, _SSL, _GSS = (struct.pack("!HH", 1234, code) for code in (5678, 5679, 5680))
_CLEAR_PASSWORD = struct.pack("!I", 3)
_LONGEST_GREETING = 10_000
_CHUNK = 1 << 16
_PATIENCE_SECONDS = 2


class _Refused(Exception):
    """The statement is not passed on, and the test gets this as its error."""


async def _open(address: str) -> tuple[StreamReader, StreamWriter]:
    if "/" in address:
        return await asyncio.open_unix_connection(address)
    host, _, port = address.rpartition(":")
    return await asyncio.open_connection(host, int(port))


async def is_postgresql(address: str) -> bool:
    """It is asked whether it has TLS, which it answers with one letter, and nothing else does."""
    reader, writer = await _open(address)
    with contextlib.closing(writer), contextlib.suppress(TimeoutError, ConnectionError):
        writer.write(_message(b"", _SSL))
        return await asyncio.wait_for(reader.read(2), _PATIENCE_SECONDS) in (b"S", b"N")
    return False


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


async def _read_body(reader: StreamReader, longest: int = 1 << 30) -> bytes:
    (length,) = struct.unpack("!I", await reader.readexactly(4))
    if not 4 <= length <= longest:
        raise ConnectionError("This is not PostgreSQL's protocol.")
    return await reader.readexactly(length - 4)


class Relay:
    def __init__(self, copies: Copies, address: str, notes: int, has_network: bool) -> None:
        """With the network, tests may also change the server itself. It owns `notes`."""
        self._copies, self._address, self._notes = copies, address, notes
        self._has_network = has_network

    async def serve(self, client: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        try:
            with contextlib.suppress(EOFError, ConnectionError):
                await self._serve(reader, writer)
        except (_Refused, *TROUBLE) as error:
            code = getattr(error, "sqlstate", None) or "08004"
            said = getattr(error, "message", None) or error
            writer.write(_message(b"E", os.fsencode(f"SFATAL\0VFATAL\0C{code}\0M{said}\0\0")))
        finally:
            writer.close()
            os.close(self._notes)

    def _note(self, kind: str, what: str) -> None:
        """The probe reads this, as it does the launcher's notes."""
        os.write(self._notes, os.fsencode(f"{kind} {' '.join(what.splitlines())}\n"))

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        greeting = await _read_body(reader, _LONGEST_GREETING)
        while greeting in (_SSL, _GSS):
            writer.write(b"N")
            try:
                greeting = await _read_body(reader, _LONGEST_GREETING)
            except EOFError:
                self._note("beyond", f"TLS to {self._address}, which a copy does not offer")
                raise
        role = None
        if not greeting.startswith(_CANCEL):
            words = os.fsdecode(greeting[4:]).split("\0")
            options = dict(zip(words[::2], words[1::2], strict=False))
            options.pop("", None)  # An empty name ends the list.
            if options.get("replication", "false") not in ("false", "off", "no", "0"):
                self._ask_for_the_network("replication")
            role = await self._log_in(options.get("user", ""), reader, writer)
            options["database"] = await self._copy_of(role, options.get("database") or role.name)
            pairs = "".join(f"{name}\0{value}\0" for name, value in options.items())
            greeting = greeting[:4] + os.fsencode(f"{pairs}\0")
        from_server, to_server = await _open(self._address)
        to_server.write(_message(b"", greeting))
        answering = asyncio.create_task(_pass_on(from_server, writer))
        try:
            with contextlib.suppress(EOFError, ConnectionError):
                while role:
                    to_server.write(await self._next_message(role, reader))
                    await to_server.drain()
        finally:
            to_server.close()
            answering.cancel()

    async def _log_in(self, name: str, reader: StreamReader, writer: StreamWriter) -> Role:
        """To make copies we need the password too. The server then asks the tests for it itself."""
        ledger = self._copies.ledger
        if known := ledger.roles.get((self._address, name)):
            return known
        role = Role(self._address, name)
        try:
            async with role.connected():
                pass
        except asyncpg.InvalidPasswordError:
            writer.write(_message(b"R", _CLEAR_PASSWORD))
            await reader.readexactly(1)
            role = Role(self._address, name, os.fsdecode((await _read_body(reader))[:-1]))
            async with role.connected():
                pass
        await ledger.admit(role)
        return role

    async def _copy_of(self, role: Role, name: str) -> str:
        try:
            return await self._copies.copy_of(role, name)
        except asyncpg.InvalidCatalogNameError:  # Plain pytest would be told the same.
            raise
        except (CannotCopy, *TROUBLE) as error:
            self._note("copy", f"{name}: {error}")
            raise _Refused(f"greenloop cannot copy the database {name}: {error}.") from None

    def _ask_for_the_network(self, what: str) -> None:
        if not self._has_network:
            self._note("network", f"{what}, which concerns all of the server at {self._address}")
            raise _Refused(f"greenloop allows {what} only with `greenloop grant network`.")

    async def _next_message(self, role: Role, reader: StreamReader) -> bytes:
        kind, body = await reader.readexactly(1), await _read_body(reader)
        if kind in b"QP" and statements.MAY_MATTER.search(body):
            start = body.index(0) + 1 if kind == b"P" else 0  # A prepared statement has a name.
            end = body.index(0, start)
            try:
                sql = await self._for_the_copies(role, os.fsdecode(body[start:end]))
            except (_Refused, asyncpg.InvalidCatalogNameError) as error:
                # The server raises it, and so keeps its own count of messages and transactions.
                raising = "begin raise '%', {}; end".format(quoted(str(error), "'"))
                sql = "do " + quoted(raising, "'")
            body = body[:start] + os.fsencode(sql) + body[end:]
        return _message(kind, body)

    async def _for_the_copies(self, role: Role, sql: str) -> str:
        copies, replacements = self._copies, dict[Token, str]()
        for statement in statements.statements_in(sql):
            if statements.changes_the_server(statement):
                self._ask_for_the_network(" ".join(each.word for each in statement[:2]).upper())
            for token, use in statements.databases_in(statement):
                if use == "use":
                    copy = await self._copy_of(role, token.name)
                elif token.name in copies.on(role.address).values():
                    copy = token.name
                else:
                    copy = copies.name_to_make(role, token.name)
                if use == "drop":  # It may never have been copied, or be in use by the tests.
                    whole = Token("", statement[0].start, statement[-1].end)
                    replacements[whole] = f"drop database if exists {quoted(copy)} (force)"
                else:
                    replacements[token] = quoted(copy)
            replacements |= statements.as_seen_by_tests(statement, copies.on(role.address))
        return statements.replaced(sql, replacements)


async def _pass_on(reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
