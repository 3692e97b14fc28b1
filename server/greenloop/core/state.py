"""A run's state, and how each event moves it on. Replaying a journal gives the same state."""

from collections.abc import Callable, Iterable

from pydantic import Field

from greenloop.core import events
from greenloop.core.budget import Usage
from greenloop.core.consent import Consent
from greenloop.core.conversation import Answer, Exchange, Span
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
    draft: Patch | None = None  # The unfinished task's edits, on top of the finished tasks' work.
    exchanges: tuple[Exchange, ...] = ()
    struck: tuple[str, ...] = ()  # What the user has taken out of the plans.
    reflections: tuple[Reflection, ...] = ()
    amendments: tuple[tuple[str, str], ...] = ()  # a task's id, and why it was retried
    replan_reason: str | None = None
    setback: str = ""  # why a new plan is owed, from the reflection until that plan is made
    rung: str = ""
    rung_failures: int = 0
    unavailable: tuple[str, ...] = ()
    stand_in_for: tuple[str, int] | None = None  # A rung that was busy, and its failures.
    read: tuple[Span, ...] = ()
    sessions: tuple[tuple[str, str], ...] = ()
    versions: tuple[str, ...] = ()  # What `apply` is to install.
    unheard: tuple[str, ...] = ()  # What the user has added since the last attempt.
    sent_back: tuple[str, ...] = ()  # The ids of the tasks that no plan had.
    proof: Proof | None = None
    review: Review | None = None
    patch: Patch = Field(default_factory=Patch)
    usage: Usage = Field(default_factory=Usage)
    fate: events.Fate | None = None
    applied: Patch = Field(default_factory=Patch)  # After an undo, this is the reversal.
    last_applied: Patch = Field(default_factory=Patch)  # An undo leaves this as it is.
    applying: Patch = Field(default_factory=Patch)  # Its write was begun, and has no recorded end.
    left_out: tuple[str, ...] = ()  # The files and hunks that the user does not want.
    commits: tuple[str, ...] = ()
    left: Patch = Field(default_factory=Patch)  # An undo has left this, for the user's later edits.
    turn: int = 0  # It grows whenever what the user can do with the run changes.
    # Counted against the limits. Resuming is the user's say to spend again, so it resets them.
    failures: int = 0
    replans: int = 0
    blocks: int = 0  # At the task in hand.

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
        """A follow-up's patch holds the earlier work, and so that work's intent counts too."""
        intends = self.plan.intends if self.plan else ()
        for carried in (each.intends for each in self.checkpoints if each.intends is not None):
            both = dict.fromkeys((*carried, *intends))
            if "refactoring" not in carried or "refactoring" not in intends:
                both.pop("refactoring", None)
            intends = tuple(both)
        return intends

    @property
    def answer(self) -> Answer | None:
        return self.plan.answer if self.plan else None

    @property
    def task(self) -> Task:
        """The task in hand. It may correct what the run itself has written, such as a new test."""
        return self.pending[0].widened_by(self.done.paths)

    @property
    def all_sessions(self) -> dict[str, str]:
        """Those of the external agents, in this run or in one that it follows up."""
        earlier = (each for run in self.request.earlier for each in run.sessions)
        return dict([*earlier, *self.sessions])

    @property
    def message(self) -> str:
        """What the executors wanted the user to know of their work. Nothing checks these words."""
        kept = {each.task.id for each in self.checkpoints if each.task.kind != "research"}
        speaking = [each for each in self.attempts if each.succeeded and each.task_id in kept]
        if not self.holds:
            speaking = [] if self.outcome == "planned" else list(self.attempts[-1:])
        said = (each.output.output.strip() for each in speaking if not each.one_off)
        return "\n".join(dict.fromkeys(text for text in said if text not in self.summary))

    @property
    def guidance(self) -> str:
        """What the user has added, but for their answers, which the exchanges have."""
        answers = {line for each in self.exchanges for line in each.answer.split("\n")}
        return "\n".join(each for each in self.request.guidance.split("\n") if each not in answers)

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
        if isinstance(event, events.Ended | events.Resumed | events.Settled):
            update["turn"] = self.turn + 1
        return self.model_copy(update=update) if update else self

    def _moved_by(self, event: events.Event) -> dict[str, object]:
        match event:
            case events.Started():
                carried = {"checkpoints": event.checkpoints, "snapshot": event.snapshot}
                return {"run_id": event.run_id, "request": event.request, **carried}
            case events.Resumed():
                return self._resumed(event)
            case events.Steered():
                guidance = _joined(self.request.guidance, event.words)
                request = self.request.model_copy(update={"guidance": guidance})
                return {"request": request, "unheard": (*self.unheard, event.words)}
            case events.Looked():
                return {"read": tuple(dict.fromkeys((*event.spans, *self.read)))}
            case events.Connected():
                return {"sessions": (*self.sessions, (event.executor, event.session))}
            case events.Layered():
                return {"versions": event.versions}
            case events.SentBack():
                plan = self.plans[-1]
                plan = plan.model_copy(update={"tasks": (*plan.tasks, event.task)})
                more = {"pending": (event.task,), "sent_back": (*self.sent_back, event.task.id)}
                return {"plans": (*self.plans[:-1], plan), **more}
            case events.Spent():
                return {"usage": self.usage + event.usage}
            case events.Surveyed():
                return {"baseline": event.baseline, "snapshot": event.snapshot}
            case events.Planned():
                return {
                    "plans": (*self.plans, event.plan),
                    "pending": event.plan.tasks,
                    "setback": "",
                    "draft": None,
                    "blocks": 0,
                    "replan_reason": event.reason or self.replan_reason,
                    "replans": self.replans + bool(event.reason),
                }
            case events.Attempting():
                return {"rung": event.executor}
            case events.Attempted():
                return self._attempted(event.attempt)
            case events.Drafted():
                return {"draft": event.patch}
            case events.Retrying():
                amendments = (*self.amendments, (event.task.id, event.cause))
                return {"pending": (event.task, *self.pending[1:]), "amendments": amendments}
            case events.Finished():
                finished = {"checkpoints": (*self.checkpoints, event.checkpoint)}
                outdated = dict.fromkeys(("draft", "proof", "review"))
                return {**finished, **outdated, "pending": self.pending[1:], "blocks": 0}
            case events.Escalated(is_brief=True):
                busy = self.stand_in_for or (event.unavailable, self.rung_failures)
                return {"rung": event.executor, "rung_failures": 0, "stand_in_for": busy}
            case events.Escalated():
                lost = (event.unavailable,) if event.unavailable else ()
                unavailable = (*self.unavailable, *lost)
                return {"rung": event.executor, "rung_failures": 0, "unavailable": unavailable}
            case events.Reflected():
                return {
                    "reflections": (*self.reflections, event.reflection),
                    "setback": event.setback,
                    "draft": None,
                    "checkpoints": self._before_any(event.reflection.drop_tasks),
                }
            case events.Proved():
                return {"proof": event.proof}
            case events.Reviewed():
                return {"review": event.review}
            case events.Ended():
                ending = {"outcome": event.outcome, "summary": event.summary}
                return {**ending, "patch": event.patch, "remedies": event.remedies, "left_out": ()}
            case events.Chose():
                return {"left_out": event.left_out}
            case events.Settled(restores=True):
                return {"fate": None}
            case events.Settled():
                delivered = {"applied": event.patch, "commits": event.commits, "left": event.left}
                if event.fate == "applied":
                    delivered["last_applied"] = event.patch
                return {"fate": event.fate, "applying": Patch(), **delivered}
            case events.Applying():
                return {"applying": event.patch}
            case events.Progress() | events.Waiting():
                return {}

    def _attempted(self, attempt: Attempt) -> dict[str, object]:
        failed = not (attempt.succeeded or attempt.is_a_request)
        # A search's guess is nothing to go on from, and an executor that fails hands nothing in.
        is_a_draft = not attempt.output.searched and attempt.output.status != "FAILED"
        return {
            "attempts": (*self.attempts, attempt),
            "draft": attempt.patch if is_a_draft else self.draft,
            "failures": self.failures + failed,
            "rung_failures": self.rung_failures + failed,
            "blocks": self.blocks + (attempt.output.status == "BLOCKED"),
            "unheard": self.unheard if attempt.one_off else (),
            **self._back_on_its_rung(),
        }

    def _back_on_its_rung(self) -> dict[str, object]:
        if self.stand_in_for is None:
            return {}
        rung, failures = self.stand_in_for
        return {"rung": rung, "rung_failures": failures, "stand_in_for": None}

    def _resumed(self, event: events.Resumed) -> dict[str, object]:
        update: dict[str, object] = dict.fromkeys(("outcome", "fate", "proof", "review"))
        update |= {"checkpoints": event.checkpoints, "request": self._request_after(event)}
        update |= {"unavailable": (), **self._back_on_its_rung()}
        update |= dict.fromkeys(("failures", "replans", "blocks"), 0)
        if event.guidance:
            update["unheard"] = (*self.unheard, event.guidance)
        if event.guidance and self.outcome == "blocked":
            exchange = Exchange(question=self.summary, answer=event.guidance)
            update["exchanges"] = (*self.exchanges, exchange)
        if event.plan:
            update["struck"] = (*self.struck, *event.plan.struck_from(self.plans[-1]))
            update |= {"plans": (*self.plans[:-1], event.plan), "pending": event.plan.tasks}
        return update

    def _request_after(self, event: events.Resumed) -> Request:
        request, waiting = self.request, self.consents
        allowed = [item for item in waiting if {item.id, item.kind} & {*event.allow}]
        refused = [(i.id, event.refusal) for i in waiting if event.refusal and i not in allowed]
        packages = [item.package for item in allowed if item.package]
        update = {
            # Only a plan that the user has seen is carried out.
            "kind": "run" if self.outcome == "planned" else request.kind,
            "goal": event.goal or request.goal,
            "guidance": _joined(request.guidance, event.guidance),
            "allow": (*request.allow, *event.allow),
            "refused": (*request.refused, *refused),
            "packages": (*request.packages, *packages),
            "executor": event.executor or request.executor,
            "flags": (*request.flags, *event.flags),
            "background": False,
        }
        return request.model_copy(update=update)

    def _before_any(self, task_ids: tuple[str, ...]) -> tuple[Checkpoint, ...]:
        # Later tasks were built on the dropped one, so they go with it.
        for index, checkpoint in enumerate(self.checkpoints):
            if checkpoint.task.id in task_ids:
                return self.checkpoints[:index]
        return self.checkpoints


def _joined(*lines: str) -> str:
    return "\n".join(filter(None, lines))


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
