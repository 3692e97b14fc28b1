"""The quick checks that agents and the terminal ask of a live session, which may be an editor's."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Sequence, Set
from typing import NamedTuple

from greenloop.checking.tested import Tested
from greenloop.core.errors import GreenloopError, with_advice
from greenloop.core.findings import TESTS, Finding
from greenloop.core.verdict import CheckResult
from greenloop.core.words import some
from greenloop.runner.ids import file_of, is_test_module
from greenloop.runner.store import ResultStore
from greenloop.session import events
from greenloop.session.for_agents.briefing import ADVICE
from greenloop.session.session import Session
from greenloop.session.views import status_of
from greenloop.workspace.snapshot import Snapshot

CHECK_SECONDS = 15  # What is not done by then is told with the next event.
_BLAME_SECONDS = 10
_FIRST_FAILURE = CheckResult(
    outcome="failed",
    summary="A test fails. The others were not waited for, so more may.",
    pending=("the other tests",),
)


class News(NamedTuple):
    failures: Sequence[Finding] = ()  # These are neither old nor known.
    failing: Sequence[str] | None = None  # The ids of all that fail, if the check has shown that.
    still_running: str = ""
    obstacle: str = ""  # Why the tests could not run.


class Checks:
    """Whoever runs tests in it must hold `turn`, since agents ask several things at once."""

    def __init__(self, session: Session) -> None:
        self.session, self._state, self.turn = session, session.state, asyncio.Lock()
        self._digest = ""  # The files of the hook's check that is going, or whose verdict stands.
        self._failed: list[events.TestFailed] = []  # In the latest check, so far.
        self._touched: dict[str, set[str]] = {}  # The files that each of those ran or read.
        self._finished: events.CheckFinished | None = None
        self._changed = asyncio.Event()
        self._has_run_out_of_time = False  # Then the agent is not kept waiting for it again.
        session.subscribe(self._hear)

    def _hear(self, event: events.SessionEvent) -> None:
        match event:
            case events.CheckStarted():
                self._failed, self._touched = [], {}
            case events.TestFailed():
                self._failed.append(event)
            case events.TestEnded(result) if result.status == "failed" and result.touched:
                touched = result.touched
                self._touched[result.test] = {*map(file_of, touched.functions), *touched.reads}
            case events.CheckFinished(snapshot=snapshot):
                self._finished = event
                if snapshot is None or snapshot.digest != self._digest:
                    self.forget()
            case _:
                return
        self._changed.set()

    async def _next_event(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def check(self, now: Snapshot, exitfirst: bool = False) -> tuple[str, CheckResult]:
        """The check's id and its verdict. With `exitfirst`, the rest of it goes on unwatched."""
        check_id = self.session.check(is_quick=True, now=now)
        try:
            while self._state.is_checking:
                if exitfirst and (failed := self._failed_on(now)):
                    return check_id, _FIRST_FAILURE.model_copy(update={"findings": (failed[0],)})
                await self._next_event()
        except asyncio.CancelledError:
            self.session.cancel(check_id)
            raise
        assert self._finished is not None
        return check_id, self._finished.result

    def _failed_on(self, now: Snapshot) -> list[Finding]:
        return [each.finding for each in self._failed if each.snapshot.digest == now.digest]

    def _has_a_verdict_on(self, now: Snapshot) -> bool:
        checked = self._finished and self._finished.snapshot
        is_current = not (self._state.is_checking or self._state.is_of_typing)
        return is_current and checked is not None and checked.digest == now.digest

    @contextlib.asynccontextmanager
    async def tested(self, now: Snapshot) -> AsyncIterator[Tested]:
        """What a check of these files has left, for tests to be run again."""
        if not self._has_a_verdict_on(now):
            await self.check(now)
        assert self._finished is not None
        verdict = self._finished.result
        if verdict.syntax_error:
            raise GreenloopError(f"{verdict.findings[0]}. Correct that first.")
        async with self.session.borrow_tests() as tested:
            if tested is None or verdict.outcome in ("error", "cancelled"):
                raise GreenloopError(verdict.summary, *verdict.remedies)
            yield tested

    def forget(self) -> None:
        self._digest = ""

    def begin(self, now: Snapshot, is_final: bool = False) -> None:
        """A check for the hook, unless it has begun one on these files."""
        if is_final or self._digest != now.digest:
            self._digest, self._has_run_out_of_time = now.digest, False
            self.session.check_unasked(now, is_final)

    async def news(
        self, before: Snapshot, now: Snapshot, known: Collection[str], seconds: float
    ) -> News:
        """Of the check that was begun. It answers at the first failure that is surely new.

        A linter's findings wait for the stop: halfway through a change, they are no news.
        """
        state = self._state
        passed = await asyncio.to_thread(self._passed_on, before)
        changed = set(before.entries.differences(now.entries))

        def is_surely_new(test: str) -> bool:
            """One that has met no changed file may only lack what an earlier test sets up."""
            return test in passed and not changed.isdisjoint(self._touched.get(test, ()))

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0 if self._has_run_out_of_time else seconds):
                while state.is_checking:
                    new = [f for f in self._failed_on(now) if f.id not in known]
                    if new := [f for f in new if f.kind == "test" and is_surely_new(f.id)]:
                        return News(new)
                    await self._next_event()
        if state.is_checking or state.verdict is None:
            self._has_run_out_of_time = True
            return News(still_running=status_of(state).detail)
        if state.verdict.outcome in ("error", "blocked") and not state.verdict.findings:
            has_tests = any(map(is_test_module, now.entries))
            return News(obstacle=_why_not(state.verdict) if has_tests else "")
        if not self._has_a_verdict_on(now):
            return News(still_running="the files have changed again")
        if state.syntax_error:
            error = state.syntax_error.finding
            is_new = before.read(error.path) != now.read(error.path) and error.id not in known
            return News([error] if is_new else [], [*known, error.id])

        failures = [each for each, _ in state.findings.values() if each.source == TESTS]
        unknown = [each for each in failures if each.id not in known]
        doubtful = [each.id for each in unknown if not is_surely_new(each.id)]
        try:
            old = await self._failing_on(before, doubtful)
        except TimeoutError:
            if new := [each for each in unknown if each.id in passed]:
                return News(new)
            return News(still_running="trying the failures on the earlier files")
        return News([each for each in unknown if each.id not in old], [f.id for f in failures])

    def _passed_on(self, before: Snapshot) -> Set[str]:
        tree = self.session.project.tree
        passed, failed = ResultStore(tree.cache).seen_on(tree.digest_without_ignored(before))
        return passed - failed

    async def _failing_on(self, before: Snapshot, tests: list[str]) -> Set[str]:
        if not tests:
            return set()
        async with asyncio.timeout(_BLAME_SECONDS), self.session.borrow_tests() as tested:
            assert tested is not None
            earlier = await tested.run_on(before, tests, is_invented=False)
        return {each.id for each in earlier.findings}


def _why_not(verdict: CheckResult) -> str:
    """An agent would take a test that is named for one that it must mend."""
    said = verdict.summary
    if verdict.needs:
        said = f"The tests were denied {some(list(map(str, verdict.needs)))}."
    return with_advice(said, verdict.remedies, ADVICE)
