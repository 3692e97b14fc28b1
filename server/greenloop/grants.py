"""What the user has let one workspace's tests reach. No file in a workspace can add to it."""

import contextlib
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from greenloop.core.access import Need
from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value
from greenloop.workspace.places import config_file, grants_file
from greenloop.workspace.repository import in_the_main_tree
from greenloop.workspace.storage import write_atomically
from greenloop.workspace.text import read_text

SWITCHES = ("network", "database", "unconfined")


class Grants(Value):
    network: bool = False
    database: bool = False
    paths: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    unconfined: bool = False

    @classmethod
    def that_meet(cls, needs: Sequence[Need]) -> "Grants":
        return cls(
            network=any(need.kind == "network" for need in needs),
            database=any(need.kind == "database" for need in needs),
            paths=tuple(need.what for need in needs if need.kind == "path"),
            variables=tuple(need.what for need in needs if need.kind == "variable"),
        )

    def __add__(self, other: "Grants") -> "Grants":
        return Grants(
            network=self.network or other.network,
            database=self.database or other.database,
            paths=tuple(dict.fromkeys(self.paths + other.paths)),
            variables=tuple(dict.fromkeys(self.variables + other.variables)),
            unconfined=self.unconfined or other.unconfined,
        )

    def __sub__(self, other: "Grants") -> "Grants":
        return Grants(
            network=self.network and not other.network,
            database=self.database and not other.database,
            paths=tuple(each for each in self.paths if each not in other.paths),
            variables=tuple(each for each in self.variables if each not in other.variables),
            unconfined=self.unconfined and not other.unconfined,
        )

    @property
    def names(self) -> list[str]:
        """As the `grant` command spells them."""
        switches = [name for name in SWITCHES if getattr(self, name)]
        return [*switches, *self.paths, *(f"env:{name}" for name in self.variables)]


def _read_all() -> dict[str, Grants]:
    try:
        tables = tomllib.loads(read_text(grants_file().read_bytes()))
        return TypeAdapter(dict[str, Grants]).validate_python(tables)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, tomllib.TOMLDecodeError, ValidationError):
        message = f"{grants_file()} cannot be read. Correct it, or delete it and grant again."
        raise GreenloopError(message) from None


def _key(root: Path) -> str:
    """An agent may make a work tree for each task, and the user must not be asked for each."""
    return str(in_the_main_tree(root) or root)


def grants_of(root: Path) -> Grants:
    return _read_all().get(_key(root), Grants())


def last_change() -> int:
    """Of the grants, or of the user's settings, which can hold some too."""
    times = [0]
    for file in (grants_file(), config_file()):
        with contextlib.suppress(OSError):
            times.append(file.stat().st_mtime_ns)
    return sum(times)


def change_grants(root: Path, given: Grants, remove: bool = False) -> Grants:
    """Returns all that the workspace has now."""
    import tomlkit  # A check must not wait for this import.

    if given.database and not remove and sys.platform != "linux":
        raise GreenloopError("Copies of a database need Linux. Here, give `grant network`.")
    for path in () if remove else map(Path, given.paths):
        if path.is_relative_to(root):
            raise GreenloopError(f"{path} is in the workspace, of which tests have their own copy.")
        if not path.exists():
            raise GreenloopError(f"{path} does not exist. Make it, or grant the folder above it.")
    file = grants_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        everyones = _read_all()
        earlier = everyones.get(_key(root), Grants())
        everyones[_key(root)] = now = earlier - given if remove else earlier + given
        tables = {key: each.model_dump(exclude_defaults=True) for key, each in everyones.items()}
        write_atomically(file, tomlkit.dumps({k: t for k, t in tables.items() if t}).encode())
    return now
