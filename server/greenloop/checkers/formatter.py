"""Runs the project's formatter, ruff or black, on the lines that an edit changed."""

import asyncio
import posixpath
import re
from collections.abc import Sequence

from greenloop.checkers import ruff
from greenloop.checkers.invocations import invocations
from greenloop.checkers.scripts import HOOKS_FILE
from greenloop.checkers.versions import find_copy
from greenloop.core.edits import Edit
from greenloop.runner.launch import Launch
from greenloop.workspace import process
from greenloop.workspace.diffs import hunks, keep_line_ends
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import PYTHON_SUFFIXES, decode, source_of, split_lines, with_line_end
from greenloop.workspace.tool_config import config_in, tool_table

_MOST_RANGES = 50


async def formatted(launch: Launch, before: Snapshot, edit: Edit) -> Edit:
    """The sandbox must hold the formatter's settings. If it objects, the edit stays as it is."""
    if edit.content is None or not edit.path.endswith(PYTHON_SUFFIXES):
        return edit
    saved = decode(edit.content, edit.path)
    old, new = source_of(before.read(edit.path)), with_line_end(saved.text)
    changed = hunks(split_lines(old), split_lines(new))
    ranges = [(h.new_start + 1, h.new_end) for h in changed if h.new_end > h.new_start]
    is_utf8 = saved.encoding.startswith("utf-8") and not saved.has_raw_bytes
    if not ranges or len(ranges) > _MOST_RANGES or not is_utf8:
        return edit
    name, is_named = _formatter(before, edit.path)
    found = await asyncio.to_thread(_command, launch, before, name, edit.path) if name else None
    if found is None:
        return edit
    command, is_projects = found
    # A file that it would leave alone shows that it is in use, and that this version agrees.
    is_in_doubt = not is_named or (old and not is_projects)
    if is_in_doubt and not (old and await _run(launch, command, edit.path, old) == old):
        return edit
    if name == "black":
        passes = [[f"--line-ranges={first}-{last}" for first, last in ranges]]
    else:  # Ruff takes one range at a time.
        passes = [[f"--range={first}-{last + 1}"] for first, last in reversed(ranges)]
    text = new
    for options in passes:
        text = await _run(launch, [*command, *options], edit.path, text) or text
    if text == new:
        return edit
    content = saved.encode(keep_line_ends(saved.text, text), edit.path)
    return edit.model_copy(update={"content": content})


def _formatter(snapshot: Snapshot, path: str) -> tuple[str, bool]:
    """The likely one, and whether the project names it. Ruff's needs no settings of its own."""
    hooked = re.findall(r"id:\s*['\"]?(ruff-format|black)\b", snapshot.text(HOOKS_FILE))
    has_ruff, folder = False, path
    while folder:
        folder = posixpath.dirname(folder)
        config = config_in(snapshot, folder, "ruff")
        if config and tool_table(snapshot, config, "ruff", "format") is not None:
            return "ruff", True
        if config_in(snapshot, folder, "black") and "ruff-format" not in hooked:
            return "black", True
        has_ruff |= config is not None
    if hooked:
        return "black" if hooked[0] == "black" else "ruff", True
    return "ruff" if has_ruff or ruff.inherited(snapshot) else "", False


def _command(
    launch: Launch, snapshot: Snapshot, name: str, path: str
) -> tuple[list[str], bool] | None:
    """With whether it is of the project's version. None if the project would not format this."""
    runs = [e for e in invocations(snapshot, name.replace("ruff", "ruff format")) if not e.folder]
    if runs and not any(each.covers(path) for each in runs):
        return None
    options = runs[0].options if runs else ()
    copy = find_copy(name, launch.interpreter, snapshot)
    if name == "ruff":
        command = [copy.program, "format", "--no-cache", "--force-exclude"]
        command += ruff.inherited(snapshot)
    else:
        command = [*launch.wrapper, copy.program, "--quiet"]  # Its Python sees the sandbox.
    return ([*command, *options], copy.is_projects) if copy.program else None


async def _run(launch: Launch, command: Sequence[str], path: str, text: str) -> str | None:
    command = [*command, f"--stdin-filename={path}", "-"]
    done = await process.run(command, launch.sandbox, launch.env, text.encode(), timeout=30)
    return with_line_end(done.out.decode("utf-8", "replace")) if done.status == 0 else None
