"""Runs the project's formatter, ruff or black, on the lines that an edit changed."""

import posixpath
import re
from collections.abc import Sequence

from greenloop.checkers import ruff
from greenloop.core.edits import Edit
from greenloop.runner.launch import Launch
from greenloop.workspace import process
from greenloop.workspace.diffs import hunks, keep_line_ends
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, source_of, split_lines, with_line_end
from greenloop.workspace.tool_config import config_in, read_table

_MOST_RANGES = 50


async def formatted(launch: Launch, before: Snapshot, edit: Edit) -> Edit:
    """The sandbox must hold the formatter's settings. If it objects, the edit stays as it is."""
    if edit.content is None or not edit.path.endswith((".py", ".pyi")):
        return edit
    saved = decode(edit.content, edit.path)
    old, new = source_of(before.read(edit.path)), with_line_end(saved.text)
    changed = hunks(split_lines(old), split_lines(new))
    ranges = [(h.new_start + 1, h.new_end) for h in changed if h.new_end > h.new_start]
    is_utf8 = saved.encoding.startswith("utf-8") and not saved.has_raw_bytes
    if not ranges or len(ranges) > _MOST_RANGES or not is_utf8:
        return edit
    name = await _formatter(launch, before, edit.path, old)
    text = new
    if name == "black":
        options = [f"--line-ranges={first}-{last}" for first, last in ranges]
        text = await _run(launch, before, name, edit.path, options, text) or text
    elif name == "ruff":
        for first, last in reversed(ranges):  # it takes one range at a time
            options = [f"--range={first}-{last + 1}"]
            text = await _run(launch, before, name, edit.path, options, text) or text
    if text == new:
        return edit
    content = saved.encode(keep_line_ends(saved.text, text), edit.path)
    return edit.model_copy(update={"content": content})


async def _formatter(launch: Launch, snapshot: Snapshot, path: str, old: str) -> str | None:
    hooks = snapshot.text(".pre-commit-config.yaml")
    hooked = re.findall(r"id:\s*['\"]?(ruff-format|black)\b", hooks)
    has_ruff, folder = False, path
    while folder:
        folder = posixpath.dirname(folder)
        config = config_in(snapshot, folder, "ruff")
        if config:
            above = ("tool", "ruff") if config.endswith("pyproject.toml") else ()
            if read_table(snapshot.read(config), config, *above, "format") is not None:
                return "ruff"
        if config_in(snapshot, folder, "black") and "ruff-format" not in hooked:
            return "black"
        has_ruff |= config is not None
    if hooked:
        return "black" if hooked[0] == "black" else "ruff"
    # Ruff's formatter needs no settings: a file that it would leave alone shows that it is in use.
    has_ruff = has_ruff or bool(ruff.inherited(snapshot))
    in_use = has_ruff and old and await _run(launch, snapshot, "ruff", path, [], old) == old
    return "ruff" if in_use else None


async def _run(
    launch: Launch, snapshot: Snapshot, name: str, path: str, options: Sequence[str], text: str
) -> str | None:
    python = launch.interpreter
    if name == "ruff":
        command = [ruff.program(python), "format", "--no-cache", "--force-exclude"]
        command += ruff.inherited(snapshot)
    elif black := python.find("black"):
        command = [*launch.wrapper, black, "--quiet"]  # a Python, with the sandbox on its path
    else:
        return None
    command += [*options, f"--stdin-filename={path}", "-"]
    done = await process.run(command, launch.sandbox, launch.env, text.encode(), timeout=30)
    return with_line_end(done.out.decode("utf-8", "replace")) if done.status == 0 else None
