"""A speaker as executor, planner, reviewer and reflector."""

from collections.abc import Callable, Sequence

from greenloop.agents import context
from greenloop.agents.context import render
from greenloop.agents.direct import Recap
from greenloop.agents.forms import Answer, Diagnosis, Explanation, Finished, Proposal, Report
from greenloop.agents.speaker import Question, Role, Speaker
from greenloop.config import Settings
from greenloop.core import conversation, events
from greenloop.core.attempt import asking_for_files
from greenloop.core.edits import Patch
from greenloop.core.errors import BudgetSpent, Busy, GreenloopError, Malformed, Unavailable
from greenloop.core.execution import ExecutorOutput
from greenloop.core.feedback import AgentBrief, feedback
from greenloop.core.plan import Plan, Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.state import RunState
from greenloop.core.verdict import Reflection, Review
from greenloop.core.words import CHARS_PER_TOKEN, some


def _answered(explanation: Explanation, workbench: AgentWorkbench) -> Plan:
    """A place that does not exist is left out, and the answer says so."""
    found = {name: context.place_named(name, workbench) for name in explanation.places}
    text = explanation.answer.strip()
    if missing := [name for name, place in found.items() if place is None]:
        text += f"\n(It also cited {some(missing)}, which the project does not have.)"
    places = tuple(dict.fromkeys(place for place in found.values() if place))
    return Plan(answer=conversation.Answer(text=workbench.redact(text), places=places))


class SpeakingExecutor:
    def __init__(self, speaker: Speaker, settings: Settings) -> None:
        self._speaker, self._settings, self.name = speaker, settings, speaker.name

    async def execute(self, brief: AgentBrief, workbench: AgentWorkbench) -> ExecutorOutput:
        def opening(tokens: int, remembers: bool) -> str:
            if remembers:
                return render("executor", brief=brief, context=None, kept="")
            return context.briefing("executor", brief, workbench, self._settings, tokens)

        question = Question("executor", Report, opening, workbench, brief.task)
        reply = await self._speaker.answer(question)
        done = reply.answer.status == "SUCCESS"
        edits = () if reply.answer.status == "FAILED" else workbench.draft
        answer = dict(reply.answer)
        if answer["packages"] and not (done or answer["blockers"]):
            answer |= {"status": "BLOCKED", "blockers": [{"reason": "It needs packages."}]}
        output = ExecutorOutput(success=done, edits=edits, thinking=reply.thinking, **answer)
        return asking_for_files(output, brief.state, workbench)


class Adviser:
    """Plans, reviews and reflects, with the speaker that the run has climbed to."""

    def __init__(
        self,
        speakers: Sequence[Speaker],
        settings: Settings,
        emit: events.Emit,
        workbench_for: Callable[[Patch], AgentWorkbench],
    ) -> None:
        self._speakers, self._settings, self._emit = speakers, settings, emit
        self._workbench_for = workbench_for
        self._unavailable: set[str] = set()

    async def plan(self, state: RunState, workbench: AgentWorkbench) -> Plan:
        try:
            if state.request.kind == "ask":
                explanation = await self._ask(state, "guide", Explanation, state.done)
                return _answered(explanation, workbench)
            proposal = await self._ask(state, "planner", Proposal, state.done)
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
        self._emit(events.Progress(message="Reviewing the diff against the goal"))
        try:
            return await self._ask(state, "reviewer", Review, state.done, task=task, diff=diff)
        except (BudgetSpent, GreenloopError) as error:
            # A fix that the free search found after a save is offered even with no model to pay.
            is_free = state.request.background and all(each.one_off for each in state.attempts)
            if not is_free and not isinstance(error, Malformed | Unavailable):
                raise
            # A review can only take away from a proof, so the lack of one does not.
            return Review(approved=True, reason=f"It could not be reviewed: {error}")

    async def propose(self, state: RunState, patch: Patch) -> None:
        """It tries calls with its tool `compare`, which keeps them for the proof."""
        self._emit(events.Progress(message="A model is looking for calls that differ"))
        await self._ask(state, "proposer", Finished, patch, diff=patch.diff)

    async def reflect(self, state: RunState, setback: str) -> Reflection:
        recap = await Recap().reflect(state, setback)
        if all(attempt.one_off for attempt in state.attempts):
            return recap.model_copy(update={"alternative": "Have a model find the cause."})
        try:
            diagnosis = await self._ask(state, "reflector", Diagnosis, state.done, setback=setback)
        except (Malformed, Unavailable):
            return recap
        return recap.model_copy(update=dict(diagnosis))

    async def _ask(
        self, state: RunState, role: Role, form: type[Answer], patch: Patch, **values: object
    ) -> Answer:
        settings, workbench = self._settings, self._workbench_for(patch)

        def opening(tokens: int, remembers: bool) -> str:
            given = role, state, workbench, settings, tokens
            failed = [each for each in state.attempts if not each.succeeded]
            return render(
                role,
                state=state,
                context=None if remembers else context.for_an_adviser(*given),
                finished={checkpoint.task.id for checkpoint in state.checkpoints},
                errors=feedback(failed, state.baseline.targets[:1], tokens // 8),
                clip=context.clipper(workbench),
                room=settings.context_tokens * CHARS_PER_TOKEN * 2,
                **values,
            )

        trouble = Unavailable("No model is available. Check the models setting.")
        for speaker in sorted(self._speakers, key=lambda each: each.name != state.rung):
            if speaker.name not in (*self._unavailable, *state.unavailable):
                try:
                    return (await speaker.answer(Question(role, form, opening, workbench))).answer
                except Unavailable as error:
                    trouble = error
                    if not isinstance(error, Busy):
                        self._unavailable.add(speaker.name)
        raise trouble
