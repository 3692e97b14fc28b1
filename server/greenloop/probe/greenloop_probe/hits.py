"""The pytest plugin that tells which probes each test has come by."""

from __future__ import annotations

import atexit
import os
import sys
import tempfile
from typing import Any

import pytest

from greenloop_probe import probes
from greenloop_probe.probes import HITS
from greenloop_probe.redirect import relative
from greenloop_probe.touched import Touched, is_for_the_project

_read = os.read  # Tests patch `os`.


def spare_rewritten_bytecode() -> None:
    """pytest keeps bytecode of its own for the modules whose assertions it rewrites."""
    rewriter: Any = sys.modules["_pytest.assertion.rewrite"]
    read, write = rewriter._read_pyc, rewriter._write_pyc

    def read_unless_probed(source: Any, *rest: Any) -> Any:
        return None if probes.is_probed(source) else read(source, *rest)

    def write_unless_probed(state: Any, code: Any, *rest: Any) -> Any:
        return None if probes.is_probed(code.co_filename) else write(state, code, *rest)

    rewriter._read_pyc, rewriter._write_pyc = read_unless_probed, write_unless_probed


class HitReporter:
    def __init__(self, plan: dict[str, Any]) -> None:
        probes.install(plan["lines"])  # On another host of pytest-xdist's, nothing has yet.
        self._log, HITS.log = tempfile.mkstemp(prefix="greenloop-hits-")
        os.environ[probes.LOG], HITS.reader = HITS.log, os.getpid()
        atexit.register(lambda: os.unlink(HITS.log) if os.getpid() == HITS.reader else None)
        self._unread = b""
        self._imports: Touched | None = None
        self._has_told_imports = False
        self._data_files, self._reads = set(plan["reads"]), set[str]()
        self._data_names = tuple(path.rpartition("/")[2] for path in self._data_files)
        if self._data_files:
            sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and not isinstance(arguments[0], int):
            name = os.fsdecode(arguments[0])
            path = relative(os.path.abspath(name)) if name.endswith(self._data_names) else None
            if path and path in self._data_files and is_for_the_project(sys._getframe(1)):
                self._reads.add(path)

    def _take(self) -> Touched:
        while chunk := _read(self._log, 1 << 20):
            self._unread += chunk
        *rows, self._unread = self._unread.split(b"\n")
        keys = [*HITS, *(row.decode("utf-8", "surrogateescape") for row in rows)]
        HITS.clear()
        touched = Touched()
        touched.reads, self._reads = self._reads, set()
        for key in keys:
            path, _, what = key.rpartition("\t")
            if what.isdigit():
                touched.lines.setdefault(path, set()).add(int(what))
            else:
                touched.calls.setdefault(path, set()).add(what)
        return touched

    def pytest_runtest_logstart(self) -> None:
        if self._imports is None:
            self._imports = self._take()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Any:
        report = (yield).get_result()
        if call.when != "teardown":
            return
        touched, record = self._take(), {}
        if touched.size():
            record["touched"] = touched.as_json()
        if self._imports and not self._has_told_imports:
            record["imports"], self._has_told_imports = self._imports.as_json(), True
        report.greenloop_record = record
