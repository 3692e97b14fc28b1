"""What the user can do next with a run. Pop-ups, the lightbulb and the Runs view all ask here."""

from dataclasses import dataclass, field

from greenloop.core.edits import Patch
from greenloop.core.state import RunState
from greenloop.core.words import headline


@dataclass(frozen=True)
class Choice:
    name: str
    button: str  # in a pop-up
    title: str  # on the lightbulb
    command: str
    arguments: dict[str, object] = field(default_factory=dict)

    def as_data(self, folder: str, state: RunState) -> dict[str, object]:
        arguments = {"uri": folder, "run_id": state.run_id, **self.arguments}
        command = f"greenloop.{self.command}"
        return {"name": self.name, "title": self.button, "command": command, "argument": arguments}


_REVIEW = Choice("review", "Review", "Review the change and its proof", "showRun", {"view": "diff"})
_REVIEW_TESTS = Choice(
    "review", "Review", "Review the change to what a test expects", "showRun", {"view": "diff"}
)
_APPLY = Choice("apply", "Apply", "Apply the proven change", "apply")
_APPLY_UNPROVEN = Choice(
    "applyUnproven",
    "Apply unproven",
    "Apply the unproven change",
    "apply",
    {"allow_unproven": True},
)
_APPROVE = Choice(
    "approve",
    "Approve",
    "Approve the change to what a test expects",
    "resume",
    {"allow_test_changes": True},
)
_DISCARD = Choice("discard", "Discard", "Discard the change", "discard")
DISMISS = Choice("discard", "Dismiss", "Dismiss the greenloop run", "discard")
_UNDO = Choice("undo", "Undo", "Undo greenloop's change", "undo")
_CANCEL = Choice("cancel", "Cancel", "Cancel the greenloop run", "cancel")
_RESUME = Choice("resume", "Resume", "Resume the greenloop run", "resume")
_RUN_PLAN = Choice("resume", "Run the plan", "Run greenloop's plan", "resume")
_EDIT_PLAN = Choice(
    "editPlan", "Edit the plan", "Edit greenloop's plan", "showRun", {"view": "plan"}
)
_ANSWER = Choice("answer", "Answer", "Answer greenloop's question…", "answer")
_RETRY = Choice("retry", "Retry", "Retry the greenloop run", "retry")
SHOW = Choice("showRun", "Show the run", "Show the greenloop run", "showRun")
_REFLECTION = Choice(
    "reflection", "Show the reflection", "Show the reflection", "showRun", {"view": "reflection"}
)


def wants_approval(state: RunState) -> bool:
    return state.outcome == "blocked" and state.awaits_approval


def shown_patch(state: RunState) -> Patch:
    """An approval is of the attempt that asked for it, which need not be the best one."""
    return state.attempts[-1].patch if wants_approval(state) else state.patch


def choices(state: RunState, status: str | None = None) -> list[Choice]:
    """The likeliest first. `status` is the journal's, which knows of a process that died."""
    status = status or state.outcome or "running"
    if state.fate:
        return [_UNDO] if state.fate == "applied" else []
    if status == "running":
        return [_CANCEL]
    if status in ("verified", "unproven") and state.diff:
        return [_REVIEW, _APPLY if status == "verified" else _APPLY_UNPROVEN, _DISCARD]
    if state.request.kind == "verify":
        return []
    if status == "planned":
        return [_RUN_PLAN, _EDIT_PLAN, DISMISS]
    if wants_approval(state):
        return [_REVIEW_TESTS, _APPROVE, _DISCARD]
    if status == "blocked":
        return [_ANSWER if state.plan else _RETRY, DISMISS]
    if status in ("cancelled", "interrupted", "error"):
        return [_RESUME, DISMISS]
    if status in ("failed", "rejected"):
        return [SHOW, _RETRY, *_from_the_reflection(state), DISMISS]
    return []


def _from_the_reflection(state: RunState) -> list[Choice]:
    if state.reflection is None:
        return []
    if all(attempt.one_off for attempt in state.attempts):  # the search takes no advice
        return [_REFLECTION]
    other = state.reflection.alternative
    title = f"Retry with the alternative: {headline(other, 60)}"
    return [
        Choice("alternative", "Try the alternative", title, "retry", {"guidance": other}),
        _REFLECTION,
    ]
