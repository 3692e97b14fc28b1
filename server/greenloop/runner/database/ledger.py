"""Knows which databases are ours: those whose names begin with a random mark that we drew.

A file holds each mark on record, locked for as long as its proxy lives. So the next proxy can drop
what a killed one has left, and nothing else.
"""

import contextlib
import hashlib
import itertools
import os
import re
import secrets
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from greenloop.runner.database.role import TROUBLE, Role

_LONGEST_NAME = 63  # Bytes. PostgreSQL cuts off the rest.
_RECORD = re.compile(r"(greenloop_[0-9a-f]{12}_)[0-9a-f]{12}")


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder, self._mark = folder, f"greenloop_{secrets.token_hex(6)}_"
        self._numbers = itertools.count(1)
        self._locks: dict[Path, BaseFileLock] = {}
        self.roles: dict[tuple[str, str], Role] = {}  # By address and name. They have logged in.

    def name_for_a_copy(self, of: str) -> str:
        """It ends as the original does, since some suites refuse a name without `test` in it."""
        start = f"{self._mark}{next(self._numbers)}_"
        return start + os.fsencode(of)[len(start) - _LONGEST_NAME :].decode("utf-8", "ignore")

    async def admit(self, role: Role) -> None:
        """Puts our mark on record for this role, and drops what killed proxies have left it."""
        record = self._record_for(role)
        if record not in self._locks:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._locks[record] = FileLock(f"{record}.lock")
            self._locks[record].acquire()
            record.touch()
        self.roles[role.address, role.name] = role
        for other in self._folder.glob(f"*_{_key_of(role)}"):
            if other != record:
                with contextlib.suppress(Timeout), FileLock(f"{other}.lock", blocking=False):
                    await _clear(other, role)

    def _record_for(self, role: Role) -> Path:
        return self._folder / f"{self._mark}{_key_of(role)}"

    async def close(self) -> None:
        for role in self.roles.values():
            await _clear(self._record_for(role), role)


def _key_of(role: Role) -> str:
    return hashlib.sha256(os.fsencode(f"{role.address} {role.name}")).hexdigest()[:12]


async def _clear(record: Path, role: Role) -> None:
    """The record stays if anything does."""
    if found := _RECORD.fullmatch(record.name):
        with contextlib.suppress(*TROUBLE):
            await role.drop_all_that_begin(found[1])
            record.unlink(missing_ok=True)
            Path(f"{record}.lock").unlink(missing_ok=True)
