"""Runs a model's few lines of Python, and questions about libraries, in the project's Python."""

import asyncio
import contextlib
import json
import os
from collections.abc import Sequence
from dataclasses import replace

from greenloop.core.errors import Refused
from greenloop.core.trial import Compared
from greenloop.runner.environment import Environment
from greenloop.runner.frameworks import django_settings
from greenloop.runner.launch import Launch, Setup
from greenloop.runner.rights import Code
from greenloop.workspace import process
from greenloop.workspace.secrets import HiddenFiles, is_secret, secret_files
from greenloop.workspace.snapshot import Snapshot

_SECONDS = 30
_MOST_CALLS = 10
KEPT_BYTES = 12_000
MOST_BYTES = 2**24


async def run_code(setup: Setup, snapshot: Snapshot, hidden: HiddenFiles, code: str) -> str:
    return await _ask(setup, snapshot, hidden, "run", code)


async def compare(
    setup: Setup, old: Snapshot, new: Snapshot, hidden: HiddenFiles, calls: Sequence[str]
) -> list[Compared]:
    """Each call has a new process on each side."""
    if not 0 < len(calls) <= _MOST_CALLS or not all(map(str.strip, calls)):
        raise Refused(f"Give from 1 to {_MOST_CALLS} calls, none of them empty.")

    async def on(snapshot: Snapshot) -> list[str]:
        return [await _ask(setup, snapshot, hidden, "evaluate", call) for call in calls]

    return list(map(Compared, calls, *await asyncio.gather(on(old), on(new))))


async def find_definition(
    setup: Setup, snapshot: Snapshot, hidden: HiddenFiles, dotted_name: str
) -> str:
    return await _ask(setup, snapshot, hidden, "define", dotted_name)


async def list_packages(setup: Setup, snapshot: Snapshot, hidden: HiddenFiles) -> str:
    return await _ask(setup, snapshot, hidden, "packages", "")


async def _ask(
    setup: Setup, snapshot: Snapshot, hidden: HiddenFiles, question: str, text: str
) -> str:
    """What it prints goes to a model, so the hidden files are out of its reach.

    The project may not import without an ignored module, so those are handed over in memory.
    """
    needed = [setup.interpreter.path, *setup.interpreter.packages]
    gone = hidden.not_needed(needed)
    view, places = snapshot.without(gone), [*secret_files(snapshot), *hidden.places(needed)]
    modules = {p: snapshot.text(p) for p in gone if p.endswith(".py") and not is_secret(p)}
    environment = await Environment.open(
        replace(setup, code=Code.INVENTED), view, for_patches=True, purpose="snippet", hidden=places
    )
    with contextlib.closing(environment):
        launch, settings = environment.launch, setup.settings
        program = ["-u", "-m", "greenloop_probe.snippet", question, str(settings.test_memory)]
        command = [*launch.wrapper, str(launch.interpreter.path), *program]
        env = launch.env | {"PYTHONIOENCODING": "utf-8"}
        sources = {str(launch.root / path): source for path, source in modules.items()}
        home, django = django_settings(snapshot, "", setup.interpreter, settings)
        django = str(launch.root / home / django) if django.endswith(".py") else django
        seconds = min(_SECONDS, settings.test_timeout)
        stdin = json.dumps([text, sources, django]).encode()
        done = await process.run(command, launch.cwd, env, stdin, seconds, KEPT_BYTES, MOST_BYTES)
    return in_words(done, seconds, launch, hidden)


def in_words(done: process.Finished, seconds: float, launch: Launch, hidden: HiddenFiles) -> str:
    """What it has printed and how it has ended, as a model may see that."""
    parts = [each.decode("utf-8", "replace").rstrip() for each in (done.out, done.err)]
    if cut := done.printed - len(done.out) - len(done.err):
        parts.insert(0, f"[… the first {cut:,} bytes are cut …]")
    if done.printed > MOST_BYTES:
        parts.append("It was stopped, because it printed too much.")
    elif done.status is None:
        parts.append(f"It was stopped after {seconds:g} s.")
    elif done.status:
        parts.append(f"It exited with {done.status}.")
    said = "\n".join(filter(None, parts)).replace(f"{launch.root}{os.sep}", "")
    return launch.redact.showing(hidden.is_public)(said) or "It printed nothing."
