"""Where a process cannot be forked, it does job after job itself, and tidies up between them.

That is far quicker than a new process for each, but a job may leave state that we do not see. So
it serves only to sift a repair's candidates, and never for a verdict.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import gc
import os
import queue
import sys
import threading
from typing import Any

from greenloop_probe import channel, swap
from greenloop_probe.catalogue import Catalogue
from greenloop_probe.job import Job, send_done
from greenloop_probe.redirect import project_modules
from greenloop_probe.request import Request
from greenloop_probe.suite import Suite

_GRACE = 0.05  # A job that is told to stop has this long to end its test, before Ctrl-C.
_CACHE = type(functools.lru_cache(len))


class _Memory:
    """What the project holds after collection: its code, its globals, and its tables' contents."""

    def __init__(self) -> None:
        self.live, self._modules = swap.LiveCode(), project_modules()
        self._all_modules = len(sys.modules)
        self._code = [(f, f.__code__) for each in self.live.functions.values() for f in each]
        self._globals = [(v := vars(sys.modules[name]), dict(v)) for name in self._modules]
        values = [value for _, names in self._globals for value in names.values()]
        classes = [v for v in values if type(v) is type and v.__module__ in self._modules]
        values += [value for each in classes for value in vars(each).values()]
        tables = {id(v): v for v in values if type(v) in (dict, list, set)}
        tables.pop(id(vars(sys.modules["builtins"])), None)
        self._tables = [(table, table.copy()) for table in tables.values()]
        caches = (each for each in gc.get_objects() if type(each) is _CACHE)
        self._caches = [each for each in caches if each.__module__ in self._modules]
        self.paths = set(self._modules.values())

    def restore(self) -> None:
        for function, code in self._code:
            if function.__code__ is not code:
                function.__code__ = code
        if len(sys.modules) != self._all_modules:  # A test has imported late, maybe an edited file.
            for name in project_modules().keys() - self._modules:
                del sys.modules[name]
            self._all_modules = len(sys.modules)
        for names, saved in self._globals:
            for name in names.keys() - saved.keys():
                del names[name]
            names.update(saved)
        for table, contents in self._tables:
            if len(table) != len(contents):
                table.clear()
                (table.extend if type(table) is list else table.update)(contents)
        for cache in self._caches:
            cache.cache_clear()


class Turns:
    def __init__(self, job: Job, suite: Suite, catalogue: Catalogue) -> None:
        self._job, self._suite, self._catalogue = job, suite, catalogue
        self._jobs: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._stopped: set[int] = set()
        self._changed = threading.Condition()
        self._running = 0  # The job whose tests may be interrupted.

    def serve(self) -> None:
        memory = _Memory()
        threading.Thread(target=self._listen, daemon=True).start()
        while (job := self._jobs.get()) is not None:
            channel.speak_on(channel.outbox, job["id"])
            request = Request(job)
            self._job.begin(request)
            try:
                for edit in request.swaps:
                    if edit["path"] in memory.paths:
                        swap.swap(edit, memory.live, self._suite.config)
            except swap.CannotSwap as reason:
                channel.send("unswappable", reason=str(reason))
            else:
                self._do(job["id"], request)
            memory.restore()

    def _listen(self) -> None:
        """A thread, since Windows can neither signal a process nor poll a pipe."""
        while (message := channel.receive()) is not None:
            if "stop" not in message:
                self._jobs.put(message)
            elif message["kill"]:
                os._exit(1)
            else:
                self._stop(message["stop"])
        self._jobs.put(None)

    def _stop(self, job: int) -> None:
        self._stopped.add(job)
        with self._changed:
            if not self._changed.wait_for(lambda: self._running != job, _GRACE):
                _thread.interrupt_main()

    def _set_running(self, job: int) -> None:
        with self._changed:
            self._running = job
            self._changed.notify()

    def _do(self, job: int, request: Request) -> None:
        items, status = self._catalogue.choose(request.tests, request.done, request.first), 0
        channel.send("chosen", tests=list(map(self._suite.name_of, items)))
        try:
            try:
                self._set_running(job)
                for item, following in zip(items, [*items[1:], None]):
                    if job in self._stopped:
                        break
                    status |= self._suite.run(item, following)
            finally:
                self._set_running(0)
        except BaseException as error:  # A runner lets through only what would end its session.
            status = 2
            self._job.tell_of_interruption(error)
        with contextlib.suppress(Exception):
            self._suite.tear_down()
        send_done(status)
