"""Lets Ctrl-C stop a run without cutting a fixture's set-up or teardown in half."""

from __future__ import annotations

import contextlib
import signal
import threading
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

import pytest

from greenloop_probe import channel

_UNITTEST_FIXTURES = ("_callSetUp", "_callTearDown", "_callCleanup")


class _Stop(BaseException):
    """unittest would skip `tearDown` after a `KeyboardInterrupt`."""


class Interrupts:
    """The first Ctrl-C waits for the fixture that is at work. A second one does not."""

    def __init__(self) -> None:
        self.cause: BaseException | None = None  # What was raised in a test of unittest's.
        self._is_pending = False

    def reset(self) -> None:
        self.cause, self._is_pending = None, False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Any:
        with self._handling(item, is_a_fixture=True):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Any:
        with self._handling(item, is_a_fixture=True):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Any:
        if self._is_pending:
            raise KeyboardInterrupt
        # Other tests keep Python's own handler, for which asyncio and trio look.
        is_of_unittest = hasattr(item, "addSkip")
        with self._handling(item, False) if is_of_unittest else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def _handling(self, item: pytest.Item, is_a_fixture: bool) -> Iterator[None]:
        def handle(number: int, frame: FrameType | None) -> None:
            if self._is_pending:
                raise KeyboardInterrupt
            item.session.shouldstop = "Interrupted"
            callers = (each.f_code.co_name for each, _ in traceback.walk_stack(frame))
            self._is_pending = is_a_fixture or any(name in _UNITTEST_FIXTURES for name in callers)
            channel.send("stopping", waits=self._is_pending)
            if not self._is_pending:
                self.cause = _Stop()
                raise self.cause

        is_main = threading.current_thread() is threading.main_thread()
        if is_main and _get_handler(signal.SIGINT) is signal.default_int_handler:
            _set_handler(signal.SIGINT, handle)
        try:
            yield
        finally:
            if is_main and _get_handler(signal.SIGINT) is handle:
                _set_handler(signal.SIGINT, signal.default_int_handler)


_get_handler, _set_handler = signal.getsignal, signal.signal  # Tests patch `signal`.
