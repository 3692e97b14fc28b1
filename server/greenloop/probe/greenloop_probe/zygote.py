"""Waits for jobs, and forks the process for each, so that no job's state outlives it."""

from __future__ import annotations

import contextlib
import gc
import os
import random
import select
import shutil
import signal
import sys
import tempfile
import threading
import time
from typing import Any

from greenloop_probe import channel, docstrings, patterns

_LAST_GRACE = 10.0  # Seconds for fixtures to be torn down once greenloop itself has gone.


def fork_is_safe() -> bool:
    # macOS's system frameworks crash in a forked child, and a fork keeps only the calling thread.
    if not hasattr(os, "fork") or sys.platform == "darwin":
        return False
    return threading.active_count() == 1


class _Child:
    def __init__(self, job: int, pid: int, scratch: str) -> None:
        self.job, self.pid, self.scratch = job, pid, scratch
        self.unread = b""
        self.is_interrupted = False

    def interrupt(self) -> None:
        """Its own children are spared, since a teardown may be waiting for one."""
        self.is_interrupted = True
        with contextlib.suppress(OSError):
            os.kill(self.pid, signal.SIGINT)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)


def next_job(fork: bool) -> dict[str, Any]:
    """Returns in the process that is to do the job: this one, or else each of its forks."""
    if fork:
        return _serve()
    job = channel.receive()
    if job is None:
        os._exit(0)
    channel.speak_on(channel.outbox, job["id"])
    return job


def _serve() -> dict[str, Any]:
    if hasattr(sys, "monitoring"):
        docstrings.loaded_readers()  # once, and not in each fork
    gc.freeze()  # or a fork's first collection would copy every page
    children: dict[int, _Child] = {}
    try:
        while True:
            pipes = [channel.inbox, *children]
            ready = pipes[:1] if channel.has_message() else _wait(pipes, 0.1 if children else None)
            for pipe, child in list(children.items()):
                if pipe in ready and _relay(pipe, child):
                    continue
                if pipe in ready or _has_ended(child):
                    _bury(pipe, children.pop(pipe))
            if channel.inbox not in ready:
                continue
            message = channel.receive()
            if message is None:
                break
            if "stop" not in message:
                if _fork(message, children):
                    return message
                continue
            for child in children.values():
                if child.job == message["stop"] and message["kill"]:
                    child.kill()
                elif child.job == message["stop"]:
                    child.interrupt()
    except (OSError, KeyboardInterrupt):
        pass
    _abandon(children)
    raise KeyboardInterrupt  # so that pytest ends the session that this process began


def _abandon(children: dict[int, _Child]) -> None:
    deadline = time.monotonic() + _LAST_GRACE
    try:
        for child in children.values():
            if not child.is_interrupted:
                child.interrupt()
        for pipe, child in children.items():
            while not _has_ended(child) and time.monotonic() < deadline:
                if _wait([pipe], 0.05):
                    os.read(pipe, 1 << 20)
    finally:
        for child in children.values():
            child.kill()
            shutil.rmtree(child.scratch, ignore_errors=True)


def _wait(pipes: list[int], seconds: float | None) -> list[int]:
    return select.select(pipes, [], [], seconds)[0]


def _fork(job: dict[str, Any], children: dict[int, _Child]) -> bool:
    read, write = os.pipe()
    scratch, seeded = tempfile.mkdtemp(prefix="pytest-"), random.getstate()
    pid = os.fork()
    with contextlib.suppress(OSError):  # on both sides, as either may get here first
        os.setpgid(pid, 0)
    if pid:
        os.close(write)
        children[read] = _Child(job["id"], pid, scratch)
        return False
    for descriptor in (read, channel.inbox, channel.outbox, *children):
        os.close(descriptor)
    children.clear()
    channel.speak_on(write, job["id"])
    random.setstate(seeded)  # Python reseeds a fork; a fresh run would keep a conftest's seed
    job["scratch"] = scratch
    return True


def _relay(pipe: int, child: _Child) -> bool:
    """Passes on whole lines only, so that the messages of two forks never mix."""
    chunk = os.read(pipe, 1 << 20)
    lines, end, child.unread = (child.unread + chunk).rpartition(b"\n")
    channel.write(lines + end)
    return bool(chunk)


def _has_ended(child: _Child) -> bool:
    # The pipe alone would not tell: a process that a test forked may still hold it.
    return os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _bury(pipe: int, child: _Child) -> None:
    child.kill()
    status = os.waitpid(child.pid, 0)[1]
    while _wait([pipe], 0) and _relay(pipe, child):
        pass
    os.close(pipe)
    channel.send("exit", job=child.job, status=os.waitstatus_to_exitcode(status))
    patterns.take(child.scratch)
    shutil.rmtree(child.scratch, ignore_errors=True)
