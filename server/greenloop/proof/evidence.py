"""Gathers the evidence for a patch: tests that it turned green, and changed lines that ran."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.core.edits import Patch
from greenloop.proof.changed_lines import ChangeCoverage, ChangedStatement, changed_statements
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import FileRoles, Objection, special_cases
from greenloop.proof.red_to_green import RedToGreen, confirm_red_to_green
from greenloop.proof.reruns import MOST_RERUNS
from greenloop.runner.ids import file_of
from greenloop.runner.results import Strategy
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Evidence:
    red_to_green: RedToGreen = field(default_factory=RedToGreen)
    ran: Sequence[ChangedStatement] = ()
    not_run: Sequence[ChangedStatement] = ()
    special_cases: Sequence[Objection] = ()  # New branches that fit a fixed test too well.

    @property
    def tests_ran_change(self) -> bool:
        """An import or a comment counts only if the patch has nothing else."""
        if any(not each.minor for each in (*self.ran, *self.not_run)):
            return any(not each.minor for each in self.ran)
        return bool(self.ran)


async def gather_evidence(
    checks: Checks, roles: FileRoles, patch: Patch, sides: Sides, comparison: Comparison
) -> Evidence:
    statements: list[ChangedStatement] = []
    for change in patch.changes:
        if change.after is not None and roles.is_source(change.path):
            statements += await asyncio.to_thread(changed_statements, change)
    coverage = ChangeCoverage(sides.patched, statements)

    turned = await confirm_red_to_green(checks, sides, comparison, coverage)
    for result in turned.traced:
        coverage.add(result)

    diff = comparison.tests
    done = {*diff.fixed[:MOST_RERUNS], *turned.flaky, *comparison.flaky}
    others = [t for t in comparison.runs.after.passed if t in diff.earlier_ids and t not in done]
    if others:
        checks.say("Finding out which changed lines the passing tests run")
        await _trace(checks, sides.patched, coverage, others)

    special: list[Objection] = []
    with contextlib.suppress(RecursionError):  # The guard has reported that already.
        special = await asyncio.to_thread(special_cases, patch, sides.patched, roles, turned.fixed)
    ran = [each for each in statements if each not in coverage.not_run]
    return Evidence(turned, ran, coverage.not_run, special)


async def _trace(
    checks: Checks, patched: Snapshot, coverage: ChangeCoverage, tests: Sequence[str]
) -> None:
    """Traces these tests, the likeliest first, until every changed statement has run."""
    words = {word for each in coverage.not_run for word in (each.function, *each.names) if word}
    likely_files = {
        path
        for path in set(map(file_of, tests))
        if any(word.encode() in (patched.read(path) or b"") for word in words)
    }
    likely = [test for test in tests if file_of(test) in likely_files]
    unlikely = [test for test in tests if file_of(test) not in likely_files]
    supervision = Supervision(on_result=coverage.add, stop_when=lambda _: not coverage.not_run)
    for batch in (likely, unlikely):
        if batch and any(each.is_worth_tracing for each in coverage.not_run):
            await checks.runner.run(patched, coverage.job.only(batch), Strategy.FRESH, supervision)
