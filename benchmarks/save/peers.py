"""Times plain pytest and pytest-testmon, from the write to the first failure."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from save.slips import Slip
from save.subjects import Copy

CAP = 8.0
TESTMON = ("--testmon", "--testmon-forceselect")


def pytest(copy: Copy, *arguments: str, cap: float = CAP) -> tuple[float, bool | None]:
    """Seconds until it shows a failure or ends, and whether it failed; None if it was cut off.

    The clock stops at the first `F`, so a peer is not charged for its report or its exit.
    """
    command = [copy.python, "-u", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    began, printed = time.perf_counter(), b""
    with subprocess.Popen(
        [*command, *copy.subject.arguments],
        cwd=copy.root,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        try:
            while select.select([child.stdout], [], [], max(began + cap - time.perf_counter(), 0))[
                0
            ]:
                chunk = os.read(child.stdout.fileno(), 1 << 16)
                if not chunk:
                    return time.perf_counter() - began, child.wait() not in (0, 5)
                printed += chunk
                marks = printed.rpartition(b"\n")[2].split(b" ")[0]
                if "-x" in arguments and not marks.strip(b".sxXuFE,") and marks.strip(b".sxX,"):
                    return time.perf_counter() - began, True
            return cap, None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def seconds_to_print_its_version(copy: Copy) -> float:
    began = time.perf_counter()
    command = [copy.python, "-m", "pytest", "--version"]
    subprocess.run(command, cwd=copy.root, capture_output=True, check=True)
    return time.perf_counter() - began


def _recorded(copy: Copy) -> Path:
    return copy.root.with_name("testmondata")


def record(copy: Copy) -> float:
    """testmon's first run, whose database every later run starts from."""
    _clear(copy)
    seconds, _ = pytest(copy, *TESTMON, cap=7200)
    shutil.copyfile(copy.root / ".testmondata", _recorded(copy))
    return seconds


def _clear(copy: Copy) -> None:
    for file in copy.root.glob(".testmondata*"):
        file.unlink()


def get_ready(copy: Copy) -> None:
    """Leaves bytecode in place, and testmon's database up to date with the files' times."""
    if _recorded(copy).exists():
        shutil.copyfile(_recorded(copy), copy.root / ".testmondata")
        pytest(copy, *TESTMON, cap=7200)
        shutil.copyfile(copy.root / ".testmondata", _recorded(copy))
    else:
        record(copy)
    pytest(copy, "--collect-only", cap=600)


@contextlib.contextmanager
def slipped(copy: Copy, slip: Slip) -> Iterator[None]:
    _clear(copy)
    if _recorded(copy).exists():
        shutil.copyfile(_recorded(copy), copy.root / ".testmondata")
    file = copy.root / slip.path
    status, text = file.stat(), file.read_bytes()
    compiled = {pyc: pyc.read_bytes() for pyc in file.parent.glob(f"__pycache__/{file.stem}.*")}
    file.write_bytes(slip.apply(text.decode()).encode())
    try:
        yield
    finally:
        file.write_bytes(text)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        for pyc, data in compiled.items():
            pyc.write_bytes(data)
