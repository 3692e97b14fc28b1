"""How far a long run has come, and how long the rest will take."""

import math
import time
from collections.abc import Callable

from greenloop.runner.results import TestResult, TestRun

_QUIET_SECONDS = 3  # A run that ends sooner has nothing to tell.


class Pace:
    """It goes by the clock, so a busy machine and pytest-xdist's workers are allowed for."""

    def __init__(
        self,
        tell: Callable[[str], None],
        every: float,
        usual_seconds: Callable[[str], float] = lambda _: 1,
    ) -> None:
        self._tell, self._every, self._usual_seconds = tell, every, usual_seconds
        self._due, self._first_at = time.monotonic() + max(every, _QUIET_SECONDS), 0.0
        self._left: dict[str, float] = {}
        self._done, self._done_seconds = 0, 0.0

    def on_collected(self, run: TestRun) -> None:
        self._left.update((test, self._usual_seconds(test) + 0.001) for test in run.collected)

    def on_result(self, result: TestResult) -> None:
        now, usual = time.monotonic(), self._left.pop(result.test, 0)
        self._done += 1
        if not self._first_at:  # It has paid for the start, and says nothing of the pace.
            self._first_at = now
            return
        self._done_seconds += usual
        if now >= self._due and self._left and self._done_seconds:
            self._due = now + self._every
            seconds = sum(self._left.values()) * (now - self._first_at) / self._done_seconds
            total = self._done + len(self._left)
            self._tell(f"{self._done:,} of {total:,}, about {_rounded(seconds)} left")


def _rounded(seconds: float) -> str:
    return f"{round(seconds / 60)} min" if seconds > 90 else f"{math.ceil(seconds / 5) * 5} s"
