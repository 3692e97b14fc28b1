"""Starts and ends every process that greenloop runs. Nothing outlives its `with` block."""

import asyncio
import contextlib
import functools
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from greenloop.core.errors import GreenloopError
from greenloop.workspace import reaper

if sys.platform == "win32":
    from greenloop.workspace import windows

_NICE = 10
_LINE_LIMIT = 256 * 2**20
# Looking at every process takes too long for the event loop, and must queue behind no work.
_KILLER = ThreadPoolExecutor(2)


@functools.cache
def _reaper() -> int:
    read, write = os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, read, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    command = [sys.executable, "-I", "-S", reaper.__file__, str(Path(psutil.__file__).parents[1])]
    os.posix_spawn(sys.executable, command, {}, file_actions=streams, setpgroup=0)
    os.close(read)
    return write


def _tell_reaper(line: str) -> None:
    if os.name != "nt":
        with contextlib.suppress(OSError):
            os.write(_reaper(), f"{line}\n".encode())


@contextlib.asynccontextmanager
async def started(
    command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] | None = None
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A process in a group of its own, with a pipe on each standard stream."""
    job, flags = secrets.token_hex(8), 0
    env = {**(os.environ if env is None else env), reaper.MARKER: job}
    try:
        if sys.platform == "win32":
            command, flags = windows.resolved(command, cwd, env), windows.CREATION_FLAGS
        spawn = asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=flags,
            limit=_LINE_LIMIT,
        )
        process, was_cancelled = await _uninterrupted(spawn)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GreenloopError(f"Could not start {command[0]}: {cause}. Check its path.") from None
    if sys.platform == "win32":
        kill = windows.Job(process.pid).end
    else:
        kill = functools.partial(_kill_tree, process, job)
    _tell_reaper(f"+{process.pid} {job}")
    try:
        if was_cancelled:
            raise asyncio.CancelledError
        yield process
    finally:
        killing = _KILLER.submit(kill)
        try:
            await asyncio.shield(asyncio.wrap_future(killing))
        finally:
            killing.result()  # even a cancellation waits for it
            _tell_reaper(f"-{process.pid}")
            # A survivor may hold a pipe. To close the transport would race asyncio for the status.
            for number in (0, 1, 2):
                process._transport.get_pipe_transport(number).close()  # type: ignore[attr-defined]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                await process.wait()


async def _uninterrupted(
    spawn: Awaitable[asyncio.subprocess.Process],
) -> tuple[asyncio.subprocess.Process, bool]:
    """The process, and whether we were cancelled meanwhile.

    If asyncio is cancelled as it starts a process, it kills that one alone. It then waits for the
    pipes to close, which is never if a grandchild holds them.
    """
    spawning, was_cancelled = asyncio.ensure_future(spawn), False
    while not spawning.done():
        try:
            await asyncio.wait([spawning])
        except asyncio.CancelledError:
            was_cancelled = True
    if was_cancelled and spawning.exception():
        raise asyncio.CancelledError
    return spawning.result(), was_cancelled


def _with_descendants(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def _kill_tree(process: asyncio.subprocess.Process, job: str) -> None:
    family = _with_descendants(process.pid) if process.returncode is None else []
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    reaper.kill_marked([job], born_after=psutil.Process().create_time())
    for each in family:
        with contextlib.suppress(psutil.Error):
            each.kill()


def interrupt(process: asyncio.subprocess.Process) -> None:
    """Ctrl-C for the whole group. Windows has no such thing for a process without a console."""
    with contextlib.suppress(OSError):
        if os.name == "nt":
            process.kill()
        elif process.returncode is None:
            os.killpg(process.pid, signal.SIGINT)


async def wind_down(process: asyncio.subprocess.Process, finished: bool) -> None:
    """Gives a process a moment to clean up after itself before it is killed."""
    if not finished:
        interrupt(process)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(1):
            await exited(process)


def memory_of(pid: int) -> int:
    """The resident bytes of the largest process in a tree."""
    try:
        return max((each.memory_info().rss for each in _with_descendants(pid)), default=0)
    except psutil.Error:
        return 0


def memory_of_all() -> int:
    """The bytes of this process and all that it has started. On Linux, shared pages count once."""
    total, is_linux = 0, sys.platform == "linux"
    for each in _with_descendants(os.getpid()):
        with contextlib.suppress(psutil.Error):
            total += each.memory_full_info().pss if is_linux else each.memory_info().rss
    return total


def ancestors_of(pid: int) -> list[int]:
    """The nearest first."""
    try:
        return [each.pid for each in psutil.Process(pid).parents()]
    except psutil.Error:
        return []


def lower_priority(pid: int) -> None:
    """For a process that `started` gave, and its group: a wrapper may have forked already."""
    with contextlib.suppress(psutil.Error, OSError):
        if sys.platform == "win32":
            for each in _with_descendants(pid):
                each.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.setpriority(os.PRIO_PGRP, pid, _NICE)
            # Linux may share the processor between sessions first, whatever their processes' nice.
            Path(f"/proc/{pid}/autogroup").write_text(str(_NICE))


async def drain(
    stream: asyncio.StreamReader | None,
    kept: bytearray,
    keep: int,
    on_read: Callable[[int], None] = lambda _: None,
) -> None:
    """Reads a stream to its end, keeping its last bytes."""
    while stream and (chunk := await stream.read(2**16)):
        kept += chunk
        del kept[:-keep]
        on_read(len(chunk))


async def exited(process: asyncio.subprocess.Process) -> int:
    """Unlike `wait`, this does not wait for pipes that a stray child still holds open."""
    waiting = asyncio.ensure_future(process.wait())
    try:
        while process.returncode is None:
            await asyncio.wait([waiting], timeout=0.1)
    finally:
        waiting.cancel()
    return process.returncode


@dataclass(frozen=True)
class Finished:
    status: int | None  # None if it ran out of time, or printed too much
    out: bytes
    err: bytes
    printed: int = 0  # The bytes of both streams, with those that were not kept.

    @property
    def complaint(self) -> str:
        return (self.err or self.out).decode("utf-8", "replace").strip()


async def run(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float = 120,
    keep: int = 256 * 2**20,
    most: int = sys.maxsize,
) -> Finished:
    """Keeps the last `keep` bytes of each stream, and stops a program that prints over `most`."""
    out, err, printed = bytearray(), bytearray(), 0

    def count(size: int) -> None:
        nonlocal printed
        printed += size
        if printed > most and process.returncode is None and not clock.expired():
            clock.reschedule(0)

    async with started(command, cwd, env) as process:
        clock = asyncio.timeout(timeout)
        assert process.stdin is not None
        process.stdin.write(stdin)
        process.stdin.close()
        streams = (process.stdout, out), (process.stderr, err)
        readers = [asyncio.create_task(drain(each, kept, keep, count)) for each, kept in streams]
        try:
            # Not `wait_for`: in Python 3.11 it drops a cancellation that comes as the wait ends.
            async with clock:
                status: int | None = await exited(process)
            await asyncio.wait(readers, timeout=0.5)
        except TimeoutError:
            status = None
        finally:
            for reader in readers:
                reader.cancel()
    return Finished(status, bytes(out), bytes(err), printed)


def run_blocking(command: Sequence[str], cwd: Path | None = None) -> str:
    """What a quick program prints, for code that cannot await. It is empty on a failure."""
    try:
        done = subprocess.run(command, cwd=cwd, input=b"", capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout)
