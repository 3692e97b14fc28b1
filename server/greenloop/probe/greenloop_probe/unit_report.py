"""Listens to what unittest tells the runner's own result, and turns that into messages."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from typing import Any

from greenloop_probe import channel
from greenloop_probe.denials import DENIALS, send_denial
from greenloop_probe.failures import MAX_FULL_TEXT, clip, end_of, note_a_part, subtest_named
from greenloop_probe.job import Job

_clock, _dup2 = time.perf_counter, os.dup2  # Tests freeze time, and patch `os`.
_ENDINGS = (
    *("addSuccess", "addFailure", "addError", "addSkip", "addSubTest"),
    *("addExpectedFailure", "addUnexpectedSuccess"),
)


class Listener:
    def __init__(self, job: Job, result: Any) -> None:
        self._job, self._test, self._line = job, "", 1
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._stderr = os.dup(2)
        self._result: dict[str, Any] = {}
        self._of_the_set_up: tuple[str, tuple[Any, ...]] | None = None
        self.phase = ""
        result.dots = result.showAll = False  # They would end up in a test's output.
        for name in _ENDINGS:
            setattr(result, name, self._listening(name, getattr(result, name)))

    @property
    def has_failed(self) -> bool:
        return bool(self._result["status"] == "failed")

    def _listening(self, name: str, add: Any) -> Any:
        def listening(test: Any, *more: Any) -> Any:
            if self.phase and not self._job.interrupts.has_come:
                if self.phase == "setup":
                    self._of_the_set_up = name, more
                elif name == "addSkip" and hasattr(test, "params"):
                    note_a_part(self._result["parts"], _name_of(test), True)
                else:
                    self._hear(name, *more)
            return add(test, *more)

        return listening

    def repeat_the_set_up(self) -> None:
        """unittest tells once that a class could not be set up, and passes over its tests."""
        if self._of_the_set_up:
            self._hear(self._of_the_set_up[0], *self._of_the_set_up[1])

    def _hear(self, name: str, *more: Any) -> None:
        result = self._result
        if name == "addSubTest":
            note_a_part(result["parts"], _name_of(more[0]), more[1] is None)
            if more[1] is not None:
                self._fail(more[1][1])
        elif name in ("addFailure", "addError"):
            if self.phase == "teardown":
                note_a_part(result["parts"], "its teardown", False)
            self._fail(more[0][1])
        elif name == "addUnexpectedSuccess":
            self._fail(AssertionError("It passes, but is expected to fail."))
        elif name != "addSuccess":
            result["note"] = str(more[0])[:300] if name == "addSkip" else "Expected to fail"
        elif not self.has_failed:
            result["status"] = "passed"

    def _fail(self, error: BaseException) -> None:
        send_denial(self._test, DENIALS.of_a_test(error, "failed", self.phase == "setup"))
        if self.has_failed:
            return
        self._result["status"], printed = "failed", self._printed()
        failure = {**self._job.failure(error, self._line), "output": clip(end_of(printed))}
        if self.phase != "call":
            failure["message"] = f"In {self.phase}: {failure['message']}"
            failure["is_in_setup"] = self.phase == "setup"
        if "traceback" in failure:
            failure["printed"] = clip(printed, MAX_FULL_TEXT)
        channel.send("failure", test=self._test, failure=failure)

    def _printed(self) -> str:
        _flush()
        self._output.seek(0)
        return self._output.read().decode("utf-8", "replace")

    @contextlib.contextmanager
    def watching(self, test: str, line: int, shared: Collection[str]) -> Iterator[None]:
        self._test, self._line, self.phase = test, line, "setup"
        result: dict[str, Any] = {"status": "skipped", "parts": {}}
        self._result = result
        channel.send("start", test=test)
        self._job.begin_test()
        send_denial("", DENIALS.take_those_of_imports())
        _flush()
        self._output.seek(0)
        self._output.truncate()
        _send_output_to(self._output.fileno())
        began = _clock()
        try:
            yield
        finally:
            self.phase, seconds, printed = "", _clock() - began, self._printed()
            _send_output_to(self._stderr)
        send_denial(test, DENIALS.of_a_test(None, result["status"], is_early=True))
        result.update(self._job.end_test(shared))
        result["seconds"] = max(seconds - result.pop("paid", 0), 0)
        detail = self._job.request.detail
        if not self.has_failed:
            result["parts"] = {}
            result["printed"] = clip(printed, MAX_FULL_TEXT) if detail == "full" else ""
        if detail == "output" and result["status"] == "passed":
            result["note"] = clip(end_of(printed))
        channel.send("result", test=test, **result)


def _name_of(subtest: Any) -> str:
    message = subtest._message if type(subtest._message) is not object else ""
    return subtest_named(message, dict(subtest.params))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # A test may have closed or replaced it.
            stream.flush()


def _send_output_to(descriptor: int) -> None:
    _dup2(descriptor, 1)
    _dup2(descriptor, 2)
