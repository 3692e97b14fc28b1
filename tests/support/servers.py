"""Stand-ins for a user's database: servers on this machine that say whether anyone has called."""

import select
import socket
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple


class Servers(NamedTuple):
    tcp: socket.socket
    udp: socket.socket
    unix: socket.socket

    @property
    def port(self):
        return self.tcp.getsockname()[1]

    @property
    def test(self):
        """A file with a test that needs one of them."""
        address = self.tcp.getsockname()
        return f"import socket\ndef test_server():\n    socket.create_connection({address})\n"

    def have_heard(self):
        """Nothing is ever accepted or read, so whatever has come is still waiting."""
        return [each.getsockname() for each in select.select(self, [], [], 0)[0]]


@contextmanager
def local_servers():
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())  # A socket's path is short.
        tcp = socket.create_server(("127.0.0.1", 0))
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("127.0.0.1", 0))
        unix = socket.create_server(str(Path(folder, "socket")), family=socket.AF_UNIX)
        yield Servers(*map(stack.enter_context, (tcp, udp, unix)))
