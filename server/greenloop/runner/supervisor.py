"""Sees a request through: cuts off tests that hang or eat memory, and goes on after a crash."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

from greenloop.core.access import Need, what_was_denied
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding, Frame, Kind
from greenloop.core.words import count
from greenloop.runner import messages
from greenloop.runner.confinement import confinement
from greenloop.runner.connection import COLLECTION_FACTOR, Stream
from greenloop.runner.ids import file_of
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Failure, Touched
from greenloop.runner.requests import SomeTests, TestRequest, WholeSuite
from greenloop.runner.results import TestResult, TestRun
from greenloop.runner.secret_variables import is_of_a_database, is_of_a_local_postgresql
from greenloop.runner.swaps import CannotSwap
from greenloop.workspace import process

MAX_RESTARTS = 50
MAX_DEFERRED = 8  # On a busy machine every test is slow, and each deferred one costs a process.
_WARN_AFTER_SECONDS = 2
_TICK_SECONDS = 0.05
_EXIT_SECONDS = 10
_USAGE_ERROR, _NO_TESTS = 4, 5  # These are exit statuses of pytest.
_OWN_FRAME = re.compile(r'File "(?![/<]|\w:|\.?venv)(?![^"]*-packages)')
_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")

Starter = Callable[[TestRequest], AbstractAsyncContextManager[Stream]]
# Where each deferred test was stopped, or None once the user has been warned of it.
_Deferred = dict[str, tuple[Frame, ...] | None]


@dataclass(frozen=True)
class Supervision:
    """What a caller hears while tests run, and the limits that it sets below the settings'."""

    on_failure: Callable[[Finding], None] | None = None
    on_result: Callable[[TestResult], None] | None = None
    on_collected: Callable[[TestRun], None] | None = None
    on_slow: Callable[[Finding], None] | None = None  # A deferred test is slow a second time.
    on_long: Callable[[str], None] | None = None  # A test has been running for a few seconds.
    stop_when: Callable[[TestRun], bool] | None = None  # This is asked after each message.
    time_limit: Callable[[str], float] | None = None  # Seconds for a test.
    defer_after: Callable[[str], float] | None = None  # Seconds until a test is moved to the end.
    memory_limit: int | None = None  # Bytes.


async def supervise(
    start: Starter, request: TestRequest, launch: Launch, supervision: Supervision
) -> TestRun:
    """Starts one process after another, until every chosen test has a result."""
    run, began, deferred = TestRun(), time.monotonic(), _Deferred()
    left: list[str] | None = None
    for _ in range(MAX_RESTARTS):
        async with start(request) as stream:
            monitor = _Monitor(request, run, stream, supervision, deferred)
            await monitor.follow()
        if monitor.has_seen_enough:
            left = []
            break
        left_before = left
        left = [test for test in monitor.chosen or left or () if test not in run.results]
        if not left or (left == left_before and not monitor.interrupted_at):
            break
        # What was deferred runs last, in the order of collection, with its full time.
        left.sort(key=lambda test: test in deferred)
        first = len(left) if deferred else min(getattr(request, "first", 0), len(left))
        if isinstance(request, WholeSuite):
            request = SomeTests((), **vars(request))
        request = replace(request, tests=left, first=first, done=list(run.results)).alone()
    if left:
        message = f"{launch.framework} stopped early: {count(len(left), 'test')} did not run."
        run.errors.setdefault("", _finding("", Failure(message=message), "crash", launch))
    run.seconds = time.monotonic() - began
    return run


class _Monitor:
    """Follows one process's share of a request, and adds what it reports to the run."""

    def __init__(
        self,
        request: TestRequest,
        run: TestRun,
        stream: Stream,
        supervision: Supervision,
        deferred: _Deferred,
    ) -> None:
        self._run, self._stream, self._launch = run, stream, stream.connection.launch
        self._supervision, self._deferred = supervision, deferred
        self._program = self._launch.framework  # As findings name it.
        self._is_whole = isinstance(request, WholeSuite)
        self._has_met_a_hang = any(each.kind == "timeout" for each in run.failures.values())
        self._abort: Failure | None = None
        self.chosen: tuple[str, ...] | None = None
        self.interrupted_at = 0.0
        self._started_at: dict[str, float] = {}  # The tests that are running.
        self._long: set[str] = set()
        self._cut_off: dict[str, str] = {}  # Why we stopped a test; "" is collection.
        self._interruption: messages.Interrupted | None = None
        self._done: messages.Done | None = None
        self._heard_at = self._memory_checked_at = time.monotonic()

    @property
    def has_seen_enough(self) -> bool:
        stop_when = self._supervision.stop_when
        return stop_when is not None and stop_when(self._run)

    async def follow(self) -> None:
        queue, status = self._stream.messages, None
        while status is None:
            try:
                async with asyncio.timeout(_TICK_SECONDS):
                    message = await queue.get()
            except TimeoutError:
                pass
            else:
                self._heard_at = time.monotonic()
                self._handle(message)
                if isinstance(message, messages.Exit | messages.Done):
                    status = message.status
                if self.has_seen_enough:
                    return
            if queue.empty() and status is None:
                if self.interrupted_at:
                    break
                await self._enforce_limits()
        if self._done and self._is_whole and not self._stream.forked:
            status = await self._exit_status(self._done)
        self._stream.connection.require_pytest()
        self._blame_running_tests(status)
        self._blame_pytest(status)

    async def _exit_status(self, done: messages.Done) -> int:
        """The interpreter can still fail as it shuts down, and plain pytest's user would see it."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                return await process.exited(self._stream.connection.child)
        return done.status

    def _handle(self, message: messages.Message) -> None:
        run = self._run
        match message:
            case messages.Start() | messages.Result() | messages.Failed() if self.interrupted_at:
                pass  # A test may catch our interrupt, and then fail because of it.
            case messages.Start():
                self._started_at[message.test] = time.monotonic()
            case messages.Result():
                self._started_at.pop(message.test, None)
                run.imports = message.imports or run.imports
                self._record(TestResult(*(getattr(message, name) for name in TestResult._fields)))
            case messages.Failed():
                self._fail(message.test, message.failure, "test")
            case messages.Uncollectable():
                self._fail(message.test, message.failure, "collection")
            case messages.Denied():
                needs = (*run.denied.get(message.test, ()), *map(self._as_asked, message.needs))
                run.denied[message.test] = tuple(dict.fromkeys(needs))
            case messages.Collected() if not run.collected:
                run.add_collection(message)
                if self._supervision.on_collected:
                    self._supervision.on_collected(run)
            case messages.Chosen():
                self.chosen = message.tests
            case messages.Interrupted():
                self._interruption = message
            case messages.Done():
                self._done = message
                run.leaks = run.leaks.union(message.leaks)
                run.found_in_cwd = run.found_in_cwd.union(message.found_in_cwd)
            case messages.Aborted():
                self._abort = message.failure
            case messages.SkippedFile():
                run.skip_reasons[message.path] = self._launch.presentable(message.reason)
            case messages.Unswappable():
                raise CannotSwap(message.reason)

    def _as_asked(self, need: Need) -> Need:
        """A database's password comes with its server, so that there is one question."""
        if need.kind == "variable" and is_of_a_database(need.what):
            python = self._launch.interpreter
            if confinement().copies_databases and is_of_a_local_postgresql(need.what, python):
                return Need(kind="database", what=f"the address of {need.what}")
            return Need(kind="network", what=f"the database of {need.what}")
        return need.model_copy(update={"what": self._launch.redact(need.what)})

    def _record(self, result: TestResult) -> None:
        if needs := self._run.denied.get(result.test):
            self._run.failures.pop(result.test, None)  # Its teardown may be what was denied.
            note = f"{what_was_denied({'It': needs})}."
            result = result._replace(status="skipped", note=note, is_denied=True)
        if result.test in self._run.failures:  # Two tests can share an id.
            result = result._replace(status="failed")
        if result.note or result.printed or result.values:
            result = _presentable(result, self._launch)
        self._run.results[result.test] = result
        if self._supervision.on_result:
            self._supervision.on_result(result)

    def _fail(self, test: str, failure: Failure, kind: Kind) -> None:
        if test in self._run.denied and (test or kind != "timeout"):
            return
        finding = _finding(test, failure, kind, self._launch)
        if "::" in test and kind != "collection":
            self._run.failures[test] = finding
        else:
            self._run.errors[test] = finding
        if failure.is_in_setup:
            self._run.not_set_up |= {test}
        if failure.missing:
            self._run.missing_modules[finding.id] = failure.missing
        if self._supervision.on_failure:
            self._supervision.on_failure(finding)

    async def _enforce_limits(self) -> None:
        now, settings = time.monotonic(), self._launch.settings
        has_deferred, on_long = False, self._supervision.on_long
        for test, since in self._started_at.items():
            limit = self._time_limit(test)
            if now - since > limit:
                self._cut_off[test] = f"Timed out after {limit:.3g} s (test_timeout)."
            elif self._defer_if_slow(test, now - since):
                has_deferred = True
            elif on_long and now - since > _WARN_AFTER_SECONDS and test not in self._long:
                self._long.add(test)
                on_long(test)
        silence = now - self._heard_at
        if not self._started_at and silence > settings.test_timeout * COLLECTION_FACTOR:
            self._cut_off[""] = f"{self._program} hung outside any test, in an import or a hook."
        if now - self._memory_checked_at > 0.25:
            self._memory_checked_at = now
            most = self._supervision.memory_limit or settings.test_memory * 2**20
            if await asyncio.to_thread(process.memory_of, self._stream.connection.child.pid) > most:
                for test in self._started_at or [""]:
                    self._cut_off[test] = f"Used over {most >> 20} MB of memory (test_memory)."
        if has_deferred or self._cut_off:
            self.interrupted_at = now
            await self._stream.stop(is_hung=bool(self._cut_off))

    def _defer_if_slow(self, test: str, seconds: float) -> bool:
        defer_after, on_slow = self._supervision.defer_after, self._supervision.on_slow
        if defer_after is None or seconds < defer_after(test):
            return False
        if test not in self._deferred and len(self._deferred) < MAX_DEFERRED:
            self._deferred[test] = ()
            return True
        frames = self._deferred.get(test)
        if frames and on_slow and seconds > _WARN_AFTER_SECONDS + defer_after(test):
            self._deferred[test] = None
            message = "Still running, far longer than usual. It may hang."
            failure = Failure(message=message, frames=frames)
            on_slow(_finding(test, failure, "timeout", self._launch))
        return False

    def _time_limit(self, test: str) -> float:
        supervision, limit = self._supervision, self._launch.settings.test_timeout
        # One endless loop hangs many tests. The first has shown it, so the rest get less time.
        if self._has_met_a_hang:
            usual = supervision.defer_after(test) if supervision.defer_after else 0
            limit = min(limit, max(limit / 6, 2, usual))
        return min(limit, supervision.time_limit(test)) if supervision.time_limit else limit

    def _blame_running_tests(self, status: int | None) -> None:
        """Fails whatever was running when the process ended."""
        failures, interruption = self._run.failures, self._interruption
        frames = interruption.failure.frames if interruption else ()
        touched = interruption.touched if interruption else Touched()
        for test, since in self._started_at.items():
            if test in self._cut_off:
                self._fail(test, Failure(message=self._cut_off[test], frames=frames), "timeout")
            elif self.interrupted_at:  # It was deferred, or it ran beside the one that was cut off.
                if test in self._deferred and interruption:
                    self._deferred[test] = frames
            elif test not in failures:
                how = interruption.failure.message if interruption else f"exit status {status}"
                message = f"{self._program} ended in the middle of this test ({how})."
                self._fail(test, Failure(message=message, frames=frames), "crash")
            if test in failures or test in self._run.denied:
                self._record(TestResult(test, "failed", time.monotonic() - since, 0, touched))

    def _blame_pytest(self, status: int | None) -> None:
        """A process that ends badly, with no failure to show for it, has not passed."""
        if "" in self._cut_off:
            self._fail("", Failure(message=self._cut_off[""]), "timeout")
            return
        ended_well = self._done is not None and status in (0, _NO_TESTS)
        is_explained = self._run.denied or (self._run.findings and not self._abort)
        if ended_well or is_explained or self.interrupted_at:
            return
        printed = self._stream.connection.printed
        has_run_all = self.chosen is not None and self._run.results.keys() >= set(self.chosen)
        if self._done and has_run_all:
            if self._is_whole:
                message = f"{self._program} exits with status {status}, though no test fails."
                failure = self._abort or Failure(message=f"{message}\n{printed[-1500:]}")
                self._fail("", failure, "session")
            else:
                self._run.ended_badly = True
            return
        # A setting may name a class of the project's, which pytest then fails to import.
        is_the_projects = _OWN_FRAME.search(self._launch.presentable(printed))
        is_a_refusal = status == _USAGE_ERROR and self._program.name == "pytest"
        if is_a_refusal and not is_the_projects:
            complaint = " ".join(line for line in printed.split("\n") if "usage:" not in line)
            raise GreenloopError(
                f"pytest refused to start: {' '.join(complaint.split())[-600:]} "
                "Correct pytest's settings or pytest_args, or install the plugin they need."
            )
        message = f"{self._program} ended with status {status} before its verdict."
        failure = Failure(message=f"{message}\n{printed[-1500:]}".strip())
        if abort := self._abort:  # A plugin has imported the project, as Django's does.
            failure = abort.model_copy(update={"message": f"{abort.message}\n{failure.message}"})
        self._fail("", failure, "crash")


def _presentable(result: TestResult, launch: Launch) -> TestResult:
    values = []
    for call in result.values:
        lines = {line: launch.presentable(text) for line, text in call.lines.items()}
        values.append(call.model_copy(update={"lines": lines}))
    note, printed = launch.presentable(result.note), launch.presentable(result.printed)
    return result._replace(note=note, printed=printed, values=tuple(values))


def _finding(test: str, failure: Failure, kind: Kind, launch: Launch) -> Finding:
    """It is placed on the deepest line of the test's own file; the frames lead on from there."""
    path = file_of(test)
    own_frames = [frame for frame in failure.frames if frame.path == path]
    if kind == "collection" and failure.exception in _SYNTAX_ERRORS:
        kind = "syntax"
    presentable = launch.presentable
    frames = (f.model_copy(update={"values": presentable(f.values)}) for f in failure.frames)
    return Finding(
        source=TESTS,
        id=test or TESTS,
        kind=kind,
        code=failure.exception,
        path=path,
        line=own_frames[-1].line if own_frames else failure.line,
        message=presentable(failure.message),
        frames=tuple(frames),
        output=presentable(failure.output),
        expected=failure.expected and presentable(failure.expected),
        actual=failure.actual and presentable(failure.actual),
        traceback=presentable(failure.traceback),
        printed=presentable(failure.printed),
    )
