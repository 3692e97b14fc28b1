"""Whoever can take a role: a model behind the Messages API, or the user's own agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, Protocol

from greenloop.agents.forms import Answer
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench

Role = Literal["planner", "executor", "guide", "reflector", "reviewer", "proposer"]


@dataclass(frozen=True)
class Question(Generic[Answer]):
    role: Role
    form: type[Answer]
    # It takes a number of tokens to keep within, and whether the speaker remembers the run so far.
    opening: Callable[[int, bool], str]
    workbench: AgentWorkbench  # The speaker's edits go into its draft.
    task: Task | None = None  # Without one, nothing may be edited.

    @property
    def edits(self) -> bool:
        return self.task is not None and self.task.kind != "research"

    @property
    def can_be_steered(self) -> bool:
        """The others only judge what has been done."""
        return self.role in ("planner", "executor", "guide")


@dataclass(frozen=True)
class Reply(Generic[Answer]):
    answer: Answer
    thinking: str = ""


class Speaker(Protocol):
    name: str

    async def answer(self, question: Question[Answer]) -> Reply[Answer]: ...
