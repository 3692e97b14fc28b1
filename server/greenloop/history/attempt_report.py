"""Renders one attempt's `ExecutorOutput` as Markdown with YAML front matter."""

import json
import re
import uuid
from datetime import UTC, datetime

from greenloop import __version__
from greenloop.core.execution import Attempt
from greenloop.core.state import RunState
from greenloop.core.words import block, clip, headline, plain


def attempt_report(attempt: Attempt, before: RunState, at: float, thinking: bool) -> str:
    output, run_id = attempt.output, before.run_id
    created = {each.path for each in attempt.patch.changes if each.before is None}
    created -= {each.path for each in before.done.changes if each.after is not None}
    changes = {e.path: "created" if e.path in created else "modified" for e in output.edits}
    changes |= {edit.path: "deleted" for edit in output.edits if edit.content is None}
    counts = {how: [*changes.values()].count(how) for how in ("modified", "created", "deleted")}
    correlation = uuid.uuid5(uuid.NAMESPACE_OID, f"{run_id}/{attempt.task_id}")
    front = {
        "message_id": str(uuid.uuid5(correlation, f"{attempt.executor}/{attempt.number}")),
        "correlation_id": str(correlation),
        "timestamp": datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"),
        "message_type": "EXECUTION_RESPONSE",
        "task_id": attempt.task_id,
        "status": output.status,
        "executor_version": f"{attempt.executor} (greenloop {__version__})",
        **{f"files_{how}": number for how, number in counts.items()},
        "adaptations_made": len(output.adaptations),
    }
    lines = ["---", *(f"{key}: {_yaml(value)}" for key, value in front.items()), "---", ""]
    if thinking and output.thinking:
        lines += ["<thinking>", plain(clip(output.thinking, 2000)), "</thinking>", ""]
    lines += ["<answer>", "", f"# {attempt.task_id}: {output.status}", ""]
    is_plain = output.success and changes
    lines += [plain(headline(" ".join(output.output.split()), 400) if is_plain else output.output)]
    lines += ["", "## Changes", ""]
    lines += [f"- {how} {plain(path)}" for path, how in changes.items()] or ["None."]
    if output.adaptations:
        lines += ["", "## Adaptations"]
    for each in output.adaptations:
        place = f"Planned at {plain(each.planned)}, made at {plain(each.actual)}."
        lines += ["", f"{place} {plain(each.reason)}"]
        lines += ["", "Before:", _excerpt(each.lines_before), "After:", _excerpt(each.lines_after)]
    if output.success:
        ready = "The changes above." if changes else "The findings above."
        lines += ["", "## Ready for verification", "", ready]
    else:
        lines += ["", "## Blockers", ""]
        for blocker in output.blockers:
            lines += [f"- Reason: {plain(blocker.reason)}"]
            details = {"Evidence": blocker.evidence, "Recommendation": blocker.recommendation}
            lines += [f"  - {name}: {plain(text)}" for name, text in details.items() if text]
        lines += [] if output.blockers else ["The execution failed, for the reason above."]
    return "\n".join([*lines, "", "</answer>", ""])


def _excerpt(lines: tuple[str, ...]) -> str:
    return block(re.sub(r"<(/?(?:answer|thinking))>", r"<\1 >", "\n".join(lines)))


def _yaml(value: object) -> str:
    bare = isinstance(value, int) or re.fullmatch(r"[A-Z][A-Z_]+(-\d+)?", str(value))
    return str(value) if bare else json.dumps(value)
