"""Sends `greenloop hook` the events that Claude Code would."""

import json


def send(sample, name, **more):
    event = {"hook_event_name": name, "session_id": "one", "cwd": str(sample.root), **more}
    ran = sample.cli("hook", stdin=json.dumps(event, default=str))
    assert ran.status == 0
    return ran.json if ran.out else {}


def edited(sample, **more):
    answer = send(sample, "PostToolUse", tool_name="Edit", **more)
    return answer and answer["hookSpecificOutput"]["additionalContext"]
