"""The terminal's words: for findings, and for each action the flag or the command that does it."""

import shlex
from collections.abc import Sequence
from typing import Any

from greenloop.core.access import HOW_TO_GRANT
from greenloop.core.consent import Consent, names_to_allow
from greenloop.core.errors import Action, Advice
from greenloop.core.findings import TESTS, Finding, group_by_cause
from greenloop.core.state import RunState
from greenloop.core.words import clip, count, some
from greenloop.presets import installed_agent
from greenloop.session.next_actions import next_actions
from greenloop.session.views import MANY_FAILURES

_MOST_FINDINGS = 20
ADVICE: Advice = {
    Action.SET_API_KEY: "Set ANTHROPIC_API_KEY to a valid key.",
    Action.CHOOSE_EXECUTOR: "Or name an external agent with --executor.",
    Action.USE_OWN_AGENT: "Or name that agent with --executor.",
    Action.CHOOSE_PYTHON: "Or name another interpreter with --python.",
    Action.APPROVE_TEST_CHANGES: "To approve: `greenloop resume --allow-test-changes`.",
    Action.ALLOW_ITEMS: "To consent, add --allow with each item's id or kind.",
    Action.APPROVE_ITEMS: "To approve: `greenloop resume --allow`, with each item's id or kind.",
    **HOW_TO_GRANT,
    Action.APPLY_UNPROVEN: "To take it all the same, add --allow-unproven.",
    Action.APPLY_WITHOUT_COMMIT: "--commit needs a git repository in good order; --apply does not.",
    Action.MERGE: "Run again on the new text, or merge by hand in an editor.",
    Action.CHECK: "`greenloop check` lists what fails.",
    Action.FIX: "`greenloop fix` repairs failing tests, with no goal and no model.",
    Action.RESUME: "Then run `greenloop resume`.",
    Action.SPEND_MORE: "Its work is kept for `greenloop resume`.",
    Action.UNDO: "`greenloop undo` reverts it.",
    Action.SHOW_RUN: "See it with `greenloop show`.",
    Action.SHOW_HISTORY: "See `greenloop history`.",
}
_NEXT_STEPS = {
    Action.UNDO: "Applied to {paths}. To revert: greenloop undo {run}",
    Action.APPLY: "No file was changed. To apply: greenloop apply {run}",
    Action.APPLY_UNPROVEN: "No file was changed. To apply: greenloop apply {run} --allow-unproven",
    Action.RUN_PLAN: "Edit {plan} if you like, then: greenloop resume {run}",
    Action.SPEND_MORE: "To go on, with the limits anew: greenloop resume {run}",
    Action.SHOW_ANSWER: 'To go on from here: greenloop run --after {run} "…"',
    Action.USE_OWN_AGENT: "To use it: greenloop resume {run} --executor {agent}",
    Action.APPROVE_ITEMS: (
        "To approve: greenloop resume {run} {allow}\n"
        'To refuse: greenloop resume {run} --refuse "why"'
    ),
    Action.ANSWER: 'To go on: greenloop resume {run} --answer "…"',
}


def consent_line(item: Consent) -> str:
    place = f"{item.path}:{item.line}: " if item.path else ""
    return f"{place}{item.message} (--allow {item.id}, or {item.kind})"


def next_step(run: RunState, summary: dict[str, Any]) -> str:
    """The line that follows a run's verdict."""
    paths = some(run.applied.paths)
    if run.commits:
        paths += f", in {count(len(run.commits), 'commit')}"
    for action in next_actions(run, summary["outcome"]):
        if action in _NEXT_STEPS:
            plan = shlex.quote(summary.get("plan_file", ""))
            allow = " ".join(f"--allow {name}" for name in names_to_allow(run.consents))
            names = {"run": run.run_id, "paths": paths, "agent": installed_agent()}
            return _NEXT_STEPS[action].format(**names, plan=plan, allow=allow)
    story = f"No file was changed. The whole story: greenloop show {run.run_id}"
    return story if run.attempts else ""


def described(findings: Sequence[Finding], detail: bool) -> list[str]:
    groups, lines = [[finding] for finding in findings], []
    if sum(finding.source == TESTS for finding in findings) > MANY_FAILURES:
        groups = group_by_cause(findings)
    for finding, *alike in groups[:_MOST_FINDINGS]:
        lines.append(f"{finding} (and {len(alike):,} more like it)" if alike else str(finding))
        if detail:
            lines += [
                f"    {line}" for line in clip(finding.message, 1200).rstrip().split("\n")[1:12]
            ]
            beyond = [frame for frame in finding.frames if frame.path != finding.path][-3:]
            lines += [f"    at {frame.path}:{frame.line} {frame.function}" for frame in beyond]
    more = sum(map(len, groups[_MOST_FINDINGS:]))
    if more > 0:
        lines.append(f"… and {count(more, 'more finding')}; --json lists all.")
    return lines
