"""Charges the work of a shared fixture, which runs once, to every test that uses it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import pytest

from greenloop_probe.recorder import Recorder
from greenloop_probe.touched import Touched

_clock = time.perf_counter  # Tests freeze time.


class SharedFixtures:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._set_up: dict[str, tuple[Touched, float]] = {}
        self._torn_down: dict[str, Touched] = {}
        self._last_user: dict[str, str] = {}

    @contextlib.contextmanager
    def setting_up(self, fixturedef: Any) -> Iterator[None]:
        recorder, name = self._recorder, fixturedef.argname
        outer: list[Touched] = []

        def begin_teardown() -> None:
            outer.append(recorder.switch(self._torn_down.setdefault(name, Touched())))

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

    def charge(self, item: pytest.Item, test: str, touched: Touched) -> dict[str, Any]:
        """Adds to what the test has touched, and returns the rest of its record."""
        asked = getattr(getattr(item, "_request", None), "_fixture_defs", ())
        seconds = 0.0
        for name in {*getattr(item, "fixturenames", ()), *asked} & set(self._set_up):
            touched.absorb(self._set_up[name][0])
            seconds += self._set_up[name][1]
            self._last_user[name] = test
        # A teardown runs at the end of whichever test is last, and that may not use the fixture.
        earlier: dict[str, Touched] = {}
        for name, teardown in self._torn_down.items():
            touched.absorb(teardown)
            if self._last_user.get(name, test) != test:
                earlier.setdefault(self._last_user[name], Touched()).absorb(teardown)
        self._torn_down = {}
        others = {user: each.as_json() for user, each in earlier.items()}
        return {"setup": seconds, "others": others}
