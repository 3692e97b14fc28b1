"""One line for each event, and for a run's progress: the same words in every front end."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from greenloop.core import events
from greenloop.core.findings import still_failing
from greenloop.core.state import RunState
from greenloop.core.words import count, headline, some

Role = Literal["run", "planner", "executor", "validator", "reflection"]


class Line(NamedTuple):
    role: Role
    text: str


def narrate(event: events.Event, state: RunState) -> Line:
    """`state` is the state after the event."""
    match event:
        case events.Started():
            return Line("run", headline(event.request.title))
        case events.Resumed():
            return Line("run", f"Resuming with {count(len(event.checkpoints), 'task')} finished")
        case events.Steered():
            return Line("run", f"You added: {headline(event.words)}")
        case events.Looked():
            return Line("run", f"Read {some(list(dict.fromkeys(e.path for e in event.spans)))}")
        case events.Connected():
            return Line("executor", f"{event.executor} has opened a session")
        case events.Layered():
            tried = some(event.versions)
            return Line("run", f"Trying {tried}; nothing is installed until you apply")
        case events.SentBack():
            return Line("planner", f"One more task: {event.task.name}")
        case events.Progress():
            return Line("run", event.message)
        case events.Waiting():
            wait = f"; waiting {event.seconds:.0f} s" if event.seconds else ""
            return Line("run", event.reason + wait)
        case events.Spent():
            return Line("run", f"So far: {state.usage}")
        case events.Surveyed():
            return Line("validator", f"Before: {event.baseline.scope}")
        case events.Planned():
            if event.plan.question:
                return Line("planner", f"A question: {event.plan.question}")
            if event.plan.answer:
                return Line("planner", "An answer, and no change")
            names = "; ".join(task.name for task in event.plan.tasks)
            word = "New plan" if event.reason else "Plan"
            return Line("planner", f"{word}, {count(len(event.plan.tasks), 'task')}: {names}")
        case events.Attempting():
            return Line("executor", f"{_place_of(event, state)}: {event.executor} is working")
        case events.Attempted():
            attempt = event.attempt
            role: Role = "validator" if attempt.validation else "executor"
            reason = headline(attempt.reason, 400)
            return Line(role, f"{attempt.task_id} {attempt.status}: {reason}")
        case events.Drafted():
            return Line("executor", f"Keeping the unfinished edits to {some(event.patch.paths)}")
        case events.Retrying():
            number = len(state.attempts_at(event.task)) + 1
            place = f"{_task(state, event.task.id)}, attempt {number}"
            return Line("executor", f"Retrying ({place}): {headline(event.reason)}")
        case events.Finished():
            task, warning = event.checkpoint.task, event.checkpoint.warning
            mend = f" A later task must mend this: {warning}" if warning else ""
            return Line("validator", f"{task.id} is done: {task.name}.{mend}")
        case events.Escalated():
            return Line("executor", f"Handing over to {event.executor}: {event.reason}")
        case events.Reflected():
            thought = event.reflection
            return Line("reflection", f"{thought.root_cause} Next: {thought.alternative}")
        case events.Proved():
            return Line("validator", f"Proof, {event.proof.outcome}: {event.proof.reason}")
        case events.Reviewed():
            word = "no objection" if event.review.approved else "veto"
            return Line("validator", f"Review, {word}: {event.review.reason}")
        case events.Ended():
            return Line("run", f"{event.outcome}: {event.summary}")
        case events.Applying():
            return Line("run", "Applying the change")
        case events.Chose():
            return Line("run", f"Leaving out {some(event.left_out) or 'nothing'}")
        case events.Settled():
            return Line("run", f"Run {state.run_id} {state.fate or 'restored'}")


def _place_of(event: events.Attempting, state: RunState) -> str:
    return f"{_task(state, event.task_id)}, attempt {event.attempt}/{event.attempts}"


def _task(state: RunState, task_id: str) -> str:
    ids = [task.id for task in state.plan.tasks] if state.plan else [task_id]
    return f"Task {ids.index(task_id) + 1}/{len(ids)}"


@dataclass(frozen=True)
class RunProgress:
    text: str = ""
    place: str = ""  # The task and the attempt, while one is under way.
    setback: str = ""  # Why the attempt before this one failed.

    def after(self, event: events.Event, run: RunState) -> "RunProgress":
        match event:
            case events.Spent() | events.Looked() | events.Ended():
                return self
            case events.Planned() | events.Finished() | events.Reflected():
                return RunProgress(narrate(event, run).text)
            case events.Retrying():
                verdict = run.attempts[-1].validation
                setback = still_failing(verdict.findings if verdict else ()) or event.reason
                return replace(self, text=setback, setback=setback)
            case events.Attempting():
                text = self.setback or f"{event.executor} is working"
                return replace(self, text=text, place=_place_of(event, run))
        return replace(self, text=narrate(event, run).text)

    def __str__(self) -> str:
        return headline(f"{self.place}: {self.text}" if self.place else self.text, 100)
