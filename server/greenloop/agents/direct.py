"""Plans and reflections that need no model."""

from collections import Counter

from greenloop.core.feedback import errors_of, hint
from greenloop.core.findings import TESTS, Baseline
from greenloop.core.plan import ANYWHERE, DoneWhen, Plan, Task
from greenloop.core.protocols import AgentPlanner, AgentWorkbench
from greenloop.core.state import RunState
from greenloop.core.verdict import Reflection
from greenloop.core.words import count, headline

_MOST_FILES = 12
_STALE_NAMES = ("AttributeError", "ImportError", "ModuleNotFoundError", "TypeError")


class DirectPlanner:
    """Plans small fixes itself, and leaves goals and replans to the model, if there is one."""

    def __init__(self, model: AgentPlanner | None) -> None:
        self._model = model

    async def plan(self, state: RunState, workbench: AgentWorkbench) -> Plan:
        request = state.request
        only_searched = all(attempt.one_off for attempt in state.attempts)
        if self._model and (request.goal or (state.reflection and not only_searched)):
            return await self._model.plan(state, workbench)
        if not request.goal:
            task = _fix_task(state.baseline)
            return Plan(summary=task.name, tasks=(task,))
        return Plan(summary=request.goal, tasks=(the_whole_goal(request.goal),))


def the_whole_goal(goal: str) -> Task:
    return Task(
        name="Carry out the goal",
        files=(ANYWHERE,),
        instruction=f"{goal}\n\nIf no test covers this, add one that fails without it.",
        done_when=DoneWhen(kind="tests_pass"),
    )


def _fix_task(baseline: Baseline) -> Task:
    tests = [target for target in baseline.targets if target.source == TESTS]
    lints = [target for target in baseline.targets if target.source != TESTS]
    ids = [target.id for target in tests or lints]
    # A test module that cannot be imported names no suspect, so the cause may be anywhere.
    ran = list(dict.fromkeys(suspect.path for suspect in baseline.suspects))
    ran = ran if all(test.kind not in ("collection", "syntax") for test in tests) else []
    # Nor does a rename show which other files it has left behind.
    stale = any(test.code in _STALE_NAMES for test in tests)
    files = [*(ran[:_MOST_FILES] or [ANYWHERE] if tests else ())]
    files += [lint.path if lint.path and not lint.is_a_run else ANYWHERE for lint in lints]
    stale |= any(lint.source != "ruff" for lint in lints)  # a wrong type may be declared elsewhere
    steps = []
    if tests:
        steps.append(
            "Make the failing tests pass by correcting the code that they test. "
            "Find the cause first, and mend it for every input, not only those in the tests."
        )
    if lints:
        listed = "\n".join(f"- {lint}" for lint in lints[:50])
        aim = "Remove the cause of these diagnostics, keeping behaviour as it is"
        if any(lint.is_a_run for lint in lints):
            aim = "Correct the code so that these checks pass, and leave the checks alone"
        steps.append(f"{aim}:\n{listed}")
    places = [f"{each.path}:{each.line}" for each in baseline.suspects[:3]]
    places += [f"{each.path}:{each.line}" for each in lints[:5] if each.path]
    are_tests = tests or all(lint.is_a_run for lint in lints)
    what = count(len(ids), "failing test" if are_tests else "diagnostic")
    return Task(
        name=f"Fix {ids[0] if len(ids) == 1 else what}",
        files=tuple(dict.fromkeys(files)),
        adjacent=(ANYWHERE,) if stale else tuple(ran[_MOST_FILES:]),
        instruction="\n\n".join(steps),
        evidence=tuple(places),
        done_when=DoneWhen(kind="tests_pass" if tests else "diagnostic_gone", items=tuple(ids)),
    )


class Recap:
    async def reflect(self, state: RunState, setback: str) -> Reflection:
        steps = tuple(
            f"{a.task_id}, attempt {a.number}, by {a.executor}: "
            f"{headline(a.output.output, 200)} → "
            + (headline(a.reason) if a.validation else a.output.status)
            for a in state.attempts
        )
        failed = [a for a in state.attempts if a.validation and not a.succeeded]
        errors = [error for attempt in failed for error in errors_of(attempt)]
        errors += [f for f in state.proof.findings if not f.old] if state.proof else []
        errors = errors or list(state.baseline.targets)
        tally = Counter(error.id for error in errors)
        worst = max(reversed(errors), key=lambda error: tally[error.id], default=None)
        cause = headline(setback, 400)
        if worst and tally[worst.id] > 1:
            cause = f"{worst} kept failing, in {count(tally[worst.id], 'attempt')}."
        places = [f"{each.path}:{each.line}" for each in state.baseline.suspects[:3] if each.tests]
        look = f"Look at {', '.join(places)}. " if places else ""
        if all(attempt.one_off for attempt in state.attempts):
            advice = "A larger change needs you, or a model, which needs an API key."
        else:
            advice = f"Leave aside the edits tried so far. {hint(worst) if worst else ''}".strip()
        checks = tuple(dict.fromkeys(map(str, errors)))[:20]
        advice = look + advice
        return Reflection(steps=steps, failed_checks=checks, root_cause=cause, alternative=advice)
