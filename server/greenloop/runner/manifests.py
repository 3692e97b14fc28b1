"""Declares a package as the project would: with its own tool, or else in its own list."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name

from greenloop.core.edits import Edit
from greenloop.runner.dependencies import declared_in
from greenloop.runner.packages import requirement_of, run_tool
from greenloop.runner.subprojects import owner
from greenloop.runner.workshop import Workshop
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, with_line_end
from greenloop.workspace.tool_config import read_table

# By the lock file: how to add, how to only lock, and the options for a test's package and a folder.
_TOOLS = {
    "uv.lock": ("uv add --no-sync", "uv lock", "--dev", "--project"),
    "poetry.lock": ("poetry add --lock", "poetry lock", "--group=dev", "--directory"),
    "pdm.lock": ("pdm add --no-sync", "pdm lock --update-reuse", "--dev", "--project"),
}
_LISTS = ("requirements.in", "requirements.txt", "requirements/base.txt")
_FOR_TESTS = ("requirements-dev.txt", "requirements-test.txt", "requirements/dev.txt")


def is_manifest(path: str) -> bool:
    names = "pyproject.toml", *_TOOLS, *_LISTS, *_FOR_TESTS
    return any(f"/{path}".endswith(f"/{name}") for name in names)


async def declare(
    workshop: Workshop, edits: Sequence[Edit], requirements: Sequence[str], is_for_tests: bool
) -> list[Edit]:
    """What has to change besides these edits. A project that lists no packages gets nothing."""
    await workshop.hold(edits)
    files, python = workshop.files, workshop.setup.interpreter
    homes = (owner(dict(python.subprojects), each.path) for each in edits)
    folder = next(filter(None, homes), "")
    declared = declared_in(files, python, folder)
    names = {canonicalize_name(requirement_of(each).name): each for each in requirements}
    new = [each for name, each in names.items() if name not in declared]
    for lock, (add, relock, for_tests, in_folder) in _TOOLS.items():
        if text := files.text(posixpath.join(folder, lock)) or files.text(lock):
            where = [f"{in_folder}={folder}"] if folder else []
            if new:
                group = [for_tests] if is_for_tests else []
                await run_tool(workshop, [*add.split(), *where, *group, *new])
            elif not all(re.search(f'^name = "{name}"', text, re.MULTILINE) for name in names):
                await run_tool(workshop, [*relock.split(), *where])
            return [each for each in await workshop.collect() if is_manifest(each.path)]
    return _listed(files, folder, new, is_for_tests) if new else []


def _listed(files: Snapshot, folder: str, new: Sequence[str], is_for_tests: bool) -> list[Edit]:
    for name in (*(_FOR_TESTS if is_for_tests else ()), "pyproject.toml", *_LISTS):
        path = posixpath.join(folder, name)
        if (data := files.read(path)) is None:
            continue
        saved = decode(data, path)
        text = with_line_end(saved.text)
        if name != "pyproject.toml":
            text = "".join(f"{line}\n" for line in (*text.splitlines(), *new))
        elif (project := read_table(data, path, "project")) and _may_list(project):
            document = tomlkit.parse(text)
            document.setdefault("project", {}).setdefault("dependencies", []).extend(new)
            text = tomlkit.dumps(document)
        else:
            continue
        return [Edit(path=path, content=saved.encode(keep_line_ends(saved.text, text), path))]
    return []


def _may_list(project: Mapping[str, Any]) -> bool:
    return "dependencies" not in project.get("dynamic", ())
