"""The proofs of agents' work in one tree. One may begin before its stop, and outlast it."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

from greenloop.core.consent import KINDS
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.session.for_agents.stopping import Judgement, only_lacks_consent
from greenloop.session.moments import Stretch
from greenloop.session.session import Session

_WORTH_A_HEAD_START = 5  # Seconds of tests. A shorter proof would be over before the stop.


class _Proving(NamedTuple):
    digests: tuple[str, str]
    is_wanted: asyncio.Event  # An agent has asked to stop on these files.
    task: asyncio.Task[Judgement]


class Proofs:
    def __init__(
        self, session: Session, cores: asyncio.Semaphore, on_failing: Callable[[list[str]], None]
    ) -> None:
        self._session, self._cores, self._on_failing = session, cores, on_failing
        self._latest: dict[str, _Proving] = {}  # By conversation.

    def _going(self) -> Iterable[_Proving]:
        return [each for each in self._latest.values() if not each.task.done()]

    def begin_ahead(self, conversation: str, stretch: Stretch, seconds: float) -> None:
        """While the agent thinks. Its own pytest may run too, so ours must be isolated."""
        session = self._session
        is_free = not (self._going() or self._cores.locked() or session.reaches_outside)
        if is_free and seconds > _WORTH_A_HEAD_START:
            self._begin(conversation, stretch)

    def make_way(self, files: str = "") -> bool:
        """For tests on the files with this digest. False if they would meet a proof of those."""
        is_shared = self._session.reaches_outside
        for each in self._going():
            if each.digests[1] != files and (is_shared or not each.is_wanted.is_set()):
                each.task.cancel()
        return not (is_shared and any(each.digests[1] == files for each in self._going()))

    def join(self, conversation: str, stretch: Stretch) -> asyncio.Task[Judgement]:
        """One that has ended counts for nothing, since things outside the files may have moved."""
        proving = self._latest.get(conversation)
        is_going = proving and not (proving.task.done() or proving.task.cancelling())
        if not (proving and is_going and proving.digests == _digests_of(stretch)):
            if proving:
                proving.task.cancel()
            proving = self._begin(conversation, stretch)
        proving.is_wanted.set()
        return proving.task

    def _begin(self, conversation: str, stretch: Stretch) -> _Proving:
        is_wanted = asyncio.Event()
        task = asyncio.create_task(self._judge(stretch, is_wanted))
        self._latest = {name: each for name, each in self._latest.items() if not each.task.done()}
        self._latest[conversation] = _Proving(_digests_of(stretch), is_wanted, task)
        return self._latest[conversation]

    async def _judge(self, stretch: Stretch, is_wanted: asyncio.Event) -> Judgement:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._session.state.settings.settle_after):
                await is_wanted.wait()
        async with self._cores:
            run, with_consent = await self._prove(stretch, is_wanted), None
            if only_lacks_consent(run):
                # That proof ends before it looks for breaks, and no break may hide behind it.
                with_consent = await self._prove(stretch, is_wanted, KINDS)
        proof = (with_consent or run).proof
        findings = proof.findings if proof else ()
        self._on_failing([f.id for f in findings if f.source == TESTS and f.kind == "test"])
        return Judgement(run, with_consent)

    async def _prove(
        self, stretch: Stretch, is_wanted: asyncio.Event, allow: tuple[str, ...] = ()
    ) -> RunState:
        against = "the start of the agent's turn"
        request = Request(kind="verify", against=against, may_be_empty=True, allow=allow)
        run = self._session.runs.start(request, stretch)
        try:
            return await run.wait()
        finally:
            if allow or not is_wanted.is_set():  # Nobody has asked for it, so it leaves no history.
                self._session.project.journal.forget(run.id)

    @property
    def is_busy(self) -> bool:
        return any(each.is_wanted.is_set() for each in self._going())

    async def close(self) -> None:
        tasks = [each.task for each in self._going()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _digests_of(stretch: Stretch) -> tuple[str, str]:
    return stretch.before.snapshot.digest, stretch.now.digest
