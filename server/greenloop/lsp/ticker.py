"""A run's progress in one line, such as "Task 2/3, attempt 2/3: 1 test still fails"."""

from greenloop.core import events
from greenloop.core.words import headline


class Ticker:
    def __init__(self) -> None:
        self.line = self._place = self._setback = ""

    def hear(self, event: events.Event, text: str) -> None:
        """`text` is the event's narration."""
        if isinstance(event, events.Planned | events.Finished | events.Reflected):
            self._place = self._setback = ""
        elif isinstance(event, events.Retrying):
            self._setback = text = event.reason.partition(":")[0]
        elif isinstance(event, events.Attempting):
            self._place = text.partition(":")[0]
            text = self._setback or f"{event.executor} is working"
        if not isinstance(event, events.Spent):
            self.line = headline(f"{self._place}: {text}" if self._place else text, 100)
