"""What the user can do next with a run, and when its patch may be applied unread."""

from greenloop.core.access import GRANTS
from greenloop.core.edits import Patch
from greenloop.core.errors import Action
from greenloop.core.state import RunState
from greenloop.core.verdict import GOOD, HOLDING


def next_actions(run: RunState, status: str | None = None) -> list[Action]:
    """The likeliest come first. `status` is the journal's, which knows of a process that died."""
    status = status or run.outcome or "running"
    if run.fate == "applied":
        return [Action.UNDO, Action.FOLLOW_UP]
    if run.fate == "undone":
        return [Action.APPLY_AGAIN, *([Action.UNDO_THE_REST] if run.left.changes else [])]
    if run.fate == "discarded":
        return [Action.RESTORE]
    if status == "running":
        return [Action.CANCEL, *([] if run.request.kind == "verify" else [Action.STEER])]
    if status in HOLDING and run.diff and not run.request.against:
        apply = Action.APPLY if status in GOOD else Action.APPLY_UNPROVEN
        return [Action.REVIEW, apply, Action.FOLLOW_UP, Action.DISCARD]
    if run.request.kind == "verify":
        return []
    if Action.SET_API_KEY in run.remedies:
        own = [Action.USE_OWN_AGENT] if Action.USE_OWN_AGENT in run.remedies else []
        return [*own, Action.SET_API_KEY, Action.RESUME, Action.DISMISS]
    if status == "planned":
        return [Action.RUN_PLAN, Action.EDIT_PLAN, Action.DISMISS]
    if status == "answered":
        return [Action.SHOW_ANSWER, Action.FOLLOW_UP, Action.DISMISS]
    if Action.SPEND_MORE in run.remedies and status == "failed":
        return [Action.SPEND_MORE, Action.SHOW_RUN, Action.DISMISS]
    if wants_approval(run):
        return [Action.REVIEW, Action.APPROVE_ITEMS, Action.REFUSE_ITEMS, Action.DISCARD]
    if grants := [action for action in run.remedies if action in GRANTS]:
        return [grants[0], Action.DISMISS]
    is_denied = run.baseline.is_confined or (run.proof and run.proof.outcome == "blocked")
    if status == "blocked" and is_denied:
        return [Action.RESUME, Action.DISMISS]
    if status == "blocked":
        return [Action.ANSWER if run.plan else Action.RETRY, Action.DISMISS]
    if status in ("cancelled", "interrupted", "error"):
        return [Action.RESUME, Action.DISMISS]
    if status not in ("failed", "rejected"):
        return []
    actions = [Action.SHOW_RUN, Action.RETRY]
    if run.reflection:
        if not all(attempt.one_off for attempt in run.attempts):  # The search takes no advice.
            actions.append(Action.TRY_ALTERNATIVE)
        actions.append(Action.SHOW_REFLECTION)
    return [*actions, Action.FOLLOW_UP, Action.DISMISS]


def wants_approval(run: RunState) -> bool:
    return run.outcome == "blocked" and run.awaits_approval


def patch_to_review(run: RunState) -> Patch:
    """An approval is of the attempt that asked for it, which need not be the best one."""
    return run.attempts[-1].patch if wants_approval(run) else run.patch


def reason_to_read_first(run: RunState, *, asked_for: bool) -> str | None:
    """Why a proven patch is not applied unread.

    `asked_for` means that the user asked to apply this very run, and not by a standing setting.
    """
    if run.reverts or (run.searched and not asked_for):
        return "a search found it"
    return "its proof has a warning" if run.needs_reading else None
