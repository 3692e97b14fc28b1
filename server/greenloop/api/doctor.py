"""What is set up and what is missing, with the fix for each problem."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Literal

from greenloop.agents.claude.gateway import has_credentials
from greenloop.agents.command import PRESETS
from greenloop.api.project import Project
from greenloop.checks import ruff
from greenloop.checks.confinement import confinement
from greenloop.config import Layer, Settings, trace_settings
from greenloop.core.errors import GreenloopError
from greenloop.workspace import process
from greenloop.workspace.storage import config_file, data_folder

_PRIVATE = ("env", "executors", "base_url")  # their values may hold secrets


@dataclass(frozen=True)
class Row:
    state: Literal["ok", "note", "problem"]
    name: str
    detail: str


async def examine(project: Project, flags: Layer) -> list[Row]:
    try:
        settings = project.settings()
    except GreenloopError as error:
        return [Row("problem", "settings", str(error))]
    rows = [row async for row in _checks(project, settings)]
    rows += [*_executors(settings), _confinement(settings)]
    chosen, warnings = trace_settings(project.root, flags=flags)
    for name, (value, where) in chosen.items():
        rows.append(
            Row("ok", "setting", f"{name} = {'…' if name in _PRIVATE else value} ({where})")
        )
    rows += [Row("problem", "setting", warning) for warning in warnings]
    places = {"config": config_file(), "data": data_folder(), "cache": project.tree.cache}
    return rows + [Row("ok", name, str(path)) for name, path in places.items()]


async def _checks(project: Project, settings: Settings) -> AsyncIterator[Row]:
    try:
        python = await project.interpreter(settings)
    except GreenloopError as error:
        yield Row("problem", "interpreter", str(error))
        return
    version = ".".join(map(str, python.version))
    yield Row("ok", "interpreter", f"{python.path}, Python {version}, from {python.why}")

    asked = [str(python.path), "-c", "import pytest; print(pytest.__version__)"]
    answer = await process.run(asked, project.tree.cache)
    found = answer.out.decode().strip().rpartition("\n")[2] if answer.status == 0 else "0"
    if found.partition(".")[0].isdigit() and int(found.partition(".")[0]) >= 7:
        yield Row("ok", "pytest", found)
    else:
        fix = f"{python.path} -m pip install -U pytest"
        yield Row("problem", "pytest", f"pytest 7 or later is needed. Run `{fix}`.")

    if not settings.ruff:
        yield Row("note", "ruff", "Off. Set `ruff = true` to use it.")
    elif ruff.is_configured(await project.snapshot()):
        yield Row("ok", "ruff", f"{ruff.program(python)}, with the project's settings")
    else:
        yield Row("ok", "ruff", f"{ruff.program(python)}, for real errors only")


def _confinement(settings: Settings) -> Row:
    if not settings.confine:
        return Row("note", "confinement", "Off. Set `confine = true` in your config file.")
    system = confinement()
    return Row("ok" if system.available else "note", "confinement", system.detail)


def _executors(settings: Settings) -> Iterator[Row]:
    yield Row("ok", "executor", "builtin")
    if settings.base_url or has_credentials(os.environ):
        yield Row("ok", "executor", f"claude: {', '.join(settings.models)} (the key is not tried)")
    else:
        yield Row("note", "executor", "claude has no key. Set ANTHROPIC_API_KEY to use it.")
    for name, each in (PRESETS | settings.executors).items():
        if path := shutil.which(each.command[0]):
            yield Row("ok", "executor", f"{name}: {path}")
        else:
            used = name in (settings.executor, *settings.ladder)
            advice = f"{name} is not installed. Put {each.command[0]} on PATH to use it."
            yield Row("problem" if used else "note", "executor", advice)
