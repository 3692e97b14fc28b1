"""Does a request in the process that runs the tests: collects, chooses and describes."""

from __future__ import annotations

import doctest
import os
import sys
from pathlib import Path, PurePosixPath
from typing import Any

import pytest

from greenloop_probe import channel, forks, hooks, patterns, swap, zygote
from greenloop_probe.catalogue import Catalogue, Names, family, holders_of
from greenloop_probe.comparisons import Comparisons
from greenloop_probe.failures import clip, describe, full_traceback
from greenloop_probe.interrupts import Interrupts
from greenloop_probe.recollect import Recollector
from greenloop_probe.recorder import Recorder
from greenloop_probe.redefine import redefine
from greenloop_probe.redirect import FOUND_IN_CWD, SANDBOX, leaks, module_files, relative
from greenloop_probe.reporter import Reporter
from greenloop_probe.request import Request


class Worker:
    """With no reporter, this is one of pytest-xdist's workers, and speaks through reports."""

    def __init__(
        self,
        request: Request,
        config: pytest.Config,
        recorder: Recorder | None,
        reporter: Reporter | None,
        shared_state: forks.SharedState | None,
    ) -> None:
        self._request, self._recorder, self._reporter = request, recorder, reporter
        self._shared_state = shared_state
        self._names = Names(config.rootpath)
        self._collects_all = request.files is None
        self._wanted = {*(request.files or ()), *map(family, request.tests or ())}
        self._on_the_way = {holder for name in self._wanted for holder in holders_of(name)}
        files = {name.partition("::")[0] for name in self._wanted}
        self._on_the_way.update(str(up) for file in files for up in PurePosixPath(file).parents)
        self._interrupts, self._comparisons = Interrupts(), Comparisons()
        self._recollector = Recollector()
        for plugin in (recorder, self._interrupts, self._comparisons, self._recollector):
            if plugin:
                config.pluginmanager.register(plugin, f"greenloop-{type(plugin).__name__}")
        self._described = ""  # The last test whose failure has been described.
        self._pid = os.getpid()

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
        if self._collects_all or collection_path.name == "__init__.py":
            return None
        path = os.path.relpath(collection_path, SANDBOX).replace(os.sep, "/")
        return None if path in self._on_the_way else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[Any] | None:
        """To collect a test takes about as long as to run it, so the others are passed over."""
        if self._collects_all:
            return None
        test = f"{self._names(collector.nodeid)}::{name}"
        is_needed = test in self._on_the_way or not self._wanted.isdisjoint(holders_of(test))
        return None if is_needed else []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Any:
        report = (yield).get_result()
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if report.failed and excinfo:
            report.greenloop_failure = describe(excinfo.value)
            if self._request.detail == "full":
                cause = excinfo.value.__cause__ or excinfo.value
                report.greenloop_failure["traceback"] = full_traceback(cause)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Any:
        """Plugins take what they see here for the tests that will run, so we choose first."""
        if sys.exc_info()[0] is None:  # pytest also calls this when collection is cut short.
            self._choose(session)
        yield

    def _choose(self, session: pytest.Session) -> None:
        config, is_warm = session.config, self._request.kind == "WarmUp"
        keeps_order = bool(is_warm or self._request.first) and hooks.plugins_order(session)
        catalogue = Catalogue(session.items, self._names)
        self._collects_all = True  # A file that a fork collects again takes the old one's place.
        forkable = self._announce(config, catalogue) if self._reporter else False
        if is_warm and self._request.is_for_trials and not forkable:
            from greenloop_probe.turns import Turns  # A save must not wait for this import.

            turns = Turns(catalogue, self._begin_request, self._end_turn)
            config.pluginmanager.register(turns, "greenloop-turns")
            return
        if is_warm:
            self._stay_warm(session, catalogue, forkable)
        request = self._request
        chosen = catalogue.choose(request.tests, request.done, 0 if keeps_order else request.first)
        # A fork never ends the session, which is when plugins ask what was left out.
        if len(chosen) < len(session.items) and not self._is_a_fork:
            kept = set(map(id, chosen))
            config.hook.pytest_deselected(items=[i for i in session.items if id(i) not in kept])
        session.items, self._all_items = chosen, session.items  # To free them would copy pages.
        self._comparisons.is_wanted = request.detail != "brief"
        if request.inspector:
            from greenloop_probe.inspector import Inspector  # A save must not wait for this import.

            config.pluginmanager.register(Inspector(request.inspector["at"]), "greenloop-inspector")

    def _announce(self, config: pytest.Config, catalogue: Catalogue) -> bool:
        """Returns whether this process may be forked for each request."""
        request, shared = self._request, self._shared_state
        leaves_files = bool(shared and shared.has_left_files())
        forkable = request.may_fork and zygote.fork_is_safe()
        if forkable and shared and not request.is_for_trials:
            shares_state = leaves_files or shared.has_open_objects()
            forkable = not (shares_state or hooks.project_ends_the_session(config))
        paths = {name: relative(file) for name, file in module_files().items()}
        channel.send(
            "collected",
            tests=catalogue.ids,
            files=request.files,
            imports=self._recorder.take_imports() if self._recorder else {},
            modules=[path for path in paths.values() if path],
            libraries=[name for name, path in paths.items() if not path],
            forkable=forkable,
            leaves_files=leaves_files,
        )
        return forkable

    def _stay_warm(self, session: Any, catalogue: Catalogue, forkable: bool) -> None:
        """Keeps this process as it is after collection, and returns in one that has a request."""
        config, live = session.config, swap.LiveCode()
        loaded = {relative(file) for file in module_files().values()}
        catalogue.prepare()
        request = zygote.next_request(forkable, forks_ahead=not self._request.is_for_trials)
        self._begin_request(request)
        session.testsfailed = 0
        sys.path_importer_cache.clear()
        if forkable:
            forks.take_own_files(config, request.scratch)
        outdated = {edit["path"] for edit in request.swaps if edit["changes_tests"]}
        named = {test.partition("::")[0] for test in request.tests or ()}
        files = sorted(path for path in named if path in outdated or not catalogue.has(path))
        try:
            for edit in request.swaps:
                if edit["path"] in loaded or edit["path"] in live.functions:
                    swap.swap(edit, live, config)
                    redefine(edit, live.suspended, config)
            if files:
                tests = catalogue.replace_files(files, self._recollector.collect(session, files))
                channel.send("collected", tests=tests, files=files)
        except swap.CannotSwap as reason:
            channel.send("unswappable", reason=str(reason))
            os._exit(0)
        if self._recorder:
            self._recorder.take()  # What the new definitions have run is not the first test's.

    def _begin_request(self, request: Request) -> None:
        self._request, self._comparisons.is_wanted = request, request.detail != "brief"
        self._interrupts.reset()
        if self._recorder:
            self._recorder.begin_request(request.recorder, request.scratch)

    def _end_turn(self, status: int, interruption: dict[str, Any] | None) -> None:
        assert self._reporter is not None
        if interruption:
            self._tell_of_interruption(interruption)
        self._reporter.finish(status, seek_leaks=False)

    def _tell_of_interruption(self, failure: dict[str, Any]) -> None:
        touched = self._recorder.take_test() if self._recorder else {}
        channel.send("interrupted", failure=failure, touched=touched)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Any:
        channel.send("chosen", tests=[self._names(item.nodeid) for item in session.items])
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if error is not None:
            self._tell_of_interruption(describe(self._interrupts.cause or error))
        if self._is_a_fork:
            self._end_fork(session, is_interrupted=error is not None)

    def _end_fork(self, session: pytest.Session, is_interrupted: bool) -> None:
        """The session is the zygote's to end. A fork only undoes what it set up itself."""
        try:
            session._setupstate.teardown_exact(None)
            patterns.leave(self._request.scratch)
            if self._reporter:
                status = 2 if is_interrupted else int(bool(session.testsfailed))
                self._reporter.finish(status, seek_leaks=self._request.detail != "brief")
        finally:
            os._exit(0)

    def pytest_runtest_logstart(self) -> None:
        self._described = ""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = (yield).get_result()
        report.greenloop_detail = self._request.detail
        if report.failed and self._described != item.nodeid:
            self._described = item.nodeid
            report.greenloop_failure = self._failure(item, call)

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
        failure = {**describe(error, values=self._request.detail != "brief"), "line": line}
        failure.update(self._comparisons.sides_of(error))
        if self._request.detail == "full":
            failure["traceback"] = full_traceback(error)
        if type(error).__name__ == "FixtureLookupError":
            failure["message"] = f"fixture {getattr(error, 'argname', '')!r} not found"
        return failure

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Any:
        if self._is_a_fork:  # It was interrupted before its first test.
            self._end_fork(session, is_interrupted=True)
        output = getattr(session.config, "workeroutput", None)
        if output is not None:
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
