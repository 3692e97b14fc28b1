"""The built-in rung: the linter's safe fixes, then a search over small edits."""

from greenloop.agents.repair.search import Search
from greenloop.core import events
from greenloop.core.edits import Edit
from greenloop.core.execution import Brief, ExecutorOutput
from greenloop.core.findings import TESTS
from greenloop.core.protocols import Bench
from greenloop.core.words import count, some


class BuiltinExecutor:
    name = "builtin"

    def __init__(self, seconds: float, emit: events.Emit) -> None:
        self._seconds, self._emit = seconds, emit

    async def execute(self, brief: Brief, workbench: Bench) -> ExecutorOutput:
        targets = brief.baseline.targets
        failing = [target.id for target in targets if target.source == TESTS]
        lints = [target for target in targets if target.source != TESTS]
        edits = await workbench.safe_fixes(lints, ()) if lints else []
        steps = ["ruff's safe fixes"] if edits else []
        if failing and (cure := await self._safe_fix_for(failing, brief, workbench, edits)):
            edits, failing, steps = cure, [], ["ruff's safe fixes"]
        if not failing:
            if not edits:
                return ExecutorOutput(success=False, output="Ruff has no safe fix for this.")
            return ExecutorOutput(success=True, output=f"Applied {steps[0]}.", edits=tuple(edits))

        suspects = [each for each in brief.baseline.suspects if brief.task.may_edit(each.path)]
        search = Search(
            workbench, suspects, self._seconds, lambda m: self._emit(events.Progress(message=m))
        )
        found = await search.run(failing, edits)
        effort = count(found.tried, "small edit") + " in the time allowed" * found.out_of_time
        if not found.steps:
            return ExecutorOutput(
                success=False, output=f"None of {effort} makes {some(failing)} pass."
            )
        output = f"Found by search: {'; '.join([*steps, *found.steps])} (tried {effort})."
        if found.failing:
            cured = [test for test in failing if test not in found.failing]
            output += f" It fixes {some(cured)} only; name those as targets to get it verified."
        return ExecutorOutput(
            success=True,
            output=output,
            edits=tuple(found.edits.values()),
            searched=True,
            alternatives=tuple(found.alternatives),
        )

    async def _safe_fix_for(
        self, failing: list[str], brief: Brief, bench: Bench, edits: list[Edit]
    ) -> list[Edit]:
        """Old findings are not fixed unasked, so one is taken only if it turns the tests green."""
        ran = {(each.path, each.line) for each in brief.baseline.suspects if each.tests}
        for finding in brief.baseline.findings:
            if finding.source != TESTS and (finding.path, finding.line) in ran:
                fixed = await bench.safe_fixes([finding], edits)
                if fixed != edits and len(await bench.passing(failing, fixed)) == len(failing):
                    return fixed
        return []
