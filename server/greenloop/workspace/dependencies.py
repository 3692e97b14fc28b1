"""Shares a `node_modules` with a sandbox, without copying it or handing out the folder itself."""

import os
from collections.abc import Iterator
from pathlib import Path


def mirror(theirs: Path, mine: Path, origin: Path, sandbox: Path) -> None:
    """Makes `mine` a folder of links, one for each package.

    The caches that tools keep beside the packages then land in the sandbox, and a package of
    the workspace's own, which npm links into `node_modules`, is the sandbox's copy.
    """
    wanted = {}
    for name in _packages(theirs):
        real = Path(os.path.realpath(theirs / name))
        own = real.is_relative_to(origin) and "node_modules" not in real.relative_to(origin).parts
        wanted[name] = sandbox / real.relative_to(origin) if own else real
    mine.mkdir(parents=True, exist_ok=True)
    for name in _packages(mine):
        link = mine / name
        if link.is_symlink() and link.readlink() != wanted.get(name):
            link.unlink()
    for name, target in wanted.items():
        link = mine / name
        if not os.path.lexists(link) and link.parent.resolve().is_relative_to(sandbox):
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(target, target_is_directory=True)


def _packages(folder: Path) -> Iterator[str]:
    if not folder.is_dir():
        return
    for name in os.listdir(folder):
        if name.startswith("@") and (folder / name).is_dir():
            yield from (f"{name}/{inner}" for inner in os.listdir(folder / name))
        elif name in (".bin", ".pnpm", ".prisma") or not name.startswith("."):
            yield name
