"""The agents' dialects: how each one spells a hook's event, and the answer to it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

Json = dict[str, Any]
Kind = Literal["start", "prompt", "edit", "stop"]
_KINDS: dict[str, Kind] = {
    "sessionstart": "start",
    "userpromptsubmit": "prompt",
    "beforesubmitprompt": "prompt",
    "posttooluse": "edit",
    "stop": "stop",
}
# VS Code ignores a hook's matcher, so the tools that cannot edit are told apart here.
_MAY_EDIT = re.compile("edit|write|patch|replace|create|delete|bash|shell", re.IGNORECASE)


@dataclass(frozen=True)
class HookEvent:
    kind: Kind
    dialect: Literal["claude", "cursor", "vscode"]  # Codex speaks Claude Code's.
    conversation: str
    folder: Path
    was_sent_back: bool

    @classmethod
    def parse(cls, event: Json) -> Self | None:
        """None if it is nothing to us."""
        name = str(event.get("hook_event_name") or event.get("hookEventName") or "")
        kind = _KINDS.get(name.lower())
        if kind is None or event.get("status") in ("aborted", "error"):
            return None
        if kind == "edit" and not _MAY_EDIT.search(str(event.get("tool_name", "edit"))):
            return None
        names = (event.get(key) for key in ("conversation_id", "session_id", "sessionId"))
        conversation = str(next(filter(None, names), ""))
        if "conversation_id" in event:
            folders = event.get("workspace_roots") or ["."]
            # On Windows, Cursor spells a folder as in a URI: /c:/…
            folder = re.sub("^/(?=[A-Za-z]:)", "", str(folders[0]))
            return cls(kind, "cursor", conversation, Path(folder), bool(event.get("loop_count")))
        dialect: Literal["claude", "vscode"] = "vscode" if "timestamp" in event else "claude"
        was_sent_back = event.get("stop_hook_active") is True
        return cls(kind, dialect, conversation, Path(str(event.get("cwd") or ".")), was_sent_back)

    def adding(self, context: str) -> Json:
        if self.dialect == "cursor":
            return {"additional_context": context}
        return {
            "hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": context}
        }

    def sending_back(self, reason: str) -> Json:
        if self.dialect == "cursor":
            return {"followup_message": reason}
        block = {"decision": "block", "reason": reason}
        if self.dialect == "vscode":
            return {"hookSpecificOutput": {"hookEventName": "Stop", **block}}
        return block

    def telling_the_human(self, text: str, is_a_warning: bool) -> Json:
        if self.dialect != "cursor":
            return {"systemMessage": text}
        # Cursor shows the human nothing of a hook but its follow-up.
        return (
            {"followup_message": f"{text}\nChange nothing. Just tell the user."}
            if is_a_warning
            else {}
        )
