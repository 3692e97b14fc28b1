"""Runs a model's few lines of Python, and questions about libraries, in the project's Python."""

import contextlib

from greenloop.core.errors import Refused
from greenloop.runner.confinement import confinement
from greenloop.runner.environment import Environment
from greenloop.runner.launch import Setup
from greenloop.workspace import process
from greenloop.workspace.secrets import secret_files, without_secret_files
from greenloop.workspace.snapshot import Snapshot

_SECONDS = 30
_KEPT_BYTES = 12_000
_MOST_BYTES = 2**24


async def run_code(setup: Setup, snapshot: Snapshot, code: str) -> str:
    if setup.settings.confine and not confinement().available:
        raise Refused("Nothing can confine a snippet on this machine. Write a test instead.")
    return await _ask(setup, snapshot, "run", code)


async def find_definition(setup: Setup, snapshot: Snapshot, dotted_name: str) -> str:
    return await _ask(setup, snapshot, "define", dotted_name)


async def list_packages(setup: Setup, snapshot: Snapshot) -> str:
    return await _ask(setup, snapshot, "packages", "")


async def _ask(setup: Setup, snapshot: Snapshot, question: str, text: str) -> str:
    """What it prints goes to a model, so the workspace's secret files are out of its reach."""
    view, hidden = without_secret_files(snapshot), secret_files(snapshot)
    environment = await Environment.open(
        setup, view, for_patches=True, purpose="snippet", hidden=hidden
    )
    with contextlib.closing(environment):
        launch, settings = environment.launch, setup.settings
        program = ["-u", "-m", "greenloop_probe.snippet", question, str(settings.test_memory)]
        command = [*launch.wrapper, str(launch.interpreter.path), *program]
        env = launch.env | {"PYTHONIOENCODING": "utf-8"}
        seconds, stdin = min(_SECONDS, settings.test_timeout), text.encode("utf-8", "replace")
        done = await process.run(command, launch.cwd, env, stdin, seconds, _KEPT_BYTES, _MOST_BYTES)
    parts = [each.decode("utf-8", "replace").rstrip() for each in (done.out, done.err)]
    if cut := done.printed - len(done.out) - len(done.err):
        parts.insert(0, f"[… the first {cut:,} bytes are cut …]")
    if done.printed > _MOST_BYTES:
        parts.append("It was stopped, because it printed too much.")
    elif done.status is None:
        parts.append(f"It was stopped after {seconds:g} s.")
    elif done.status:
        parts.append(f"It exited with {done.status}.")
    return launch.presentable("\n".join(filter(None, parts))) or "It printed nothing."
