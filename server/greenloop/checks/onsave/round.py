"""One round of tests on a save: pays what the ledger owes, the likeliest failures first."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from greenloop.checks.driver import CannotSwap, Policy, Source, drive, fresh
from greenloop.checks.launch import Launch
from greenloop.checks.messages import Job, Result
from greenloop.checks.onsave.ledger import Known, Ledger
from greenloop.checks.onsave.pool import Pool
from greenloop.checks.suite import Suite, family, file_of
from greenloop.core.findings import Finding
from greenloop.workspace.snapshot import Snapshot

FIRST = 60  # so many run out of order; more would set up module fixtures again and again
FIRST_FILES = 2  # collected ahead of the rest, when collection is needed
LONG_SECONDS = 3  # a selection worth spreading over several processes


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

    async def pay(self, only: Callable[[str], bool] | None = None) -> None:
        ledger = self._ledger
        ledger.stale_files |= {place for place in ledger.problems if place in ledger.by_file}
        ledger.collect_all |= any(
            place not in ledger.by_file
            or not place.endswith(".py")
            or place.endswith("conftest.py")
            for place in ledger.problems
        )
        for path in ledger.stale_files:
            ledger.stale.update(ledger.by_file.get(path, ()))
        owed = {test for test in (*ledger.stale, *ledger.failures) if test not in self.ran}
        owed.update(
            t
            for p in ledger.ordered_files & set(map(file_of, owed))
            for t in ledger.by_file.get(p, ())
        )
        tests = self._by_promise(filter(only, owed))
        if not ledger.collect_all and not ledger.stale_files:
            if tests:
                await self._run_known(tests)
            return
        # Collecting everything can take seconds, so the likeliest files go ahead of it.
        ahead = list(
            dict.fromkeys(
                file_of(t) for t in tests[:FIRST] if self._likelihood[t] or t in ledger.failures
            )
        )
        ahead = list(dict.fromkeys([*sorted(ledger.stale_files), *ahead[:FIRST_FILES]]))
        if ahead and (self._pool or not ledger.collect_all):
            first = [test for test in tests if file_of(test) in ahead][:FIRST]
            wanted = [*first, *ledger.stale_files] if ledger.collect_all else [*first, *ahead]
            job = self._job.model_copy(
                update={"tests": tuple(wanted), "first": len(first), "files": tuple(ahead)}
            )
            if not ledger.collect_all:
                job = job.model_copy(
                    update={
                        "skip": tuple(
                            t
                            for p in ahead
                            if p not in ledger.stale_files
                            for t in ledger.by_file[p]
                            if t not in owed
                        )
                    }
                )
            ledger.note_collection(await self._drive(self._early(), job), ahead)
        if ledger.collect_all:
            await self._run_everything(tests, only)
        elif rest := [test for test in tests if test not in self.ran and test in ledger.tests]:
            await self._run_known(rest)

    async def _run_everything(self, tests: list[str], only: Callable[[str], bool] | None) -> None:
        ledger = self._ledger
        first = [t for t in tests[:FIRST] if t not in self.ran and self._likelihood[t]]
        skip = [*self.ran, *(test for test in ledger.tests if only and not only(test))]
        job = self._job.model_copy(
            update={"skip": tuple(skip), "spread": self._is_long(tests) or not tests}
        )
        if first and self._pool and not job.spread:
            job = job.model_copy(update={"tests": (*first, "."), "first": len(first)})
        suite = await self._drive(self._early(), job)
        if suite.spread:  # pytest-xdist's workers report only what was chosen
            suite.collected = list(dict.fromkeys([*suite.collected, *skip]))
        ledger.uses_xdist |= suite.spread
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
        if self._is_long(tests) and len(tests) > FIRST:
            await self._run_selection(warm, tests[:FIRST])
            await self._run_spread(warm, tests[FIRST:])
        else:
            await self._run_selection(warm, tests)

    async def _run_spread(self, warm: Source | None, tests: list[str]) -> None:
        workers = self._launch.settings.workers
        if workers == 1:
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
            loads[lightest] += self._seconds(group)
        await asyncio.gather(*(self._run_selection(warm, share) for share in shares if share))

    async def _run_selection(self, warm: Source | None, tests: list[str]) -> None:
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
        def failed(finding: Finding) -> None:
            self._failures[finding.id] = finding
            self._on_failure(finding)

        def ended(result: Result) -> None:
            self.ran[result.test] = result.status
            self._ledger.note(result, self._failures.get(result.test))

        patience = self._patience if self._pool and not job.spread else None
        policy = Policy(on_failure=failed, on_result=ended, patience=patience)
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
        return allowed and self._seconds(tests) > LONG_SECONDS

    def _by_promise(self, tests: Iterable[str]) -> list[str]:
        """Likelihood against cost, with one of each function's parameters before the second."""
        ledger = self._ledger

        def worth(test: str) -> float:
            known = ledger.tests.get(test) or Known()
            weight = 2.0 ** (self._likelihood[test] + 2 * (test in ledger.failures))
            return (known.seconds + known.setup + 0.003) / weight

        turns: Counter[str] = Counter()
        ranked = []
        for cost, test in sorted((worth(test), test) for test in tests):
            turns[family(test)] += 1
            in_order = file_of(test) in ledger.ordered_files
            ranked.append((in_order, cost * turns[family(test)], test))
        loose = [test for in_order, _, test in sorted(ranked) if not in_order]
        fixed = {test for in_order, _, test in ranked if in_order}
        return loose + [
            t
            for path in sorted(ledger.ordered_files)
            for t in ledger.by_file.get(path, ())
            if t in fixed
        ]
