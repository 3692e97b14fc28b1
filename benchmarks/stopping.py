"""How soon every process has ended after a cancel, against Ctrl-C in plain pytest.

python benchmarks/stopping.py [--rounds N]
"""

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from wire import PATIENCE, Wire

MOST_SECONDS = 2
WAYS = ("a cancel", "a closed pipe", "SIGTERM", "SIGKILL")
# It says that it has begun by starting a program, since a confined test can write nowhere else.
STUCK = "import subprocess\n\ndef test_stuck():\n    subprocess.run(['sleep', '300'])\n"


def wait_until(condition: Callable[[], bool]) -> float:
    start = time.perf_counter()
    while not condition():
        if time.perf_counter() - start > PATIENCE:
            raise SystemExit("A process never started, or never ended.")
        time.sleep(0.005)
    return time.perf_counter() - start


def command_of(process: psutil.Process) -> list[str]:
    """Empty once it has ended."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


def once_stuck(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    wait_until(lambda: ["sleep", "300"] in map(command_of, parent.children(recursive=True)))
    return [parent, *parent.children(recursive=True)]


def until_ended(processes: list[psutil.Process]) -> float:
    return wait_until(lambda: not any(map(command_of, processes)))


def of_pytest(root: Path) -> float:
    command = [sys.executable, "-m", "pytest"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, process_group=0) as pytest:
        doomed = once_stuck(pytest.pid)
        os.killpg(pytest.pid, signal.SIGINT)
        return until_ended(doomed)


def of_the_server(root: Path, env: dict[str, str], way: str) -> float:
    with Wire([sys.executable, "-m", "greenloop", "serve"], env) as wire:
        wire.initialize(root, settings={"python": sys.executable})
        wire.notify("initialized", {})
        wire.command("fix")
        server, *doomed = once_stuck(wire.process.pid)
        if way == "a cancel":
            doomed = [each for each in doomed if "reaper.py" not in str(command_of(each))]
            wire.notify("workspace/executeCommand", {"command": "greenloop.cancel"}, id=0)
            return until_ended(doomed)
        if way == "a closed pipe":
            assert wire.process.stdin
            wire.process.stdin.close()
        else:
            server.send_signal(signal.Signals[way])
        return until_ended([server, *doomed])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Those of our own tests would slow both.
    peer: list[float] = []
    ours: dict[str, list[float]] = {way: [] for way in WAYS}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project").resolve()
        root.mkdir()
        (root / "test_stuck.py").write_text(STUCK, "utf-8")
        env = {**os.environ, "GREENLOOP_HOME": str(Path(scratch, "home"))}
        for _ in range(rounds):
            peer.append(of_pytest(root))
            for way in WAYS:
                ours[way].append(of_the_server(root, env, way))
    print(f"Ctrl-C in plain pytest: median {statistics.median(peer):.2f} s")
    for way, times in ours.items():
        median = statistics.median(times)
        ratio = median / statistics.median(peer)
        print(f"{way}: median {median:.2f} s ({ratio:.1f}x), slowest {max(times):.2f} s")
    return int(max(map(max, ours.values())) > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
