"""Decides when to check: turns saves and outside changes into as few checks as possible."""

import asyncio
import contextlib
import logging
import posixpath
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from greenloop.checkers.checker_set import CheckerSet
from greenloop.checkers.discovery import DECIDING_FILES
from greenloop.core.errors import GreenloopError, as_problem
from greenloop.core.findings import Finding
from greenloop.core.verdict import CheckResult
from greenloop.grants import last_change
from greenloop.runner.confinement import confinement
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.interpreter import ENVIRONMENTS
from greenloop.runner.launch import Setup
from greenloop.runner.rights import Code, rights_of
from greenloop.runner.subprojects import PROJECT_FILES
from greenloop.session.cancelling import cancel_once
from greenloop.session.checking.chores import Chores
from greenloop.session.checking.files import Files
from greenloop.session.checking.pauses import Pauses
from greenloop.session.checking.scheduler import Audience
from greenloop.session.checking.tester import IncrementalTester
from greenloop.session.checking.tracing import Tested
from greenloop.session.checking.verdict import (
    as_less_than_whole,
    due_checkers,
    resting_on,
    with_checkers,
)
from greenloop.session.events import (
    CheckFinished,
    CheckStarted,
    Emit,
    FilesSeen,
    TestEnded,
    TestFailed,
    TestIsSlow,
    Warmed,
)
from greenloop.session.project import Project
from greenloop.session.state import State
from greenloop.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)
CHECK_ID_PREFIX = "check-"
_SETUP_FILES = frozenset(("greenloop.toml", *ENVIRONMENTS, *PROJECT_FILES, *DECIDING_FILES))


@dataclass(frozen=True)
class _Request:
    id: str = field(default_factory=lambda: CHECK_ID_PREFIX + secrets.token_hex(3))
    everything: bool = False
    names: tuple[str, ...] = ()
    asked: bool = False  # It comes from a command, and not from a save.
    is_hurried: bool = False  # The set-up is taken to stand, and a failure waits for no checker.


@dataclass(frozen=True)
class _Tested:
    """The last check that got as far as the tests' verdict."""

    snapshot: Snapshot
    result: CheckResult
    checkers: CheckerSet


def _is_setup_file(path: str) -> bool:
    return posixpath.basename(path) in _SETUP_FILES


class Watcher:
    def __init__(self, project: Project, state: State, emit: Emit, live: bool) -> None:
        self._project, self._state, self._emit, self._live = project, state, emit, live
        self._setup: tuple[Setup, CheckerSet] | None = None
        self._setup_is_stale, self._grants_changed_at = False, 0
        self._testers: dict[str, IncrementalTester] = {}  # By marker expression.
        self._tester: IncrementalTester | None = None  # The one that was used last.
        self._files, self._pauses = Files(project, state, emit), Pauses(state)
        self._chores = Chores(state, emit, self._pauses, self._stop_processes)
        self._gone: set[str] = set()  # The files that have been deleted while it watched.
        self._has_looked_twice = False
        self.stopping: Callable[[], Awaitable[None]] | None = None  # Other tests' teardown.
        self._request: _Request | None = None  # The check that is under way.
        self._task: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()  # A cancelled check winds up before the next one begins.

    @property
    def is_busy(self) -> bool:
        return self._request is not None

    @property
    def setup(self) -> Setup | None:
        return self._setup[0] if self._setup else None

    @property
    def reaches_outside(self) -> bool:
        """Whether the tests of a check can change anything but their own copy."""
        settings = self.setup.settings if self.setup else self._state.settings
        return rights_of(Code.SAVED, settings, confinement().why_not).reaches_outside

    def saved(self, paths: Iterable[str], delay: float = 0) -> None:
        """A newer save cancels the older check. A check that was asked for starts again."""
        self._files.expect(paths)
        self._start(self._request if self._request and self._request.asked else _Request(), delay)

    def check(self, everything: bool, names: Sequence[str], is_hurried: bool = False) -> str:
        if self._request and self._request.asked:
            self.cancel()
        self._files.pending = None
        request = _Request(
            everything=everything, names=tuple(names), asked=True, is_hurried=is_hurried
        )
        self._start(request)
        return request.id

    def cancel(self) -> None:
        if request := self._request:
            self._start(None)
            result = CheckResult(outcome="cancelled", summary="Cancelled.")
            self._emit(CheckFinished(request.id, result))

    def opened(self, path: str) -> None:
        if self._tester:
            asyncio.get_running_loop().run_in_executor(None, self._tester.parse_ahead, path)
        if path.endswith(".py") and path not in self._state.coverage:
            self._pauses.wish.set()

    def settings_changed(self) -> None:
        self._setup_is_stale = True
        self._pauses.wish.set()

    def look_at_once(self) -> bool:
        """The user has asked for values. False if there is no check to take them from."""
        self._pauses.wish.set()
        self._pauses.disturb()
        return self._task is not None and not self._task.done()

    def typed(self, path: str | None = None) -> None:
        """A save is likely to follow. It should wait neither for a teardown nor for an import."""
        self._pauses.disturb()
        if path in self._state.unsaved and path and self._tester and self._state.is_warm:
            self._tester.expect_edit(path)

    def rests_on_unsaved(self, path: str) -> bool:
        return path in self._files.unsaved

    async def make_way(self) -> None:
        """For a proof that is about to start: stops settling, and lends it what the checks know."""
        await self._pauses.end()
        if tester := self._testers.get(""):
            await tester.store_results()

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[Tested | None]:
        """What the last check has left, for tests to be run again. Other work stops meanwhile."""
        self.cancel()
        cancel_once(self._task)
        try:
            async with self._turn:
                await self._pauses.end()
                yield self._tester.tested if self._tester else None
        finally:
            self._start(None)

    def _start(self, request: _Request | None, delay: float = 0) -> None:
        """With no request, it only gets ready for the next save."""
        cancel_once(self._task)
        self._request = request
        self._task = asyncio.create_task(self._work(request, delay))
        self.watch_the_disk()

    def watch_the_disk(self) -> None:
        if self._live and self._watching is None:
            self._watching = asyncio.create_task(self._files.watch(self._disk_changed))

    async def _work(self, request: _Request | None, delay: float) -> None:
        async with self._turn:
            if delay:
                await asyncio.sleep(delay)
            tested = None
            if request:
                self._emit(CheckStarted())
            await self._pauses.end()
            if request:
                try:
                    tested = await self._test(request)
                    is_decided = request.is_hurried and bool(tested.result.findings)
                    run = request.asked and not is_decided
                    finished = await self._add_checkers(request, tested, run)
                except Exception as error:
                    finished = self._failed(request, error)
                self._request = None
                self._emit(finished)
                if finished.snapshot is None:
                    return
            if self._live and self._tester:
                try:
                    await self._use_the_pause(self._tester, request, tested)
                except (GreenloopError, OSError):  # The next check will meet it, and report it.
                    log.exception("could not get ready for the next save")

    def _failed(self, request: _Request, error: Exception) -> CheckFinished:
        self._setup_is_stale = True  # The remedy may be another interpreter, so look again.
        problem = as_problem(error)
        result = CheckResult(outcome="error", summary=str(problem), remedies=problem.remedies)
        return CheckFinished(request.id, result)

    async def _test(self, request: _Request) -> _Tested:
        if self.stopping:
            await self.stopping()
        changed, earlier = self._files.pending, self._files.seen
        snapshot = await self._files.take_snapshot()
        if earlier:
            differing = snapshot.entries.differences(earlier.entries)
            self._gone.update(path for path in differing if path not in snapshot.entries)
            if request.is_hurried:
                changed = differing
        self._setup_is_stale |= changed is None or any(map(_is_setup_file, changed))
        self._setup_is_stale |= self._grants_changed_at != last_change()
        self._emit(FilesSeen(snapshot.digest))
        is_typed = request.asked and not self._live
        if self._setup is None or self._setup_is_stale:
            self._setup = await self._set_up(snapshot, Code.TYPED if is_typed else Code.SAVED)
        setup, checkers = self._setup
        if self._files.unsaved and self.reaches_outside:  # Unsaved text never does.
            snapshot = self._files.leave_out_unsaved()
        markers = "" if request.asked else setup.settings.save_markers
        if markers not in self._testers:
            self._testers[markers] = IncrementalTester(setup, markers, self._live)
        self._tester, audience = self._testers[markers], Audience(self._reporter(snapshot))
        if self._live:
            audience = audience._replace(
                on_result=lambda result: self._emit(TestEnded(result)),
                on_long=lambda test: self._emit(TestIsSlow(test)),
            )
        is_final = is_typed and not (request.is_hurried or request.names)
        tester, everything = self._tester, request.everything
        result = await tester.check(snapshot, audience, everything, request.names, is_final)
        return _Tested(snapshot, result, checkers)

    def _reporter(self, snapshot: Snapshot) -> Callable[[Finding], None]:
        return lambda finding: self._emit(TestFailed(finding, snapshot))

    async def _set_up(self, snapshot: Snapshot, code: Code) -> tuple[Setup, CheckerSet]:
        self._grants_changed_at = last_change()
        setup = replace(await self._project.setup(self._project.settings(), snapshot), code=code)
        if self._setup is None or self._setup[0] != setup:
            await self._tear_down()
            self._setup = setup, CheckerSet(setup, for_patches=False, warm=self._live)
        await self._setup[1].discover(snapshot)
        self._setup_is_stale = False
        return self._setup

    async def _add_checkers(self, request: _Request, tested: _Tested, run: bool) -> CheckFinished:
        """They can take seconds, so the first verdict on a save lists them as pending."""
        snapshot, checkers = tested.snapshot, tested.checkers
        pending = due_checkers(checkers, snapshot, request.names, request.asked)
        if run and not tested.result.syntax_error:
            for checker in pending:
                await checkers.report(checker, snapshot, anew=request.everything)
            pending = []
        result = with_checkers(tested.result, checkers, snapshot, request.names, pending)
        if self._tester and self.setup and result.findings and not result.syntax_error:
            failed = self._tester.known.run.about(result.findings)
            try:
                await require_dependencies(failed, self.setup.interpreter, snapshot, self._gone)
            except GreenloopError as error:  # The other findings stand.
                update = {"outcome": "error", "summary": str(error), "remedies": error.remedies}
                result = result.model_copy(update=update)
        result = resting_on(result, self._files.unsaved, self._files.left_out)
        if request.asked and not self._live:
            result = as_less_than_whole(result)
        suite = self._tester.suite if self._tester and self._live else None
        return CheckFinished(request.id, result, snapshot, suite=suite)

    async def _use_the_pause(
        self, tester: IncrementalTester, request: _Request | None, tested: _Tested | None
    ) -> None:
        """The next save cancels whatever of this is left."""
        await tester.get_ready()
        for path in list(self._state.buffers):
            await asyncio.to_thread(tester.parse_ahead, path)
        if not self._has_looked_twice:  # A file may have changed before the watch on it began.
            self._has_looked_twice = True
            await self._disk_changed(None)
        self._emit(Warmed())

        if request and tested and self._state.verdict and self._state.verdict.pending:
            try:
                finished = await self._add_checkers(request, tested, run=True)
            except Exception as error:
                finished = self._failed(request, error)
            self._emit(finished._replace(is_a_repeat=True))

        async def settle() -> bool:
            assert request and tested
            result = await self._pauses.use(tester.settle(self._reporter(tested.snapshot)))
            if result:
                await self._report_again(request, replace(tested, result=result))
                await tester.get_ready()
            await tester.store_results()
            return result is not None

        assert self.setup is not None
        await self._chores.do(tester, self.setup, settle if request and tested else None)

    async def _stop_processes(self) -> None:
        for each in self._testers.values():
            await each.stop_processes()
        if self._setup:
            await self._setup[1].stop()

    async def _report_again(self, request: _Request, tested: _Tested) -> None:
        await self._disk_changed(None)  # A verdict must not settle on files that are gone.
        await asyncio.sleep(0)  # If they are, this check ends here.
        finished = await self._add_checkers(request, tested, run=False)
        result = finished.result.model_copy(update={"pending": ()})
        self._emit(finished._replace(result=result, is_a_repeat=not result.disagreement))

    async def _disk_changed(self, paths: set[str] | None) -> None:
        """The editor's own saves arrive here too, and by then they have been checked."""
        files = self._files
        news = await files.look_again(paths)
        if news is None or files.seen is None:
            files.expect(paths or ())
            return
        (now, moved), seen = news, files.seen
        if self.is_busy and files.pending:
            moved -= files.pending
        if self._tester:
            is_noise = self._tester.is_noise
            moved = {p for p in moved if _is_setup_file(p) or not is_noise(p, seen, now)}
        if moved and self._state.checks_on_save:
            self.saved(moved)
        elif moved:
            self._emit(FilesSeen(now.digest))

    async def wait(self) -> None:
        """For a session that is not live: returns when the check has ended."""
        if self._task:
            await self._task

    async def _tear_down(self) -> None:
        self._tester = None
        while self._testers:
            await self._testers.popitem()[1].close()
        setup, self._setup = self._setup, None
        if setup:
            await setup[1].close()

    async def close(self) -> None:
        self._files.close()
        cancel_once(self._task)
        await asyncio.gather(*filter(None, (self._task, self._watching)), return_exceptions=True)
        await self._pauses.end()
        async with self._turn:
            await self._tear_down()
