"""How a debugger is to start some tests: on the user's own files, so that breakpoints hold."""

import itertools
import os
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from greenloop.core.errors import GreenloopError
from greenloop.runner.ids import file_of
from greenloop.runner.launch import framework_in, read_env_setting
from greenloop.runner.subprojects import owner
from greenloop.session.project import Project
from greenloop.workspace.tool_config import pytest_option

_TAKE_A_PATH = (
    "-c",
    "-k",
    "-m",
    "-p",
    "--config-file",
    "--rootdir",
    "--ignore",
    "--deselect",
    "--cov",
)


class Debugging(NamedTuple):
    python: str
    cwd: str
    module: str
    args: list[str]
    env: dict[str, str]


async def how_to_debug(project: Project, tests: Sequence[str]) -> Debugging:
    settings, root = project.settings(), project.root
    for test in tests:
        if not (root / file_of(test)).exists():
            raise GreenloopError(f"{test} is not in the workspace. Name a file or a test.")
    setup = await project.setup(settings, snapshot := await project.snapshot())
    folder = owner([each for each, _ in setup.interpreter.subprojects], next(iter(tests), ""))
    framework = framework_in(folder, setup, snapshot)
    cwd, options = root / framework.folder, list(framework.arguments)
    if tests:  # A path among the arguments would add its own tests to these.
        options = [
            each
            for before, each in itertools.pairwise(["", *options])
            if before in _TAKE_A_PATH or not os.path.exists(cwd / file_of(each))
        ]
    module, args = "pytest", [*options, *(f"{root}{os.sep}{test}" for test in tests)]
    env = {**read_env_setting(setup), **settings.env}
    added = pytest_option(snapshot, framework.folder, "addopts"), env.get("PYTEST_ADDOPTS", "")
    if "--cov" in " ".join([*options, *added]):
        args.append("--no-cov")  # Coverage would take the debugger's place as the tracer.
    if framework.name != "pytest":  # These take no paths, but can choose by the end of a name.
        module, args = "unittest", list(framework.arguments)
        if framework.name == "django":
            module, args = "manage", ["test", *args]
        args += (word for test in tests for word in ("-k", _pattern_for(test)))
    return Debugging(str(setup.interpreter.of(folder).path), str(cwd), module, args, env)


def _pattern_for(test: str) -> str:
    path, *inner = test.split("::")
    name = ".".join([PurePosixPath(path).stem, *inner])
    return f"*{name}" if len(inner) > 1 else f"*{name}.*"
