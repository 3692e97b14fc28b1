"""A run's state, and how each event moves it on. Replaying a journal gives the same state."""

from collections.abc import Callable, Iterable
from typing import Literal

from pydantic import Field

from greenloop.core import events
from greenloop.core.budget import Usage
from greenloop.core.consent import Consent
from greenloop.core.edits import Patch
from greenloop.core.errors import Action
from greenloop.core.execution import Attempt, Checkpoint, ExecutorOutput
from greenloop.core.findings import Baseline, consents_in
from greenloop.core.plan import Intent, Plan, Request, Task
from greenloop.core.value import Value
from greenloop.core.verdict import HOLDING, Outcome, Proof, Reflection, Review, Validation


class RunState(Value):
    run_id: str = ""
    request: Request = Field(default_factory=lambda: Request(kind="fix"))
    outcome: Outcome | None = None  # None while it runs
    summary: str = ""
    remedies: tuple[Action, ...] = ()
    snapshot: str = ""
    baseline: Baseline = Field(default_factory=Baseline)
    plans: tuple[Plan, ...] = ()
    pending: tuple[Task, ...] = ()
    checkpoints: tuple[Checkpoint, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    reflections: tuple[Reflection, ...] = ()
    amendments: tuple[tuple[str, str], ...] = ()  # a task's id, and why it was retried
    replan_reason: str | None = None
    setback: str = ""  # why a new plan is owed, from the reflection until that plan is made
    rung: str = ""
    rung_failures: int = 0
    unavailable: tuple[str, ...] = ()
    proof: Proof | None = None
    review: Review | None = None
    patch: Patch = Field(default_factory=Patch)
    usage: Usage = Field(default_factory=Usage)
    fate: Literal["applied", "discarded", "undone"] | None = None
    applied: Patch = Field(default_factory=Patch)
    applying: Patch = Field(
        default_factory=Patch
    )  # A write of this was begun, and its end was never recorded.
    commits: tuple[str, ...] = ()
    # Counted against the limits. Resuming is the user's say to spend again, so it resets them.
    failures: int = 0
    replans: int = 0

    @property
    def diff(self) -> str:
        return self.patch.diff

    @property
    def holds(self) -> bool:
        """It has ended, and nothing is against its patch."""
        return self.outcome in HOLDING

    @property
    def plan(self) -> Plan | None:
        return self.plans[-1] if self.plans else None

    @property
    def intends(self) -> tuple[Intent, ...]:
        return self.plan.intends if self.plan else ()

    @property
    def plan_iterations(self) -> int:
        return len(self.plans)

    @property
    def executor_output(self) -> ExecutorOutput | None:
        return self.attempts[-1].output if self.attempts else None

    @property
    def validation_results(self) -> tuple[Validation, ...]:
        return tuple(each.validation for each in self.attempts if each.validation)

    @property
    def reflection(self) -> Reflection | None:
        return self.reflections[-1] if self.reflections else None

    @property
    def retry_count(self) -> int:
        return len(self.amendments)

    @property
    def done(self) -> Patch:
        """The work of the finished tasks."""
        return self.checkpoints[-1].patch if self.checkpoints else Patch()

    @property
    def searched(self) -> bool:
        """Some of the result was found by trying edits, so a person should read it first."""
        kept = {checkpoint.task.id for checkpoint in self.checkpoints}
        return any(a.output.searched and a.succeeded and a.task_id in kept for a in self.attempts)

    @property
    def reverts(self) -> bool:
        """The result takes back part of the user's own edit."""
        return self.searched and any(each.output.reverts for each in self.attempts)

    @property
    def awaits_approval(self) -> bool:
        """The last attempt does what needs consent, and only the user's say is missing."""
        last = self.attempts[-1].validation if self.attempts else None
        return bool(last and last.ask)

    @property
    def consents(self) -> list[Consent]:
        """The items that the last judgement wants the user's consent for."""
        last = self.attempts[-1].validation if self.attempts else None
        if last and last.status == "failure":
            return consents_in(last.findings)
        return consents_in(self.proof.findings) if self.proof else []

    @property
    def needs_reading(self) -> bool:
        """Such a result is never applied before the user has looked at it."""
        return self.reverts or bool(self.proof and self.proof.warnings)

    def attempts_at(self, task: Task) -> list[Attempt]:
        return [each for each in self.attempts if each.task_id == task.id and not each.one_off]

    def after(self, event: events.Event) -> "RunState":
        update = self._moved_by(event)
        return self.model_copy(update=update) if update else self

    def _moved_by(self, event: events.Event) -> dict[str, object]:
        match event:
            case events.Started():
                return {"run_id": event.run_id, "request": event.request}
            case events.Resumed():
                return self._resumed(event)
            case events.Spent():
                return {"usage": self.usage + event.usage}
            case events.Surveyed():
                return {"baseline": event.baseline, "snapshot": event.snapshot}
            case events.Planned():
                return {
                    "plans": (*self.plans, event.plan),
                    "pending": event.plan.tasks,
                    "setback": "",
                    "replan_reason": event.reason or self.replan_reason,
                    "replans": self.replans + bool(event.reason),
                }
            case events.Attempting():
                return {"rung": event.executor}
            case events.Attempted():
                failed = not event.attempt.succeeded
                return {
                    "attempts": (*self.attempts, event.attempt),
                    "failures": self.failures + failed,
                    "rung_failures": self.rung_failures + failed,
                }
            case events.Retrying():
                amendments = (*self.amendments, (event.task.id, event.cause))
                return {"pending": (event.task, *self.pending[1:]), "amendments": amendments}
            case events.Finished():
                finished = {"checkpoints": (*self.checkpoints, event.checkpoint)}
                return {**finished, "pending": self.pending[1:], "proof": None, "review": None}
            case events.Escalated():
                lost = (event.unavailable,) if event.unavailable else ()
                unavailable = (*self.unavailable, *lost)
                return {"rung": event.executor, "rung_failures": 0, "unavailable": unavailable}
            case events.Reflected():
                return {
                    "reflections": (*self.reflections, event.reflection),
                    "setback": event.setback,
                    "checkpoints": self._before_any(event.reflection.drop_tasks),
                }
            case events.Proved():
                return {"proof": event.proof}
            case events.Reviewed():
                return {"review": event.review}
            case events.Ended():
                ending = {"outcome": event.outcome, "summary": event.summary}
                return {**ending, "patch": event.patch, "remedies": event.remedies}
            case events.Settled():
                delivered = {"applied": event.patch, "commits": event.commits}
                return {"fate": event.fate, "applying": Patch(), **delivered}
            case events.Applying():
                return {"applying": event.patch}
            case events.Progress() | events.Waiting():
                return {}

    def _resumed(self, event: events.Resumed) -> dict[str, object]:
        guidance = "\n".join(filter(None, (self.request.guidance, event.guidance)))
        # Only a plan that the user has seen is carried out.
        kind = "run" if self.outcome == "planned" else self.request.kind
        allow = self.request.allow_test_changes or event.allow_test_changes
        request: dict[str, object] = {"guidance": guidance, "kind": kind}
        request |= {"allow_test_changes": allow, "allow": (*self.request.allow, *event.allow)}
        update: dict[str, object] = dict.fromkeys(("outcome", "fate", "proof", "review"))
        update["request"] = self.request.model_copy(update={**request, "background": False})
        update |= {"checkpoints": event.checkpoints, "unavailable": (), "failures": 0, "replans": 0}
        if event.plan:
            update |= {"plans": (*self.plans[:-1], event.plan), "pending": event.plan.tasks}
        return update

    def _before_any(self, task_ids: tuple[str, ...]) -> tuple[Checkpoint, ...]:
        # Later tasks were built on the dropped one, so they go with it.
        for index, checkpoint in enumerate(self.checkpoints):
            if checkpoint.task.id in task_ids:
                return self.checkpoints[:index]
        return self.checkpoints


Listener = Callable[[events.Event, RunState], None]


class Recorder:
    """Holds a run's state, and tells the listeners of every event."""

    def __init__(self, listeners: Iterable[Listener] = (), state: RunState | None = None) -> None:
        self.state = state or RunState()
        self._listeners = tuple(listeners)

    def emit(self, event: events.Event) -> None:
        self.state = self.state.after(event)
        for listener in self._listeners:
            listener(event, self.state)
