"""The editor's words for each action: a sentence of advice, a button, and the command behind it."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from greenloop.core.access import GRANTS
from greenloop.core.consent import names_to_allow
from greenloop.core.errors import Action, Advice, with_advice
from greenloop.core.state import RunState
from greenloop.core.words import headline
from greenloop.presets import installed_agent
from greenloop.session.next_actions import next_actions, wants_approval
from greenloop.session.parts import names_in

ADVICE: Advice = {
    Action.SET_API_KEY: "Set a valid API key.",
    Action.CHOOSE_EXECUTOR: "Or name an external agent in the executor setting.",
    Action.CHOOSE_PYTHON: "Or name another interpreter in the python setting.",
    Action.APPROVE_TEST_CHANGES: "If that is right, approve the change.",
    Action.APPROVE_ITEMS: "If that is right, approve it.",
    Action.APPLY_UNPROVEN: "To take it all the same, apply it unproven.",
    Action.CHECK: "A check lists what fails.",
    Action.FIX: "Fixing what fails needs no goal and no model.",
    Action.RESUME: "Then resume the run.",
    Action.SPEND_MORE: "Its work is kept, and you can resume it.",
    Action.UNDO: "Undo reverts it.",
}
_ALWAYS_SAFE = ("showRun", "cancel", "followUp", "pin", "steer", "compare")


@dataclass(frozen=True)
class Choice:
    name: str
    button: str  # In a pop-up.
    title: str  # On the lightbulb.
    command: str
    arguments: dict[str, object]

    def about(self, run: RunState) -> dict[str, object]:
        """With `turn`, it does nothing once the run has moved on."""
        turn = {} if self.command in _ALWAYS_SAFE else {"turn": run.turn}
        return {"run_id": run.run_id, **turn, **self.arguments}

    def as_data(self, folder: str, run: RunState) -> dict[str, object]:
        arguments, command = {"uri": folder, **self.about(run)}, f"greenloop.{self.command}"
        return {"name": self.name, "title": self.button, "command": command, "argument": arguments}


def _choice(name: str, button: str, title: str, command: str = "", **arguments: object) -> Choice:
    return Choice(name, button, title, command or name, arguments)


_view = functools.partial(_choice, command="showRun")
CHOICES = {
    Action.REVIEW: _view("review", "Review", "Review the change and its proof", view="diff"),
    Action.APPLY: _choice("apply", "Apply", "Apply the proven change"),
    Action.APPLY_UNPROVEN: _choice(
        "applyUnproven", "Apply unproven", "Apply the unproven change", "apply", allow_unproven=True
    ),
    Action.APPROVE_ITEMS: _choice("approve", "Approve", "Approve what needs consent", "resume"),
    Action.REFUSE_ITEMS: _choice("refuse", "Refuse", "Refuse what needs consent, and say why…"),
    Action.USE_OWN_AGENT: _choice("useAgent", "Use my agent", "Go on with my agent", "resume"),
    Action.STEER: _choice("steer", "Add a word", "Add a word to the greenloop run…"),
    Action.MERGE: _choice("merge", "Merge by hand", "Merge greenloop's change by hand"),
    Action.DISCARD: _choice("discard", "Discard", "Discard the change"),
    Action.DISMISS: _choice("discard", "Dismiss", "Dismiss the greenloop run"),
    Action.UNDO: _choice("undo", "Undo", "Undo greenloop's change"),
    Action.UNDO_THE_REST: _choice(
        "undoRest",
        "Undo the rest",
        "Undo the rest of greenloop's change, and your edits to it",
        "undo",
    ),
    Action.APPLY_AGAIN: _choice(
        "applyAgain", "Apply again", "Apply greenloop's change again", "apply"
    ),
    Action.RESTORE: _choice("restore", "Restore", "Restore what you have discarded"),
    Action.SET_API_KEY: _choice("setKey", "Set the API key", "Set the API key, and go on…"),
    Action.CANCEL: _choice("cancel", "Cancel", "Cancel the greenloop run"),
    Action.RESUME: _choice("resume", "Resume", "Resume the greenloop run"),
    Action.SPEND_MORE: _choice("resume", "Resume", "Resume the greenloop run, with new limits"),
    Action.FOLLOW_UP: _choice("followUp", "Follow up", "Follow up on greenloop's result…"),
    Action.SHOW_ANSWER: _view("showRun", "Show the answer", "Show greenloop's answer"),
    Action.RUN_PLAN: _choice("resume", "Run the plan", "Run greenloop's plan"),
    Action.EDIT_PLAN: _view("editPlan", "Edit the plan", "Edit greenloop's plan", view="plan"),
    Action.ANSWER: _choice("answer", "Answer", "Answer greenloop's question…"),
    Action.RETRY: _choice("retry", "Retry", "Retry the greenloop run"),
    Action.TRY_ALTERNATIVE: _choice("alternative", "Try the alternative", "Retry", "retry"),
    Action.SHOW_RUN: _view("showRun", "Show the run", "Show the greenloop run"),
    Action.SHOW_REFLECTION: _view(
        "reflection", "Show the reflection", "Show the reflection", view="reflection"
    ),
    Action.SHOW_HISTORY: _choice("history", "Show the history", "Show the history"),
    **dict.fromkeys(GRANTS, _choice("grant", "Allow", "Allow the tests what they were denied")),
    Action.FIX: _choice("fix", "Fix what fails", "Fix what fails"),
}


def summary_of(run: RunState) -> str:
    return with_advice(run.summary, run.remedies, ADVICE)


def choices_for(run: RunState, status: str | None = None) -> dict[Action, Choice]:
    choices = {action: CHOICES[action] for action in next_actions(run, status)}

    def amend(action: Action, **changes: Any) -> None:
        if action in choices:
            choices[action] = replace(choices[action], **changes)

    amend(Action.APPROVE_ITEMS, arguments={"allow": names_to_allow(run.consents)})
    if Action.USE_OWN_AGENT in choices:
        agent = installed_agent()
        amend(Action.USE_OWN_AGENT, button=f"Use {agent}", arguments={"executor": agent})
    amend(Action.UNDO_THE_REST, arguments={"overwrite": run.left.paths})
    if run.left_out:
        total = len(names_in(run.patch))
        words = f"Prove and apply {total - len(run.left_out)} of {total}"
        for action in (Action.APPLY, Action.APPLY_UNPROVEN):
            amend(action, button=words, title=f"{words} parts of the change", arguments={})
    if wants_approval(run):
        amend(Action.REVIEW, title="Review what needs consent")
    if run.outcome == "unproven":  # The user has accepted that once already.
        amend(Action.APPLY_AGAIN, arguments={"allow_unproven": True})
    if run.reflection:
        other = run.reflection.alternative
        title = f"Retry with the alternative: {headline(other, 60)}"
        amend(Action.TRY_ALTERNATIVE, title=title, arguments={"guidance": other})
    return choices
