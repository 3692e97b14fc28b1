"""Connects a program that reaches for a local PostgreSQL to greenloop's proxy in its place.

The program gets one end of a new connection, and the proxy the other. A request to the proxy is
its kind, the branch that asks, whether it has the network, and an address or a new branch.
"""

import os
import socket

from .plan import BRANCHES, Plan


class Databases:
    def __init__(self, plan: Plan) -> None:
        """This must be made in the machine's own network, where the proxy listens."""
        self._line, self._has_network = socket.socket(socket.AF_UNIX), plan.has_network
        self._line.connect(f"\0{plan.databases}")
        self._branches: dict[int, int] = {}  # By the process.
        self._count = 0

    def connect(self, pid: int, family: int, address: str, notes: int) -> int | None:
        """The descriptor of the program's end. None if it is some other kind of server."""
        process, branch = self._place_of(pid)
        kind = BRANCHES.get(address, "connect")
        if kind != "connect":
            self._branches[process] = self._count = self._count + 1
            address = str(self._count)
        theirs, ours = socket.socketpair() if family == socket.AF_UNIX else _tcp_pair()
        with theirs, ours:
            request = f"{kind} {branch} {int(self._has_network)} {address}"
            socket.send_fds(self._line, [os.fsencode(request)], [ours.fileno(), notes])
            return theirs.detach() if self._line.recv(1) == b"1" else None

    def _place_of(self, thread: int) -> tuple[int, int]:
        """Its process, and the branch of that or of its nearest ancestor."""
        line = []
        while thread not in (0, os.getpid()):
            with open(f"/proc/{thread}/status", "rb") as status:
                fields = dict(row.partition(b":")[::2] for row in status)
            line.append(int(fields[b"Tgid"]))
            thread = int(fields[b"PPid"])
        return line[0], next((self._branches[pid] for pid in line if pid in self._branches), 0)


def _tcp_pair() -> tuple[socket.socket, socket.socket]:
    """A client would fail to set the options of TCP on any other kind of socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        theirs = socket.socket()
        theirs.connect(listener.getsockname())
        while (accepted := listener.accept())[1] != theirs.getsockname():
            accepted[0].close()  # Another program of this machine has got in between.
    for each in (theirs, accepted[0]):
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return theirs, accepted[0]
