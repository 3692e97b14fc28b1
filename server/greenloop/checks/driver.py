"""Sees a job through: cuts off tests that hang or eat memory, and goes on after a crash."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from greenloop.checks import messages as said
from greenloop.checks.launch import Launch
from greenloop.checks.link import Stream, connect
from greenloop.checks.messages import Failure, Job, Result, Touched
from greenloop.checks.suite import Suite, to_finding
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding, Frame, Kind
from greenloop.core.words import count
from greenloop.workspace import process

MAX_RESTARTS = 50
MOST_PUT_OFF = 8  # on a busy machine every test is slow, and each one put off costs a process
_SUSPECT_AFTER = 2
COLLECTION_FACTOR = 5  # collection may take this many times what one test may
_GRACE = 1.5
_TICK = 0.05
_USAGE_ERROR, _NO_TESTS = 4, 5

_PutOff = dict[str, tuple[Frame, ...] | None]  # where each was stopped; None once it is suspected
Source = Callable[[Job], AbstractAsyncContextManager[Stream]]


class CannotSwap(Exception):
    """The warm process cannot take this edit; a colder one must."""


@dataclass(frozen=True)
class Policy:
    on_failure: Callable[[Finding], None] | None = None
    on_result: Callable[[Result], None] | None = None
    enough: Callable[[Suite], bool] | None = None  # asked after each message; True ends the job
    limit: Callable[[str], float] | None = None  # seconds for a test, below the setting
    patience: Callable[[str], float] | None = None  # after which a test is put off to the end
    on_suspicion: Callable[[Finding], None] | None = None  # of a test that is slow a second time
    memory: int | None = None  # bytes, below the setting


def fresh(launch: Launch) -> Source:
    """A new process for each job, as a person would start it."""

    @contextlib.asynccontextmanager
    async def source(job: Job) -> AsyncIterator[Stream]:
        async with connect(launch) as link:
            with link.job(job, forked=False) as stream:
                try:
                    yield stream
                finally:
                    await process.wind_down(link.child, stream.finished)

    return source


@dataclass(frozen=True)
class Sources:
    """A source for each subproject, by its folder."""

    by_folder: Mapping[str, Source]

    def __call__(self, job: Job) -> AbstractAsyncContextManager[Stream]:
        (only,) = self.by_folder.values()
        return only(job)


async def drive(source: Source, job: Job, launch: Launch, policy: Policy | None = None) -> Suite:
    """In a monorepo each subproject does its share, in a fresh process if it has no source."""
    policy = policy or Policy()
    if launch.parts is None:
        return await _drive(source, job, launch, policy)
    ready = source.by_folder if isinstance(source, Sources) else {}
    whole = Suite()
    for part, share in _shares(job, launch):
        suite = await _drive(ready.get(part.folder) or fresh(part), share, part, policy)
        whole.join(suite)
        if policy.enough and policy.enough(suite):
            break
    return whole


def _shares(job: Job, launch: Launch) -> Iterator[tuple[Launch, Job]]:
    """That of the first test comes first."""
    first = launch.part_for(job.tests[0]) if job.tests else None
    for part in sorted(launch.parts or (), key=lambda each: each is not first):

        def own(names: Sequence[str] | None, part: Launch = part) -> tuple[str, ...] | None:
            mine = (name for name in names or () if name == "." or launch.part_for(name) is part)
            return None if names is None else tuple(mine)

        tests, files, ahead = own(job.tests), own(job.files), own((job.tests or ())[: job.first])
        if tests != () and files != ():
            yield (
                part,
                job.model_copy(update={"tests": tests, "files": files, "first": len(ahead or ())}),
            )


async def _drive(source: Source, job: Job, launch: Launch, policy: Policy) -> Suite:
    suite, began, put_off = Suite(), time.monotonic(), _PutOff()
    left: list[str] | None = None
    for _ in range(MAX_RESTARTS):
        async with source(job) as stream:
            leg = _Leg(suite, stream, launch, policy, put_off)
            await leg.follow()
        if leg.satisfied:
            break
        before, left = (
            left,
            [test for test in leg.chosen or left or () if test not in suite.results],
        )
        if not left or (left == before and not leg.interrupted):
            break
        # What was put off runs last, in the order of collection, with its full time.
        left = [t for t in left if t not in put_off] + [t for t in left if t in put_off]
        first = len(left) if put_off else min(job.first, len(left))
        job = job.only(left).model_copy(update={"first": first, "skip": tuple(suite.results)})
    if left and not leg.satisfied:
        message = f"pytest stopped early: {count(len(left), 'test')} did not run."
        suite.problems.setdefault("", to_finding("", Failure(message=message), "crash", launch))
    suite.seconds = time.monotonic() - began
    return suite


class _Leg:
    """One process's share of a job."""

    def __init__(
        self, suite: Suite, stream: Stream, launch: Launch, policy: Policy, put_off: _PutOff
    ) -> None:
        self._suite, self._stream, self._launch = suite, stream, launch
        self._policy, self._put_off = policy, put_off
        self.chosen: tuple[str, ...] = ()
        self.satisfied = False
        self.interrupted = 0.0  # when we did it
        self._running: dict[str, float] = {}
        self._verdicts: dict[str, str] = {}  # why we cut a test off; "" is collection
        self._last_words: said.Interrupted | None = None
        self._done: said.Done | None = None
        self._heard = self._weighed = time.monotonic()

    async def follow(self) -> None:
        queue, status = self._stream.messages, None
        while status is None:
            try:
                async with asyncio.timeout(_TICK):
                    message = await queue.get()
            except TimeoutError:
                pass
            else:
                self._heard = time.monotonic()
                self._hear(message)
                status = message.status if isinstance(message, said.Exit | said.Done) else None
                if self._policy.enough and self._policy.enough(self._suite):
                    self.satisfied = True
                    return
            if self.interrupted and time.monotonic() > self.interrupted + _GRACE:
                break
            if not self.interrupted and queue.empty():
                await self._watch()
        self._account(status)
        self.satisfied = bool(self._policy.enough and self._policy.enough(self._suite))

    def _hear(self, message: said.Message) -> None:
        suite = self._suite
        match message:
            case said.Start() | said.Result() | said.Failed() if self.interrupted:
                pass  # a test may catch our interrupt, and then fail for it
            case said.Start():
                self._running[message.test] = time.monotonic()
            case said.Result():
                self._running.pop(message.test, None)
                suite.imports = message.imports or suite.imports
                self._settle(message)
            case said.Failed():
                self._fail(message.test, message.failure, "test")
            case said.Uncollectable():
                self._fail(message.test, message.failure, "collection")
            case said.Collected() if not suite.collected:
                suite.collected, suite.spread = list(message.tests), message.spread
                suite.uses_xdist = message.uses_xdist
                suite.imports, suite.libraries = message.imports, message.libraries
            case said.Chosen():
                self.chosen = message.tests
            case said.Interrupted():
                self._last_words = message
            case said.Done():
                self._done, self._stream.finished = message, True
                suite.leaks = sorted({*suite.leaks, *message.leaks})
            case said.Unswappable():
                raise CannotSwap(message.reason)

    def _settle(self, result: Result) -> None:
        if result.test in self._suite.failures:  # two tests can share an id
            result = result.model_copy(update={"status": "failed"})
        self._suite.results[result.test] = result
        if self._policy.on_result:
            self._policy.on_result(result)

    def _fail(self, test: str, failure: Failure, kind: Kind) -> None:
        finding = to_finding(test, failure, kind, self._launch)
        of_a_test = "::" in test and kind != "collection"
        (self._suite.failures if of_a_test else self._suite.problems)[test] = finding
        if failure.missing:
            self._suite.missing[finding.id] = failure.missing
        if self._policy.on_failure:
            self._policy.on_failure(finding)

    async def _watch(self) -> None:
        now, policy, settings = time.monotonic(), self._policy, self._launch.settings
        overdue = False
        for test, since in self._running.items():
            limit = self._limit(test)
            if now - since > limit:
                self._verdicts[test] = f"Timed out after {limit:.3g} s (test_timeout)."
            else:
                overdue |= self._is_put_off(test, now - since)
        if not self._running and now - self._heard > settings.test_timeout * COLLECTION_FACTOR:
            self._verdicts[""] = "pytest hung outside any test, in an import or a hook."
        if now - self._weighed > 0.25:
            self._weighed, most = now, policy.memory or settings.test_memory * 2**20
            if await asyncio.to_thread(process.memory_of, self._stream.link.child.pid) > most:
                for test in self._running or [""]:
                    self._verdicts[test] = f"Used over {most >> 20} MB of memory (test_memory)."
        if overdue or self._verdicts:
            self.interrupted = now
            self._stream.interrupt()

    def _is_put_off(self, test: str, seconds: float) -> bool:
        policy, put_off = self._policy, self._put_off
        if not policy.patience or seconds < policy.patience(test):
            return False
        if test not in put_off and len(put_off) < MOST_PUT_OFF:
            put_off[test] = ()
            return True
        frames = put_off.get(test)
        if frames and policy.on_suspicion and seconds > _SUSPECT_AFTER + policy.patience(test):
            put_off[test] = None
            slow = Failure(
                message="Still running, far longer than usual. It may hang.", frames=frames
            )
            policy.on_suspicion(to_finding(test, slow, "timeout", self._launch))
        return False

    def _limit(self, test: str) -> float:
        limit = self._launch.settings.test_timeout
        # One endless loop hangs many tests. The first has shown it; the rest get less time.
        if any(finding.kind == "timeout" for finding in self._suite.failures.values()):
            usual = self._policy.patience(test) if self._policy.patience else 0
            limit = min(limit, max(limit / 6, 2, usual))
        return min(limit, self._policy.limit(test)) if self._policy.limit else limit

    def _account(self, status: int | None) -> None:
        """Blames whatever was running when the process ended."""
        suite, words = self._suite, self._last_words
        self._stream.link.require_pytest()
        for test, since in self._running.items():
            if self.interrupted and test not in self._verdicts:
                if test in self._put_off and words:
                    self._put_off[test] = words.failure.frames
                if test not in suite.failures:
                    continue  # it was put off, or ran beside the culprit
            elif test in self._verdicts:
                frames = words.failure.frames if words else ()
                self._fail(test, Failure(message=self._verdicts[test], frames=frames), "timeout")
            elif test not in suite.failures:
                how = words.failure.message if words else f"exit status {status}"
                message = f"pytest ended in the middle of this test ({how})."
                frames = words.failure.frames if words else ()
                self._fail(test, Failure(message=message, frames=frames), "crash")
            seconds, touched = time.monotonic() - since, words.touched if words else Touched()
            touched = touched.model_copy(update={"opaque": True})
            self._settle(
                Result(job=0, test=test, status="failed", seconds=seconds, touched=touched)
            )
        if "" in self._verdicts:
            self._fail("", Failure(message=self._verdicts[""]), "timeout")
        elif self.interrupted or suite.findings:
            return
        elif self._done is None or self._done.status not in (0, _NO_TESTS):
            printed = self._stream.link.printed
            if status == _USAGE_ERROR:
                complaint = " ".join(line for line in printed.split("\n") if "usage:" not in line)
                raise GreenloopError(
                    f"pytest refused to start: {' '.join(complaint.split())[-600:]} "
                    "Correct pytest's settings or pytest_args, or install the plugin they need."
                )
            message = f"pytest ended with status {status} before its verdict.\n{printed[-1500:]}"
            self._fail("", Failure(message=message.strip()), "crash")
