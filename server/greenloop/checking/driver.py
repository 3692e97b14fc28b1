"""Does what a check's state calls for, and moves the state on when that is done."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from typing import Any, Protocol

from greenloop.checking import verdict
from greenloop.checking.cancelling import cancel_once
from greenloop.checking.events import CheckFinished, CheckStarted, Emit, Warmed
from greenloop.checking.state import Check, CheckRequest, Event, Phase, Requested, step
from greenloop.checking.subject import Subject
from greenloop.checking.tested import Tested
from greenloop.core.errors import GreenloopError, as_problem
from greenloop.core.verdict import CheckResult
from greenloop.runner.results import TestRun
from greenloop.selection.likely import named_tests
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

STOP_AFTER = 30 * 60.0  # Seconds of quiet before the warm processes are freed.
_SHORTEST_PAUSE = 0.05


class Workspace(Protocol):
    @property
    def reaches_outside(self) -> bool:
        """Whether tests can change anything but their own copy. Then no two runs may overlap."""

    @property
    def has_runs(self) -> bool:
        """Whether a proof or a search is going."""

    async def prepare(self, request: CheckRequest) -> Subject: ...

    def note_an_error(self) -> None: ...

    async def look_at_the_disk(self) -> None:
        """Asks for a new check if the files have changed unnoticed."""


class Driver:
    def __init__(self, workspace: Workspace, emit: Emit, is_live: bool) -> None:
        """One that is not live gives one verdict for each request, and then does nothing."""
        self._workspace, self._emit, self._is_live = workspace, emit, is_live
        self.check = Check()
        self._subject: Subject | None = None  # That of the last check that got to the tests.
        self._failing: set[str] = set()  # What failed in this check's latest verdict.
        self._turn = asyncio.Lock()  # For the warm process and its sandbox.
        self._whole_run: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()  # Also those that are still winding up.
        self._whole_turn, self._checkers_turn = asyncio.Lock(), asyncio.Lock()
        self._changed = asyncio.Event()
        self._active_at = 0.0  # When the user last typed, or got a verdict.
        self._is_out_of_time = self._has_looked_twice = self._is_closed = False

    def request(self, request: CheckRequest) -> None:
        may_overlap = not (self._workspace.reaches_outside or request.is_a_command)
        is_long = (
            self._subject is not None and self._subject.tester.results.footprints.may_take_long
        )
        self._on(Requested(request, spares_whole_run=may_overlap and is_long))

    def cancel(self) -> None:
        if self.check.is_awaited:
            self._drop(CheckResult(outcome="cancelled", summary="Cancelled."))

    def _drop(self, result: CheckResult, snapshot: Snapshot | None = None) -> None:
        """Ends the check with a result that no test has given."""
        if request := self.check.request:
            self._on(Event.DROPPED)
            self._emit(CheckFinished(request.id, result, snapshot))

    def stop(self) -> None:
        """Ends the confirming run too."""
        self.cancel()
        self._on(Event.DROPPED)

    def note_typing(self) -> None:
        """A save is likely to follow, and must not have to wait for the teardown of a whole run."""
        self._active_at = time.monotonic()
        if self._workspace.reaches_outside:
            self._on(Event.WHOLE_RUN_STOPPED)

    async def make_way(self) -> None:
        """Stops the confirming run until the next pause."""
        self._active_at, whole_run = time.monotonic(), self._whole_run
        self._on(Event.WHOLE_RUN_STOPPED)
        if whole_run and not self.check.has_whole_run and self._workspace.reaches_outside:
            await asyncio.wait([whole_run])

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[Tested | None]:
        """What the last check has left, for tests to be run again. The next one waits for this."""
        async with self._turn:
            yield self._subject.tester.tested if self._subject else None
        if self._is_live and not self.check.is_awaited:  # The warm process may have been used up.
            self._spawn(self._get_ready())

    async def wait(self) -> None:
        """Returns once the verdict is out. A live driver's work goes on after that."""
        while self.check.is_awaited and self._tasks:
            self._changed.clear()
            await self._changed.wait()

    def _on(self, event: Requested | Event) -> None:
        self._changed.set()
        if self._is_closed:
            return
        old, new = self.check, step(self.check, event)
        self.check = new
        begins_whole_run = new.phase is Phase.CONFIRMING and old.phase is not Phase.CONFIRMING
        is_unwanted = begins_whole_run or not new.has_whole_run
        if is_unwanted and event is not Event.WHOLE_RUN_ENDED:
            cancel_once(self._whole_run)
        if begins_whole_run:
            assert self._subject is not None
            self._whole_run = self._spawn(self._run_whole(self._subject, new.is_awaited))
            self._whole_run.add_done_callback(self._whole_run_is_over)
        if new.number != old.number:
            for task in self._tasks - {self._whole_run}:
                cancel_once(task)
            self._is_out_of_time = False
            if new.request:
                self._emit(CheckStarted())
            self._spawn(self._do(new.request))

    def _whole_run_is_over(self, task: asyncio.Task[None]) -> None:
        """However it has ended, the state must not go on saying that it runs."""
        if task is self._whole_run and self.check.has_whole_run:
            self._on(Event.WHOLE_RUN_STOPPED)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._changed.set())
        return task

    def _alone(self) -> contextlib.AbstractAsyncContextManager[None]:
        """For work in a sandbox of its own, which a save need not wait for."""
        is_shared = self._workspace.reaches_outside or not self._is_live
        return self._turn if is_shared else contextlib.nullcontext()

    async def _do(self, request: CheckRequest | None) -> None:
        """The next request cancels whatever of this is left."""
        with self._reporting_errors():
            if request:
                async with self._turn:
                    await self._run_likely(request)
            if self._is_live:
                await self._use_the_pause()

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        check = self.check
        try:
            yield
        except Exception as error:
            problem = as_problem(error)
            self._workspace.note_an_error()
            if check.request and check.number == self.check.number:
                summary, remedies = str(problem), problem.remedies
                self._drop(CheckResult(outcome="error", summary=summary, remedies=remedies))
            else:  # The next check will meet it, and report it.
                log.error("work between two checks has failed: %s", problem)

    async def _run_likely(self, request: CheckRequest) -> None:
        self._on(Event.STARTED)
        subject = await self._workspace.prepare(request)
        tester = subject.tester
        if tester.is_outdated_for(subject.snapshot):
            await self.forget_the_setup()
            await tester.close_runners()
        if error := await tester.move_to(subject.snapshot, request):
            result = verdict.resting_on(verdict.of_syntax(error), subject.unsaved, subject.left_out)
            self._drop(result, subject.snapshot)
            return
        self._subject, footprints = subject, tester.results.footprints
        if named := named_tests(footprints, subject.snapshot, request.names):
            await tester.run(named)
        elif footprints.tests:
            await tester.run_likely(request)
        # With no test to try, only a whole run can show that an earlier error has gone.
        run = tester.results.run
        knows_nothing = not (named or run.results or (run.errors and footprints.tests))
        if tester.has_tests and (request.is_final or knows_nothing):
            self._on(Event.WHOLE_RUN_DUE)
            return
        finished = await self._conclude(subject)
        self._on(Event.LIKELY_TESTS_RAN)
        self._tell(finished)

    async def _run_whole(self, subject: Subject, is_awaited: bool) -> None:
        limit = None if is_awaited else subject.setup.settings.settle_minutes * 60
        with self._reporting_errors():
            try:
                async with self._whole_turn, self._alone(), asyncio.timeout(limit):
                    run = await subject.tester.run_whole(subject.snapshot, is_awaited)
            except TimeoutError:
                self._is_out_of_time = True
                return
            if self._is_live:  # A verdict must not be confirmed on files that are gone.
                await self._look_at_the_disk()
            await self._take_whole_run(subject, run)

    async def _look_at_the_disk(self) -> None:
        await self._workspace.look_at_the_disk()
        await asyncio.sleep(0)  # If files have changed, the caller may be cancelled here.

    async def _take_whole_run(self, ran_on: Subject, run: TestRun) -> None:
        now, number = self._subject, self.check.number
        # In the other phases a newer request has come, whose files are not known yet.
        is_known = self.check.phase in (Phase.PROVISIONAL, Phase.CONFIRMING)
        if not (now and is_known and now.is_alike(ran_on)):
            if not {each.id for each in run.findings} <= self._failing:
                self._on(Event.OLDER_RUN_FAILED)
            return
        now.tester.take_whole_run(run)
        finished = await self._conclude(now)
        if number == self.check.number:
            self._on(Event.WHOLE_RUN_ENDED)
            self._tell(finished)
            if self._is_live:  # Otherwise the tester is about to be closed, and stores then.
                await now.tester.store()

    async def _conclude(self, subject: Subject) -> CheckFinished:
        """Other checkers can take seconds, so only a command waits for them."""
        request, tester, is_first = subject.request, subject.tester, not self.check.has_verdict
        lints = await tester.lints()
        result = verdict.of_tests(tester.results, tester.progress, lints, request.names)
        is_commanded = request.is_a_command and is_first
        pending = subject.due_checkers(are_all_wanted=is_commanded)
        if is_commanded and not (request.is_quick and result.findings):
            async with self._checkers_turn:
                for checker in pending:
                    await subject.checkers.report(checker, subject.snapshot, anew=request.forgets)
            pending = []
        result = await subject.completed(result, pending)
        if not self._is_live:
            return CheckFinished(request.id, verdict.as_less_than_whole(result), subject.snapshot)
        if subject.can_be_confirmed and not (self._is_out_of_time or tester.progress.is_whole):
            result = result.model_copy(update={"is_confirming": True})
        if not is_first:
            result = verdict.with_disagreement(result, self._failing)
        is_a_repeat = not is_first and not result.disagreement
        return CheckFinished(request.id, result, subject.snapshot, is_a_repeat, tester.suite)

    def _tell(self, finished: CheckFinished) -> None:
        self._failing = verdict.failing_tests(finished.result)
        if not finished.is_a_repeat:
            self._active_at = time.monotonic()
        self._emit(finished)

    async def _use_the_pause(self) -> None:
        subject = self._subject
        if subject is None:
            return
        if self.check.is_awaited and self._whole_run:  # This is a first check.
            if not self._workspace.reaches_outside:
                await self._get_ready()
            await asyncio.wait([self._whole_run])
        await self._get_ready()
        if not self._has_looked_twice:  # A file may have changed before the watch on it began.
            self._has_looked_twice = True
            await self._look_at_the_disk()
        self._emit(Warmed())
        if self.check.request:
            await self._finish_the_queue(subject)
            await self._run_checkers(subject)
            if subject.can_be_confirmed:
                await self._confirm(subject)
            # The whole run may have found fault with the warm process, or shown what to set up.
            await self._get_ready(is_idle=True)
        await subject.tester.store()
        await asyncio.sleep(STOP_AFTER)
        async with self._turn, self._checkers_turn:
            await subject.tester.stop_processes()
            await subject.checkers.stop()

    async def _get_ready(self, is_idle: bool = False) -> None:
        if self._subject:
            async with self._turn:
                with contextlib.suppress(GreenloopError, OSError):  # The next check reports it.
                    await self._subject.tester.get_ready(is_idle)

    async def _finish_the_queue(self, subject: Subject) -> None:
        """Once a test has failed, the user has enough to do, and a search may need the machine."""
        tester = subject.tester
        if tester.progress.left and not self._failing and self.check.phase is Phase.PROVISIONAL:
            async with self._turn:
                await tester.run_the_rest()
            self._tell(await self._conclude(subject))
            await self._get_ready()

    async def _run_checkers(self, subject: Subject) -> None:
        if pending := subject.due_checkers():
            async with self._checkers_turn, self._alone():
                for checker in pending:
                    await subject.checkers.report(checker, subject.snapshot)
            self._tell(await self._conclude(subject))

    async def _confirm(self, subject: Subject) -> None:
        pause = max(subject.setup.settings.settle_after, _SHORTEST_PAUSE)
        while self.check.phase is not Phase.CONFIRMED and not self._is_out_of_time:
            if self._workspace.has_runs:
                self._active_at = time.monotonic()
            if self.check.has_whole_run and self._whole_run:
                await asyncio.wait([self._whole_run])
            elif (seconds := self._active_at + pause - time.monotonic()) > 0:
                await asyncio.sleep(seconds)
            else:
                await asyncio.sleep(0)  # A loop that never waits could not be cancelled.
                self._on(Event.WHOLE_RUN_DUE)
        if self._is_out_of_time:  # The status must no longer say that it is confirming.
            self._tell(await self._conclude(subject))

    async def forget_the_setup(self) -> None:
        """Ends all other work, since it has been begun with a set-up that no longer holds."""
        self._on(Event.WHOLE_RUN_STOPPED)
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others)
        self._subject = None

    async def close(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            cancel_once(task)
        await asyncio.gather(*self._tasks, return_exceptions=True)
