"""Reflection without a model: what was tried, and what kept failing."""

from collections import Counter

from greenloop.core.feedback import errors_of, hint
from greenloop.core.state import RunState
from greenloop.core.verdict import Reflection
from greenloop.core.words import count, headline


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
        return Reflection(
            steps=steps,
            failed_checks=tuple(dict.fromkeys(map(str, errors)))[:20],
            root_cause=cause,
            alternative=look + advice,
        )
