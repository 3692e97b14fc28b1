"""Times plain pytest, pytest-testmon and prongs, from the write to the first failure or the end."""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from save.edits import Edit
from save.slips import Slip
from save.subjects import Copy, empty_the_database

CAP = 10.0  # A peer that is cut off is counted as if it had ended then.
TESTMON = ("--testmon", "--testmon-forceselect")


def pytest(copy: Copy, *arguments: str, cap: float = CAP) -> tuple[float, bool | None]:
    """Seconds until it shows a failure or ends, and whether it failed; None if it was cut off.

    The clock stops at the first `F`, so a peer is not charged for its report or its exit.
    """
    command = [copy.python, "-u", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    empty_the_database()
    began, printed = time.perf_counter(), b""
    with subprocess.Popen(
        [*command, *_arguments(copy, is_for_a_file=any(isinstance(a, Path) for a in arguments))],
        cwd=copy.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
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


def _arguments(copy: Copy, is_for_a_file: bool) -> list[str]:
    """A folder among them would add its tests to those that are asked for."""
    arguments = [*copy.subject.arguments, *copy.subject.for_peers]
    return [each for each in arguments if not (is_for_a_file and (copy.root / each).is_dir())]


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
    """Leaves bytecode in place, and what each peer has recorded."""
    record(copy)
    if _prongs(copy).exists():
        pytest(copy, "--prongs-cov", cap=7200)
        subprocess.run([_prongs(copy), "rollup"], cwd=copy.root, capture_output=True, check=True)
        shutil.copytree(copy.root / ".prongs", copy.root.with_name("prongs"), dirs_exist_ok=True)


def _prongs(copy: Copy) -> Path:
    return copy.python.with_name("prongs")


Timing = tuple[float, bool | None]


def time_all(copy: Copy, edit: Slip | Edit, to_first_failure: bool) -> dict[str, Timing]:
    """Each peer's seconds, and whether it saw a failure."""
    stop = ("-x",) if to_first_failure else ()
    with slipped(copy, edit):
        timings = {"testmon": pytest(copy, *TESTMON, *stop)}
    if to_first_failure and not timings["testmon"][1]:
        return timings
    if own := _file_that_a_person_would_run(copy, edit.path):
        with slipped(copy, edit):
            timings["one file"] = pytest(copy, own, "-p", "no:pytest-testmon", *stop)
    if _prongs(copy).exists():
        with _daemon(copy), slipped(copy, edit):
            timings["prongs"] = _run_prongs(copy, cap=timings["testmon"][0])
    return timings


def _file_that_a_person_would_run(copy: Copy, path: str) -> Path | None:
    name = Path(path).name
    names = (name, f"{Path(name).stem}_test.py") if "test" in name else (f"test_{name}",)
    if name.startswith("test_") and (copy.root / path) in copy.test_files:
        return copy.root / path
    return next((file for file in copy.test_files if file.name in names), None)


@contextlib.contextmanager
def _daemon(copy: Copy) -> Iterator[None]:
    """Each edit meets a new, warm daemon, since one edit can spoil it for the next."""
    empty_the_database()
    shutil.rmtree(copy.root / ".prongs")
    shutil.copytree(copy.root.with_name("prongs"), copy.root / ".prongs")
    env = {**os.environ, "PYTEST_ADDOPTS": shlex.join(_arguments(copy, is_for_a_file=True))}
    env["PRONGS_WARM_ARGS"] = shlex.join(_arguments(copy, is_for_a_file=False))
    env["PRONGS_WARM_DB_TEST"] = copy.subject.warm_test
    given = {"cwd": copy.root, "env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([_prongs(copy), "daemon"], start_new_session=True, **given) as daemon:
        try:
            if any(b"listening on" in line for line in daemon.stderr):
                time.sleep(0.1)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(daemon.pid, signal.SIGKILL)


def _run_prongs(copy: Copy, cap: float) -> Timing:
    began = time.perf_counter()
    try:
        done = subprocess.run(
            [_prongs(copy), "run"], cwd=copy.root, capture_output=True, timeout=cap
        )
        status = json.loads(done.stdout)["summary"]["status"]
    except (subprocess.TimeoutExpired, ValueError, LookupError):
        return cap, None
    return time.perf_counter() - began, {
        "passed": False,
        "nothing_to_run": False,
        "failed": True,
    }.get(status)


@contextlib.contextmanager
def slipped(copy: Copy, slip: Slip | Edit) -> Iterator[None]:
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
