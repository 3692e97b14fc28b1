"""Runs `manage.py test` or `python -m unittest` as a person would, and steps in at two places.

The runner finds and orders the tests, sets up their databases, checks the project and gives the
exit status. We take the suite from it, to choose among the tests and to watch each one.
"""

from __future__ import annotations

import os
import runpy
import signal
import sys
import unittest
from typing import Any

from greenloop_probe import channel
from greenloop_probe.catalogue import Catalogue
from greenloop_probe.denials import DENIALS, send_denial
from greenloop_probe.job import Job, send_done, wait_for_a_request
from greenloop_probe.redirect import leaks
from greenloop_probe.unit_suite import UnitSuite, each_test
from greenloop_probe.warmth import Warmth


def run(runner: str) -> None:
    session = _Session(Job(wait_for_a_request()))
    sys.path.insert(0, os.getcwd())
    session.step_into_unittest()
    if runner == "django":
        session.step_into_django()
        sys.argv[1:1] = ["test"]
        runpy.run_path(os.path.abspath("manage.py"), run_name="__main__")
    else:
        runpy.run_module("unittest", run_name="__main__", alter_sys=True)


def report_end(status: int, error: BaseException | None) -> None:
    send_denial("", DENIALS.at_the_end(error, has_passed=status == 0))
    send_done(status, leaks())


class _Session:
    def __init__(self, job: Job) -> None:
        self._job, self._suite = job, UnitSuite(job)
        self._warmth = Warmth(job) if job.request.kind == "WarmUp" else None
        self._catalogue: Catalogue | None = None
        self._takes_turns = self._is_running = False

    def step_into_unittest(self) -> None:
        run_a_suite = unittest.TestSuite.run

        def run(suite: Any, result: Any, debug: bool = False) -> Any:
            if self._is_running or not hasattr(result, "stream"):  # It is one of the tests' own.
                return run_a_suite(suite, result, debug)
            self._is_running = True
            self._run(suite, result)
            self._is_running, self._catalogue = False, None  # A runner may have several suites.
            return result

        unittest.TestSuite.run = run  # type: ignore[method-assign, assignment]
        self._suite.watch_the_loader()

    def step_into_django(self) -> None:
        from django.test.runner import DiscoverRunner

        build_suite, get_databases = DiscoverRunner.build_suite, DiscoverRunner.get_databases

        def in_one_process(runner: Any, *arguments: Any, **options: Any) -> Any:
            runner.parallel, runner.failfast, runner.pdb = 0, False, False
            self._suite.build = runner.build_suite
            return build_suite(runner, *arguments, **options)

        def before_the_databases(runner: Any, suite: Any) -> Any:
            """Those of the whole suite are set up, or a test that names none would use the real."""
            runner.interactive = _may_replace_a_real_database()
            if self._catalogue is None:
                self._collected(suite)
            return get_databases(runner, suite)

        DiscoverRunner.build_suite = in_one_process
        DiscoverRunner.get_databases = before_the_databases

    def _collected(self, tests: Any) -> Catalogue:
        items = self._suite.without_the_unloadable(list(each_test(tests)))
        self._catalogue = catalogue = Catalogue(items, self._suite.name_of)
        if self._warmth:
            self._warmth.announce(catalogue, None)
            if not self._warmth.may_set_up:
                self._stay_warm(self._warmth, catalogue)
        else:
            self._job.announce(catalogue.ids, None)
        return catalogue

    def _stay_warm(self, warmth: Warmth, catalogue: Catalogue) -> None:
        self._warmth = None
        # Django's own handler would let the present test run to its end.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self._takes_turns = warmth.declare()
        if not self._takes_turns:
            warmth.stay(self._suite, catalogue)

    def _run(self, tests: Any, result: Any) -> None:
        job, suite = self._job, self._suite
        job.was_set_up_ahead = bool(self._warmth and self._catalogue)
        catalogue = self._catalogue or self._collected(tests)
        if self._warmth:
            self._stay_warm(self._warmth, catalogue)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        suite.report_to(result)
        request = job.request
        chosen = catalogue.choose(request.tests, request.done, request.first)
        if self._takes_turns:
            from greenloop_probe.turns import Turns  # A save must not wait for this import.

            Turns(job, suite, catalogue).serve()
        elif request.kind == "Evaluate":
            from greenloop_probe.evaluator import Evaluator  # Nor for this one.

            Evaluator(suite, chosen).serve()
        else:
            self._run_each(_in_a_safe_order(chosen) if request.first else chosen)

    def _run_each(self, tests: list[Any]) -> None:
        job, status = self._job, 0
        channel.send("chosen", tests=list(map(self._suite.name_of, tests)))
        try:
            for test, following in zip(tests, [*tests[1:], None]):
                status |= self._suite.run(test, following)
        except BaseException as error:
            channel.send("stopping", waits=False)
            job.tell_of_interruption(error)
            self._suite.tear_down()
            if not job.was_set_up_ahead:  # The runner tears its databases down on the way out.
                raise SystemExit(2) from None
            status = 2
        if job.was_set_up_ahead:
            job.leave(status)


def _in_a_safe_order(tests: list[Any]) -> list[Any]:
    """A class is set up once. One of Django's that empties the database comes after the others."""
    classes = {kind: at for at, kind in enumerate(dict.fromkeys(map(type, tests)))}

    def empties_the_database(test: Any) -> bool:
        return hasattr(test, "_reset_sequences") and not hasattr(test, "setUpTestData")

    return sorted(tests, key=lambda test: (empties_the_database(test), classes[type(test)]))


def _may_replace_a_real_database() -> bool:
    """Django asks before it replaces its test database. If that may be another, we say no."""
    from django.conf import settings

    names = (each.get("TEST", {}).get("NAME") for each in settings.DATABASES.values())
    return any(name and "test" not in str(name).lower() for name in names)
