"""The editor's words for each action: a sentence of advice, a button, and the command behind it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from greenloop.core.actions import Action, Advice, with_advice
from greenloop.core.state import RunState
from greenloop.core.words import headline
from greenloop.session.next_actions import next_actions, wants_approval

ADVICE: Advice = {
    Action.SET_API_KEY: "Set a valid key: “Set the API Key” in VS Code, or ANTHROPIC_API_KEY.",
    Action.CHOOSE_EXECUTOR: "Or name an external agent in the executor setting.",
    Action.CHOOSE_PYTHON: "Or name another interpreter in the python setting.",
    Action.APPROVE_TEST_CHANGES: "If that is right, approve the change.",
    Action.APPLY_UNPROVEN: "To take it all the same, apply it unproven.",
    Action.CHECK: "A check lists what fails.",
    Action.FIX: "Fixing what fails needs no goal and no model.",
    Action.RESUME: "Then resume the run.",
    Action.UNDO: "Undo reverts it.",
}


@dataclass(frozen=True)
class Choice:
    name: str
    button: str  # In a pop-up.
    title: str  # On the lightbulb.
    command: str
    arguments: dict[str, object] = field(default_factory=dict)

    def as_data(self, folder: str, run: RunState) -> dict[str, object]:
        arguments = {"uri": folder, "run_id": run.run_id, **self.arguments}
        command = f"greenloop.{self.command}"
        return {"name": self.name, "title": self.button, "command": command, "argument": arguments}


CHOICES = {
    Action.REVIEW: Choice(
        "review", "Review", "Review the change and its proof", "showRun", {"view": "diff"}
    ),
    Action.APPLY: Choice("apply", "Apply", "Apply the proven change", "apply"),
    Action.APPLY_UNPROVEN: Choice(
        "applyUnproven",
        "Apply unproven",
        "Apply the unproven change",
        "apply",
        {"allow_unproven": True},
    ),
    Action.APPROVE_TEST_CHANGES: Choice(
        "approve",
        "Approve",
        "Approve the change to what a test expects",
        "resume",
        {"allow_test_changes": True},
    ),
    Action.DISCARD: Choice("discard", "Discard", "Discard the change", "discard"),
    Action.DISMISS: Choice("discard", "Dismiss", "Dismiss the greenloop run", "discard"),
    Action.UNDO: Choice("undo", "Undo", "Undo greenloop's change", "undo"),
    Action.CANCEL: Choice("cancel", "Cancel", "Cancel the greenloop run", "cancel"),
    Action.RESUME: Choice("resume", "Resume", "Resume the greenloop run", "resume"),
    Action.RUN_PLAN: Choice("resume", "Run the plan", "Run greenloop's plan", "resume"),
    Action.EDIT_PLAN: Choice(
        "editPlan", "Edit the plan", "Edit greenloop's plan", "showRun", {"view": "plan"}
    ),
    Action.ANSWER: Choice("answer", "Answer", "Answer greenloop's question…", "answer"),
    Action.RETRY: Choice("retry", "Retry", "Retry the greenloop run", "retry"),
    Action.TRY_ALTERNATIVE: Choice("alternative", "Try the alternative", "Retry", "retry"),
    Action.SHOW_RUN: Choice("showRun", "Show the run", "Show the greenloop run", "showRun"),
    Action.SHOW_REFLECTION: Choice(
        "reflection",
        "Show the reflection",
        "Show the reflection",
        "showRun",
        {"view": "reflection"},
    ),
    Action.SHOW_HISTORY: Choice("history", "Show the history", "Show the history", "history"),
    Action.FIX: Choice("fix", "Fix what fails", "Fix what fails", "fix"),
}


def summary_of(run: RunState) -> str:
    return with_advice(run.summary, run.remedies, ADVICE)


def choices_for(run: RunState, status: str | None = None) -> dict[Action, Choice]:
    choices = {action: CHOICES[action] for action in next_actions(run, status)}
    if Action.REVIEW in choices and wants_approval(run):
        title = "Review the change to what a test expects"
        choices[Action.REVIEW] = replace(choices[Action.REVIEW], title=title)
    if Action.TRY_ALTERNATIVE in choices and run.reflection:
        other = run.reflection.alternative
        title = f"Retry with the alternative: {headline(other, 60)}"
        choice = replace(
            CHOICES[Action.TRY_ALTERNATIVE], title=title, arguments={"guidance": other}
        )
        choices[Action.TRY_ALTERNATIVE] = choice
    return choices


def buttons_for(remedies: Iterable[Action]) -> list[Choice]:
    return [CHOICES[remedy] for remedy in remedies if remedy in CHOICES]
