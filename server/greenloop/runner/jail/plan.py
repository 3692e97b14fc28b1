"""What the launcher is to do. It comes as `name=value` arguments, and a name may be repeated."""

import os

# By connecting to one of these, a process asks for databases of its own, for its children too.
BRANCHES = {"\0greenloop-fork": "fork", "\0greenloop-worker": "worker"}


class Plan:
    def __init__(self, arguments: list[str]) -> None:
        end = arguments.index("--")
        pairs = [argument.partition("=") for argument in arguments[:end]]

        def every(name: str) -> list[str]:
            return [value for key, _, value in pairs if key == name]

        self.command = arguments[end + 1 :]
        self.has_namespaces = every("tool") == ["namespaces"]
        self.is_confined = bool(every("confined"))  # If not, only the originals are protected.
        self.has_network = bool(every("network"))
        # With any of these, the network does not include the other servers of this machine.
        self.ports = set(map(int, every("port")))
        self.databases = "".join(every("databases"))  # Where the proxy listens, if it is granted.
        (self.copy,) = every("copy")
        (self.root,) = every("root")  # The copy is mounted here.
        (self.temporary,) = every("temporary")
        self.granted = every("granted")
        self.hidden = every("hidden")
        # The copy's loans change as it is kept up to date, so they are read at each start.
        self.lent = [path for file in every("lent") for path in _listed_in(file)]
        self.protected = [*every("protected"), *(os.path.realpath(path) for path in self.lent)]


def _listed_in(file: str) -> list[str]:
    with open(file, "rb") as listing:
        return [os.fsdecode(path) for path in listing.read().split(b"\0") if path]


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")
