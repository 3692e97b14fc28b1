"""Puts the parts together. It is the one door for `lsp/` and `cli/`, and is not public."""

from importlib import import_module
from typing import TYPE_CHECKING

from greenloop.api.plans import read_plan, save_plan
from greenloop.api.project import Project
from greenloop.api.watching import Watcher
from greenloop.history.journal import Entry, Story
from greenloop.history.markdown import block, plain
from greenloop.history.run_report import (
    attempt_reports,
    plan_report,
    proof_lines,
    reflection_report,
    run_report,
)
from greenloop.history.stats import figures, figures_in_words
from greenloop.history.summary import bare_summary, check_summary, open_findings, run_summary

if TYPE_CHECKING:
    from greenloop.api.delivery import apply_to_disk, ready_to_apply, ready_to_undo, settle
    from greenloop.api.doctor import examine
    from greenloop.api.runs import Run, resume_run, start_run
else:

    def __getattr__(name: str) -> object:
        # These bring in the agents and the verifier, which `greenloop check` should not wait for.
        for home in ("runs", "delivery", "doctor") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{home}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Entry",
    "Project",
    "Run",
    "Story",
    "Watcher",
    "apply_to_disk",
    "attempt_reports",
    "bare_summary",
    "block",
    "check_summary",
    "examine",
    "figures",
    "figures_in_words",
    "open_findings",
    "plain",
    "plan_report",
    "proof_lines",
    "read_plan",
    "ready_to_apply",
    "ready_to_undo",
    "reflection_report",
    "resume_run",
    "run_report",
    "run_summary",
    "save_plan",
    "settle",
    "start_run",
]
