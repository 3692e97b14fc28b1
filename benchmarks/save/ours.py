"""Times greenloop through a real LSP client, from the save to the diagnostic or the verdict."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from save.peers import CAP
from save.slips import Slip
from save.subjects import Copy
from support.editor import Editor, open_editor
from support.projects import GREENLOOP

_LONG = 7200


@contextlib.asynccontextmanager
async def serving(
    root: Path, python: Path, home: Path, program: Sequence[str] = GREENLOOP, **settings: object
) -> AsyncIterator[Editor]:
    """A server that has checked the project and is warm."""
    os.environ["GREENLOOP_HOME"] = str(home)
    editor = await open_editor(root, settings={"python": str(python), **settings}, program=program)
    try:
        await editor.command("check")
        (verdict, *_) = await editor.until(lambda: editor.heard["verdict"], _LONG)
        assert verdict["outcome"] != "error", verdict["summary"]
        await editor.warm()
        await asyncio.sleep(0.3)
        yield editor
    finally:
        await editor.quit()


def record(copy: Copy, program: Sequence[str] = GREENLOOP) -> float:
    """`greenloop check --quick` from the command line: the first run, if its home is empty."""
    settings = f"pytest_args = {json.dumps(copy.subject.arguments)}"
    copy.home.mkdir(exist_ok=True)
    (copy.home / "config.toml").write_text(settings)
    command = [*program, "check", "--json", "-C", copy.root, "--python", copy.python]
    if "--quick" in subprocess.check_output([*program, "check", "--help"], text=True):
        command.append("--quick")  # A release without the flag, as a peer, is quick by default.
    began = time.perf_counter()
    done = subprocess.run(
        command, capture_output=True, env={**os.environ, "GREENLOOP_HOME": str(copy.home)}
    )
    assert done.returncode < 2, done
    return time.perf_counter() - began


def _recorded(copy: Copy) -> Path:
    return copy.root.with_name("maps")


def _maps(copy: Copy) -> list[Path]:
    """The first release, which `--against` can name, calls these files ledgers."""
    return [*copy.home.glob("cache/*/results-*.json"), *copy.home.glob("cache/*/ledger-*.json")]


def get_ready(copy: Copy, program: Sequence[str] = GREENLOOP) -> None:
    """Records the map, or brings an earlier run's up to date, as is done for testmon's database."""
    restore(copy)
    record(copy, program)
    shutil.rmtree(_recorded(copy), ignore_errors=True)
    for file in _maps(copy):
        kept = _recorded(copy) / file.relative_to(copy.home)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, kept)


def restore(copy: Copy) -> None:
    if _recorded(copy).exists():
        for newer in _maps(copy):
            newer.unlink()
        shutil.copytree(_recorded(copy), copy.home, dirs_exist_ok=True)


def failing(verdict: dict) -> set[str]:
    return {each["id"] for each in verdict["findings"] if each["source"] == "pytest"}


async def type_in(editor: Editor, path: str, text: str) -> None:
    """A person opens a file, and types, some time before they save it."""
    if editor.uri(path) not in editor.buffers:
        editor.open(path)
        await editor.actions(path, 0)
        await asyncio.sleep(0.5)
    editor.type(path, editor.text(path), text)
    await editor.actions(path, 0)


async def verdict_of_a_save(
    editor: Editor, path: str, text: str, typing_seconds: float = 0
) -> tuple[float, dict]:
    await type_in(editor, path, text)
    await asyncio.sleep(typing_seconds)
    since, began = len(editor.heard["verdict"]), time.perf_counter()
    editor.save(path)
    verdict = await editor.next_check(since, _LONG)
    return time.perf_counter() - began, verdict


def _marks(editor: Editor) -> set[tuple[str, str]]:
    return {
        (uri, d.message)
        for uri, each in editor.diagnostics.items()
        for d in each
        if d.code == "pytest"
    }


async def first_failure(editor: Editor, slip: Slip) -> float | None:
    """None if no new failure is published within the peers' cap."""
    text = (editor.root / slip.path).read_bytes().decode()
    await type_in(editor, slip.path, slip.apply(text))
    before, since, began = _marks(editor), len(editor.heard["verdict"]), time.perf_counter()
    editor.save(slip.path)
    with contextlib.suppress(AssertionError):
        await editor.until(lambda: _marks(editor) - before or editor.new_checks(since), CAP)
    seconds = time.perf_counter() - began
    return seconds if _marks(editor) - before else None


async def complete_verdict(editor: Editor, slip: Slip) -> tuple[float, int]:
    """The seconds, and the number of tests that ran."""
    text = (editor.root / slip.path).read_bytes().decode()
    seconds, verdict = await verdict_of_a_save(editor, slip.path, slip.apply(text))
    return seconds, verdict["tests_run"]


async def take_back(editor: Editor, path: str, text: str, pause: float | None = None) -> bool:
    """Saves the text that was there. False if its check is slow, and so was left unfinished.

    Then it waits until the server is warm, or else for the pause.
    """
    await type_in(editor, path, text)
    since = len(editor.heard["verdict"])
    editor.save(path)
    try:
        await editor.next_check(since, CAP)
    except AssertionError:
        return False
    if pause is None:
        await editor.warm()
    await asyncio.sleep(pause or 0.3)
    return True


async def time_saves(
    copy: Copy,
    saves: Sequence[tuple[str, Slip]],
    program: Sequence[str] = GREENLOOP,
    fork: bool = True,
    pause: float | None = None,
) -> list[float | None]:
    """Each slip meets a server with no tests left over: if need be, a new one on the old map."""
    timed: list[float | None] = []
    settings = {"fork": fork, "pytestArgs": copy.subject.arguments}
    while len(timed) < len(saves):
        restore(copy)
        async with serving(copy.root, copy.python, copy.home, program, **settings) as editor:
            for kind, slip in saves[len(timed) :]:
                text = (copy.root / slip.path).read_bytes().decode()
                if kind == "harmless":
                    seconds, _ = await complete_verdict(editor, slip)
                    timed.append(seconds)
                else:
                    timed.append(await first_failure(editor, slip))
                if not await take_back(editor, slip.path, text, pause):
                    break
    return timed
