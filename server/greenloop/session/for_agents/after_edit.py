"""Finds the failures that an agent's edits have caused, in the few seconds that it may wait."""

import asyncio
import contextlib
from collections.abc import Collection, Set
from typing import NamedTuple

from greenloop.core.errors import with_advice
from greenloop.core.findings import TESTS, Finding
from greenloop.core.verdict import CheckResult
from greenloop.core.words import some
from greenloop.runner.ids import is_test_module
from greenloop.runner.store import ResultStore
from greenloop.session import events
from greenloop.session.for_agents.briefing import ADVICE
from greenloop.session.session import Session
from greenloop.session.views import status_of
from greenloop.workspace.snapshot import Snapshot

CHECK_SECONDS = 15  # What is not done by then is told with the next event.
_BLAME_SECONDS = 10


class News(NamedTuple):
    failures: list[Finding]  # These are neither old nor known.
    known: list[str]  # The ids of all that are known from now on.
    still_running: str = ""
    obstacle: str = ""  # Why the tests could not run.


class EditChecker:
    """A linter's findings wait for the stop: halfway through a change, they are no news."""

    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.state
        self._digest = ""  # The files of the check that is going, or whose verdict stands.
        self._failed: dict[str, Finding] = {}  # In that check, so far.
        self._moved_on = asyncio.Event()
        self.has_run_out_of_time = False  # Then the agent is not kept waiting for it again.
        session.subscribe(self._hear)

    def _hear(self, event: events.SessionEvent) -> None:
        match event:
            case events.TestFailed(finding, snapshot) if snapshot.digest == self._digest:
                self._failed[finding.id] = finding
            case events.CheckFinished(snapshot=snapshot):
                if snapshot is None or snapshot.digest != self._digest:
                    self.forget()
            case _:
                return
        self._moved_on.set()

    def forget(self) -> None:
        self._digest = ""

    def begin(self, now: Snapshot, is_final: bool = False) -> None:
        """`now` must be the session's latest snapshot."""
        if is_final or self._digest != now.digest:
            self._digest, self._failed = now.digest, {}
            self.has_run_out_of_time = False
            self._session.check_unasked(is_final)

    async def news(
        self, before: Snapshot, now: Snapshot, known: Collection[str], seconds: float
    ) -> News:
        """Of the check that was begun. It answers at the first failure that is surely new."""
        state, passed = self._state, await asyncio.to_thread(self._passed_on, before)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while state.is_checking:
                    new = [f for f in self._failed.values() if f.id in passed and f.id not in known]
                    if new := [each for each in new if each.kind == "test"]:
                        return News(new, [*known, *(each.id for each in new)])
                    self._moved_on.clear()
                    await self._moved_on.wait()
        if state.is_checking or state.verdict is None:
            self.has_run_out_of_time = True
            return News([], list(known), still_running=status_of(state).detail)
        if state.verdict.outcome in ("error", "blocked") and not state.verdict.findings:
            has_tests = any(map(is_test_module, now.entries))
            return News([], list(known), obstacle=_why_not(state.verdict) if has_tests else "")
        if state.syntax_error:
            error = state.syntax_error.finding
            is_new = before.read(error.path) != now.read(error.path) and error.id not in known
            return News([error] if is_new else [], [*known, error.id])

        failures = [each for each, _ in state.findings.values() if each.source == TESTS]
        unknown = [each for each in failures if each.id not in known]
        try:
            old = await self._failing_on(before, [f.id for f in unknown if f.id not in passed])
        except TimeoutError:
            return News([], list(known), still_running="trying the failures on the earlier files")
        return News([each for each in unknown if each.id not in old], [f.id for f in failures])

    def _passed_on(self, before: Snapshot) -> Set[str]:
        tree = self._session.project.tree
        passed, failed = ResultStore(tree.cache).seen_on(tree.digest_without_ignored(before))
        return passed - failed

    async def _failing_on(self, before: Snapshot, tests: list[str]) -> Set[str]:
        if not tests:
            return set()
        async with asyncio.timeout(_BLAME_SECONDS), self._session.borrow_tests() as tested:
            assert tested is not None
            earlier = await tested.run_on(before, tests, is_invented=False)
        return {each.id for each in earlier.findings}


def _why_not(verdict: CheckResult) -> str:
    """An agent would take a test that is named for one that it must mend."""
    said = verdict.summary
    if verdict.needs:
        said = f"The tests were denied {some(list(map(str, verdict.needs)))}."
    return with_advice(said, verdict.remedies, ADVICE)
