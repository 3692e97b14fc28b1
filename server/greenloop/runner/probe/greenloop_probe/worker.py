"""Does a job in the process that runs the tests: collects, chooses, records and describes."""

from __future__ import annotations

import doctest
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pytest

from greenloop_probe import channel, patterns, swap, zygote
from greenloop_probe.failures import describe
from greenloop_probe.recorder import Recorder, Touched
from greenloop_probe.redirect import SANDBOX, leaks, module_files, relative
from greenloop_probe.reporter import Reporter
from greenloop_probe.selection import Catalogue, Names


class Worker:
    """With no reporter, this is one of pytest-xdist's workers, and speaks through reports."""

    def __init__(
        self, job: dict[str, Any], recorder: Recorder | None, reporter: Reporter | None
    ) -> None:
        self._job, self._recorder, self._reporter = job, recorder, reporter
        self._files = None if job["files"] is None else {*job["files"]}
        self._shared: dict[str, tuple[Touched, float]] = {}  # by the name of a shared fixture
        self._described = ""
        self._forked = False
        self._imports_told = -1
        self._catalogue: Catalogue | None = None
        if recorder and job["skips_imports"]:  # the profiler slows collection
            recorder.pause()

    @property
    def _recording(self) -> Recorder | None:
        return self._recorder if self._job["record"] else None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # For `--new-first`, pytest would write down every id, and read them all at each start.
        plugins = session.config.pluginmanager
        if plugins.has_plugin("nfplugin") and not session.config.option.newfirst:
            plugins.unregister(name="nfplugin")

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._files is None or collection_path.name == "__init__.py":
            return None
        path = os.path.relpath(collection_path, SANDBOX).replace(os.sep, "/")
        if path in self._files or any(file.startswith(path + "/") for file in self._files):
            return None
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Any:
        report = (yield).get_result()
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if report.failed and excinfo:
            report.greenloop_failure = describe(excinfo.value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> Any:
        yield
        self._catalogue = Catalogue(items, Names(config.rootpath))
        if not self._reporter:
            items[:] = self._choose()

    def _choose(self) -> list[pytest.Item]:
        job = self._job
        if self._catalogue is None:
            return []
        return self._catalogue.choose(job["tests"], job["skip"], job["first"])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Any:
        if self._recorder:
            self._recorder.pause()
        if self._reporter:
            self._forked = self._job["fork"] and zygote.fork_is_safe()
            self._announce()
            if self._job["hold"]:
                self._hold(session)
            session.items = self._choose()
            names = Names(session.config.rootpath)
            channel.send("chosen", tests=[names(item.nodeid) for item in session.items])
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if error is not None and self._reporter:
            touched = self._recorder.pause().as_json() if self._recorder else {}
            channel.send("interrupted", failure=describe(error), touched=touched)
        if self._forked and self._reporter:
            # The session is the zygote's to end. A fork only undoes what it set up itself.
            try:
                session._setupstate.teardown_exact(None)
                patterns.leave(self._job["scratch"])
                self._reporter.finish(2 if error else 0, seek_leaks=not self._job["terse"])
            finally:
                os._exit(0)

    def _announce(self) -> None:
        files = module_files()
        channel.send(
            "collected",
            tests=self._catalogue.ids if self._catalogue else [],
            imports=self._new_imports() or {},
            loaded=sorted({path for file in files.values() if (path := relative(file))}),
            libraries=[name for name, file in files.items() if not relative(file)],
            uses_xdist=self._job["uses_xdist"],
            forkable=self._forked,
        )

    def _hold(self, session: pytest.Session) -> None:
        """Keeps this process as it is after collection, and returns in the one that has a job."""
        functions = swap.live_functions()
        loaded = {relative(file) for file in module_files().values()}
        self._job = zygote.next_job(self._forked)
        sys.path_importer_cache.clear()
        if self._forked:
            _take_own_files(session.config, self._job["scratch"])
        try:
            for edit in self._job["swaps"]:
                if edit["path"] in loaded or edit["path"] in functions:
                    made = swap.swap(edit, functions.get(edit["path"], []), session.config)
                    if self._recording:
                        self._recording.arm(made)
        except swap.CannotSwap as reason:
            channel.send("unswappable", reason=str(reason))
            os._exit(0)
        if self._recording and self._job["trace"]:
            self._recording.trace_lines(self._job["trace_files"])

    def _new_imports(self) -> dict[str, Any] | None:
        imports = self._recorder.imports if self._recorder else Touched()
        size = len(imports.functions) + len(imports.reads)
        told, self._imports_told = self._imports_told, size
        return imports.as_json() if size != told else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Any:
        self._described = ""
        if self._recording:
            self._recording.switch(Touched())
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        # A shared fixture runs once, but every test that uses it depends on what it ran.
        recorder = self._recording if fixturedef.scope != "function" else None
        touched, began = Touched(), _clock()
        outer = recorder.switch(touched) if recorder else None
        yield
        if recorder and outer:
            recorder.switch(outer)
            earlier = self._shared.get(fixturedef.argname)
            if earlier:
                touched.absorb(earlier[0])
            self._shared[fixturedef.argname] = touched, _clock() - began

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        recorder = self._recording if call.excinfo or call.when == "teardown" else None
        touched = recorder.pause() if recorder else None  # wording a failure calls `repr`
        report = (yield).get_result()
        if report.failed and self._described != item.nodeid:
            self._described = item.nodeid
            report.greenloop_failure = self._failure(item, call)
        if recorder and touched and call.when == "teardown":
            report.greenloop_record = self._record(item, touched)
        elif recorder and touched:
            recorder.switch(touched)

    def _failure(self, item: pytest.Item, call: pytest.CallInfo[None]) -> dict[str, Any]:
        error = call.excinfo.value if call.excinfo else None
        error = getattr(error, "failures", [error])[0] if _is_doctest(item) else error
        code = getattr(getattr(item, "function", None), "__code__", None)
        own = code is not None and relative(code.co_filename) == relative(str(item.path))
        line = code.co_firstlineno if code and own else (item.location[1] or 0) + 1
        if isinstance(error, (doctest.DocTestFailure, doctest.UnexpectedException)):
            return _doctest_failure(error)
        if error is None:
            return {"line": line}
        failure = {**describe(error, values=not self._job["terse"]), "line": line}
        if type(error).__name__ == "FixtureLookupError":
            failure["message"] = f"fixture {getattr(error, 'argname', '')!r} not found"
        return failure

    def _record(self, item: pytest.Item, touched: Touched) -> dict[str, Any]:
        asked = getattr(getattr(item, "_request", None), "_fixture_defs", ())
        setup = 0.0
        for name in {*getattr(item, "fixturenames", ()), *asked} & set(self._shared):
            touched.absorb(self._shared[name][0])
            setup += self._shared[name][1]
        return {"touched": touched.as_json(), "imports": self._new_imports(), "setup": setup}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        getattr(session.config, "workeroutput", {})["greenloop_leaks"] = leaks()


_clock = time.perf_counter  # bound now, because tests freeze time


def _is_doctest(item: pytest.Item) -> bool:
    return type(item).__name__ == "DoctestItem"


def _doctest_failure(error: doctest.DocTestFailure | doctest.UnexpectedException) -> dict[str, Any]:
    line = (error.test.lineno or 0) + error.example.lineno + 1
    if isinstance(error, doctest.UnexpectedException):
        return {**describe(error.exc_info[1]), "line": line}
    example = error.example
    message = f"{example.source.strip()} gave {error.got.strip()}, not {example.want.strip()}"
    return {**describe(AssertionError(message)), "line": line}


def _take_own_files(config: Any, scratch: str) -> None:
    """Forks would otherwise share pytest's capture files and its numbered temporary folders."""
    capture = getattr(config.pluginmanager.getplugin("capturemanager"), "_global_capturing", None)
    for stream in ("out", "err"):
        shared = getattr(getattr(capture, stream, None), "tmpfile", None)
        if shared is not None and hasattr(getattr(capture, stream), "targetfd"):
            with tempfile.TemporaryFile() as own:
                os.dup2(own.fileno(), shared.fileno())
    factory = getattr(config, "_tmp_path_factory", None)
    if factory is not None and factory._basetemp is None:
        factory._given_basetemp = Path(scratch)
