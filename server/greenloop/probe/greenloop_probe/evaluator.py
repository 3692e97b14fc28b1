"""Sets up a test's fixtures, and evaluates examples among them, in forks, for as long as asked."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import select
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from json import JSONEncoder
from typing import Any, Callable

from greenloop_probe import channel, patterns, swap
from greenloop_probe.evaluation import REACHING_OUT, Evaluation, Surroundings, limit_resources
from greenloop_probe.savepoints import open_connections
from greenloop_probe.suite import Suite

_encode, _clock = JSONEncoder().encode, time.monotonic  # Tests patch `json`, and freeze time.
_GRACE = 0.3  # Python sees no alarm until a call into C has returned. After this, it is killed.


class Evaluator:
    def __init__(self, suite: Suite, items: list[Any]) -> None:
        self._suite, self._items = suite, {suite.name_of(item): item for item in items}
        self._entered: Any = None
        self._is_set_up = False
        self._connections: list[Any] = []
        self._live: swap.LiveCode | None = None

    def serve(self) -> None:
        gc.freeze()  # Or a fork's first collection would copy every page.
        channel.send("answer", lines=[])
        while (request := channel.receive()) is not None:
            seconds = request["seconds"]
            if "tests" in request:
                self._enter(None, is_anew=False)  # The fork sets up its own fixtures.
            else:
                self._enter(self._items.get(request["test"]), request["is_anew"])
                seconds += request["seconds_each"] + _GRACE
            if request["swaps"] and self._live is None:
                self._live = swap.LiveCode()
                gc.freeze()
            work = functools.partial(self._work, request)
            with _keeping_patterns(request):
                channel.send("answer", lines=_in_a_fork(work, seconds))

    def _work(self, request: dict[str, Any]) -> Iterator[str]:
        """If a swap is refused, the fork ends with no answer."""
        for edit in request["swaps"]:
            assert self._live is not None
            swap.swap(edit, self._live, self._suite.config)
        return self._run_tests(request["tests"]) if "tests" in request else self._evaluate(request)

    def _enter(self, item: Any, is_anew: bool) -> None:
        """Fixtures of a wider scope than one test stay up, as they do between two tests."""
        if item is self._entered and not is_anew:
            return
        if self._entered:
            self._suite.leave(self._entered, item)
        self._entered = item
        self._is_set_up = bool(item) and self._suite.enter(item)
        self._connections = open_connections()

    def _run_tests(self, tests: list[str]) -> Iterator[str]:
        """Up to the first failure. A program that a test starts would not have the swaps."""
        reached: list[str] = []
        sys.addaudithook(
            lambda e, _: reached.append(e) if REACHING_OUT.get(e) == "spawns" else None
        )
        for test in tests:
            del reached[:]
            self._enter(self._items.get(test), is_anew=True)
            if self._entered is None:
                yield "unclear"
            elif self._is_set_up and self._suite.passes(self._entered):
                yield "unclear" if reached else "passed"
            else:
                yield "failed"
                break
        self._enter(None, is_anew=False)

    def _evaluate(self, request: dict[str, Any]) -> Iterator[str]:
        deadline, surroundings = _clock() + request["seconds"], self._surroundings(request["test"])
        for source, seed in request["examples"]:
            yield _encode(Evaluation(source, request).run(surroundings, seed))
            if _clock() > deadline:
                break
        if "scratch" in request:
            patterns.leave(request["scratch"])

    def _surroundings(self, test: str) -> Surroundings:
        """A test that only the other side has still gets the names of its module."""
        item, prefix = self._entered, test.partition("::")[0] + "::"
        neighbour = item or next((i for t, i in self._items.items() if t.startswith(prefix)), None)
        module, fixtures, instance = None, dict[str, Any](), None
        if neighbour:
            module, fixtures, instance = self._suite.surroundings_of(neighbour)
        names = vars(module) if module else {"__name__": "example"}
        if not self._is_set_up:
            return Surroundings(names, {}, None, self._connections)
        return Surroundings(names, fixtures, instance, self._connections)


@contextlib.contextmanager
def _keeping_patterns(request: dict[str, Any]) -> Iterator[None]:
    """Later forks need not compile the regular expressions that the tests' own inputs use."""
    if not request.get("explains"):
        yield
        return
    request["scratch"] = scratch = tempfile.mkdtemp()
    yield
    patterns.take(scratch)
    shutil.rmtree(scratch, ignore_errors=True)


def _in_a_fork(work: Callable[[], Iterator[str]], seconds: float) -> list[str]:
    """The lines that the work has given by the time it ends, crashes or is killed."""
    read, write = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.setpgid(0, 0)
            for descriptor in (read, channel.inbox, channel.outbox):
                os.close(descriptor)
            channel.outbox = write
            limit_resources()
            for line in work():
                channel.write(line.encode() + b"\n")
            os.close(write)  # The answer need not wait for this process to be taken down.
        finally:
            os._exit(0)
    os.close(write)
    received, deadline = b"", _clock() + seconds
    try:
        while select.select([read], [], [], max(deadline - _clock(), 0))[0]:
            chunk = os.read(read, 1 << 20)
            received += chunk
            if not chunk or _clock() > deadline:
                break
    finally:
        os.close(read)
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return received.decode(errors="replace").split("\n")[:-1]
