"""Verdicts as text for a model: the causes first, and short however many tests fail."""

import re
from collections.abc import Iterable, Sequence, Set

from greenloop.core.access import GRANTS
from greenloop.core.errors import Action, Advice, with_advice
from greenloop.core.feedback import by_severity
from greenloop.core.findings import TESTS, Finding, group_by_cause
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.core.words import (
    CHARS_PER_TOKEN,
    count,
    fenced,
    headline,
    printable,
    some,
    where_they_differ,
)
from greenloop.history.run_report import proof_lines
from greenloop.history.summary import Json, open_findings

Answer = tuple[Json, str]  # Of a tool: for a program, and for a model.
MOST_BYTES = 1400 * CHARS_PER_TOKEN  # Bytes, since a character of Chinese is about a token.
_FOR_CAUSES = MOST_BYTES * 2 // 3
_ASK_THE_USER = "Only the user can consent to that. Take it back, or tell them why it is needed."
ADVICE: Advice = {
    Action.ALLOW_ITEMS: _ASK_THE_USER,
    Action.CHOOSE_PYTHON: "Or the user can name another interpreter, with the setting `python`.",
    **dict.fromkeys(GRANTS, "Only the user can allow that, with `greenloop grant`. Tell them."),
    Action.CHECK: "The tool `check` lists what fails.",
}


def fitted(parts: Iterable[str], room: int = MOST_BYTES) -> str:
    """What matters most must come first: the end is cut."""
    text = printable("\n".join(filter(None, parts)))
    data, notice = text.encode(), "\n[… cut for length]"
    if len(data) <= room:
        return text
    return data[: room - len(notice.encode())].decode(errors="ignore") + notice


def causes(findings: Sequence[Finding], room: int = _FOR_CAUSES) -> list[str]:
    ordered = by_severity(findings)
    groups = [[each] for each in ordered if each.is_an_objection]
    others = [each for each in ordered if not each.is_an_objection]
    kinds = list(dict.fromkeys(each.kind for each in others))
    groups += sorted(group_by_cause(others), key=lambda group: kinds.index(group[0].kind))
    entries: list[str] = []
    for number, group in enumerate(groups):
        entry = fitted([_cause(group)], _FOR_CAUSES // 2)
        room -= len(entry.encode())
        if room < 0:
            left = count(sum(map(len, groups[number:])), "finding")
            return [*entries, f"- And {count(len(groups) - number, 'more cause')}, with {left}."]
        entries.append(entry)
    return entries


def _cause(group: Sequence[Finding]) -> str:
    first, *alike = group
    if first.is_an_objection:
        place = f"{first.path}:{first.line}: " if first.path else ""
        return f"- {place}{headline(first.message, 300)}"
    if first.source != TESTS and not first.is_a_run:
        places = [f"{each.path}:{each.line}" for each in alike]
        return f"- {first}" + (f" (also at {some(places)})" if places else "")
    lines = [f"- {headline(first.message, 240)}"]
    if first.frames and first.frames[-1].path != first.path:
        last = first.frames[-1]
        lines.append(f"raised at {last.path}:{last.line}, in {last.function}")
    more = [headline(line, 160) for line in first.message.strip().split("\n")[1:3] if line.strip()]
    lines += comparison(first, 120) or more
    lines.append(f"in {headline(first.id)} (line {first.line})")
    if alike:
        names = [headline(each.id, 100) for each in alike]
        lines.append(f"and in {len(alike):,} more like it: {some(names, 2)}")
    return "\n  ".join(lines)


def comparison(finding: Finding, longest: int) -> list[str]:
    if finding.expected is None or finding.actual is None:
        return []
    one, other = (re.sub(r"\n\s*", " ", side) for side in (finding.expected, finding.actual))
    expected, actual = where_they_differ(one, other, longest)
    return [f"expected: {expected}", f"actual:   {actual}"]


def check_briefing(result: CheckResult, first: Set[str]) -> str:
    """`first` has the ids of what the agent's first check found. That must not crowd out news."""
    verdict = f"{result.outcome}: {with_advice(result.summary, result.remedies, ADVICE)}"
    found = causes([each for each in result.findings if each.id not in first])
    if known := [each for each in result.findings if each.id in first]:
        room = _FOR_CAUSES - len("".join(found).encode())
        found += ["Found by your first check too:", *causes(known, room)]
    advice = ""
    if any(finding.source == TESTS for finding in result.findings):
        advice = "`explain` gives a test's values, and the part of the edit that broke it."
    elif result.outcome == "passed":
        advice = (
            "That is provisional, and no proof of your change. Call `verify` before you finish."
        )
    return fitted([headline(verdict, 600), *found, result.disagreement, advice])


def run_briefing(run: RunState, with_diff: bool = False) -> str:
    new = [finding for finding in open_findings(run) if not finding.old]
    verdict = with_advice(headline(run.summary, 900), run.remedies, ADVICE)
    parts = [f"{run.outcome}: {verdict}"]
    if not run.holds:
        parts += causes(new)
    if with_diff and run.holds and run.diff:
        parts.append("No file was changed. If you agree with this diff, make the edit:")
        parts.append(fenced(fitted([run.diff], MOST_BYTES // 2), "diff"))
    if run.proof and run.holds:
        parts += (f"- {headline(line, 400)}" for line in proof_lines(run.proof, run)[1:])
    return fitted(parts)
