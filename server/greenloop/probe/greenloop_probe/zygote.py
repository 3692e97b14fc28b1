"""Waits for requests, and forks the process for each, so that no test's state outlives it."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import random
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from typing import Any, Callable

from greenloop_probe import channel, patterns
from greenloop_probe.request import Request

_LAST_GRACE = 10.0  # Seconds for fixtures to be torn down once greenloop itself has gone.
_IDLE_SECONDS = 0.1  # After so long without a request, the next fork is made ahead.


def fork_is_safe() -> bool:
    # macOS's system frameworks crash in a forked child, and a fork keeps only the calling thread.
    if not hasattr(os, "fork") or sys.platform == "darwin":
        return False
    return threading.active_count() == 1


class _Child:
    def __init__(self, pid: int, inbox: int, outbox: int, scratch: str) -> None:
        self.pid, self.inbox, self.outbox, self.scratch = pid, inbox, outbox, scratch
        self.job = 0  # It has no request yet.
        self.unread = b""
        self.is_interrupted = False

    def give(self, message: dict[str, Any]) -> None:
        self.job = message["id"]
        with contextlib.suppress(BrokenPipeError), open(self.inbox, "w") as stream:
            stream.write(json.dumps(message))

    def interrupt(self) -> None:
        """Its own children are spared, since a teardown may be waiting for one."""
        self.is_interrupted = True
        with contextlib.suppress(OSError):
            os.kill(self.pid, signal.SIGINT)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)


def take_own_databases(kind: str) -> None:
    """From now on this process and its children get copies of the ones that it has had so far."""
    if os.environ.get("GREENLOOP_DATABASES"):
        with contextlib.suppress(OSError):  # This may be another host, with no launcher of ours.
            held = socket.socket(socket.AF_UNIX)
            held.connect(f"\0greenloop-{kind}")
            held.detach()  # They are dropped when it closes.


def next_request(
    fork: bool, forks_ahead: bool = False, restore: Callable[[], None] | None = None
) -> Request:
    """Returns in the process that is to do it: this one, or else each of its forks.

    With `restore`, the forks share files. So they take turns, and it is called after each.
    """
    if fork:
        message = _serve(forks_ahead, restore)
    else:
        message = channel.receive() or {}
        if not message:
            os._exit(0)
        channel.speak_on(channel.outbox, message["id"])
    sys.path_importer_cache.clear()  # The files may have changed while we waited.
    return Request(message)


def _serve(forks_ahead: bool, restore: Callable[[], None] | None) -> dict[str, Any]:
    gc.freeze()  # Or a fork's first collection would copy every page.
    children: list[_Child] = []
    waiting: list[dict[str, Any]] = []
    with contextlib.suppress(OSError, KeyboardInterrupt):
        while True:
            is_idle = forks_ahead and not children
            is_busy = any(child.job for child in children)
            if waiting and not (restore and is_busy):
                if all(child.job for child in children) and (request := _fork(children, False)):
                    return request
                next(child for child in children if not child.job).give(waiting.pop(0))
                continue
            pipes = [channel.inbox, *(child.outbox for child in children)]
            ready = pipes[:1]
            if not channel.has_message():
                ready = _wait(pipes, _IDLE_SECONDS if is_idle or is_busy else None)
            for child in list(children):
                if child.outbox in ready and _relay(child):
                    continue
                if child.outbox in ready or _has_ended(child):
                    children.remove(child)
                    _bury(child)
                    if restore:
                        restore()
            if channel.inbox not in ready:
                if is_idle and (request := _fork(children, is_ahead=True)):
                    return request
            elif (message := channel.receive()) is None:
                break
            elif "stop" in message:
                _stop(children, waiting, message)
            else:
                waiting.append(message)
    _abandon(children)
    raise KeyboardInterrupt  # So the runner ends the session that this process began.


def _stop(children: list[_Child], waiting: list[dict[str, Any]], message: dict[str, Any]) -> None:
    for request in [each for each in waiting if each["id"] == message["stop"]]:
        waiting.remove(request)
        channel.send("exit", job=request["id"], status=2)
    for child in children:
        if child.job == message["stop"] and message["kill"]:
            child.kill()
        elif child.job == message["stop"]:
            child.interrupt()


def _abandon(children: list[_Child]) -> None:
    deadline, busy = time.monotonic() + _LAST_GRACE, [child for child in children if child.job]
    try:
        for child in busy:
            if not child.is_interrupted:
                child.interrupt()
        for child in busy:
            while not _has_ended(child) and time.monotonic() < deadline:
                if _wait([child.outbox], 0.05):
                    os.read(child.outbox, 1 << 20)
    finally:
        for child in children:
            child.kill()
            shutil.rmtree(child.scratch, ignore_errors=True)


def _wait(pipes: list[int], seconds: float | None) -> list[int]:
    return select.select(pipes, [], [], seconds)[0]


def _fork(children: list[_Child], is_ahead: bool) -> dict[str, Any] | None:
    """In the child, it returns the request once that has come."""
    (request_out, request_in), (answers_out, answers_in) = os.pipe(), os.pipe()
    scratch, seeded = tempfile.mkdtemp(prefix="pytest-"), random.getstate()
    pid = os.fork()
    with contextlib.suppress(OSError):  # On both sides, as either may get here first.
        os.setpgid(pid, 0)
    if pid:
        os.close(request_out)
        os.close(answers_in)
        children.append(_Child(pid, request_in, answers_out, scratch))
        return None
    others = [child.outbox for child in children]
    for descriptor in (request_in, answers_out, channel.inbox, channel.outbox, *others):
        os.close(descriptor)
    children.clear()
    random.setstate(seeded)  # Python reseeds a fork, but a fresh run would keep a conftest's seed.
    take_own_databases("fork")
    if is_ahead:
        _take_own_memory(request_out)
    with open(request_out) as stream:
        message: dict[str, Any] = json.loads(stream.read() or "{}")
    if not message:
        os._exit(0)
    channel.speak_on(answers_in, message["id"])
    return {**message, "scratch": scratch}


def _take_own_memory(inbox: int) -> None:
    """A fork copies each page when it first writes there, and Python writes to all that it reads.

    That would be most of the time to a save's first failure, so it is done while nobody waits.
    """
    gc.unfreeze()
    objects = gc.get_objects()
    gc.freeze()
    for start in range(0, len(objects), 2000):
        if _wait([inbox], 0):
            break
        gc.get_referents(*objects[start : start + 2000])


def _relay(child: _Child) -> bool:
    """Passes on whole lines only, so that the messages of two forks never mix."""
    chunk = os.read(child.outbox, 1 << 20)
    lines, end, child.unread = (child.unread + chunk).rpartition(b"\n")
    channel.write(lines + end)
    return bool(chunk)


def _has_ended(child: _Child) -> bool:
    # The pipe alone would not tell: a process that a test forked may still hold it.
    return os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _bury(child: _Child) -> None:
    child.kill()
    status = os.waitpid(child.pid, 0)[1]
    while _wait([child.outbox], 0) and _relay(child):
        pass
    os.close(child.outbox)
    if not child.job:
        os.close(child.inbox)
    channel.send("exit", job=child.job, status=os.waitstatus_to_exitcode(status))
    patterns.take(child.scratch)
    shutil.rmtree(child.scratch, ignore_errors=True)
