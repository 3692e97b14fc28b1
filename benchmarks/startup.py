"""How soon the server answers `initialize`, against a bare pygls server, and its memory at rest.

python benchmarks/startup.py [--rounds N]
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from wire import Wire

MOST_RATIO, MOST_MEGABYTES = 1.5, 120
EXAMPLE = Path(__file__).parent.parent / "examples" / "bookshop"
OURS = [sys.executable, "-m", "greenloop", "serve"]
BARE = [
    sys.executable,
    "-c",
    "from pygls.lsp.server import LanguageServer; LanguageServer('bare', '1').start_io()",
]


def seconds_to_answer(command: list[str], root: Path, env: dict[str, str]) -> float:
    start = time.perf_counter()
    with Wire(command, env) as wire:
        wire.initialize(root)
        return time.perf_counter() - start


def megabytes(processes: list[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in processes) / 1e6


def memory_at_rest(root: Path, env: dict[str, str]) -> tuple[float, float, float]:
    """The server with a folder open; the server after a check; and that check's warm processes."""
    with Wire(OURS, env) as wire:
        wire.initialize(root, settings={"python": sys.executable})
        wire.notify("initialized", {})
        wire.until(lambda: wire.status)
        server = psutil.Process(wire.process.pid)
        opened = megabytes([server])
        wire.command("check")
        wire.until(lambda: wire.status["warm"])
        return opened, megabytes([server]), megabytes(server.children(recursive=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(EXAMPLE, Path(scratch, "bookshop"))
        env = {**os.environ, "GREENLOOP_HOME": str(Path(scratch, "home"))}
        # The two take turns, so that a busy moment hits both. The first round warms the caches.
        pairs = [[seconds_to_answer(c, root, env) for c in (BARE, OURS)] for _ in range(rounds + 1)]
        opened, checked, workers = memory_at_rest(root, env)
    bare, ours = (statistics.median(side) for side in zip(*pairs[1:], strict=True))
    print(f"initialize, median of {rounds}: {ours * 1000:.0f} ms; bare pygls {bare * 1000:.0f} ms")
    print(f"ratio: {ours / bare:.2f} (at most {MOST_RATIO})")
    print(
        f"resident: {opened:.0f} MB idle, {checked:.0f} MB after a check (under {MOST_MEGABYTES})"
    )
    print(f"its warm test processes, in the project's interpreter: {workers:.0f} MB more")
    return int(ours / bare > MOST_RATIO or max(opened, checked) >= MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
