"""The agents' dialects: how each one spells a hook's event, and the answer to it."""

import os
import re
from typing import NamedTuple

from greenloop.daemon.client import Json

_KINDS = {
    "sessionstart": "start",
    "userpromptsubmit": "prompt",
    "beforesubmitprompt": "prompt",
    "posttooluse": "edit",
    "stop": "stop",
    "subagentstop": "stop",
}
# VS Code ignores a hook's matcher, so the tools that cannot edit are told apart here.
_MAY_EDIT = re.compile(
    "(?<!todo)write|edit|patch|replace|create|delete|bash|shell|terminal|worktree", re.IGNORECASE
)
# The end of a task in the background arrives as a prompt.
_REPORTS = ("<task-notification>", "<system_notification>")
# Copilot's CLI gives a subagent a session of its own, but its work is its parent's.
_CONVERSATION_KEYS = ("parent_agent_id", "conversation_id", "session_id", "sessionId")
COPILOTS_HOOKS, COPILOTS_MARK = ".github/hooks/greenloop.json", "COPILOT_GREENLOOP_HOOK"


class HookEvent(NamedTuple):
    name: str
    # Codex speaks Claude Code's. Copilot's events are alike in VS Code and in the terminal.
    dialect: str
    is_a_stop: bool
    facts: Json  # The same in every dialect. They are the fields of the session's `AgentEvent`.

    @staticmethod
    def parse(event: Json) -> "HookEvent | None":
        """None if it is nothing to us."""
        name = _first(event, "hook_event_name", "hookEventName")
        kind, subagent = _KINDS.get(name.lower()), _first(event, "agent_id", "subagent_id")
        if kind is None or event.get("status") in ("aborted", "error"):
            return None
        if kind == "edit" and not _MAY_EDIT.search(str(event.get("tool_name", "edit"))):
            return None
        # Claude Code has subagents of no type, for such chores as suggesting the next prompt.
        if name.lower() == "subagentstop" and (not subagent or event.get("agent_type") == ""):
            return None
        if name == "Stop" and "timestamp" in event and _is_copilots_second_call():
            return None
        is_cursors, folder = "conversation_id" in event, _first(event, "cwd")
        if is_cursors:  # On Windows, it spells a folder as in a URI: /c:/…
            folder = re.sub("^/(?=[A-Za-z]:)", "", str((event.get("workspace_roots") or ["."])[0]))
        folder, given = os.path.abspath(folder), event.get("tool_input")
        file = _first(given, "file_path", "filePath", "path") if isinstance(given, dict) else ""
        tasks = () if subagent else event.get("background_tasks") or ()
        facts = {
            "kind": kind,
            "conversation": _first(event, *_CONVERSATION_KEYS),
            "folder": folder,
            "file": file and os.path.join(folder, file),
            "subagent": subagent,
            "was_sent_back": event.get("stop_hook_active") is True or bool(event.get("loop_count")),
            "is_the_users": not (subagent or _first(event, "prompt").startswith(_REPORTS)),
            "awaits_subagents": any(map(_is_a_running_subagent, tasks)),
        }
        dialect = "cursor" if is_cursors else "copilot" if "timestamp" in event else "claude"
        return HookEvent(name, dialect, kind == "stop", facts)

    def answer(self, for_agent: str, for_human: str, is_a_warning: bool) -> Json:
        """At a stop, anything for the agent sends it back."""
        if self.dialect == "cursor":
            return self._for_cursor(for_agent, for_human if is_a_warning else "")
        is_a_refusal = self.is_a_stop and for_agent
        answer: Json = {"systemMessage": for_human} if for_human and not is_a_refusal else {}
        if not for_agent:
            # Copilot's CLI shows the human nothing of a hook but its progress.
            progress = {"type": "progress", "message": for_human}
            return answer | progress if answer and self.dialect == "copilot" else answer
        refusal = {"decision": "block", "reason": for_agent}
        said = refusal if is_a_refusal else {"additionalContext": for_agent}
        nested = {"hookSpecificOutput": {"hookEventName": self.name, **said}}
        # VS Code looks in the one place, and the terminal in the other.
        if self.dialect == "copilot":
            return answer | nested | said
        return answer | (said if is_a_refusal else nested)  # Codex refuses any key too many.

    def _for_cursor(self, for_agent: str, warning: str) -> Json:
        """It shows the human nothing of a hook but its follow-up."""
        if not self.is_a_stop:
            return {"additional_context": for_agent} if for_agent else {}
        text = for_agent or (warning and f"{warning}\nChange nothing. Just tell the user.")
        return {"followup_message": text} if text else {}


def _first(fields: Json, *keys: str) -> str:
    return str(next(filter(None, map(fields.get, keys)), ""))


def _is_copilots_second_call() -> bool:
    """It runs Claude Code's hooks as well as its own, and a refusal must not count twice."""
    try:
        with open(COPILOTS_HOOKS, "rb") as file:
            return COPILOTS_MARK not in os.environ and COPILOTS_MARK.encode() in file.read()
    except OSError:
        return False


def _is_a_running_subagent(task: Json) -> bool:
    """Its report brings another turn, and so another stop. A shell may run for good."""
    is_running = task.get("status") in ("running", "pending")
    return is_running and task.get("type") in ("subagent", "workflow")
