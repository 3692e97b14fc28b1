"""The databases of one run, or of one of its forks or workers, by the names that tests use."""

import asyncio
import contextlib

from greenloop.runner.database.ledger import Ledger
from greenloop.runner.database.role import TROUBLE, CannotCopy, Role


class Copies:
    """A name stands for one copy for good. Whether that exists is for the server to say."""

    def __init__(
        self, ledger: Ledger, parent: "Copies | None" = None, is_a_worker: bool = False
    ) -> None:
        self.ledger, self._parent = ledger, parent
        # One of pytest-xdist's workers may make a database for all of them.
        self._maker: Copies = parent if parent and is_a_worker else self
        self._names: dict[tuple[str, str], tuple[str, Role]] = {}  # By address and name.
        self._made: set[tuple[str, str]] = set()  # The tests have made or dropped these.
        self._latest: tuple[Role, str] | None = None
        self._turn = asyncio.Lock()

    def on(self, address: str) -> dict[str, str]:
        """The copies on one server, by the names that they stand for."""
        inherited = self._parent.on(address) if self._parent else {}
        own = {name: copy for (at, name), (copy, _) in self._names.items() if at == address}
        return inherited | own

    def name_to_make(self, role: Role, name: str) -> str:
        """For a database that the tests create or drop, so that nothing needs to be copied."""
        key = role.address, name
        owner = self if key in self._names else self._maker
        if key not in owner._names:
            owner._names[key] = self.ledger.name_for_a_copy(name), role
            owner._made.add(key)
        return owner._names[key][0]

    async def copy_of(self, role: Role, name: str) -> str:
        key, self._latest = (role.address, name), (role, name)
        async with self._turn:
            known = self.on(role.address)
            if name in known.values():  # The tests have asked the server where they are.
                return name
            if key in self._names or key in self._maker._made:
                return known[name]
            copy = self.ledger.name_for_a_copy(name)
            await role.copy(known.get(name, name), copy)
            self._names[key] = copy, role
            return copy

    async def copy_ahead(self) -> None:
        """A fork is made before its request comes, and will want what its parent has last used."""
        if self._parent and self._parent._latest:
            with contextlib.suppress(CannotCopy, *TROUBLE):  # Its first connection reports that.
                await self.copy_of(*self._parent._latest)

    async def drop_all(self) -> None:
        """What cannot be dropped now is tried again when the proxy ends."""
        async with self._turn:
            for copy, role in list(self._names.values()):
                with contextlib.suppress(*TROUBLE):
                    await role.drop_all_that_begin(copy)
