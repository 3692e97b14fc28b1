"""Charges the work of a shared fixture, which runs once, to every test that uses it."""

from __future__ import annotations

import contextlib
import time
import traceback
from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.fixtures import FixtureDef

from greenloop_probe.failures import grouped_in
from greenloop_probe.recorder import Recorder
from greenloop_probe.touched import Touched

_clock = time.perf_counter  # Tests freeze time.


class SharedFixtures:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._set_up: dict[str, tuple[Touched, float]] = {}
        self._users: dict[str, list[str]] = {}  # Since each was last set up.
        self._torn_down: dict[str, tuple[Touched, list[str]]] = {}  # With those who had used it.
        self._failed: set[str] = set()

    @contextlib.contextmanager
    def setting_up(self, fixturedef: Any) -> Iterator[None]:
        recorder, name = self._recorder, fixturedef.argname
        outer: list[Touched] = []
        users = self._users[name] = []

        def begin_teardown() -> None:
            teardown, _ = self._torn_down.setdefault(name, (Touched(), users))
            outer.append(recorder.switch(teardown))

        def end_teardown() -> None:
            if outer:
                recorder.switch(outer.pop())

        fixturedef.addfinalizer(end_teardown)  # Finalizers run in reverse.
        touched, began = Touched(), _clock()
        of_the_test = recorder.switch(touched)
        yield
        recorder.switch(of_the_test)
        fixturedef.addfinalizer(begin_teardown)
        if name in self._set_up:
            touched.absorb(self._set_up[name][0])
        self._set_up[name] = touched, _clock() - began

    def note_failure(self, error: BaseException) -> None:
        """A teardown fails the test before it, or, as a parameter changes, the one after it."""
        self._failed.update(_fixtures_that_raised(error))

    def charge(self, item: pytest.Item, test: str, touched: Touched) -> dict[str, Any]:
        """Adds to what the test has touched, and returns the rest of its record."""
        asked = getattr(getattr(item, "_request", None), "_fixture_defs", ())
        seconds = 0.0
        for name in {*getattr(item, "fixturenames", ()), *asked} & set(self._set_up):
            touched.absorb(self._set_up[name][0])
            seconds += self._set_up[name][1]
            self._users[name].append(test)
        # A teardown runs at the end of whichever test is last, and that may not use the fixture.
        earlier: dict[str, Touched] = {}
        suspects: list[str] = []
        for name, (teardown, users) in self._torn_down.items():
            touched.absorb(teardown)
            if users and users[-1] != test:
                earlier.setdefault(users[-1], Touched()).absorb(teardown)
            if name in self._failed:
                suspects += users
        self._torn_down, self._failed = {}, set()
        others = {user: each.as_json() for user, each in earlier.items()}
        return {"setup": seconds, "others": others, "suspects": suspects}


def _fixtures_that_raised(error: BaseException) -> Iterator[str]:
    """pytest gathers what the teardowns raise, and only the frames still say whose each was."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        owner = frame.f_locals.get("self") if frame.f_code.co_name == "finish" else None
        if isinstance(owner, FixtureDef):
            yield owner.argname
    for inner in grouped_in(error):
        yield from _fixtures_that_raised(inner)
