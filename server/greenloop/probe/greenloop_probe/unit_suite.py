"""A `Suite` of unittest's tests. It takes the steps of `TestSuite.run`, one test at a time."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import posixpath
import sys
import unittest
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any, Callable

from greenloop_probe import channel
from greenloop_probe.denials import DENIALS, send_denial
from greenloop_probe.failures import describe, full_traceback
from greenloop_probe.job import Job
from greenloop_probe.redirect import SANDBOX, project_modules, relative
from greenloop_probe.swap import CannotSwap
from greenloop_probe.unit_report import Listener


class UnitSuite:
    config = None

    def __init__(self, job: Job) -> None:
        self._job = job
        self._steps: Any = unittest.TestSuite()
        self._unloadable: dict[str, BaseException] = {}  # By the module's name.
        self.build: Callable[[list[str]], Any] = unittest.defaultTestLoader.loadTestsFromNames

    def report_to(self, result: Any) -> None:
        self._result, self._listener = result, Listener(self._job, result)

    def name_of(self, test: Any) -> str:
        if doctest := getattr(test, "_dt_test", None):
            return f"{relative(os.path.abspath(doctest.filename))}::{doctest.name}"
        kind = type(test)
        path = relative(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
        if path is None:  # A library has made it.
            return f"{kind.__module__}::{test.id()}"
        return f"{path}::{kind.__name__}::{test._testMethodName}"

    def watch_the_loader(self) -> None:
        """It keeps only the text of an import's error."""
        loader: Any = unittest.TestLoader
        load = loader._get_module_from_name

        def watching(itself: Any, name: str) -> Any:
            try:
                module = load(itself, name)
            except BaseException as error:
                self._tell_of_an_import(name, error)
                raise
            DENIALS.of_a_file(None, was_collected=True)
            return module

        loader._get_module_from_name = watching

    def _tell_of_an_import(self, name: str, error: BaseException) -> None:
        self._unloadable[name], failure = error, describe(error)
        places = (frame["path"] for frame in failure["frames"])
        stem = name.replace(".", "/")
        path = next((p for p in places if p.endswith((f"{stem}.py", f"{stem}/__init__.py"))), "")
        send_denial(path, DENIALS.of_a_file(error, was_collected=False))
        if isinstance(error, unittest.SkipTest):
            channel.send("skipped_file", path=path, reason=str(error)[:300])
            return
        if self._job.request.detail == "full":
            failure["traceback"] = full_traceback(error)
        channel.send("uncollectable", test=path, failure=failure)

    def without_the_unloadable(self, tests: list[Any]) -> list[Any]:
        """The loader puts a test of its own in the place of a module that it cannot import."""
        for test in tests:
            is_untold = getattr(test, "_testMethodName", "") not in self._unloadable
            if type(test).__module__ == "unittest.loader" and is_untold:
                self._tell_of_an_import(test._testMethodName, test._exception)
        return [test for test in tests if type(test).__module__ != "unittest.loader"]

    def collect(self, paths: list[str]) -> list[Any]:
        names, tests = {path: name for name, path in project_modules().items()}, list[Any]()
        for path in (each for each in paths if os.path.exists(os.path.join(SANDBOX, each))):
            if path not in names and not posixpath.basename(path).startswith("test"):
                continue
            try:
                name = names.get(path) or _name_for_a_new_file(path, names)
                importlib.import_module(name)
                found = list(each_test(self.build([name])))
            except Exception as error:  # A new process will say this in its proper place.
                raise CannotSwap(repr(error)) from None
            tests += (each for each in found if self.name_of(each).partition("::")[0] == path)
        return tests

    def run(self, test: Any, following: Any) -> bool:
        job, listener, name = self._job, self._listener, self.name_of(test)
        shared = type(test).__module__, f"{type(test).__module__}.{type(test).__qualname__}"
        with listener.watching(name, _line_of(test), shared):
            with job.interrupts.handling(is_a_fixture=True), job.inspected():
                is_set_up = self._set_up(test, shared)
            if is_set_up and not job.interrupts.has_come:
                listener.phase = "call"
                with job.interrupts.handling(), job.inspected():
                    test(self._result)
            elif not is_set_up:
                listener.repeat_the_set_up()
            listener.phase = "teardown"
            with job.interrupts.handling(is_a_fixture=True):
                self._tear_down_before(following)
            if job.interrupts.has_come:
                raise KeyboardInterrupt
        return listener.has_failed

    def _set_up(self, test: Any, shared: tuple[str, str]) -> bool:
        result, kind = self._result, type(test)
        previous = result._previousTestClass
        if previous is None or previous.__module__ != kind.__module__:
            with self._job.sharing(shared[0]):
                self._steps._handleModuleFixture(test, result)
        if previous is not kind:
            with self._job.sharing(shared[1]):
                self._steps._handleClassSetUp(test, result)
        result._previousTestClass = kind
        return not (getattr(kind, "_classSetupFailed", False) or result._moduleSetUpFailed)

    def _tear_down_before(self, following: Any) -> None:
        """unittest does this as the next test begins. An error would then be blamed on that."""
        result, previous = self._result, self._result._previousTestClass
        if previous is None or previous is type(following):
            return
        self._steps._tearDownPreviousClass(following, result)
        if type(following).__module__ != previous.__module__:
            self._steps._handleModuleTearDown(result)
            result._previousTestClass, result._moduleSetUpFailed = None, False
        else:  # It stands for the module, which stays set up.
            result._previousTestClass = type("Between", (), {"__module__": previous.__module__})

    def tear_down(self) -> None:
        self._tear_down_before(None)

    def modules_with_fixtures(self) -> Collection[str]:
        return ()

    def forget(self, paths: Collection[str], names: Collection[str]) -> None:
        """Nothing of a module or a class has been set up ahead."""

    def enter(self, test: Any) -> bool:
        with contextlib.suppress(Exception):
            if self._set_up(test, ("", "")):
                getattr(test, "_pre_setup", tuple)()  # Django begins its transaction here.
                test.setUp()
                return True
        return False

    def leave(self, test: Any, following: Any) -> None:
        for step in (test.tearDown, test.doCleanups, getattr(test, "_post_teardown", tuple)):
            with contextlib.suppress(Exception):
                step()
        self._tear_down_before(following)

    def passes(self, test: Any) -> bool:
        """unittest sets a test up itself."""
        self.leave(test, test)
        result = unittest.TestResult()
        test(result)
        return self.enter(test) and result.wasSuccessful() and not result.skipped

    def surroundings_of(self, test: Any) -> tuple[ModuleType | None, dict[str, Any], object]:
        return sys.modules.get(type(test).__module__), {}, test


def each_test(tests: Any) -> Iterator[Any]:
    for each in tests:
        yield from each_test(each) if isinstance(each, unittest.BaseTestSuite) else [each]


def _name_for_a_new_file(path: str, names: dict[str, str]) -> str:
    """It is taken for a module of the same package as the tests beside it."""
    folder, file = posixpath.split(path)
    neighbour = next(names[at] for at in names if at.startswith(posixpath.join(folder, "test")))
    package = names.get(posixpath.join(folder, "__init__.py")) or neighbour.rpartition(".")[0]
    return f"{package}.{file.removesuffix('.py')}".lstrip(".")


def _line_of(test: Any) -> int:
    if doctest := getattr(test, "_dt_test", None):
        return int(doctest.lineno or 0) + 1
    method = inspect.unwrap(getattr(type(test), test._testMethodName, tuple))
    code, module = getattr(method, "__code__", None), sys.modules.get(type(test).__module__)
    is_own = code and code.co_filename == getattr(module, "__file__", None)
    return code.co_firstlineno if code and is_own else 1
