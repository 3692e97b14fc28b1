"""Tells what each test has touched: its footprint, and chosen lines."""

from __future__ import annotations

import atexit
import contextlib
import os
import tempfile
import time
from collections.abc import Collection, Iterator
from typing import Any

from greenloop_probe import probes
from greenloop_probe.probes import HITS
from greenloop_probe.reads import Reads

# Tests patch `os`, and freeze time.
_read, _clock = os.read, time.perf_counter
_COSTLY_SECONDS = 0.02


def _as_json(touched: set[str]) -> dict[str, Any]:
    """It has the keys of `Hits`. A file that was read is its path and a tab."""
    found: dict[str, Any] = {"functions": [], "reads": [], "lines": {}, "calls": {}}
    for key in touched:
        path, tab, what = key.rpartition("\t")
        if not tab:
            found["functions"].append(key)
        elif not what:
            found["reads"].append(path)
        elif what.isdigit():
            found["lines"].setdefault(path, []).append(int(what))
        else:
            found["calls"].setdefault(path, []).append(what)
    return found


class Recorder:
    def __init__(self, plan: dict[str, Any], scratch: str) -> None:
        # On another host of pytest-xdist's, nothing has installed them yet.
        probes.install({**plan, "lines": probes.plan["lines"]})
        self._reads = Reads()
        self._open_the_log(scratch or None)
        self.begin_request(plan, "")
        atexit.register(lambda: os.unlink(HITS.log) if os.getpid() == HITS.reader else None)
        self._test: set[str] = set()
        self._paid_seconds = 0.0  # What the present test has spent on shared fixtures.
        self._shared: dict[str, tuple[set[str], float]] = {}  # By the fixture's name.
        self._costly: dict[str, float] = {}  # Those of them that could be set up ahead.
        self._has_told_imports = False

    def _open_the_log(self, folder: str | None) -> None:
        self._log, HITS.log = tempfile.mkstemp(prefix="greenloop-hits-", dir=folder)
        os.environ[probes.LOG], HITS.reader = HITS.log, os.getpid()
        self._unread = b""

    def begin_request(self, plan: dict[str, Any] | None, scratch: str) -> None:
        """For a process that was kept ready. Its children must follow the new plan too."""
        if scratch:
            self._open_the_log(scratch)
        lines = plan["lines"] if plan else {}
        if lines != probes.plan["lines"]:
            probes.plan["lines"] = lines
            os.environ[probes.PLAN] = file = f"{HITS.log}.plan"
            with open(file, "w") as stream:
                stream.write(ascii(probes.plan))

    def take(self) -> set[str]:
        """All that was touched since the last call."""
        while chunk := _read(self._log, 1 << 16):
            self._unread += chunk
        *rows, self._unread = self._unread.split(b"\n")
        touched = {row.decode("utf-8", "surrogateescape") for row in rows}
        touched.update(HITS)
        HITS.clear()
        reads, self._reads.noted = self._reads.noted, set()
        touched.update(f"{path}\t" for path in list(reads))
        return touched

    def take_imports(self) -> dict[str, Any]:
        """All that was touched before any test, with the fixtures that were set up ahead."""
        touched, self._has_told_imports = self.take_test(), True
        self._test = set()
        return touched

    def take_test(self) -> dict[str, Any]:
        """What the present test has touched so far."""
        self._test |= self.take()
        return _as_json(self._test)

    def begin_test(self) -> None:
        # One of pytest-xdist's workers has no other way to tell of them than its first report.
        self._imports = None if self._has_told_imports else self.take_imports()
        self._test, self._paid_seconds = set(), 0.0
        if probes.plan["footprints"] or probes.plan["reads"]:
            self._reads.notice_templates()

    @contextlib.contextmanager
    def sharing(self, fixture: str, lasts: bool) -> Iterator[None]:
        """A shared fixture runs once, so its work is kept for each test that uses it."""
        self._test |= self.take()
        began = _clock() - self._paid_seconds  # One fixture may ask for another.
        yield
        touched, seconds = self.take(), _clock() - began - self._paid_seconds
        self._test |= touched
        self._paid_seconds += seconds
        self._shared[fixture] = touched, seconds
        if lasts and seconds > _COSTLY_SECONDS:
            self._costly[fixture] = seconds

    def files_run_by(self, fixture: str) -> set[str]:
        touched, _ = self._shared.get(fixture, (set(), 0))
        return {key.partition("::")[0] for key in touched}

    def end_test(self, fixtures: Collection[str]) -> dict[str, Any]:
        setup = 0.0
        for name in self._shared.keys() & fixtures:
            touched, seconds = self._shared[name]
            self._test |= touched
            setup += seconds
        touched_as_json = self.take_test()
        return {
            "touched": touched_as_json if self._test else None,
            "imports": self._imports,
            "setup": setup,
            "fixtures": {name: self._costly[name] for name in self._costly.keys() & fixtures},
            "paid": self._paid_seconds,
        }
