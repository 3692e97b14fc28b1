"""The pytest plugin that does a request: it collects, chooses, and has the tests observed."""

from __future__ import annotations

import os
import sys
from pathlib import Path, PurePosixPath
from typing import Any, Callable

import pytest

from greenloop_probe import channel, hooks
from greenloop_probe.catalogue import Catalogue, Names, family, holders_of
from greenloop_probe.denials import DENIALS
from greenloop_probe.failures import describe, full_traceback
from greenloop_probe.fixtures import Fixtures
from greenloop_probe.job import Job
from greenloop_probe.pytest_suite import PytestSuite
from greenloop_probe.redirect import FOUND_IN_CWD, SANDBOX, leaks, relative
from greenloop_probe.warmth import Warmth


class Worker:
    """As one of pytest-xdist's workers it has no channel, and speaks only through reports."""

    def __init__(self, job: Job, warmth: Warmth | None, config: pytest.Config) -> None:
        self._job, self._warmth, request = job, warmth, job.request
        self._names = Names(config.rootpath)
        self._collects_all = request.files is None
        self._wanted = {*(request.files or ()), *map(family, request.tests or ())}
        self._on_the_way = {holder for name in self._wanted for holder in holders_of(name)}
        files = {name.partition("::")[0] for name in self._wanted}
        self._on_the_way.update(str(up) for file in files for up in PurePosixPath(file).parents)
        self._fixtures = Fixtures(job)
        config.pluginmanager.register(self._fixtures, "greenloop-fixtures")
        self._described = ""  # The last test whose failure has been described.
        self._serve: Callable[[], None] | None = None  # It takes the place of pytest's loop.

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._suite, plugins = PytestSuite(session, self._fixtures), session.config.pluginmanager
        plugins.register(self._suite, "greenloop-suite")
        # For `--new-first`, pytest would write down every id, and read them all at each start.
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
        report.greenloop_needs = DENIALS.of_a_file(excinfo and excinfo.value, report.passed)
        if report.failed and excinfo:
            report.greenloop_failure = describe(excinfo.value)
            if self._job.request.detail == "full":
                cause = excinfo.value.__cause__ or excinfo.value
                report.greenloop_failure["traceback"] = full_traceback(cause)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Any:
        """Plugins take what they see here for the tests that will run, so we choose first."""
        if sys.exc_info()[0] is None:  # pytest also calls this when collection is cut short.
            self._choose(session)
        yield

    def _choose(self, session: pytest.Session) -> None:
        job, suite, warmth = self._job, self._suite, self._warmth
        keeps_order = bool(warmth or job.request.first) and hooks.plugins_order(session)
        catalogue = Catalogue(session.items, suite.name_of)
        self._collects_all = True  # A file that a fork collects again takes the old one's place.
        if warmth:
            warmth.announce(catalogue, job.request.files)
            ends_the_session = hooks.project_ends_the_session(session.config)
            if not ends_the_session:
                self._fixtures.set_up_ahead(session, catalogue, warmth)
            if warmth.declare(may_fork=not ends_the_session):
                from greenloop_probe.turns import Turns  # A save must not wait for this import.

                self._serve = Turns(job, suite, catalogue).serve
                return
            warmth.stay(suite, catalogue)
            session.testsfailed = 0
            if warmth.is_forked:
                suite.take_own_files(job.request.scratch)
        elif not hasattr(session.config, "workerinput"):
            job.announce(catalogue.ids, job.request.files)
        request = job.request
        chosen = catalogue.choose(request.tests, request.done, 0 if keeps_order else request.first)
        # It is when the session ends that plugins ask what was left out.
        if len(chosen) < len(session.items) and not job.leaves_the_session_open:
            kept = set(map(id, chosen))
            left_out = [item for item in session.items if id(item) not in kept]
            session.config.hook.pytest_deselected(items=left_out)
        session.items, self._all_items = chosen, session.items  # To free them would copy pages.
        if request.kind == "Evaluate":
            from greenloop_probe.evaluator import Evaluator  # A save must not wait for this import.

            self._serve = Evaluator(suite, chosen).serve

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtestloop")
    def pytest_runtestloop_of_our_own(self) -> bool | None:
        if self._serve:
            self._serve()
        return True if self._serve else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Any:
        channel.send("chosen", tests=[self._names(item.nodeid) for item in session.items])
        outcome = yield
        if outcome.excinfo:
            self._job.tell_of_interruption(outcome.excinfo[1])
        self._leave(2 if outcome.excinfo else int(bool(session.testsfailed)))

    def _leave(self, status: int) -> None:
        if self._job.leaves_the_session_open:
            try:
                self._suite.tear_down()
            except BaseException:
                os._exit(0)
            self._job.leave(status)

    def pytest_runtest_logstart(self) -> None:
        self._described = ""
        self._job.begin_test()

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._job.comparisons.note_an_assert(op, left, right)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Any:
        with self._job.interrupts.handling(is_a_fixture=True), self._job.inspected():
            yield
        self._stop_if_interrupted(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Any:
        interrupts = self._job.interrupts
        if interrupts.is_pending:
            raise KeyboardInterrupt
        # Other tests keep Python's own handler, for which asyncio and trio look.
        is_of_unittest = hasattr(item, "addSkip")
        with interrupts.handling(is_wanted=is_of_unittest), self._job.inspected():
            yield
        self._stop_if_interrupted(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> Any:
        if nextitem is None:
            self._fixtures.spare()
        with self._job.interrupts.handling(is_a_fixture=True):
            yield
        self._stop_if_interrupted(item)

    def _stop_if_interrupted(self, item: pytest.Item) -> None:
        if self._job.interrupts.has_come:
            item.session.shouldstop = "Interrupted"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report, error = (yield).get_result(), call.excinfo.value if call.excinfo else None
        report.greenloop_detail = self._job.request.detail
        if needs := DENIALS.of_a_test(error, report.outcome, call.when == "setup"):
            report.greenloop_needs = needs
        if needs := DENIALS.take_those_of_imports():
            report.greenloop_imports_need = needs
        if report.failed and self._described != item.nodeid:
            self._described = item.nodeid
            report.greenloop_failure = self._failure(item, error)
        if call.when == "teardown":
            asked_for = getattr(getattr(item, "_request", None), "_fixture_defs", ())
            fixtures = {*getattr(item, "fixturenames", ()), *asked_for}
            report.greenloop_record = self._job.end_test(fixtures)

    def _failure(self, item: pytest.Item, error: BaseException | None) -> dict[str, Any]:
        if type(item).__name__ == "DoctestItem":
            error = getattr(error, "failures", [error])[0]
        code = getattr(getattr(item, "function", None), "__code__", None)
        own = code is not None and relative(code.co_filename) == relative(str(item.path))
        line = code.co_firstlineno if code and own else (item.location[1] or 0) + 1
        failure = self._job.failure(error, line)
        if type(error).__name__ == "FixtureLookupError":
            failure["message"] = f"fixture {getattr(error, 'argname', '')!r} not found"
        return failure

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Any:
        self._leave(2)  # If it gets here, it was interrupted before its first test.
        output = getattr(session.config, "workeroutput", None)
        if output is not None:
            output.update(greenloop_leaks=leaks(), greenloop_found_in_cwd=sorted(FOUND_IN_CWD))
        yield
