"""A copy of the project for a program that needs the internet: an agent, or a package tool.

Such a program could send away whatever it reads, so the hidden files and the history are not there.
"""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Self

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.runner.confinement import Enclosure, confinement, credentials
from greenloop.runner.database.service import proxy_address
from greenloop.runner.launch import Setup, redirection
from greenloop.workspace.git import without_git_variables
from greenloop.workspace.lent_history import path_in_repository
from greenloop.workspace.repository import find_repository
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.secrets import HiddenFiles, secret_files, without_secrets
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import remove

# An agent takes its endpoint, and commands to run, from these. A workspace may set neither.
_AGENTS_SETTINGS = (".aider", ".claude/settings", ".mcp.json", ".codex/", ".gemini/settings")


class Workshop:
    def __init__(self, setup: Setup, base: Snapshot, hidden: HiddenFiles, confine: bool) -> None:
        tree, python = setup.tree, setup.interpreter
        self.setup, self._base, self._hidden = setup, base, hidden
        self._tool = confinement().tool if confine and setup.settings.confine else None
        is_mounted = self._tool == "namespaces"
        needed = [python.path, *python.packages, *map(Path, os.get_exec_path())]
        self._unseen = [*secret_files(base), *hidden.places(needed)]
        self._gone = {*hidden.not_needed(needed), *filter(_is_an_agents, base.entries)}
        if not is_mounted:  # What is lent would be a link into the user's tree.
            self._gone |= {path for path, entry in base.entries.items() if entry.kind == "outside"}
        name = path_in_repository(tree.root)
        self._sandbox = Sandbox(
            tree.cache, name, "agent", lending="mount" if is_mounted else None, has_history=False
        )
        self.folder = self._sandbox.root
        self.root = tree.root if is_mounted else self.folder  # Where the program sees the files.
        self.temporary = Path(tempfile.mkdtemp(prefix="greenloop-")).resolve()
        self.files = base

    @classmethod
    async def open(cls, setup: Setup, base: Snapshot, hidden: HiddenFiles, confine: bool) -> Self:
        return await asyncio.to_thread(cls, setup, base, hidden, confine)

    @property
    def is_confined(self) -> bool:
        return self._tool is not None

    async def hold(self, edits: Sequence[Edit]) -> None:
        """Makes it hold the base with these edits, and nothing that a program has left."""
        self.files = self._base.with_edits(edits).without(self._gone)
        await asyncio.to_thread(self._sandbox.sync, self.files)

    async def collect(self) -> list[Edit]:
        """What has changed since `hold`."""
        is_ignored = self.setup.tree.is_ignored
        edits = await asyncio.to_thread(self._sandbox.collect_edits, self.files, is_ignored)
        behind_links = self._hidden.behind_links
        return [e for e in edits if not _is_an_agents(e.path) and e.path not in behind_links]

    def variables(self, own: Mapping[str, str], allowed: Container[str]) -> dict[str, str]:
        """The user's, with the project's environment activated. Secret ones must be `allowed`."""
        python, configured = self.setup.interpreter, self.setup.settings.env
        harmless = without_secrets(configured, configured, ())
        env = without_git_variables({**os.environ, **harmless, **own})
        if self.is_confined:
            env = without_secrets(env, os.environ, allowed)
        env |= redirection(python, self.files, self.root, env.get("PYTHONPATH"))
        if (python.path.parents[1] / "pyvenv.cfg").is_file():
            env["VIRTUAL_ENV"] = str(python.path.parents[1])
        programs = os.pathsep.join(filter(None, (str(python.path.parent), env.get("PATH"))))
        return env | {"PATH": programs, "PWD": str(self.root)}

    def enclose(
        self,
        command: Sequence[str],
        env: dict[str, str],
        granted: Sequence[Path] = (),
        ports: Sequence[int] | None = None,
    ) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment with which to start it in `folder`."""
        name, *arguments = command
        # Within the wrapper, a missing program would look like one that has failed.
        place = str(self.folder / name) if os.sep in name else name
        if not (program := shutil.which(place) or shutil.which(place, path=env["PATH"])):
            raise GreenloopError(f"Could not start {name}. Check its path.")
        if self._tool is None:
            return [program, *arguments], env
        origin = self.setup.tree.root
        repository = [each.resolve() for each in find_repository(origin) or ()]
        has_copies = self.setup.settings.allow_database and confinement().copies_databases
        enclosure = Enclosure(
            self._tool,
            copy=self.folder,
            root=origin,
            temporary=self.temporary,
            network=True,
            ports=None if self.setup.settings.allow_network else ports,
            databases=proxy_address() if has_copies else "",
            granted=[path.resolve() for path in granted],
            hidden=[*credentials(has_servers=False), *self._unseen, *repository[1:]],
            protected=[origin, *repository[:1]],
            lent=self._sandbox.lent if self.root == origin else None,
        )
        return [*enclosure.wrapper(), program, *arguments], env | enclosure.variables

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        remove(self.temporary)
        self._sandbox.close()


def _is_an_agents(path: str) -> bool:
    return path.startswith(_AGENTS_SETTINGS)
