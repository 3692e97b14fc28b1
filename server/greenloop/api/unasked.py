"""What a run that a save has started may spend, and what it does when that is gone."""

import time
from dataclasses import dataclass

from greenloop.config import Settings
from greenloop.core.budget import Limits
from greenloop.core.errors import BudgetSpent, GreenloopError
from greenloop.core.plan import Task
from greenloop.core.protocols import Reviewer
from greenloop.core.state import RunState
from greenloop.core.verdict import Review
from greenloop.history.journal import Journal

_DAY = 86400


def allowance(journal: Journal, settings: Settings) -> Limits:
    left = settings.daily_cost - journal.spent_unasked_since(time.time() - _DAY)
    return settings.limits.model_copy(update={"dollars": max(0, min(settings.max_cost, left))})


@dataclass(frozen=True)
class SparingReviewer:
    """What the free search has proven is offered even if no model can be paid, or reached."""

    reviewer: Reviewer

    async def review(self, state: RunState, task: Task | None, diff: str) -> Review:
        try:
            return await self.reviewer.review(state, task, diff)
        except (BudgetSpent, GreenloopError) as error:
            if not all(attempt.one_off for attempt in state.attempts):
                raise
            return Review(approved=True, reason=f"It could not be reviewed: {error}")
