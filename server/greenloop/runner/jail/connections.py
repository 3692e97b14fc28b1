"""Lets a program reach the servers that it has started itself, and notes what else it reaches for.

Each note is a line: its kind, and the address. A `database` is a PostgreSQL on this machine, and
`network` any other server there, so plain pytest would have reached them. What lies `beyond` may
not answer anyone.
"""

import errno
import os
import stat
import struct
import time

from .plan import BRANCHES, Plan, is_within

TYPE_CHECKING = False  # `typing` and `socket` are slow to import.
if TYPE_CHECKING:
    from .databases import Databases

_UNIX, _IPV4, _IPV6, _NETLINK = 1, 2, 10, 16
_MAPPED = bytes(10) + b"\xff\xff"
_LISTENING, _NAME_SERVICE = b"0A", 53
_POSTGRESQL, _OF_POSTGRESQL = 5432, "/.s.PGSQL."  # Its usual port, and how its sockets are named.
_TRUSTED_SECONDS = 1  # Reading the kernel's tables takes milliseconds.
# The C library asks these in passing, and does without them. The agents hold the user's keys.
_OF_THE_SYSTEM = ("/run/systemd", "/run/dbus", "/run/nscd", "/run/avahi-daemon", "/var/lib/sss")
_OF_THE_SESSION = ("bus", "systemd", "gnupg", "keyring", "gcr")


class Connected(Exception):
    """The call succeeds, with this descriptor of ours in the place of the caller's socket."""


def is_private(socket: str) -> bool:
    """No grant opens it, and no test is taken to need it."""
    session = [f"/run/user/{os.getuid()}/{name}" for name in _OF_THE_SESSION]
    folders = (*_OF_THE_SYSTEM, *session, os.path.expanduser("~/.gnupg"))
    agent = os.path.realpath(os.environ.get("SSH_AUTH_SOCK") or os.devnull)
    return socket == agent or any(is_within(socket, folder) for folder in folders)


def local_sockets() -> list[str]:
    with open("/proc/net/unix", "rb") as table:
        names = {os.fsdecode(row.rstrip(b"\n").split(maxsplit=7)[-1]) for row in table}
    paths = {os.path.realpath(name) for name in names if name.startswith("/")}
    return [path for path in paths if _is_a_socket(path) and not is_private(path)]


def _is_a_socket(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode)


class Tables:
    """The kernel's lists of sockets. They stay those of the network in which they were opened."""

    def __init__(self) -> None:
        paths = (f"/proc/self/net/{name}" for name in ("tcp", "tcp6", "udp", "udp6", "unix"))
        self._files = {p: os.open(p, os.O_RDONLY) for p in paths if os.path.exists(p)}

    def servers_on(self, protocol: str, port: int) -> set[int]:
        """Their inodes."""
        found = set()
        for row in self._rows_of(protocol):
            is_a_server = protocol == "udp" or row[3] == _LISTENING
            if is_a_server and row[1].endswith(b":%04X" % port):
                found.add(int(row[9]))
        return found

    def has_postgresql_on(self, port: int) -> bool:
        """It names its Unix socket after its port."""
        ending = f"{_OF_POSTGRESQL}{port}".encode()
        return port == _POSTGRESQL or any(row[-1].endswith(ending) for row in self._rows_of("unix"))

    def _rows_of(self, protocol: str) -> list[list[bytes]]:
        rows: list[list[bytes]] = []
        for path, descriptor in self._files.items():
            if protocol in path:
                os.lseek(descriptor, 0, os.SEEK_SET)
                with open(descriptor, "rb", closefd=False) as table:
                    rows += filter(None, map(bytes.split, table))
        return rows


class Connections:
    def __init__(
        self, plan: Plan, machine: Tables, notes: int, databases: "Databases | None"
    ) -> None:
        self._plan, self._machine, self._notes, self._databases = plan, machine, notes, databases
        self._inside = Tables()
        self._own_sockets: set[int] = set()
        self._own_names: set[str] = set()
        self._trusted_until: dict[tuple[str, int], float] = {}

    def judge(self, pid: int, socket: int, address: bytes, binds: bool) -> int:
        """An errno, or 0. It may also raise `Connected`."""
        (family,), held = struct.unpack_from("H", address), f"/proc/{pid}/fd/{socket}"
        if family == _UNIX:
            name = _name_in(address, pid)
            is_for_a_copy = _OF_POSTGRESQL in name or name in BRANCHES
            if is_for_a_copy and not binds and name not in self._own_names:
                self._try_the_proxy(pid, family, name)
                if self._databases and _is_a_socket(name):
                    return errno.ECONNREFUSED  # Whatever else is granted, it is not to be reached.
            return self._by_name(name, binds) if self._plan.is_confined else 0
        is_open = self._plan.has_network
        if (is_open and not self._databases and not self._plan.ports) or family in (0, _NETLINK):
            return 0
        if binds:
            self._own_sockets.add(os.stat(held).st_ino)
            return 0
        if family not in (_IPV4, _IPV6):
            return 0 if is_open else errno.EPERM
        protocol = "tcp" if b"TCP" in os.getxattr(held, "system.sockprotoname") else "udp"
        host = address[4:8] if family == _IPV4 else address[8:24].removeprefix(_MAPPED)
        port = int.from_bytes(address[2:4])
        if _is_local(host) and self._is_its_own(protocol, port):
            return 0
        if _is_local(host) and protocol == "tcp":
            self._try_the_proxy(pid, family, f"{_spelled(host)}:{port}")
            if self._databases and self._machine.has_postgresql_on(port):
                return errno.ECONNREFUSED
            if self._plan.ports and port not in (*self._plan.ports, _NAME_SERVICE):
                return errno.ECONNREFUSED
        return 0 if is_open else self._by_port(protocol, host, port)

    def _try_the_proxy(self, pid: int, family: int, address: str) -> None:
        if self._databases:
            descriptor = self._databases.connect(pid, family, address, self._notes)
            if descriptor is not None:
                raise Connected(descriptor)

    def _by_name(self, name: str, binds: bool) -> int:
        plan = self._plan
        if binds:
            self._own_names.add(name)
        open_to_it = (plan.temporary, *plan.granted)
        if name in self._own_names or any(is_within(name, each) for each in open_to_it):
            return 0
        if name.startswith("\0"):  # It has no file, and belongs to a network.
            return 0 if plan.has_namespaces or plan.has_network else errno.ECONNREFUSED
        if is_private(name):
            return errno.ECONNREFUSED
        if (plan.has_network and not plan.ports) or not _is_a_socket(name):
            return 0
        self._note("database" if _OF_POSTGRESQL in name else "network", name)
        return errno.ECONNREFUSED

    def _by_port(self, protocol: str, host: bytes, port: int) -> int:
        is_local = _is_local(host)
        if port == _NAME_SERVICE:
            self._note("beyond", "a name server")
        elif protocol == "tcp" and not is_local:
            self._note("beyond", f"{_spelled(host)}:{port}")
        elif protocol == "tcp" and self._machine.servers_on(protocol, port):
            kind = "database" if self._machine.has_postgresql_on(port) else "network"
            self._note(kind, f"localhost:{port}")
        if self._plan.has_namespaces:  # Its network holds nothing else, as the kernel will say.
            return 0
        return errno.ECONNREFUSED if is_local else errno.ENETUNREACH

    def _is_its_own(self, protocol: str, port: int) -> bool:
        if self._trusted_until.get((protocol, port), 0) < time.monotonic():
            servers = self._inside.servers_on(protocol, port)
            has_a_network = self._plan.has_namespaces and not self._plan.has_network
            if not servers or not (has_a_network or servers <= self._own_sockets):
                return False
            self._trusted_until[protocol, port] = time.monotonic() + _TRUSTED_SECONDS
        return True

    def _note(self, kind: str, address: str) -> None:
        os.write(self._notes, os.fsencode(f"{kind} {' '.join(address.splitlines())}\n"))


def _is_local(host: bytes) -> bool:
    return not any(host) or (host[0] == 127 if len(host) == 4 else int.from_bytes(host) == 1)


def _spelled(host: bytes) -> str:
    return ".".join(map(str, host)) if len(host) == 4 else host.hex(":", 2)


def _name_in(address: bytes, pid: int) -> str:
    if address[2:3] in (b"", b"\0"):
        return "\0" + os.fsdecode(address[3:])
    name = os.fsdecode(address[2:].partition(b"\0")[0])
    return os.path.realpath(os.path.join(os.readlink(f"/proc/{pid}/cwd"), name))
