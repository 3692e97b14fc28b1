"""Lets Ctrl-C stop a run without cutting a fixture's set-up or teardown in half."""

from __future__ import annotations

import contextlib
import signal
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

from greenloop_probe import channel

_UNITTEST_FIXTURES = ("_callSetUp", "_callTearDown", "_callCleanup")


class _Stop(BaseException):
    """unittest would skip `tearDown` after a `KeyboardInterrupt`."""


class Interrupts:
    """The first Ctrl-C waits for the fixture that is at work. A second one does not."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.cause: BaseException | None = None  # What was raised in a test of unittest's.
        self.has_come = self.is_pending = False

    @contextlib.contextmanager
    def handling(self, is_a_fixture: bool = False, is_wanted: bool = True) -> Iterator[None]:
        """Afterwards the caller must stop the run, if one `has_come`."""

        def handle(number: int, frame: FrameType | None) -> None:
            if self.is_pending:
                raise KeyboardInterrupt
            self.has_come = True
            callers = (each.f_code.co_name for each, _ in traceback.walk_stack(frame))
            self.is_pending = is_a_fixture or any(name in _UNITTEST_FIXTURES for name in callers)
            channel.send("stopping", waits=self.is_pending)
            if not self.is_pending:
                self.cause = _Stop()
                raise self.cause

        may_handle = is_wanted and threading.current_thread() is threading.main_thread()
        if may_handle and _get_handler(signal.SIGINT) is signal.default_int_handler:
            _set_handler(signal.SIGINT, handle)
        try:
            yield
        finally:
            if may_handle and _get_handler(signal.SIGINT) is handle:
                _set_handler(signal.SIGINT, signal.default_int_handler)


_get_handler, _set_handler = signal.getsignal, signal.signal  # Tests patch `signal`.
