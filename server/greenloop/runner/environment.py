"""A sandbox that is ready for the project's programs. This is the only place that makes one."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from greenloop.core.errors import GreenloopError
from greenloop.runner.confinement import Enclosure, confinement, credentials
from greenloop.runner.database.service import proxy_address
from greenloop.runner.launch import Launch, Setup, prepare
from greenloop.runner.rights import Rights, rights_of
from greenloop.runner.secret_variables import allowed_variables, named_in
from greenloop.runner.subprojects import owner
from greenloop.workspace.lent_history import LentHistory, path_in_repository
from greenloop.workspace.repository import find_repository
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import remove, workspace_key

_FEW_FILES = 20  # Writing so few is quicker than a hop to another thread.


@dataclass
class Environment:
    sandbox: Sandbox
    history: LentHistory | None  # A mounted sandbox has the repository's own.
    granted: tuple[Launch, ...]  # The workspace's own, and one for each folder where pytest runs.
    ungranted: tuple[Launch, ...]  # The same, for what we invent.
    runs_inventions: bool = False

    @classmethod
    async def open(
        cls,
        setup: Setup,
        snapshot: Snapshot,
        *,
        for_patches: bool,
        for_checkers: bool = False,
        purpose: str = "",
        hidden: Sequence[Path] = (),
    ) -> "Environment":
        """Patches have sandboxes that the user's own checks never share with them."""
        tree, system = setup.tree, await asyncio.to_thread(confinement)
        rights = rights_of(setup.code, setup.settings)
        name = purpose or ("run" if for_patches else "check") + ("tools" if for_checkers else "")
        in_repository = path_in_repository(tree.root)
        sandbox = Sandbox(tree.cache, in_repository, name, for_checkers, system.lending)
        is_mounted = system.lending == "mount"

        def get_ready() -> Environment:
            root = tree.root if is_mounted else sandbox.root
            launches = prepare(setup, snapshot, sandbox, root, _temporary_folder(sandbox.root))
            sandbox.sync(snapshot)
            history = None if is_mounted else LentHistory(tree.root, sandbox.root)
            if history:
                history.refresh()
            granted = ungranted = _enclosed(launches, rights, sandbox, snapshot, hidden)
            if system.tool and rights.reaches_outside:
                strictest = Rights(variables=rights.variables, database=rights.database)
                ungranted = _enclosed(launches, strictest, sandbox, snapshot, hidden)
            return cls(sandbox, history, granted, ungranted)

        try:
            return await asyncio.to_thread(get_ready)
        except BaseException:
            await asyncio.to_thread(sandbox.close)  # It waits for the other thread.
            raise

    @property
    def launch(self) -> Launch:
        return (self.ungranted if self.runs_inventions else self.granted)[0]

    @property
    def subprojects(self) -> tuple[Launch, ...]:
        return (self.ungranted if self.runs_inventions else self.granted)[1:]

    def launch_for(self, path: str) -> Launch:
        """The launch of the subproject that holds this file or test."""
        by_folder = {each.folder: each for each in self.subprojects}
        return by_folder.get(owner(by_folder, path), self.launch)

    async def sync(self, snapshot: Snapshot, clean: bool, spared: Collection[str] = ()) -> None:
        """Makes the sandbox hold the snapshot. `clean` also undoes what tests have written."""
        distance = None if clean else self.sandbox.distance_to(snapshot)
        if distance is None or distance >= _FEW_FILES:
            await asyncio.to_thread(self.sandbox.sync, snapshot, clean, spared)
        elif distance:
            self.sandbox.sync(snapshot, clean)
        if clean and self.history:
            await asyncio.to_thread(self.history.refresh)
        self.launch.temporary.mkdir(mode=0o700, exist_ok=True)  # The system clears old ones away.

    def close(self) -> None:
        shutil.rmtree(self.launch.temporary, ignore_errors=True)
        self.sandbox.close()


def _temporary_folder(sandbox: Path) -> Path:
    """A socket's path may have 103 bytes, so a folder beside the sandbox would be too deep."""
    folder = Path(tempfile.gettempdir(), f"greenloop-{workspace_key(sandbox)}")
    remove(folder)  # A holder that was killed has left it.
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        raise GreenloopError(
            f"{folder} is another user's. Set TMPDIR to your own folder."
        ) from None
    return folder.resolve()


def _enclosed(
    launches: Sequence[Launch],
    rights: Rights,
    sandbox: Sandbox,
    snapshot: Snapshot,
    hidden: Sequence[Path],
) -> tuple[Launch, ...]:
    first, tool = launches[0], confinement().tool
    if tool is None:
        return tuple(replace(each, rights=rights) for each in launches)
    repository, has_servers = find_repository(first.origin), rights.network or rights.database
    enclosure = Enclosure(
        tool,
        copy=first.sandbox,
        root=first.origin,
        temporary=first.temporary,
        is_confined=rights.is_confined,
        network=rights.network,
        databases=proxy_address() if rights.database else "",
        granted=[(first.origin / Path(each).expanduser()).resolve() for each in rights.paths],
        hidden=[*credentials(has_servers), *hidden] if rights.is_confined else (),
        protected=[first.origin, *(each.resolve() for each in repository or ())],
        lent=sandbox.lent,
    )
    prefix, allowed = enclosure.wrapper(), allowed_variables(first.env, rights)
    withheld = first.env.keys() - allowed.keys()
    if tool == "Seatbelt":  # macOS keeps these from its own programs, and so from ours.
        loader = [f"{name}={value}" for name, value in allowed.items() if name.startswith("DYLD_")]
        prefix += ["/usr/bin/env", *loader] if loader else []
    # The probe tells by these whether a failure is a denial.
    told = {
        "GREENLOOP_CONFINEMENT": tool,
        "GREENLOOP_GRANTED": os.pathsep.join(map(str, (first.temporary, *enclosure.granted))),
        "GREENLOOP_HIDDEN": os.pathsep.join(map(str, enclosure.hidden)),
        "GREENLOOP_DATABASES": "1" if rights.database else "",
        "GREENLOOP_WITHHELD": " ".join(withheld),
        "GREENLOOP_FIELDS": " ".join(named_in(snapshot, withheld)),
    }

    def enclose(launch: Launch) -> Launch:
        env = {name: value for name, value in launch.env.items() if name not in withheld}
        env |= enclosure.variables | told
        return replace(launch, wrapper=tuple(prefix), env=env, rights=rights)

    return tuple(map(enclose, launches))
