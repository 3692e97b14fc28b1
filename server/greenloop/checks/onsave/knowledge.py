"""What the checks on save have learned, lent to a run on the very same files."""

import asyncio
from dataclasses import dataclass

from greenloop.checks.messages import Result
from greenloop.checks.onsave.caches import Caches
from greenloop.checks.onsave.impact import assess
from greenloop.checks.onsave.ledger import Ledger, ledger_file, ledger_from, load_ledger
from greenloop.checks.suite import Suite, file_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree


@dataclass(frozen=True)
class Knowledge:
    ledger: Ledger
    caches: Caches
    base: Snapshot

    def suite(self) -> Suite:
        """Each test's last result, which nothing since can have changed."""
        tests = self.ledger.tests
        results = {
            test: Result.model_construct(job=0, test=test, status=k.status, seconds=k.seconds)  # type: ignore[arg-type]
            for test, k in tests.items()
        }
        seconds = sum(known.seconds for known in tests.values())
        failures, libraries = dict(self.ledger.failures), self.ledger.libraries
        return Suite(list(tests), results, failures, libraries=libraries, seconds=seconds)

    def runners(self, function: str) -> set[str]:
        """The tests that ran a function, named as `outline.keys_of` names it."""
        return self.ledger.touchers.get(function, set())

    async def affected(self, patched: Snapshot) -> list[str] | None:
        """The tests and test files that a patch can affect; None if that may be any."""
        ledger = self.ledger
        impact = assess(ledger, self.base, patched, patched.entries.differences(self.base.entries))
        if impact.everything:
            return None
        await asyncio.to_thread(self.caches.learn, self.base, ledger.sources)
        tests = (
            impact.tests | self.caches.dependants(ledger, impact.functions) | set(ledger.failures)
        )
        files = impact.files | (ledger.ordered_files & set(map(file_of, tests)))
        return [
            *sorted(files),
            *(t for t in ledger.tests if t in tests and file_of(t) not in files),
        ]


async def knowledge_of(
    tree: Tree, base: Snapshot, environment: str, live: Ledger | None
) -> Knowledge | None:
    """None unless every test's result is known to hold for this snapshot."""
    if live and live.entries.mark != base.entries.mark:
        return None
    if live:
        ledger = await asyncio.to_thread(ledger_from, live.dump())  # saves go on changing theirs
    else:
        ledger = await asyncio.to_thread(load_ledger, ledger_file(tree.cache, ""))
    owes = ledger.collect_all or ledger.stale or ledger.stale_files or ledger.stale_functions
    if (
        owes
        or ledger.problems
        or (ledger.environment, ledger.entries.mark) != (environment, base.entries.mark)
    ):
        return None
    return Knowledge(ledger, Caches(tree.cache / "facts.json"), base)
