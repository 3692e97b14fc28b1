"""The closed set of events that a run emits. A run's state is nothing but their sum.

The journal stores these values, so a new field needs a default, and any other change a migration.
"""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from greenloop.core.budget import Usage
from greenloop.core.conversation import Span
from greenloop.core.edits import Patch
from greenloop.core.errors import Action
from greenloop.core.execution import Attempt, Checkpoint
from greenloop.core.findings import Baseline
from greenloop.core.plan import Flags, Plan, Request, Task
from greenloop.core.value import Value
from greenloop.core.verdict import Outcome, Proof, Reflection, Review

Fate = Literal["applied", "discarded", "undone"]


class Started(Value):
    type: Literal["started"] = "started"
    run_id: str
    request: Request
    checkpoints: tuple[Checkpoint, ...] = ()  # the unapplied work that a follow-up builds on
    snapshot: str = ""  # the files on which that work was done


class Resumed(Value):
    type: Literal["resumed"] = "resumed"
    checkpoints: tuple[Checkpoint, ...]  # carried over to the workspace as it is now
    guidance: str = ""
    allow: tuple[str, ...] = ()
    plan: Plan | None = None  # the plan as the user edited it
    goal: str = ""  # given if they edited its goal too
    refusal: str = ""  # why they refuse what waits for consent, but for what they allow
    executor: str = ""
    flags: Flags = ()


class Steered(Value):
    """The user has added these words while the run was going."""

    type: Literal["steered"] = "steered"
    words: str


class Looked(Value):
    """A model has read these lines, so the next one is shown them."""

    type: Literal["looked"] = "looked"
    spans: tuple[Span, ...]


class Connected(Value):
    """An external agent has opened a session, which a resumed run or a follow-up takes up."""

    type: Literal["connected"] = "connected"
    executor: str
    session: str


class Layered(Value):
    """The approved packages lie in a throwaway layer, in these versions."""

    type: Literal["layered"] = "layered"
    versions: tuple[str, ...]


class Progress(Value):
    type: Literal["progress"] = "progress"
    message: str


class Waiting(Value):
    type: Literal["waiting"] = "waiting"
    reason: str
    seconds: float = 0


class Spent(Value):
    type: Literal["spent"] = "spent"
    model: str
    usage: Usage


class Surveyed(Value):
    type: Literal["baseline"] = "baseline"
    baseline: Baseline
    snapshot: str


class Planned(Value):
    type: Literal["planned"] = "planned"
    plan: Plan
    reason: str = ""  # why the last plan was given up


class Attempting(Value):
    type: Literal["attempting"] = "attempting"
    task_id: str
    attempt: int
    attempts: int
    executor: str


class Attempted(Value):
    type: Literal["attempted"] = "attempted"
    attempt: Attempt


class Drafted(Value):
    """An attempt was cut short, by a limit or by the user, and these are its edits so far."""

    type: Literal["drafted"] = "drafted"
    patch: Patch  # with the finished tasks under it


class Retrying(Value):
    type: Literal["retrying"] = "retrying"
    task: Task  # widened or clarified, as the cause requires
    cause: Literal["failure", "widened", "clarified"]
    reason: str


class SentBack(Value):
    """The plan is carried out, but there is one more thing to do."""

    type: Literal["sent_back"] = "sent_back"
    task: Task


class Finished(Value):
    type: Literal["task_done"] = "task_done"
    checkpoint: Checkpoint


class Escalated(Value):
    type: Literal["escalated"] = "escalated"
    executor: str
    reason: str
    unavailable: str = ""  # a rung that is not to be tried again
    is_brief: bool = False  # but only during this attempt


class Reflected(Value):
    type: Literal["reflected"] = "reflected"
    reflection: Reflection
    setback: str = ""


class Proved(Value):
    type: Literal["proved"] = "proved"
    proof: Proof


class Reviewed(Value):
    type: Literal["reviewed"] = "reviewed"
    review: Review


class Ended(Value):
    type: Literal["ended"] = "ended"
    outcome: Outcome
    summary: str
    patch: Patch = Field(default_factory=Patch)
    remedies: tuple[Action, ...] = ()


class Chose(Value):
    """The user wants the result without these files and hunks."""

    type: Literal["chose"] = "chose"
    left_out: tuple[str, ...]


class Applying(Value):
    """This patch is about to be written. An empty one says that nothing was, after all."""

    type: Literal["applying"] = "applying"
    patch: Patch


class Settled(Value):
    """What the user did with the result."""

    type: Literal["settled"] = "settled"
    fate: Fate
    patch: Patch = Field(default_factory=Patch)  # as it was applied, after any merge
    commits: tuple[str, ...] = ()
    left: Patch = Field(default_factory=Patch)  # what an undo could not take back
    restores: bool = False  # the user has taken back their discarding of it


Event = Annotated[
    Started
    | Resumed
    | Steered
    | Looked
    | Connected
    | Layered
    | SentBack
    | Progress
    | Waiting
    | Spent
    | Surveyed
    | Planned
    | Attempting
    | Attempted
    | Drafted
    | Retrying
    | Finished
    | Escalated
    | Reflected
    | Proved
    | Reviewed
    | Ended
    | Chose
    | Applying
    | Settled,
    Field(discriminator="type"),
]
Afterwards = Chose | Settled  # What the user does with a run that has ended.
Emit = Callable[[Event], None]
