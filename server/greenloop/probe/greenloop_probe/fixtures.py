"""Sets pytest's session fixtures up before any test, so that no later request pays for them."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Collection
from types import CodeType
from typing import Any

import pytest

from greenloop_probe import channel
from greenloop_probe.catalogue import Catalogue
from greenloop_probe.denials import DENIALS
from greenloop_probe.job import Job
from greenloop_probe.warmth import Warmth

# A fixture that rules out forking makes each save use a process up. That pays only if it is slow.
_WORTH_A_PROCESS = 1.0
_ENDINGS = (pytest.skip.Exception, KeyboardInterrupt)
_clock = time.perf_counter  # Tests freeze time.


class Fixtures:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._set_up: list[tuple[Any, Any]] = []  # Each definition, with the request for it.
        self._ahead: list[tuple[Any, Any]] = []
        self._spared: list[object] = []
        self._sets_up_again = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Any:
        if fixturedef.scope == "function":
            yield
            return
        with self._job.sharing(fixturedef.argname, lasts=fixturedef.scope == "session"):
            outcome = yield
        if self._sets_up_again and outcome.excinfo and not isinstance(outcome.excinfo[1], _ENDINGS):
            channel.refuse("a fixture may have met what it had made the first time")
        if fixturedef.scope == "session":
            self._set_up.append((fixturedef, request))

    def set_up_ahead(self, session: Any, catalogue: Catalogue, warmth: Warmth) -> None:
        """One that fails or is denied something is left to the tests, which can report that."""
        job = self._job
        for name, test in (job.request.fixtures or {}).items():
            could_fork, began = warmth.can_be_forked(), _clock()
            job.was_set_up_ahead, is_wanted = True, False
            with contextlib.suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
                _set_up(session, catalogue.choose([test], (), 0)[0], name)
                is_wanted = True
            if is_wanted and could_fork and _clock() - began < _WORTH_A_PROCESS:
                is_wanted = warmth.can_be_forked()
            if DENIALS.take(has_passed=True) or not is_wanted:
                _finish(self._set_up[len(self._ahead) :])
                del self._set_up[len(self._ahead) :]
            self._ahead = list(self._set_up)
            job.was_set_up_ahead = bool(self._ahead)

    def forget(self, paths: Collection[str], names: Collection[str]) -> None:
        """pytest finishes the fixtures that depend on them too."""

        def is_stale(definition: Any) -> bool:
            recorder, code = self._job.recorder, getattr(definition.func, "__code__", None)
            used = recorder.files_run_by(definition.argname) if recorder else set()
            return not used.isdisjoint(paths) or bool(code and _mentions(code, names))

        stale = [each for each in self._ahead if is_stale(each[0])]
        _finish(stale)
        self._sets_up_again = bool(stale)
        self._ahead = [each for each in self._ahead if each[0].cached_result is not None]

    def spare(self) -> None:
        """No request waits for their teardown. Nor must a generator among them be let go of."""
        for definition, _ in self._ahead:
            self._spared += definition._finalizers
            definition._finalizers.clear()


def _set_up(session: Any, item: Any, name: str) -> None:
    """As this test would, so after the fixtures that it gets before that one."""
    definitions = item._fixtureinfo.name2fixturedefs
    before = itertools.takewhile(lambda each: each != name, item.fixturenames)
    names = [n for n in before if n in definitions and definitions[n][-1].scope == "session"]
    try:
        if session not in session._setupstate.stack:
            session._setupstate.setup(session)
        for each in (*names, name):
            item._request.getfixturevalue(each)
    finally:
        item._initrequest()


def _finish(fixtures: list[tuple[Any, Any]]) -> None:
    for definition, request in reversed(fixtures):
        with contextlib.suppress(Exception):
            definition.finish(request)


def _mentions(code: CodeType, names: Collection[str]) -> bool:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return any(name in names for name in code.co_names) or any(_mentions(c, names) for c in inner)
