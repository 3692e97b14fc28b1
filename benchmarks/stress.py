"""Random edits, saves, fixes, cancels, applies and kills against a live server.

    python benchmarks/stress.py [--steps 1000] [--seed 1]

It stops at the first byte of the user's that is lost, diagnostic that is stale, or process that
outlives its server.
"""

import argparse
import asyncio
import contextlib
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.exceptions import JsonRpcException

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.editor import open_editor
from support.projects import BAD, GOOD, TESTS

SOURCE, TEST = "ages.py", "test_ages.py"
WEIGHTS = {
    "type": 560,
    "flip": 80,
    "save": 250,
    "fix": 25,
    "cancel": 30,
    "apply": 25,
    "settle": 15,
    "fix_and_apply": 8,
    "kill": 7,
}
GRACE = 10  # seconds for a dead server's children, on a machine that may be busy


class User:
    def __init__(self, root: Path, seed: int) -> None:
        self.root, self.random = root, random.Random(seed)
        self.saved = {SOURCE: GOOD, TEST: TESTS}
        self.typed = dict(self.saved)  # what the buffers must hold, but for a fix
        self.pending: set[asyncio.Task[object]] = set()
        self.tally: Counter[str] = Counter()
        for name, text in self.saved.items():
            (root / name).write_bytes(text.encode())

    async def start(self) -> None:
        """As an editor does after a crash: the unsaved text comes back."""
        self.editor = await open_editor(self.root)
        for name, text in self.typed.items():
            self.editor.open(name)
            if text != self.saved[name]:
                self.editor.type(name, self.saved[name], text)

    def nothing_is_lost(self) -> None:
        for name, typed in self.typed.items():
            text = self.editor.text(name)
            assert text in (typed, typed.replace("age > 18", "age >= 18")), (text, typed)
            self.tally["fixes that arrived"] += text != typed
            self.typed[name] = text
            assert (self.root / name).read_bytes() == self.saved[name].encode(), name

    def replace(self, name: str, start: int, end: int, new: str) -> None:
        self.nothing_is_lost()
        text = self.typed[name]
        where = types.Range(*(self.editor.position(text, offset) for offset in (start, end)))
        self.editor._splice(name, where, new)
        self.typed[name] = text[:start] + new + text[end:]

    async def type(self) -> None:
        self.nothing_is_lost()
        name = self.random.choice([SOURCE, TEST])
        at = self.random.choice([0, *(n + 1 for n, c in enumerate(self.typed[name]) if c == "\n")])
        self.replace(name, at, at, f"# {self.random.choice('aé漢😀')} {self.tally['type']}\n")

    async def flip(self) -> None:
        self.nothing_is_lost()
        at = self.typed[SOURCE].index("age >") + 5
        self.replace(SOURCE, at, at + (not self.broken), "=" * self.broken)

    @property
    def broken(self) -> bool:
        return BAD.splitlines()[1] in self.typed[SOURCE]

    async def save(self, name: str | None = None) -> None:
        self.nothing_is_lost()
        name = name or self.random.choice([SOURCE, TEST])
        self.editor.save(name)
        self.saved[name] = self.typed[name]

    async def ask(self, command: str, **given: str) -> object:
        try:
            return await self.editor.command(command, **given)
        except JsonRpcException as refusal:
            assert "Traceback" not in str(refusal), refusal
            self.tally[f"{command} refused"] += 1
            return None

    async def fix(self) -> None:
        await self.ask("fix")

    async def cancel(self) -> None:
        await self.ask("cancel")

    async def apply(self, **given: str) -> None:
        self.pending.add(asyncio.create_task(self.ask("apply", **given)))

    async def drain(self) -> None:
        await asyncio.wait_for(asyncio.gather(*self.pending), 300)
        self.pending.clear()

    async def fix_and_apply(self) -> None:
        """With typing while it runs, and while it is proven again."""
        await self.cancel()
        await self.drain()
        self.nothing_is_lost()
        if not self.broken:
            await self.flip()
        run_id = await self.ask("fix")
        await self.type()
        await self.editor.until(
            lambda: any(v["run_id"] == run_id for v in self.editor.heard["verdict"]), 300
        )
        await self.type()
        await self.apply(run_id=run_id)
        await asyncio.sleep(self.random.random())
        await self.type()
        await self.drain()

    async def settle(self) -> None:
        """Once the saves have been checked, the diagnostics must be those of the present text."""
        await self.cancel()
        await self.drain()
        await self.save(TEST)
        await self.save(SOURCE)
        line = self.typed[TEST].split("\n").index("    assert is_adult(18)")
        wanted = {SOURCE: [], TEST: [line] * self.broken}

        def shown() -> dict[str, list[int]]:
            return {n: [mark.range.start.line for mark in self.editor.marks(n)] for n in wanted}

        await self.editor.until(lambda: shown() == wanted, 120)
        await self.editor.finish("check")
        assert shown() == wanted, (shown(), wanted)

    async def kill(self) -> None:
        server = psutil.Process(self.editor.process.pid)
        family = server.children(recursive=True)
        server.kill()
        for task in self.pending:
            task.cancel()
        await asyncio.gather(*self.pending, return_exceptions=True)
        self.pending.clear()
        await self.editor.process.wait()
        await self.editor.quit()
        await nothing_is_left(family)
        self.nothing_is_lost()
        await self.start()


def marked() -> list[psutil.Process]:
    """The processes that inherited this run's home from one of its servers."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("GREENLOOP_HOME") == os.environ["GREENLOOP_HOME"]:
                found.append(process)
    return found


async def nothing_is_left(family: list[psutil.Process]) -> None:
    _, alive = await asyncio.to_thread(psutil.wait_procs, {*family, *marked()}, GRACE)
    strays = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert not strays, [process.cmdline() for process in strays]


async def stress(root: Path, steps: int, seed: int) -> Counter[str]:
    user = User(root, seed)
    await user.start()
    try:
        moves = user.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=steps)
        for number, move in enumerate([*moves, "settle"], 1):
            user.tally[move] += 1
            await getattr(user, move)()
            await asyncio.sleep(user.random.choice([0, 0, 0.01, 0.1]))
            user.nothing_is_lost()
            if number % 100 == 0:
                print(f"{number} steps", flush=True)
    finally:
        await user.editor.quit()
    await nothing_is_left([])
    assert sorted(path.name for path in root.iterdir()) == [SOURCE, TEST]
    return user.tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "project").resolve()).mkdir()
        for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
            del os.environ[name]
        os.environ.update(
            GREENLOOP_HOME=str(root.with_name("home")),
            VIRTUAL_ENV=sys.prefix,
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        )
        tally = asyncio.run(stress(root, options.steps, options.seed))
    print(f"No lost byte, stale diagnostic or stray process: {dict(sorted(tally.items()))}")


if __name__ == "__main__":
    main()
