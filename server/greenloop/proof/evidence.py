"""Gathers the evidence for a patch: tests that it turned green, and changed lines that ran."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.core.edits import Patch
from greenloop.core.words import count
from greenloop.proof.changed_lines import ChangeCoverage, ChangedStatement, changed_statements
from greenloop.proof.checker_comparison import Sides
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison
from greenloop.proof.guard import FileRoles, Objection, special_cases
from greenloop.proof.reruns import MOST_RERUNS
from greenloop.runner.ids import Tests, family, file_of
from greenloop.runner.results import Strategy, TestResult, TestRun
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.snapshot import Snapshot

_MORE_ROUNDS = 3  # These are for tests that turned green without being seen to run the change.


@dataclass(frozen=True)
class RedToGreen:
    fixed: Sequence[str] = ()
    flaky: Sequence[str] = ()
    order_dependent: Sequence[str] = ()  # These are fixed, but only within the whole suite.
    traced: Sequence[TestResult] = ()  # The results whose lines count as evidence.


async def confirm_red_to_green(
    checks: Checks, sides: Sides, comparison: Comparison, coverage: ChangeCoverage
) -> RedToGreen:
    """Asks anew which tests pass with the change and fail without it.

    Both sides run the same selection, so a test that merely needs its neighbours earns nothing.
    """
    diff = comparison.tests
    old = list(diff.fixed[:MOST_RERUNS])
    new = list(diff.added) if sides.tests_only.digest != sides.patched.digest else []
    if not old and not new:
        return RedToGreen()

    async def red_without_change(tests: list[str]) -> list[str]:
        groups = [(sides.base, tests)]
        if sides.tests_only.digest != sides.base.digest:
            groups = [(sides.base, [test for test in tests if test in old])]
            groups.append((sides.tests_only, [test for test in tests if test not in old]))
        red = []
        for snapshot, group in groups:
            earlier = {test: diff.earlier_ids.get(test, test) for test in group}
            run = await checks.run_patched(snapshot, list(earlier.values()))
            red += [test for test in group if _is_red(earlier[test], run)]
        return red

    checks.say(f"Running {count(len(old + new), 'test')} again, with and without the change")
    traced = await checks.runner.run(sides.patched, coverage.job.only(old + new))
    fixed = await red_without_change([test for test in old + new if _is_green(test, traced)])
    if not any(coverage.ran_any(traced.results[t]) for t in fixed if t in traced.results):
        for _ in range(_MORE_ROUNDS):
            again = await checks.run_patched(sides.patched, fixed)
            fixed = await red_without_change([test for test in fixed if _is_green(test, again)])

    # Order, or being traced, may matter to the rest, so whole runs have the last word.
    doubtful = [t for t in old + new if t not in fixed and (t in old or not _is_green(t, traced))]
    in_order = doubtful
    with_change, without = (sides.patched, _is_green), (sides.tests_only, _is_red)
    for snapshot, ends_as_it_should in (with_change, without, without, with_change):
        if in_order:
            whole = await checks.run_patched(snapshot, comparison.runs.selected)
            in_order = [test for test in in_order if ends_as_it_should(test, whole)]
    flaky = [test for test in doubtful if test not in in_order and test in old]
    fixed += in_order
    if fixed and not flaky:
        fixed += diff.fixed[MOST_RERUNS:]
    trusted = {*fixed, *(diff.earlier_ids.keys() - flaky)}
    results = [result for test, result in traced.results.items() if test in trusted]
    return RedToGreen(fixed, flaky, in_order, results)


def _is_red(test: str, run: TestRun) -> bool:
    if test in run.results:
        return run.status(test) == "failed"
    return bool(run.errors) or any(family(each) == family(test) for each in run.failures)


def _is_green(test: str, run: TestRun) -> bool:
    if test in run.results:
        return run.status(test) == "passed"
    siblings = [result for each, result in run.results.items() if family(each) == family(test)]
    return bool(siblings) and all(result.status != "failed" for result in siblings)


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


async def _trace(checks: Checks, patched: Snapshot, coverage: ChangeCoverage, tests: Tests) -> None:
    """Traces these tests, the likeliest first, until every changed statement has run."""
    words = {word for each in coverage.not_run for word in (each.function, *each.names) if word}
    texts = {path: patched.read(path) or b"" for path in set(map(file_of, tests))}
    likely_files = {path for path, text in texts.items() if any(w.encode() in text for w in words)}
    likely = [test for test in tests if file_of(test) in likely_files]
    unlikely = [test for test in tests if file_of(test) not in likely_files]
    supervision = Supervision(on_result=coverage.add, stop_when=lambda _: not coverage.not_run)
    for batch in (likely, unlikely):
        if batch and any(each.is_worth_tracing for each in coverage.not_run):
            await checks.runner.run(patched, coverage.job.only(batch), Strategy.FRESH, supervision)
