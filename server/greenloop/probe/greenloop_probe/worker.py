"""Does a job in the process that runs the tests: collects, chooses, records and describes."""

from __future__ import annotations

import doctest
import os
import sys
from pathlib import Path
from typing import Any

import pytest

from greenloop_probe import channel, forks, hooks, patterns, swap, zygote
from greenloop_probe.comparisons import Comparisons
from greenloop_probe.failures import clip, describe, full_traceback
from greenloop_probe.fixtures import SharedFixtures
from greenloop_probe.interrupts import Interrupts
from greenloop_probe.recorder import Recorder
from greenloop_probe.redefine import redefine
from greenloop_probe.redirect import FOUND_IN_CWD, SANDBOX, leaks, module_files, relative
from greenloop_probe.reporter import Reporter
from greenloop_probe.selection import Catalogue, Names
from greenloop_probe.sparing import Sparing
from greenloop_probe.touched import Touched


class Worker:
    """With no reporter, this is one of pytest-xdist's workers, and speaks through reports."""

    def __init__(
        self,
        job: dict[str, Any],
        config: pytest.Config,
        recorder: Recorder | None,
        reporter: Reporter | None,
    ) -> None:
        self._job, self._recorder, self._reporter = job, recorder, reporter
        self._names = Names(config.rootpath)
        self._shared = SharedFixtures(recorder) if recorder else None
        self._interrupts = Interrupts()
        config.pluginmanager.register(self._interrupts, "greenloop-interrupts")
        self._sparing = Sparing(job, config, self._names)
        config.pluginmanager.register(self._sparing, "greenloop-sparing")
        self._comparisons = Comparisons()
        config.pluginmanager.register(self._comparisons, "greenloop-comparisons")
        self._touched = Touched()  # by the latest test
        self._described = ""
        self._pid = os.getpid()
        self._imports_told = -1
        self._records_between_tests = self._project_words_reports = False
        if recorder and job["skips_imports"]:  # the profiler slows collection
            recorder.pause()

    @property
    def _recording(self) -> Recorder | None:
        return self._recorder if self._job["record"] else None

    @property
    def _is_a_fork(self) -> bool:
        return os.getpid() != self._pid

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # For `--new-first`, pytest would write down every id, and read them all at each start.
        plugins = session.config.pluginmanager
        if plugins.has_plugin("nfplugin") and not session.config.option.newfirst:
            plugins.unregister(name="nfplugin")

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        files = self._job["files"]
        if files is None or collection_path.name == "__init__.py":
            return None
        path = os.path.relpath(collection_path, SANDBOX).replace(os.sep, "/")
        if path in files or any(file.startswith(path + "/") for file in files):
            return None
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Any:
        report = (yield).get_result()
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if report.failed and excinfo:
            report.greenloop_failure = describe(excinfo.value)
            if self._job["in_full"]:
                cause = excinfo.value.__cause__ or excinfo.value
                report.greenloop_failure["traceback"] = full_traceback(cause)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Any:
        """Plugins take what they see here for the tests that will run, so we choose first."""
        if sys.exc_info()[0] is None:  # pytest also calls this when collection is cut short.
            self._choose(session)
        yield

    def _choose(self, session: pytest.Session) -> None:
        config, job = session.config, self._job
        if self._recorder:
            self._recorder.pause()
        keeps_order = bool(job["hold"] or job["first"]) and hooks.plugins_order(session)
        catalogue = Catalogue(session.items, self._names)
        self._records_between_tests = hooks.project_implements(config, hooks.BETWEEN_TESTS)
        self._project_words_reports = hooks.project_implements(
            config, ["pytest_runtest_makereport"]
        )
        if hooks.project_implements(config, hooks.SESSION):
            self._pid = os.getpid()  # That hook has come after a head start, so it is ours to run.
        forkable = self._announce(config, catalogue)
        if self._reporter and job["takes_turns"] and not forkable:
            from greenloop_probe.turns import Turns  # A save must not wait for this import.

            turns = Turns(catalogue, self._begin_turn, self._end_turn)
            config.pluginmanager.register(turns, "greenloop-turns")
            return
        if self._reporter and job["hold"]:
            self._hold(config, forkable)
            job = self._job
        chosen = catalogue.choose(job["tests"], job["skip"], 0 if keeps_order else job["first"])
        # A fork never ends the session, which is when plugins ask what was left out.
        if len(chosen) < len(session.items) and not self._is_a_fork:
            kept = set(map(id, chosen))
            config.hook.pytest_deselected(items=[i for i in session.items if id(i) not in kept])
        session.items[:] = chosen
        self._comparisons.is_wanted = not job["terse"]
        if job["values"]:
            from greenloop_probe.values import Values  # A save must not wait for this import.

            config.pluginmanager.register(Values(job["values_at"]), "greenloop-values")
        self._record_between_tests()

    def _announce(self, config: pytest.Config, catalogue: Catalogue) -> bool:
        """Returns whether this process may be forked for each job."""
        leaves_files = bool(self._recorder and self._recorder.surroundings.end_collection())
        if not self._reporter:
            return False
        forkable = bool(self._job["fork"]) and zygote.fork_is_safe()
        if forkable and self._job["exact"] and self._recorder:
            shares_state = leaves_files or self._recorder.surroundings.holds_shared_objects()
            judges_session = hooks.project_implements(config, hooks.SESSION)
            forkable = not (shares_state or judges_session)
        files = module_files()
        channel.send(
            "collected",
            tests=catalogue.ids,
            spared=self._sparing.spared,
            deselected=self._sparing.deselected(catalogue.ids),
            imports=self.new_imports() or {},
            libraries=[name for name, file in files.items() if not relative(file)],
            uses_xdist=self._job["uses_xdist"],
            forkable=forkable,
            leaves_files=leaves_files,
        )
        return forkable

    def _hold(self, config: pytest.Config, forkable: bool) -> None:
        """Keeps this process as it is after collection, and returns in the one that has a job."""
        live = swap.LiveCode()
        loaded = {relative(file) for file in module_files().values()}
        self._job = zygote.next_job(forkable)
        sys.path_importer_cache.clear()
        if forkable:
            forks.take_own_files(config, self._job["scratch"])
        try:
            for edit in self._job["swaps"]:
                if edit["path"] in loaded or edit["path"] in live.functions:
                    made = swap.swap(edit, live, config) + redefine(edit, live.suspended)
                    if self._recording:
                        self._recording.arm(made)
        except swap.CannotSwap as reason:
            channel.send("unswappable", reason=str(reason))
            os._exit(0)
        if self._recording and self._job["trace"]:
            self._recording.trace_lines(self._job["trace_files"])

    def _begin_turn(self, job: dict[str, Any], made: list[Any]) -> None:
        self._job, self._comparisons.is_wanted = job, not job["terse"]
        self._interrupts.reset()
        if self._recorder:
            self._recorder.trace_no_lines()
        if self._recording:
            self._recording.arm(made)
            if job["trace"]:
                self._recording.trace_lines(job["trace_files"])

    def _end_turn(self, status: int, interruption: dict[str, Any] | None) -> None:
        assert self._reporter is not None
        imports = self.new_imports()
        if interruption:
            channel.send("interrupted", failure=interruption, touched=self._touched.as_json())
        self._reporter.finish(status, imports, seek_leaks=False)

    def _record_between_tests(self) -> None:
        """What the project's hooks run outside a test can affect any test, as an import can."""
        if self._recording and self._records_between_tests:
            self._recording.switch(self._recording.imports)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Any:
        channel.send("chosen", tests=[self._names(item.nodeid) for item in session.items])
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if error is not None:
            if self._recorder:
                self._recorder.pause()
            failure = describe(self._interrupts.cause or error)
            channel.send("interrupted", failure=failure, touched=self._touched.as_json())
        if self._is_a_fork:
            self._end_fork(session, is_interrupted=error is not None)

    def _end_fork(self, session: pytest.Session, is_interrupted: bool) -> None:
        """The session is the zygote's to end. A fork only undoes what it set up itself."""
        try:
            session._setupstate.teardown_exact(None)
            status = 2
            if not is_interrupted:
                status = int(bool(session.testsfailed) or forks.would_fail_at_exit(session.config))
            patterns.leave(self._job["scratch"])
            if self._reporter:
                self._reporter.finish(status, self.new_imports(), not self._job["terse"])
        finally:
            os._exit(0)

    def new_imports(self) -> dict[str, Any] | None:
        """All that has run outside the tests, if there is more of it than was last reported."""
        if self._recorder is None:
            return None
        self._recorder.pause()
        imports = self._recorder.imports
        told, self._imports_told = self._imports_told, imports.size()
        return imports.as_json() if self._imports_told != told else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Any:
        self._described, self._touched = "", Touched()
        if self._recording:
            self._touched.opaque = self._recording.children.may_have_worked()
            self._recording.surroundings.notice_templates()
            self._recording.switch(self._touched)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if self._recording and self._shared and fixturedef.scope != "function":
            with self._shared.setting_up(fixturedef):
                yield
        else:
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        recorder = self._recording if call.excinfo or call.when == "teardown" else None
        # Wording a failure calls `repr`, which the test does not depend on. But a hook of the
        # project's can decide here how the test ends.
        touched = recorder.pause() if recorder and not self._project_words_reports else None
        report = (yield).get_result()
        if recorder and self._project_words_reports:
            touched = recorder.pause()
        if self._shared and call.excinfo:
            self._shared.note_failure(call.excinfo.value)
        if self._job["keeps_output"]:
            report.greenloop_keeps_output = True
        if self._job["in_full"]:
            report.greenloop_in_full = True
        if report.failed and self._described != item.nodeid:
            self._described = item.nodeid
            report.greenloop_failure = self._failure(item, call)
        if recorder and touched and call.when == "teardown":
            touched.opaque |= recorder.children.may_have_worked()
            report.greenloop_record = self._record(item, touched)
            self._record_between_tests()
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
        failure.update(self._comparisons.sides_of(error))
        if self._job["in_full"]:
            failure["traceback"] = full_traceback(error)
        if type(error).__name__ == "FixtureLookupError":
            failure["message"] = f"fixture {getattr(error, 'argname', '')!r} not found"
        return failure

    def _record(self, item: pytest.Item, touched: Touched) -> dict[str, Any]:
        test = self._names(item.nodeid)
        shared = self._shared.charge(item, test, touched) if self._shared else {}
        return {"touched": touched.as_json(), "imports": self.new_imports(), **shared}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Any:
        if self._is_a_fork:  # It was interrupted before its first test.
            self._end_fork(session, is_interrupted=True)
        output = getattr(session.config, "workeroutput", {})
        output.update(greenloop_leaks=leaks(), greenloop_found_in_cwd=sorted(FOUND_IN_CWD))
        yield


def _is_doctest(item: pytest.Item) -> bool:
    return type(item).__name__ == "DoctestItem"


def _doctest_failure(error: doctest.DocTestFailure | doctest.UnexpectedException) -> dict[str, Any]:
    line = (error.test.lineno or 0) + error.example.lineno + 1
    if isinstance(error, doctest.UnexpectedException):
        return {**describe(error.exc_info[1]), "line": line}
    example = error.example
    message = f"{example.source.strip()} gave {error.got.strip()}, not {example.want.strip()}"
    sides = {"expected": clip(example.want.rstrip("\n")), "actual": clip(error.got.rstrip("\n"))}
    return {**describe(AssertionError(message)), **sides, "line": line}
