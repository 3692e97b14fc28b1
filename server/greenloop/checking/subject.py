"""The files of one check, what is to judge them, and the verdict that follows from all of that."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from greenloop.checkers.checker import Checker
from greenloop.checkers.checker_set import CheckerSet
from greenloop.checking import verdict
from greenloop.checking.state import CheckRequest
from greenloop.checking.tester import Tester
from greenloop.core.errors import GreenloopError
from greenloop.core.verdict import CheckResult
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.launch import Setup
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Subject:
    request: CheckRequest
    snapshot: Snapshot
    setup: Setup
    tester: Tester
    checkers: CheckerSet
    unsaved: list[str]  # The editor's text stands in for these.
    left_out: list[str]  # The disk's text stands in for these, though the editor has another.
    gone: Set[str]  # The files that the user has lately deleted.

    @property
    def can_be_confirmed(self) -> bool:
        return self.tester.confirms_later and not self.request.names

    def due_checkers(self, are_all_wanted: bool = False) -> list[Checker]:
        return verdict.due_checkers(
            self.checkers, self.snapshot, self.request.names, are_all_wanted
        )

    async def verdict_of_tests(self) -> CheckResult:
        """With ruff's findings."""
        tester, lints = self.tester, await self.tester.lints()
        return verdict.of_tests(tester.results, tester.progress, lints, self.request.names)

    async def completed(self, result: CheckResult, pending: Sequence[Checker]) -> CheckResult:
        """Adds what the other checkers have found, and what the user must know about the files."""
        snapshot, names = self.snapshot, self.request.names
        result = verdict.with_checkers(result, self.checkers, snapshot, names, pending)
        if result.findings:
            failed = self.tester.results.run.about(result.findings)
            try:
                await require_dependencies(failed, self.setup.interpreter, snapshot, self.gone)
            except GreenloopError as error:  # The other findings stand.
                update = {"outcome": "error", "summary": str(error), "remedies": error.remedies}
                result = result.model_copy(update=update)
        return verdict.resting_on(result, self.unsaved, self.left_out)
