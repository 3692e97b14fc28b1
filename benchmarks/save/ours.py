"""Times greenloop through each of its front doors, at the pace at which people and agents work."""

import asyncio
import contextlib
import json
import os
import random
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from mcp import StdioServerParameters
from mcp.client.client import Client

from save.edits import Edit
from save.slips import Slip
from save.subjects import Copy
from support.editor import Editor, open_editor
from support.projects import GREENLOOP

_LONG = 7200
_TYPING_SECONDS = 1  # From the last keystroke to the save.
_TURN_SECONDS = 2  # A model takes at least so long to write its next edit.


@contextlib.asynccontextmanager
async def serving(
    root: Path, python: Path, home: Path, **settings: object
) -> AsyncIterator[Editor]:
    """A server with its default settings, which has checked the project and is warm."""
    os.environ["GREENLOOP_HOME"] = str(home)
    editor = await open_editor(root, settings={"python": str(python), **settings})
    try:
        await editor.command("check")
        (verdict, *_) = await editor.until(lambda: editor.heard["verdict"], _LONG)
        assert verdict["outcome"] != "error", verdict["summary"]
        await editor.warm()
        yield editor
    finally:
        await editor.quit()


def command(copy: Copy, *arguments: str, stdin: str = "") -> tuple[float, str]:
    """The seconds, and what it has printed."""
    given = {"pytest_args": copy.subject.arguments, "python": str(copy.python)}
    given["allow_database"] = copy.subject.has_a_database  # That is its one question.
    settings = "\n".join(f"{name} = {json.dumps(value)}" for name, value in given.items())
    copy.home.mkdir(exist_ok=True)
    if not (file := copy.home / "config.toml").exists() or file.read_text() != settings:
        file.write_text(settings)  # A server would take a new file as a reason to start again.
    env, began = {**os.environ, "GREENLOOP_HOME": str(copy.home)}, time.perf_counter()
    done = subprocess.run(
        [*GREENLOOP, *arguments],
        cwd=copy.root,
        input=stdin,
        text=True,
        capture_output=True,
        env=env,
    )
    assert done.returncode < 2, done
    return time.perf_counter() - began, done.stdout


def failing(verdict: dict) -> set[str]:
    return {each["id"] for each in verdict["findings"] if each["source"] == "pytest"}


async def type_in(editor: Editor, path: str, text: str) -> None:
    if editor.uri(path) not in editor.buffers:
        editor.open(path)
    editor.type(path, editor.text(path), text)
    await editor.actions(path, 0)


async def verdict_of_a_save(editor: Editor, path: str, text: str) -> tuple[float, dict]:
    await type_in(editor, path, text)
    since, began = len(editor.heard["verdict"]), time.perf_counter()
    editor.save(path)
    verdict = await editor.next_check(since, _LONG)
    return time.perf_counter() - began, verdict


def _marks(editor: Editor) -> set[tuple[str, str]]:
    return {
        (uri, diagnostic.message)
        for uri, each in editor.diagnostics.items()
        for diagnostic in each
        if diagnostic.code == "pytest"
    }


async def in_the_editor(
    copy: Copy,
    edits: Sequence[Slip | Edit],
    pauses: Sequence[float],
    rng: random.Random,
    **settings: object,
) -> list[dict]:
    """Each edit is saved some seconds after the last verdict, whatever the server is doing then."""
    rows = []
    async with serving(copy.root, copy.python, copy.home, **settings) as editor:
        for edit in edits:
            text = (copy.root / edit.path).read_bytes().decode()
            if editor.uri(edit.path) not in editor.buffers:
                editor.open(edit.path)
            await asyncio.sleep(max(rng.uniform(*pauses) - _TYPING_SECONDS, 0))
            await type_in(editor, edit.path, edit.apply(text))
            await asyncio.sleep(min(_TYPING_SECONDS, pauses[0]))
            rows.append(await _time_a_save(editor, edit))
            await asyncio.sleep(min(pauses))
            await verdict_of_a_save(editor, edit.path, text)
            editor.close(edit.path)
    return rows


async def _time_a_save(editor: Editor, edit: Slip | Edit) -> dict:
    before, since, began = _marks(editor), len(editor.heard["verdict"]), time.perf_counter()
    editor.save(edit.path)
    await editor.until(lambda: _marks(editor) - before or editor.new_checks(since), _LONG)
    first = time.perf_counter() - began
    verdict = await editor.next_check(since, _LONG)
    row = {"verdict": time.perf_counter() - began, "ran": verdict["tests_run"]}
    row["caught"] = bool(_marks(editor) - before)
    if isinstance(edit, Slip) and not row["caught"]:  # It is for the rest of the check to find.

        def is_over() -> bool:
            heard = editor.heard["verdict"][since:]
            return bool(_marks(editor) - before) or any(each.get("settled") for each in heard)

        await editor.until(is_over, _LONG)
        first, row["caught later"] = time.perf_counter() - began, bool(_marks(editor) - before)
    return row | {"first failure": first}


@contextlib.contextmanager
def written(copy: Copy, edit: Slip | Edit):
    file = copy.root / edit.path
    text = file.read_bytes()
    file.write_bytes(edit.apply(text.decode()).encode())
    try:
        yield
    finally:
        file.write_bytes(text)


async def through_mcp(copy: Copy, slips: Sequence[Slip]) -> list[float]:
    program, *arguments = *GREENLOOP, "mcp", "-C", str(copy.root)
    env, times = {**os.environ, "GREENLOOP_HOME": str(copy.home)}, []
    async with Client(StdioServerParameters(command=program, args=arguments, env=env)) as client:
        await client.call_tool("check")
        await asyncio.sleep(_TURN_SECONDS)
        for slip in slips:
            await asyncio.sleep(_TURN_SECONDS)
            with written(copy, slip):
                began = time.perf_counter()
                await client.call_tool("check", {"exitfirst": True})
                times.append(time.perf_counter() - began)
            await client.call_tool("check")
    return times


def in_a_terminal(copy: Copy, slips: Sequence[Slip]) -> list[float]:
    times = []
    for slip in slips:
        command(copy, "check", "--quick")
        with written(copy, slip):
            times.append(command(copy, "check", "--quick")[0])
    return times
