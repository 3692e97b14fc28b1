"""One round of tests on a save: pays what the ledger owes, the likeliest failures first."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from greenloop.checks.driver import CannotSwap, Policy, Source, drive, fresh
from greenloop.checks.launch import Launch
from greenloop.checks.messages import Job, Result
from greenloop.checks.onsave.ledger import History, Known, Ledger
from greenloop.checks.onsave.order import OVERHEAD, by_promise
from greenloop.checks.onsave.pool import Pool
from greenloop.checks.suite import Suite, family, file_of
from greenloop.core.findings import Finding
from greenloop.workspace.snapshot import Snapshot

FIRST = 60  # so many run out of order; more would set up module fixtures again and again
FIRST_FILES = 2  # collected ahead of the rest, when collection is needed
LONG_SECONDS = 3  # a selection worth spreading over several processes

Only = Callable[[str], bool] | None


class _JobAhead(Job):
    """A job that a collection of everything will follow, which records the imports for both."""

    skips_imports: bool = True


class Round:
    def __init__(
        self,
        ledger: Ledger,
        snapshot: Snapshot,
        launch: Launch,
        pool: Pool | None,
        markers: str,
        likelihood: Counter[str],
        on_failure: Callable[[Finding], None],
    ) -> None:
        self._ledger, self._snapshot, self._launch, self._pool = ledger, snapshot, launch, pool
        self._job = Job(record=True, markers=markers)
        self._likelihood, self._on_failure = likelihood, on_failure
        self._failures: dict[str, Finding] = {}
        self.ran: dict[str, str] = {}  # each test's status, in the order of running
        self.shortcuts: set[str] = set()
        self.leaks: set[str] = set()

    async def pay(self, only: Only = None) -> None:
        ledger = self._ledger
        ledger.owe_problems()
        someone_waits = bool(self._pool and ledger.tests)
        if someone_waits if ledger.collect_all else ledger.stale_files:
            await self._run_ahead(self._owed(only))
        if ledger.collect_all:
            # One collection serves both the rest of this round and the saves to come.
            collected = await self._pool.collect(self._snapshot) if self._pool else None
            if collected is None:
                await self._run_everything(only)
                return
            ledger.note_collection(collected, None)
        if tests := self._owed(only):
            await self._run_known(tests)

    def _owed(self, only: Only) -> list[str]:
        ledger = self._ledger
        owed = {*ledger.stale, *ledger.failures}
        for path in ledger.ordered_files & set(map(file_of, owed)):
            owed.update(ledger.by_file.get(path, ()))
        return by_promise(filter(only, owed - self.ran.keys()), ledger, self._likelihood)

    async def _run_ahead(self, tests: list[str]) -> None:
        """Collecting everything can take seconds, so edited and likely files go ahead of it."""
        ledger = self._ledger
        loose = [test for test in tests if file_of(test) not in ledger.ordered_files]
        likely = [t for t in loose[:FIRST] if self._likelihood[t] or t in ledger.failures]
        edited = sorted(ledger.stale_files)
        files = (
            {*edited, *list(dict.fromkeys(map(file_of, likely)))[:FIRST_FILES]}
            if self._pool
            else {*edited}
        )
        first = [test for test in loose if file_of(test) in files][:FIRST] if self._pool else []
        if files:
            job = {"tests": (*first, *edited), "first": len(first), "files": tuple(files)}
            ahead = _JobAhead(**dict(self._job)) if ledger.collect_all else self._job
            suite = await self._drive(self._early(), ahead.model_copy(update=job))
            ledger.note_collection(suite, files)

    async def _run_everything(self, only: Only) -> None:
        ledger, tests = self._ledger, self._owed(only)
        first = [test for test in tests[:FIRST] if self._likelihood[test] and self._pool]
        skip = (*self.ran, *(test for test in ledger.tests if only and not only(test)))
        job = {
            "tests": (*first, "."),
            "first": len(first),
            "skip": skip,
            "spread": not ledger.tests or (ledger.uses_xdist and self._is_long(tests)),
        }
        suite = await self._drive(self._early(), self._job.model_copy(update=job))
        if suite.spread:  # pytest-xdist's workers report only what was chosen
            suite.collected = list(dict.fromkeys([*suite.collected, *skip]))
        ledger.note_collection(suite, None)

    async def _run_known(self, tests: list[str]) -> None:
        warm = self._pool.swapped(self._snapshot) if self._pool else None
        if (
            warm is None
            and self._pool
            and len(files := dict.fromkeys(map(file_of, tests))) > FIRST_FILES
        ):
            ahead = list(files)[:FIRST_FILES]
            await self._run_selection(None, [test for test in tests if file_of(test) in ahead])
            tests = [test for test in tests if file_of(test) not in ahead]
        if self._is_long(tests):
            likely = [
                t
                for t in tests[:FIRST]
                if self._likelihood[t] > 2 and file_of(t) not in self._ledger.ordered_files
            ]
            await self._run_selection(warm, likely)
            await self._run_spread(warm, [test for test in tests if test not in self.ran])
        else:
            await self._run_selection(warm, tests)

    async def _run_spread(self, warm: Source | None, tests: list[str]) -> None:
        workers = self._launch.settings.workers
        if workers == 1 and tests:
            job = self._job.only(tests).model_copy(update={"spread": True})
            self._reconcile(await self._drive(fresh(self._launch), job), tests)
            return
        shares: list[list[str]] = [[] for _ in range(workers)]
        loads = [0.0] * workers
        by_file: dict[str, list[str]] = {}
        for test in tests:
            by_file.setdefault(file_of(test), []).append(test)
        for group in sorted(by_file.values(), key=self._seconds, reverse=True):
            lightest = loads.index(min(loads))
            shares[lightest] += group
            loads[lightest] += self._seconds(group) + OVERHEAD * len(group)
        await asyncio.gather(*(self._run_selection(warm, share) for share in shares if share))

    async def _run_selection(self, warm: Source | None, tests: list[str]) -> None:
        if not tests:
            return
        # A one-off check keeps pytest's order: nobody is waiting on its first failure.
        first = min(FIRST, len(tests)) if self._pool else 0
        job = self._job.only(tests).model_copy(update={"first": first})
        if warm and self._pool:
            try:
                self.shortcuts.add("swap")
                self._reconcile(await self._drive(warm, job), tests)
                return
            except CannotSwap:
                self.shortcuts.discard("swap")
                self._pool.drop_warm()
        suite = await self._drive(self._early(), job)
        self._ledger.note_collection(suite, job.files)

    def _reconcile(self, suite: Suite, asked: Sequence[str]) -> None:
        """Ids that differ between processes leave their earlier spelling behind."""
        ledger = self._ledger
        ledger.problems |= suite.problems
        if unanswered := [test for test in asked if test not in self.ran]:
            families = {family(test) for test in self.ran}
            for test in unanswered:
                if family(test) in families:
                    ledger.forget(test)
                else:
                    ledger.stale_files.add(file_of(test))

    def _early(self) -> Source:
        if self._pool is None:
            return fresh(self._launch)
        self.shortcuts.add("standby")
        return self._pool.early(self._snapshot)

    async def _drive(self, source: Source, job: Job) -> Suite:
        history: History = {}  # if several processes share the job, each is taken to have run all

        def failed(finding: Finding) -> None:
            self._failures[finding.id] = finding
            self._on_failure(finding)

        def ended(result: Result) -> None:
            self.ran[result.test] = result.status
            self._ledger.note(result, self._failures.get(result.test), history)

        patience = self._patience if self._pool and not job.spread else None
        policy = Policy(
            on_failure=failed, on_result=ended, patience=patience, on_suspicion=self._on_failure
        )
        suite = await drive(source, job, self._launch, policy)
        self.leaks.update(suite.leaks)
        return suite

    def _patience(self, test: str) -> float:
        known = self._ledger.tests.get(test)
        if (
            known is None
            or known.status == "unknown"
            or file_of(test) in self._ledger.ordered_files
        ):
            return float("inf")
        return 0.2 + 5 * known.seconds + 2 * known.setup

    def _seconds(self, tests: Iterable[str]) -> float:
        return sum(self._ledger.tests.get(test, Known()).seconds for test in tests)

    def _is_long(self, tests: Sequence[str]) -> bool:
        allowed = self._launch.settings.workers > 1 or self._ledger.uses_xdist
        untimed = sum(self._ledger.tests[test].status == "unknown" for test in tests)
        return allowed and (untimed > FIRST or self._seconds(tests) > LONG_SECONDS)
