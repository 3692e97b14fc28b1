"""A run's progress in one line, such as "Task 2/3, attempt 2/3: 1 test still fails"."""

from dataclasses import dataclass, replace

from greenloop.core import events
from greenloop.core.findings import still_failing
from greenloop.core.narration import narrate, place_of
from greenloop.core.state import RunState
from greenloop.core.words import headline


@dataclass(frozen=True)
class RunProgress:
    text: str = ""
    place: str = ""  # The task and the attempt, while one is under way.
    setback: str = ""  # Why the attempt before this one failed.

    def after(self, event: events.Event, run: RunState) -> "RunProgress":
        match event:
            case events.Spent() | events.Ended():
                return self
            case events.Planned() | events.Finished() | events.Reflected():
                return RunProgress(narrate(event, run).text)
            case events.Retrying():
                verdict = run.attempts[-1].validation
                setback = still_failing(verdict.findings if verdict else ()) or event.reason
                return replace(self, text=setback, setback=setback)
            case events.Attempting():
                text = self.setback or f"{event.executor} is working"
                return replace(self, text=text, place=place_of(event, run))
        return replace(self, text=narrate(event, run).text)

    def __str__(self) -> str:
        return headline(f"{self.place}: {self.text}" if self.place else self.text, 100)
