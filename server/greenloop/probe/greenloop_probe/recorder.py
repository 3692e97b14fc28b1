"""The pytest plugin that tells what each test has touched: its footprint, and chosen lines."""

from __future__ import annotations

import atexit
import os
import tempfile
import time
from typing import Any

import pytest

from greenloop_probe import probes
from greenloop_probe.probes import HITS
from greenloop_probe.reads import Reads

# Tests patch `os`, and freeze time.
_read, _clock = os.read, time.perf_counter


class Touched:
    def __init__(self) -> None:
        self.hits: set[str] = set()
        self.reads: set[str] = set()

    def add(self, other: Touched) -> None:
        self.hits |= other.hits
        self.reads |= other.reads

    def as_json(self) -> dict[str, Any]:
        functions: list[str] = []
        lines: dict[str, list[int]] = {}
        calls: dict[str, list[str]] = {}
        for key in self.hits:
            if "\t" not in key:
                functions.append(key)
                continue
            path, _, what = key.rpartition("\t")
            if what.isdigit():
                lines.setdefault(path, []).append(int(what))
            else:
                calls.setdefault(path, []).append(what)
        return {"functions": functions, "reads": list(self.reads), "lines": lines, "calls": calls}


class Recorder:
    def __init__(self, plan: dict[str, Any], scratch: str) -> None:
        # On another host of pytest-xdist's, nothing has installed them yet.
        probes.install({**plan, "lines": probes.plan["lines"]})
        self._reads = Reads()
        self._open_the_log(scratch or None)
        self.begin_request(plan, "")
        atexit.register(lambda: os.unlink(HITS.log) if os.getpid() == HITS.reader else None)
        self._test = Touched()
        self._paid_seconds = 0.0  # What the present test has spent on shared fixtures.
        self._shared: dict[str, tuple[Touched, float]] = {}  # By the fixture's name.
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

    def take(self) -> Touched:
        """All that was touched since the last call."""
        while chunk := _read(self._log, 1 << 16):
            self._unread += chunk
        *rows, self._unread = self._unread.split(b"\n")
        touched = Touched()
        touched.hits.update(HITS, [row.decode("utf-8", "surrogateescape") for row in rows])
        HITS.clear()
        touched.reads, self._reads.noted = self._reads.noted, set()
        return touched

    def take_imports(self) -> dict[str, Any]:
        self._has_told_imports = True
        return self.take().as_json()

    def take_test(self) -> dict[str, Any]:
        """What the present test has touched so far."""
        self._test.add(self.take())
        return self._test.as_json()

    def pytest_runtest_logstart(self) -> None:
        # One of pytest-xdist's workers has no other way to tell of them than its first report.
        self._imports = None if self._has_told_imports else self.take_imports()
        self._test, self._paid_seconds = Touched(), 0.0
        if probes.plan["footprints"]:
            self._reads.notice_templates()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        """A shared fixture runs once, so its work is kept for each test that uses it."""
        if fixturedef.scope == "function":
            yield
            return
        self._test.add(self.take())
        began = _clock() - self._paid_seconds  # One fixture may ask for another.
        yield
        touched, seconds = self.take(), _clock() - began - self._paid_seconds
        self._test.add(touched)
        self._paid_seconds += seconds
        self._shared[fixturedef.argname] = touched, seconds

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = (yield).get_result()
        if call.when != "teardown":
            return
        setup = 0.0
        asked_for = getattr(getattr(item, "_request", None), "_fixture_defs", ())
        for name in self._shared.keys() & {*getattr(item, "fixturenames", ()), *asked_for}:
            touched, seconds = self._shared[name]
            self._test.add(touched)
            setup += seconds
        touched_as_json = self.take_test()
        report.greenloop_record = {
            "touched": touched_as_json if self._test.hits or self._test.reads else None,
            "imports": self._imports,
            "setup": setup,
            "paid": self._paid_seconds,
        }
