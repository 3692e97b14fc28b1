"""The built-in rung, cheapest first: safe fixes, what the error names, a search, a revert."""

import asyncio
from collections.abc import Sequence

from greenloop.agents.repair import pointed
from greenloop.agents.repair.candidates import Candidate, Candidates
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.mutation import Mutation, Splice
from greenloop.agents.repair.search import Search
from greenloop.agents.repair.trier import Trier
from greenloop.core import events
from greenloop.core.execution import Brief, ExecutorOutput
from greenloop.core.findings import TESTS, Finding
from greenloop.core.protocols import Bench
from greenloop.core.words import count, some

_SHARE_BEFORE_A_REVERT = 0.2  # of the time: with the line known, a fix comes soon or not at all
_SURE = 0.5  # the most that a fix may cost when no test is there to try it
_MOST_SAFE_FIXES = 5


class BuiltinExecutor:
    name = "builtin"

    def __init__(self, seconds: float, emit: events.Emit) -> None:
        self._seconds, self._emit = seconds, emit

    async def execute(self, brief: Brief, workbench: Bench) -> ExecutorOutput:
        targets = brief.baseline.targets
        failures = [target for target in targets if target.source == TESTS]
        lints = [target for target in targets if target.source != TESTS]
        if not failures:
            return await _fix_diagnostics(lints, workbench)
        output = await _safe_fix(failures, brief, workbench) or await self._search(
            failures, brief, workbench
        )
        if output.success and lints:
            edits = await workbench.safe_fixes(lints, output.edits)
            return output.model_copy(update={"edits": tuple(edits)})
        return output

    async def _search(self, failures: list[Finding], brief: Brief, bench: Bench) -> ExecutorOutput:
        failing, task = [failure.id for failure in failures], brief.task
        codebase, reverts = Codebase(bench), bench.reverts()
        named = [
            Candidate(mutation, mutation.cost, (test,))
            for mutation, test in await asyncio.to_thread(pointed.mutations, codebase, failures)
            if all(task.may_edit(splice.path) for splice in mutation.splices)
        ]
        suspects = [each for each in brief.baseline.suspects if task.may_edit(each.path)]
        trier = Trier(bench, codebase, failing)
        seconds = self._seconds * (_SHARE_BEFORE_A_REVERT if reverts else 1)
        search = Search(trier, seconds, lambda text: self._emit(events.Progress(message=text)))
        found = await search.run(named, Candidates(codebase, suspects))

        effort = count(found.tried, "small edit") + " in the time allowed" * found.out_of_time
        if (
            trier.failing
            and reverts
            and len((await bench.glance(failing, reverts)).passed) == len(failing)
        ):
            places = some([f"{each.path}:{each.line}" for each in brief.baseline.culprits])
            return ExecutorOutput(
                success=True,
                output=f"None of {effort} helps. This takes back your edit at {places}.",
                edits=tuple(reverts),
                searched=True,
                reverts=True,
            )
        if not found.steps:
            return ExecutorOutput(
                success=False, output=f"None of {effort} makes {some(failing)} pass."
            )
        output = f"Found by search: {'; '.join(map(str, found.steps))} (tried {effort})."
        if trier.failing:
            cured = [test for test in failing if test not in trier.failing]
            output += f" It fixes {some(cured)} only; name those as targets to get it verified."
        return ExecutorOutput(
            success=True,
            output=output,
            edits=tuple(trier.edits()),
            searched=True,
            alternatives=tuple(found.alternatives),
        )


async def _safe_fix(
    failures: Sequence[Finding], brief: Brief, bench: Bench
) -> ExecutorOutput | None:
    """Old findings are not fixed unasked, so one is taken only if it turns the tests green."""
    failing = [failure.id for failure in failures]
    ranks = {(s.path, s.line): rank for rank, s in enumerate(brief.baseline.suspects) if s.tests}
    lints = [f for f in brief.baseline.findings if f.source != TESTS and (f.path, f.line) in ranks]
    for finding in sorted(lints, key=lambda f: ranks[f.path, f.line])[:_MOST_SAFE_FIXES]:
        edits = await bench.safe_fixes([finding], ())
        if edits and len((await bench.glance(failing, edits)).passed) == len(failing):
            return ExecutorOutput(
                success=True, output="Applied ruff's safe fixes.", edits=tuple(edits)
            )
    return None


async def _fix_diagnostics(lints: Sequence[Finding], bench: Bench) -> ExecutorOutput:
    """Ruff's safe fixes; and for an undefined name, the one fix that stands out."""
    codebase, options = Codebase(bench), dict[str, list[Mutation]]()
    for mutation, finding in await asyncio.to_thread(pointed.mutations, codebase, lints):
        options.setdefault(finding, []).append(mutation)
    splices: list[Splice] = []
    steps, alternatives = [], []
    for best, *others in options.values():
        clashes = any(a.overlaps(b) or a == b for a in splices for b in best.splices)
        if best.cost <= _SURE and not clashes:
            splices += best.splices
            steps.append(str(best))
            rivals = (each for each in others if not each.effect or each.effect != best.effect)
            alternatives += [str(each) for each in rivals if each.cost <= _SURE]
    named = codebase.edits(splices)
    edits = await bench.safe_fixes(lints, named)
    if not edits:
        return ExecutorOutput(
            success=False,
            output="Ruff has no safe fix for this, and the search is for pytest's failures.",
        )
    steps += ["ruff's safe fixes"] * (edits != named)
    return ExecutorOutput(
        success=True,
        output=f"Applied {'; '.join(steps)}.",
        edits=tuple(edits),
        searched=bool(named),
        alternatives=tuple(alternatives),
    )
