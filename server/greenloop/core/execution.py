"""One attempt: what an executor is given, and what it hands back."""

from typing import Literal, Self

from pydantic import Field, model_validator

from greenloop.core.edits import Edit, Patch
from greenloop.core.plan import Intent, Task
from greenloop.core.value import Value
from greenloop.core.verdict import Validation

QUOTED_LINES = 6  # On each side of an adaptation.


class Blocker(Value):
    reason: str
    evidence: str = ""
    recommendation: str = ""
    files: tuple[str, ...] = Field(
        default=(), description="Files outside the task that must change. Empty asks the user."
    )


class Adaptation(Value):
    """The change was made somewhere other than where the plan put it."""

    planned: str
    actual: str
    reason: str = ""
    lines_before: tuple[str, ...] = Field(min_length=1, max_length=QUOTED_LINES)
    lines_after: tuple[str, ...] = Field(min_length=1, max_length=QUOTED_LINES)


class ExecutorOutput(Value):
    """`success` means that the executor finished. Only the verifier says that it was right."""

    success: bool
    output: str = ""
    status: Literal["SUCCESS", "BLOCKED", "FAILED"] = "SUCCESS"
    edits: tuple[Edit, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    adaptations: tuple[Adaptation, ...] = ()
    unclear: bool = False  # it failed because the instruction was unclear
    packages: tuple[str, ...] = ()  # requirements that it needs, and that are not installed
    is_complete: bool = False  # it is blocked only by files that it has edited already
    thinking: str = ""
    searched: bool = False  # found by trying edits, not by understanding the code
    reverts: bool = False  # it takes back part of the user's own edit
    alternatives: tuple[str, ...] = ()  # other edits that the tests cannot tell from this one

    @model_validator(mode="before")
    @classmethod
    def _status_follows_success(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("success") is False and "status" not in data:
            return {**data, "status": "BLOCKED" if data.get("blockers") else "FAILED"}
        return data

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.success != (self.status == "SUCCESS"):
            raise ValueError(f"success={self.success} contradicts the status {self.status}")
        if self.status == "BLOCKED" and not self.blockers:
            raise ValueError("BLOCKED needs a blocker")
        return self


class Brief(Value):
    """What an executor is told."""

    goal: str
    task: Task
    attempt: int
    attempts: int
    feedback: str = ""  # the errors of all earlier attempts at this task


class Attempt(Value):
    task_id: str
    number: int
    executor: str
    output: ExecutorOutput
    patch: Patch = Field(default_factory=Patch)  # with the finished tasks under it
    diff: str = ""  # this attempt's part alone
    validation: Validation | None = None  # None if the execution did not succeed
    one_off: bool = False  # made by the rung that gets a single attempt

    @property
    def succeeded(self) -> bool:
        return self.validation is not None and self.validation.status != "failure"

    @property
    def is_a_request(self) -> bool:
        """It asks for more files, an answer or a consent. That is no failure, and costs nothing."""
        return self.validation.ask if self.validation else self.output.status == "BLOCKED"

    @property
    def wanted_files(self) -> list[str]:
        return [path for blocker in self.output.blockers for path in blocker.files]

    @property
    def status(self) -> str:
        """The verdict on it; or, if there was nothing to judge, how the executor ended."""
        return self.validation.status if self.validation else self.output.status.lower()

    @property
    def reason(self) -> str:
        if self.validation:
            return self.validation.reason
        return "; ".join(each.reason for each in self.output.blockers) or self.output.output


class Checkpoint(Value):
    """A finished task, and the whole patch as it stood after it."""

    task: Task
    patch: Patch
    note: str = ""  # a research task's findings
    warning: str = ""
    intends: tuple[Intent, ...] | None = None  # Set if this is the work of an earlier run.
