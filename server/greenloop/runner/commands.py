"""Runs one of the project's own programs for a model, and collects what it writes."""

import asyncio
import contextlib
import os
import posixpath
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from greenloop.core.errors import Refused
from greenloop.core.trial import Ran
from greenloop.runner.environment import Environment
from greenloop.runner.launch import Launch, Setup
from greenloop.runner.rights import Code
from greenloop.runner.snippets import KEPT_BYTES, MOST_BYTES, in_words
from greenloop.workspace import process
from greenloop.workspace.secrets import HiddenFiles
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of
from greenloop.workspace.walk import is_an_environment

_SECONDS = 300
# A project runs its generators with these, but seldom has them in its own environment.
_DRIVERS = ("uv", "poetry", "pdm", "hatch", "make", "just", "npm", "npx", "go", "ruff", "protoc")


async def run_command(
    setup: Setup, snapshot: Snapshot, hidden: HiddenFiles, command: Sequence[str]
) -> Ran:
    """It has the files that tests have, since a generator loads the application's settings.

    It has none of their grants: a model must not be able to migrate the user's real database.
    """
    for word in command:
        hidden.refuse(posixpath.normpath(word.rpartition("=")[2]))
    setup = replace(setup, code=Code.INVENTED)
    environment = await Environment.open(setup, snapshot, for_patches=True, purpose="command")
    with contextlib.closing(environment):
        launch = environment.launch
        env, said = launch.env | {"PYTHONIOENCODING": "utf-8"}, []
        parts = (list(words) for is_and, words in groupby(command, "&&".__eq__) if not is_and)
        for line in [[*launch.wrapper, *_resolved(each, launch, snapshot)] for each in parts]:
            done = await process.run(
                line, launch.sandbox, env, b"", _SECONDS, KEPT_BYTES, MOST_BYTES
            )
            said.append(in_words(done, _SECONDS, launch, hidden))
            if done.status is None:  # It was cut off, and may have written half a file.
                return Ran("\n".join(said), ())
            if done.status:
                break
        collect = environment.sandbox.collect_edits
        written = await asyncio.to_thread(collect, snapshot, setup.tree.is_ignored)
    edits = [each for each in written if each.path not in hidden]
    redact = launch.redact.showing(hidden.is_public)
    for edit in edits:
        old = set(source_of(snapshot.read(edit.path)).splitlines())
        added = "\n".join(line for line in source_of(edit.content).splitlines() if line not in old)
        if redact(added) != added:
            raise Refused(f"It wrote a secret into {edit.path}, so none of its output is kept.")
    return Ran("\n".join(said), edits)


def _resolved(command: Sequence[str], launch: Launch, snapshot: Snapshot) -> list[str]:
    name, *arguments = command
    python, script = launch.interpreter, posixpath.normpath(name)
    if name in ("python", "python3"):
        if "-c" in arguments[:1]:
            raise Refused("For a few lines of Python, use run_python.")
        return [str(python.path), *arguments]
    if script in snapshot.entries:
        start = [str(python.path)] if script.endswith(".py") else []
        return [*start, str(launch.root / script), *arguments]
    has_its_own = is_an_environment(os.listdir(python.path.parents[1]))  # /usr/bin has far more.
    program = python.program(name) if has_its_own and os.sep not in name else None
    program = program or (shutil.which(name) if name in _DRIVERS else None)
    if not program:
        raise Refused(
            f"{name} is none of the project's programs, and there is no shell. Give python, a "
            f"script of the project, a program of its environment, or one of {', '.join(_DRIVERS)}."
        )
    return [program, *arguments]
