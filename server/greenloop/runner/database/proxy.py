"""The proxy's process. Each launcher holds a line to it, and hands it the tests' connections."""

import asyncio
import contextlib
import math
import os
import socket
import struct
import sys
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from greenloop.runner.database.copies import Copies
from greenloop.runner.database.ledger import Ledger
from greenloop.runner.database.relay import Relay, is_postgresql


class Proxy:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._tasks: set[asyncio.Task[None]] = set()
        self._answers: dict[str, tuple[bool, float]] = {}  # By address, with their expiry.

    async def serve(self, listener: socket.socket) -> None:
        """Until greenloop has gone, however that comes about."""
        self._spawn(self._accept(listener))
        await _readable(sys.stdin.fileno())
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        await self._ledger.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            await _readable(listener.fileno())
            line, _ = listener.accept()
            credentials = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("3i", credentials)[1] == os.geteuid():
                self._spawn(self._serve_a_launcher(line))

    async def _serve_a_launcher(self, line: socket.socket) -> None:
        """Each request is answered before the next is sent. `jail/databases.py` words them."""
        branches = {"0": Copies(self._ledger)}
        with line, contextlib.suppress(OSError):
            while True:
                await _readable(line.fileno())
                request, descriptors, _, _ = socket.recv_fds(line, 4096, 2)
                if not request:
                    break
                kind, branch, network, address = os.fsdecode(request).split(" ", 3)
                client, notes = socket.socket(fileno=descriptors[0]), descriptors[1]
                copies, is_taken = branches.get(branch, branches["0"]), True
                if kind != "connect":
                    branches[address] = Copies(self._ledger, copies, is_a_worker=kind == "worker")
                    self._spawn(_keep_a_branch(branches, address, client))
                elif is_taken := await self._speaks_postgresql(address):
                    relay = Relay(copies, address, os.dup(notes), has_network=network == "1")
                    self._spawn(relay.serve(client))
                else:
                    client.close()
                os.close(notes)
                line.sendall(b"1" if is_taken else b"0")
        await branches["0"].drop_all()

    async def _speaks_postgresql(self, address: str) -> bool:
        answer, expiry = self._answers.get(address, (False, 0))
        if expiry < time.monotonic():
            try:
                answer = await is_postgresql(address)
            except OSError:  # It may yet be started.
                return False
            self._answers[address] = answer, math.inf if answer else time.monotonic() + 60
        return answer


async def _keep_a_branch(branches: dict[str, Copies], name: str, holder: socket.socket) -> None:
    """A fork or a worker holds the other end of this socket for as long as it lives."""
    with holder:
        await branches[name].copy_ahead()
        await _readable(holder.fileno())
    await branches.pop(name).drop_all()


async def _readable(descriptor: int) -> None:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(descriptor)


if __name__ == "__main__":
    asyncio.run(Proxy(Ledger(Path(sys.argv[2]))).serve(socket.socket(fileno=int(sys.argv[1]))))
