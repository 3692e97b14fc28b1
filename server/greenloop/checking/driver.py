"""Does what a check's state calls for, and moves the state on when that is done."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Protocol

from greenloop.checking import state, verdict
from greenloop.checking.cancelling import cancel_once
from greenloop.checking.events import CheckFinished, CheckStarted, Emit, Warmed
from greenloop.checking.state import Check, CheckRequest, Phase
from greenloop.checking.subject import Subject
from greenloop.checking.tested import Tested
from greenloop.core.errors import GreenloopError, as_problem
from greenloop.core.verdict import CheckResult
from greenloop.runner.results import TestRun
from greenloop.selection.likely import named_tests

log = logging.getLogger(__name__)

STOP_AFTER = 30 * 60.0  # Seconds of quiet before the warm processes are freed.
LONG_SECONDS = 30  # A whole run that takes longer would never end if each save stopped it.
_SHORTEST_PAUSE = 0.05
# After the provisional verdict, the other likely tests get so long, or a tenth of the suite's time.
_REST_SECONDS = 3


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
        self._told: set[str] = set()  # What failed in this check's latest verdict.
        self._turn = asyncio.Lock()  # For the warm process and its sandbox.
        self._work: asyncio.Task[None] | None = None
        self._whole_run: asyncio.Task[None] | None = None
        self._readying: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()  # Also those that are still winding up.
        self._whole_turn, self._checkers_turn = asyncio.Lock(), asyncio.Lock()
        self._has_moved = asyncio.Event()
        self._active_at = 0.0  # When the user last typed, or got a verdict.
        self._is_out_of_time = self._has_looked_twice = self._is_closed = False

    def request(self, request: CheckRequest) -> None:
        may_overlap = not (self._workspace.reaches_outside or request.is_a_command)
        self._on(state.Requested(request, spares_whole_run=may_overlap and self._is_long))

    @property
    def _is_long(self) -> bool:
        """Whether a whole run takes long, or is a first one and so may."""
        if self._subject is None:
            return False
        footprints = self._subject.tester.results.footprints
        return footprints.are_mostly_missing or footprints.seconds > LONG_SECONDS

    def cancel(self) -> None:
        check = self.check
        if check.request and check.is_awaited:
            self._on(state.Dropped())
            result = CheckResult(outcome="cancelled", summary="Cancelled.")
            self._emit(CheckFinished(check.request.id, result))

    def stop(self) -> None:
        """Ends the confirming run too."""
        self.cancel()
        self._on(state.Dropped())

    def note_typing(self) -> None:
        """A save is likely to follow, and must not have to wait for the teardown of a whole run."""
        self._active_at = time.monotonic()
        if self._workspace.reaches_outside:
            self._on(state.WholeRunStopped())

    async def make_way(self) -> None:
        """Stops the confirming run until the next pause."""
        self._active_at, whole_run = time.monotonic(), self._whole_run
        self._on(state.WholeRunStopped())
        if whole_run and not self.check.has_whole_run and self._workspace.reaches_outside:
            await asyncio.wait([whole_run])

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[Tested | None]:
        """What the last check has left, for tests to be run again. The next one waits for this."""
        async with self._turn:
            yield self._subject.tester.tested if self._subject else None
        if self._is_live and not self.check.is_awaited:  # The warm process may have been used up.
            self._readying = self._spawn(self._get_ready())

    async def wait(self) -> None:
        """Returns once the verdict is out. A live driver's work goes on after that."""
        while self.check.is_awaited and self._tasks:
            if self._is_live:
                self._has_moved.clear()
                await self._has_moved.wait()
            else:
                await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)

    def _on(self, event: state.Event) -> None:
        self._has_moved.set()
        if self._is_closed:
            return
        old, new = self.check, state.step(self.check, event)
        self.check = new
        begins_whole_run = new.phase is Phase.CONFIRMING and old.phase is not Phase.CONFIRMING
        is_unwanted = begins_whole_run or not new.has_whole_run
        if is_unwanted and not isinstance(event, state.WholeRunEnded):
            cancel_once(self._whole_run)
        if begins_whole_run:
            assert self._subject is not None
            self._whole_run = self._spawn(self._run_whole(self._subject, new.is_awaited))
            self._whole_run.add_done_callback(self._whole_run_is_over)
        if new.number != old.number:
            cancel_once(self._work)
            cancel_once(self._readying)
            self._is_out_of_time = False
            if new.request:
                self._emit(CheckStarted())
            self._work = self._spawn(self._do(new.request))

    def _whole_run_is_over(self, task: asyncio.Task[None]) -> None:
        """However it has ended, the state must not go on saying that it runs."""
        if task is self._whole_run and self.check.has_whole_run:
            self._on(state.WholeRunStopped())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._has_moved.set())
        return task

    def _alone(self) -> contextlib.AbstractAsyncContextManager[None]:
        """For work in a sandbox of its own, which a save need not wait for."""
        is_shared = self._workspace.reaches_outside or not self._is_live
        return self._turn if is_shared else contextlib.nullcontext()

    async def _do(self, request: CheckRequest | None) -> None:
        """The next request cancels whatever of this is left."""
        try:
            if request:
                async with self._turn:
                    await self._run_likely(request)
            if self._is_live:
                await self._use_the_pause()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        request, problem = self.check.request, as_problem(error)
        self._workspace.note_an_error()
        if request is None:  # The next check will meet it, and report it.
            log.error("could not get ready for the next save: %s", problem)
            return
        self._on(state.Dropped())
        result = CheckResult(outcome="error", summary=str(problem), remedies=problem.remedies)
        self._emit(CheckFinished(request.id, result))

    async def _run_likely(self, request: CheckRequest) -> None:
        self._on(state.Started())
        subject = await self._workspace.prepare(request)
        tester = subject.tester
        if tester.is_outdated_for(subject.snapshot):
            await self.forget_the_setup()
            await tester.close_runners()
        if error := await tester.move_to(subject.snapshot, request):
            self._on(state.Dropped())
            result = verdict.resting_on(verdict.of_syntax(error), subject.unsaved, subject.left_out)
            self._emit(CheckFinished(request.id, result, subject.snapshot))
            return
        self._subject = subject
        if named := named_tests(tester.results.footprints, subject.snapshot, request.names):
            await tester.run(named)
        elif tester.results.footprints.tests:
            await tester.run_likely(request)
        run, tests = tester.results.run, tester.results.footprints.tests
        # With no test to try, only a whole run can show that an earlier error has gone.
        knows_nothing = not (named or run.results or (run.errors and tests))
        if tester.has_tests and (request.is_final or knows_nothing):
            self._on(state.WholeRunDue())
            return
        finished = await self._conclude(subject)
        self._on(state.LikelyTestsRan())
        self._tell(finished)

    async def _run_whole(self, subject: Subject, is_awaited: bool) -> None:
        tester, number = subject.tester, self.check.number
        limit = None if is_awaited else subject.setup.settings.settle_minutes * 60
        try:
            async with self._whole_turn, self._alone(), asyncio.timeout(limit):
                run = await tester.run_whole(subject.snapshot, is_awaited)
            if self._is_live:  # A verdict must not be confirmed on files that are gone.
                await self._workspace.look_at_the_disk()
                await asyncio.sleep(0)  # If they are, this may be cancelled here.
            await self._take_whole_run(subject, run)
        except TimeoutError:
            self._is_out_of_time = True
        except Exception as error:
            if number == self.check.number:
                self._fail(error)

    async def _take_whole_run(self, ran_on: Subject, run: TestRun) -> None:
        now, number = self._subject, self.check.number
        is_alike = now and (now.tester, now.snapshot.digest) == (
            ran_on.tester,
            ran_on.snapshot.digest,
        )
        # In the other phases a newer request has come, whose files are not known yet.
        if not (now and is_alike and self.check.phase in (Phase.PROVISIONAL, Phase.CONFIRMING)):
            has_news = not {each.id for each in run.findings} <= self._told
            self._on(state.WholeRunEnded(is_current=False, has_news=has_news))
            return
        now.tester.take_whole_run(run)
        finished = await self._conclude(now)
        if number == self.check.number:
            self._on(state.WholeRunEnded(is_current=True))
            self._tell(finished)
            await now.tester.store()

    async def _conclude(self, subject: Subject) -> CheckFinished:
        """Other checkers can take seconds, so only a command waits for them."""
        request, is_first = subject.request, not self.check.has_verdict
        result = await subject.verdict_of_tests()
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
        if subject.can_be_confirmed and not (
            self._is_out_of_time or subject.tester.progress.is_whole
        ):
            result = result.model_copy(update={"is_confirming": True})
        if not is_first:
            result = verdict.with_disagreement(result, self._told)
        is_a_repeat = not is_first and not result.disagreement
        return CheckFinished(
            request.id, result, subject.snapshot, is_a_repeat, subject.tester.suite
        )

    def _tell(self, finished: CheckFinished) -> None:
        self._told = verdict.failing_tests(finished.result)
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
            await self._workspace.look_at_the_disk()
            await asyncio.sleep(0)  # If one has, this is cancelled here.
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
        if tester.progress.left and not self._told and self.check.phase is Phase.PROVISIONAL:
            async with self._turn:
                await tester.run_the_rest(
                    max(_REST_SECONDS, tester.results.footprints.seconds / 10)
                )
            self._tell(await self._conclude(subject))
            await self._get_ready()

    async def _run_checkers(self, subject: Subject) -> None:
        pending = subject.due_checkers()

        async def run_them() -> None:
            async with self._checkers_turn, self._alone():
                for checker in pending:
                    await subject.checkers.report(checker, subject.snapshot)

        if pending:
            task = self._spawn(run_them())
            try:
                await asyncio.shield(task)
            finally:
                cancel_once(task)  # The next save does not wait until it has stopped.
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
                self._on(state.WholeRunDue())
        if self._is_out_of_time:  # The status must no longer say that it is confirming.
            self._tell(await self._conclude(subject))

    async def forget_the_setup(self) -> None:
        """Ends all other work, since it has been begun with a set-up that no longer holds."""
        self._on(state.WholeRunStopped())
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others)
        self._subject = None

    async def close(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            cancel_once(task)
        await asyncio.gather(*self._tasks, return_exceptions=True)
