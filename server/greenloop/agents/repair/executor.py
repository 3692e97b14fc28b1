"""The built-in rung, cheapest first: safe fixes, what the error names, a search, a revert."""

import asyncio
from collections.abc import Sequence
from typing import Any

from greenloop.agents.repair import from_errors
from greenloop.agents.repair.candidate_tester import CandidateTester
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.localization.locator import FaultLocator
from greenloop.agents.repair.search import Search
from greenloop.agents.repair.source import Mutation, Splice
from greenloop.core import events
from greenloop.core.access import what_was_denied
from greenloop.core.edits import Edit
from greenloop.core.execution import ExecutorOutput
from greenloop.core.feedback import AgentBrief
from greenloop.core.findings import TESTS, Baseline, Finding
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.words import count, some

_SHARE_BEFORE_A_REVERT = 0.2  # With the line known, a fix comes soon or not at all.
_HIGHEST_UNTESTED_COST = 0.5  # A fix must be this likely when no test is there to try it.
_MOST_SAFE_FIXES = 5


class BuiltinExecutor:
    name = "builtin"

    def __init__(self, locator: FaultLocator, seconds: float, emit: events.Emit) -> None:
        self._locator, self._seconds, self._emit = locator, seconds, emit

    async def execute(self, brief: AgentBrief, workbench: AgentWorkbench) -> ExecutorOutput:
        targets = brief.state.baseline.targets
        failures = [target for target in targets if target.source == TESTS]
        lints = [target for target in targets if target.source != TESTS]
        if not failures:
            fixed = await _fix_diagnostics(lints, workbench)
            if fixed.searched:
                self._locator.screener.withdraw_grants()
            return fixed
        tester = CandidateTester(workbench, self._locator, [failure.id for failure in failures])
        if denied := await self._locator.screener.denied_to_trials(tester.failing):
            why = f"{what_was_denied(denied)}, which trial edits never get, whatever is granted."
            return ExecutorOutput(success=False, output=f"The search cannot run: {why}")
        output = await _safe_fix(brief.state.baseline, workbench, tester)
        if output is None:
            reverts = [] if workbench.done.changes else self._locator.reverts
            output = await self._search(brief, tester, reverts)
        if output.success and lints:
            edits = await workbench.safe_fixes(lints, output.edits)
            return output.model_copy(update={"edits": tuple(edits)})
        return output

    async def _search(
        self, brief: AgentBrief, tester: CandidateTester, reverts: list[Edit]
    ) -> ExecutorOutput:
        failing, task, baseline = list(tester.failing), brief.task, brief.state.baseline
        failures = [each for each in baseline.targets if each.id in failing]
        named = await asyncio.to_thread(from_errors.candidates, tester.codebase, failures)
        named = [c for c in named if all(task.may_edit(each.path) for each in c.mutation.splices)]
        editable = (each for each in baseline.suspects if task.may_edit(each.path))
        seconds = self._seconds * (_SHARE_BEFORE_A_REVERT if reverts else 1)
        search = Search(tester, seconds, lambda text: self._emit(events.Progress(message=text)))
        await search.run(named, [each for each in editable if each.path.endswith(".py")])

        effort = count(search.tried, "small edit")
        if search.is_out_of_time:
            effort += " in the time allowed"
        if tester.failing and reverts and await tester.fixes_all(reverts):
            places = some([f"{each.path}:{each.line}" for each in baseline.culprits])
            output = f"None of {effort} helps. This takes back your edit at {places}."
            return _success(output, reverts, searched=True, reverts=True)
        if not search.steps:
            output = f"None of {effort} makes {some(failing)} pass."
            return ExecutorOutput(success=False, output=output)
        output = f"Found by search: {'; '.join(map(str, search.steps))} (tried {effort})."
        if tester.failing:
            fixed = [test for test in failing if test not in tester.failing]
            output += f" It fixes {some(fixed)} only; name those as targets to get it verified."
        return _success(output, tester.edits(), searched=True, alternatives=search.alternatives)


async def _safe_fix(
    baseline: Baseline, workbench: AgentWorkbench, tester: CandidateTester
) -> ExecutorOutput | None:
    """Old findings are not fixed unasked, so one is taken only if it turns the tests green."""
    ranks = {(s.path, s.line): rank for rank, s in enumerate(baseline.suspects) if s.tests}
    lints = [f for f in baseline.findings if f.source != TESTS and (f.path, f.line) in ranks]
    for finding in sorted(lints, key=lambda f: ranks[f.path, f.line])[:_MOST_SAFE_FIXES]:
        edits = await workbench.safe_fixes([finding], ())
        if edits and await tester.fixes_all(edits):
            return _success("Applied ruff's safe fixes.", edits)
    return None


async def _fix_diagnostics(lints: Sequence[Finding], workbench: AgentWorkbench) -> ExecutorOutput:
    """Ruff's safe fixes; and for an undefined name, the one fix that stands out."""
    codebase = Codebase(workbench.read, workbench.sources())
    options: dict[tuple[str, ...], list[Mutation]] = {}  # By diagnostic.
    for candidate in await asyncio.to_thread(from_errors.candidates, codebase, lints):
        if candidate.cost <= _HIGHEST_UNTESTED_COST:
            options.setdefault(candidate.tests, []).append(candidate.mutation)
    splices: list[Splice] = []
    steps, alternatives = [], []
    for best, *others in options.values():
        if not any(a.overlaps(b) or a == b for a in splices for b in best.splices):
            splices += best.splices
            steps.append(str(best))
            alternatives += [str(e) for e in others if not e.effect or e.effect != best.effect]
    named = codebase.edits(splices)
    edits = await workbench.safe_fixes(lints, named)
    if not edits:
        output = "Ruff has no safe fix for this, and the search is for pytest's failures."
        return ExecutorOutput(success=False, output=output)
    if edits != named:
        steps.append("ruff's safe fixes")
    output = f"Applied {'; '.join(steps)}."
    return _success(output, edits, searched=bool(named), alternatives=alternatives)


def _success(output: str, edits: Sequence[Edit], **details: Any) -> ExecutorOutput:
    return ExecutorOutput(success=True, output=output, edits=tuple(edits), **details)
