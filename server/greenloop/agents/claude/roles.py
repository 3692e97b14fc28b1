"""Claude as executor, planner, reviewer and reflector."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from greenloop.agents import context
from greenloop.agents.claude.conversation import Answer, Caller
from greenloop.agents.claude.tools.toolbox import Toolbox
from greenloop.agents.context import render
from greenloop.agents.direct import Recap
from greenloop.core import conversation, events
from greenloop.core.edits import Patch
from greenloop.core.errors import BudgetSpent, GreenloopError, Malformed, Unavailable
from greenloop.core.execution import QUOTED_LINES, Adaptation, Blocker, Brief, ExecutorOutput
from greenloop.core.feedback import feedback
from greenloop.core.plan import Intent, Plan, Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.state import RunState
from greenloop.core.value import Value
from greenloop.core.verdict import Reflection, Review
from greenloop.core.words import CHARS_PER_TOKEN, clip, some

_LONGEST_REPORT = 6000


class Report(Value):
    status: Literal["SUCCESS", "BLOCKED", "FAILED"]
    output: str = Field(description="What you did or found, and what the programmer should know.")
    unclear: bool = False
    blockers: tuple[Blocker, ...] = ()
    adaptations: tuple[Adaptation, ...] = ()

    @field_validator("output")
    @classmethod
    def _is_brief(cls, output: str) -> str:
        return clip(output, _LONGEST_REPORT)

    @field_validator("adaptations", mode="before")
    @classmethod
    def _quotes_few_lines(cls, adaptations: object) -> object:
        """The API does not enforce a list's length, so the lines nearest to the change are kept."""
        for each in adaptations if isinstance(adaptations, list) else ():
            match each:
                case {"lines_before": [*before], "lines_after": [*after]}:
                    each["lines_before"] = before[-QUOTED_LINES:] or [""]
                    each["lines_after"] = after[:QUOTED_LINES] or [""]
        return adaptations


class Explanation(Value):
    answer: str = Field(min_length=1, description="In plain text, for the programmer to read.")
    places: tuple[str, ...] = Field(description="The lines that bear it out, each as file:line.")


class Proposal(Value):
    summary: str = Field("", description="The approach, in one sentence.")
    question: str = Field("", description="Empty, unless the goal is too vague to plan.")
    intends: tuple[Intent, ...] = Field((), description="What the goal itself calls for.")
    tasks: tuple[Task, ...] = ()
    explanation: Explanation | None = Field(
        None, description="Null, unless the goal is a question."
    )

    @model_validator(mode="after")
    def _is_a_plan(self) -> Self:
        if not self.explanation:
            self.as_plan()
        return self

    def as_plan(self) -> Plan:
        tasks = () if self.question else self.tasks
        return Plan(summary=self.summary, intends=self.intends, question=self.question, tasks=tasks)


class Diagnosis(Value):
    root_cause: str
    alternative: str
    drop_tasks: tuple[str, ...] = Field((), description="Ids of finished tasks to take back.")


class Finished(Value):
    """The proposer has nothing to report, since only what was observed is shown."""

    finished: bool


def _answered(explanation: Explanation, workbench: AgentWorkbench) -> Plan:
    """A place that does not exist is left out, and the answer says so."""
    found = {name: context.place_named(name, workbench) for name in explanation.places}
    text = explanation.answer.strip()
    if missing := [name for name, place in found.items() if place is None]:
        text += f"\n(It also cited {some(missing)}, which the project does not have.)"
    places = tuple(dict.fromkeys(place for place in found.values() if place))
    return Plan(answer=conversation.Answer(text=workbench.redact(text), places=places))


def _toolbox(
    caller: Caller, workbench: AgentWorkbench, task: Task | None
) -> Callable[[int], Toolbox]:
    def say(message: str) -> None:
        caller.emit(events.Progress(message=workbench.redact(message)))

    return lambda tokens: Toolbox(workbench, task, tokens, say)


class ClaudeExecutor:
    def __init__(self, caller: Caller, model: str) -> None:
        self._caller, self.name = caller, model

    async def execute(self, brief: Brief, workbench: AgentWorkbench) -> ExecutorOutput:
        settings = self._caller.settings

        def opening(tokens: int) -> str:
            # Each retry is shown more of the code.
            tokens = tokens * min(brief.attempt + 1, 4) // 4
            baseline, task = brief.baseline, brief.task
            drafted = workbench.with_draft()
            kept = clip(workbench.redact(workbench.diff(workbench.draft)), tokens)
            chosen = context.choose(drafted, baseline, task, brief.goal, settings, tokens)
            return render("executor", brief=brief, context=chosen, kept=kept)

        tools = _toolbox(self._caller, workbench, brief.task)
        reply = await self._caller.converse(self.name, "executor", Report, opening, tools)
        done = reply.answer.status == "SUCCESS"
        edits = () if reply.answer.status == "FAILED" else workbench.draft
        answer = dict(reply.answer)
        return ExecutorOutput(success=done, edits=edits, thinking=reply.thinking, **answer)


class Adviser:
    """Plans, reviews and reflects, with the model that the run has climbed to."""

    def __init__(self, caller: Caller, workbench_for: Callable[[Patch], AgentWorkbench]) -> None:
        self._caller, self._workbench_for = caller, workbench_for
        self._unavailable: set[str] = set()

    async def plan(self, state: RunState, workbench: AgentWorkbench) -> Plan:
        try:
            if state.request.kind == "ask":
                return _answered(await self._ask(state, "guide", Explanation, None), workbench)
            proposal = await self._ask(state, "planner", Proposal, None)
        except Malformed as error:
            wanted = "answer" if state.request.kind == "ask" else "plan"
            message = f"No {wanted} could be made: {error}. Try again, or use another model."
            raise Malformed(message) from None
        if not proposal.explanation:
            return proposal.as_plan()
        if state.attempts or not state.request.goal:  # Then there is no question to answer.
            return Plan(question=proposal.explanation.answer)
        return _answered(proposal.explanation, workbench)

    async def review(self, state: RunState, task: Task | None, diff: str) -> Review:
        self._caller.emit(events.Progress(message="Reviewing the diff against the goal"))
        try:
            return await self._ask(state, "reviewer", Review, task, None, diff=diff)
        except (BudgetSpent, GreenloopError) as error:
            # A fix that the free search found after a save is offered even with no model to pay.
            is_free = state.request.background and all(each.one_off for each in state.attempts)
            if not is_free and not isinstance(error, Malformed | Unavailable):
                raise
            # A review can only take away from a proof, so the lack of one does not.
            return Review(approved=True, reason=f"It could not be reviewed: {error}")

    async def propose(self, state: RunState, patch: Patch) -> None:
        """It tries calls with its tool `compare`, which keeps them for the proof."""
        self._caller.emit(events.Progress(message="A model is looking for calls that differ"))
        await self._ask(state, "proposer", Finished, None, patch, diff=patch.diff)

    async def reflect(self, state: RunState, setback: str) -> Reflection:
        recap = await Recap().reflect(state, setback)
        if all(attempt.one_off for attempt in state.attempts):
            return recap.model_copy(update={"alternative": "Have a model find the cause."})
        try:
            diagnosis = await self._ask(state, "reflector", Diagnosis, None, None, setback=setback)
        except (Malformed, Unavailable):
            return recap
        return recap.model_copy(update=dict(diagnosis))

    async def _ask(
        self,
        state: RunState,
        role: str,
        form: type[Answer],
        task: Task | None,
        patch: Patch | None = None,
        **values: str,
    ) -> Answer:
        settings, workbench = self._caller.settings, self._workbench_for(patch or state.done)

        def opening(tokens: int) -> str:
            tokens //= 2 if role == "reviewer" else 1
            goal, failed = state.request.title, [a for a in state.attempts if not a.succeeded]
            return render(
                role,
                state=state,
                task=task,
                context=context.choose(workbench, state.baseline, task, goal, settings, tokens),
                finished={checkpoint.task.id for checkpoint in state.checkpoints},
                errors=feedback(failed, tokens // 8),
                clip=lambda text, limit: clip(workbench.redact(text), limit),
                room=settings.context_tokens * CHARS_PER_TOKEN * 2,
                earlier=state.request.earlier,
                exchanges=state.exchanges,
                **values,
            )

        trouble = Unavailable("No model is available. Check the models setting.")
        for model in sorted(settings.models, key=lambda name: name != state.rung):
            if model not in self._unavailable and model not in state.unavailable:
                try:
                    tools = _toolbox(self._caller, workbench, None)
                    reply = await self._caller.converse(model, role, form, opening, tools)
                    return reply.answer
                except Unavailable as error:
                    self._unavailable.add(model)
                    trouble = error
        raise trouble
