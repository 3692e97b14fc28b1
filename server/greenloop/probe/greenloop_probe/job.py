"""One request in the process that runs the tests, and its observers, whichever the runner."""

from __future__ import annotations

import contextlib
import importlib
import os
import random
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from greenloop_probe import channel, patterns, zygote
from greenloop_probe.comparisons import Comparisons
from greenloop_probe.denials import DENIALS
from greenloop_probe.failures import clip, describe, full_traceback
from greenloop_probe.interrupts import Interrupts
from greenloop_probe.recorder import Recorder
from greenloop_probe.redirect import FOUND_IN_CWD, leaks, module_files, project_modules
from greenloop_probe.request import Request

if TYPE_CHECKING:
    from greenloop_probe.effects.observer import Effects
    from greenloop_probe.inspector import Inspector


def wait_for_a_request() -> Request:
    """This comes before any of the project is imported."""
    setup = channel.receive() or {}
    for name in setup.get("libraries", ()):
        with contextlib.suppress(BaseException):
            importlib.import_module(name)
    fork = bool(setup.get("fork")) and zygote.fork_is_safe()
    channel.send("ready", forks=fork, loaded=list(project_modules().values()))
    return zygote.next_request(fork)


class Job:
    def __init__(self, request: Request) -> None:
        self.request, self._pid = request, os.getpid()
        self.recorder = Recorder(request.recorder, request.scratch) if request.recorder else None
        self.interrupts, self.comparisons = Interrupts(), Comparisons()
        self.was_set_up_ahead = False
        self._inspector: Inspector | None = None
        self._effects: Effects | None = None
        if request.recorder and request.recorder["seed"]:
            from greenloop_probe.effects.observer import Effects  # Only a proof needs this import.

            self._effects = Effects(request.recorder["seed"])
        self._take_options()
        if request.kind == "Evaluate":
            random.seed(0)  # What an import draws is then the same with a patch and without.

    @property
    def leaves_the_session_open(self) -> bool:
        """A fork's is the zygote's to end. What was set up ahead ends with the confinement."""
        return os.getpid() != self._pid or self.was_set_up_ahead

    def begin(self, request: Request) -> None:
        """For a process that was kept ready."""
        self.request = request
        self.interrupts.reset()
        self._take_options()
        if self.recorder:
            self.recorder.begin_request(request.recorder, request.scratch)

    def _take_options(self) -> None:
        self.comparisons.is_wanted = self.request.detail != "brief"
        if asked := self.request.inspector:
            from greenloop_probe.line_values import LineValues  # A save must not wait for these.
            from greenloop_probe.walk import Walk
            from greenloop_probe.watch import Watch

            if asked["step"] is not None:
                self._inspector = Walk(asked)
            elif asked["expression"]:
                self._inspector = Watch(asked["at"], asked["expression"])
            else:
                self._inspector = LineValues(asked["at"])

    def take_imports(self) -> dict[str, Any]:
        return self.recorder.take_imports() if self.recorder else {}

    def announce(self, tests: list[str], files: list[str] | None) -> None:
        own = project_modules()
        channel.send(
            "collected",
            tests=tests,
            files=files,
            imports=self.take_imports(),
            modules=list(own.values()),
            libraries=[name for name in module_files() if name not in own],
        )

    def begin_test(self) -> None:
        for observer in (DENIALS, self.comparisons, self.recorder, self._inspector, self._effects):
            if observer:
                observer.begin_test()

    def inspected(self) -> contextlib.AbstractContextManager[None]:
        return self._inspector.tracing() if self._inspector else contextlib.nullcontext()

    @contextlib.contextmanager
    def sharing(self, fixture: str, lasts: bool = False) -> Iterator[None]:
        """Around the set-up of a fixture that several tests use. It `lasts` for the session."""
        with contextlib.ExitStack() as observers:
            if self.recorder:
                observers.enter_context(self.recorder.sharing(fixture, lasts))
            if self._effects:  # Its work is no one test's.
                observers.enter_context(self._effects.unheard())
            yield

    def end_test(self, fixtures: Collection[str]) -> dict[str, Any]:
        """What the observers add to its result."""
        record = self.recorder.end_test(fixtures) if self.recorder else {}
        if self._effects:
            record["effects"] = self._effects.end_test()
        return {**record, **(self._inspector.report() if self._inspector else {})}

    def failure(self, error: BaseException | None, line: int) -> dict[str, Any]:
        """`line` is where the test is."""
        if type(error).__module__ == "doctest":  # Few projects need that slow import.
            return _doctest_failure(error)
        if error is None:
            return {"line": line}
        failure = {**describe(error, values=self.request.detail != "brief"), "line": line}
        failure.update(self.comparisons.sides_of(error))
        if self.request.detail == "full":
            failure["traceback"] = full_traceback(error)
        return failure

    def tell_of_interruption(self, error: BaseException) -> None:
        touched = self.recorder.take_test() if self.recorder else {}
        failure = describe(self.interrupts.cause or error)
        channel.send("interrupted", failure=failure, touched=touched)

    def leave(self, status: int) -> None:
        """Ends the process, and not the session."""
        try:
            if self.request.scratch:
                patterns.leave(self.request.scratch)
            send_done(status, leaks() if self.request.detail != "brief" else ())
        finally:
            os._exit(0)


def send_done(status: int, leaked: Collection[str] = ()) -> None:
    channel.send("done", status=status, leaks=sorted(leaked), found_in_cwd=sorted(FOUND_IN_CWD))


def _doctest_failure(error: Any) -> dict[str, Any]:
    line = (error.test.lineno or 0) + error.example.lineno + 1
    if hasattr(error, "exc_info"):
        return {**describe(error.exc_info[1]), "line": line}
    example = error.example
    message = f"{example.source.strip()} gave {error.got.strip()}, not {example.want.strip()}"
    sides = {"expected": clip(example.want.rstrip("\n")), "actual": clip(error.got.rstrip("\n"))}
    return {**describe(AssertionError(message)), **sides, "line": line}
