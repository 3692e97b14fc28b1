"""Turns earlier attempts into what the next one is told."""

from collections import Counter
from collections.abc import Iterable, Sequence

from greenloop.core.execution import Attempt, Brief
from greenloop.core.findings import Finding, Kind, cause_of, consents_in
from greenloop.core.state import RunState
from greenloop.core.words import CHARS_PER_TOKEN, clip, count, headline

FEEDBACK_TOKENS = 3000

# The most severe first.
_HINTS: dict[Kind, str] = {
    "tampering": "Change the code under test, not the checks. If a test is wrong, report BLOCKED.",
    "scope": "Edit only the task's files. If another must change, report BLOCKED and name it.",
    "syntax": "Re-read the lines around each edit: brackets, colons and indentation.",
    "collection": "A module no longer imports. Check the names, paths and order of imports.",
    "crash": "The test process died. Look for an exit, endless recursion or a native call.",
    "timeout": "Look for a loop whose condition never changes, or a wait that nothing ends.",
    "test": "Follow the values in the traceback back to where they first go wrong.",
    "session": "No test fails, but pytest does. Look for lost coverage, or something left open.",
    "diagnostic": "Remove the cause. Silencing the checker is rejected.",
    "unmet": "Read the done-when again: it is checked exactly as it is written.",
}
_EXCEPTION_HINTS = {
    "AssertionError": "Compare actual with expected, and mend the logic for all inputs.",
    "AttributeError": "Read the definition of the object; do not guess at its attributes.",
    "ImportError": "Search for where the name is defined before importing it.",
    "IndexError": "Check the bounds, and the empty case.",
    "KeyError": "Check which keys exist at that point.",
    "ModuleNotFoundError": "Check the name. If it is a package to install, name that package.",
    "NameError": "Define or import the name, and check its spelling.",
    "TypeError": "Read the signature, and check what each caller passes.",
}


def label(finding: Finding) -> str:
    """The kind of mistake: an exception's name, a rule's code, or else our own kind."""
    return finding.code if finding.code and finding.kind in ("test", "diagnostic") else finding.kind


def hint(finding: Finding) -> str:
    specific = _EXCEPTION_HINTS.get(finding.code) if finding.kind == "test" else None
    return specific or _HINTS[finding.kind]


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(_HINTS).index(finding.kind))


def errors_of(attempt: Attempt) -> list[Finding]:
    """What went wrong in an attempt, leaving out what was wrong before it."""
    found = [f for f in attempt.validation.findings if not f.old] if attempt.validation else []
    return found or [Finding(source="greenloop", id="", kind="unmet", message=attempt.reason)]


def feedback(
    earlier: Sequence[Attempt], known: Sequence[Finding] = (), tokens: int = FEEDBACK_TOKENS
) -> str:
    """Every earlier attempt's errors, once each, the most severe first, within the budget.

    Those that are `known` are shown elsewhere, and so are only named.
    """
    told = {(finding.id, finding.message) for finding in known}
    room, entries, causes = tokens * CHARS_PER_TOKEN, [], set[object]()
    errors = _distinct_errors(earlier)
    for finding, numbers in errors:
        place = f" at {finding.path}:{finding.line}" if finding.path else ""
        lines = [f"- [attempt {', '.join(map(str, numbers))}] {finding.id or finding.kind}{place}"]
        if (finding.id, finding.message) in told:
            lines.append("It is as before any edit.")
        elif finding.kind == "test" and cause_of(finding) in causes:
            lines.append(headline(finding.message))
        else:
            lines += _details(finding)
        lines += [] if hint(finding) in causes else [f"Hint: {hint(finding)}"]
        causes |= {cause_of(finding), hint(finding)}
        entry = "\n  ".join(lines)
        if len(entry) > room:
            break
        room -= len(entry)
        entries.append(entry)
    if left_out := len(errors) - len(entries):
        entries.append(f"- … and {count(left_out, 'more error')}.")
    return "\n".join(entries)


def _distinct_errors(attempts: Sequence[Attempt]) -> list[tuple[Finding, list[int]]]:
    """Each with the numbers of the attempts that made it, the most severe first."""
    made = [
        (list(_HINTS).index(error.kind), turn, attempt.number, error)
        for attempt in attempts
        if not attempt.is_a_request
        for turn, error in enumerate(errors_of(attempt))
    ]
    distinct: dict[tuple[str, str], tuple[Finding, set[int]]] = {}
    # Attempts take turns within a severity, so that a noisy one cannot crowd out another.
    for *_, number, error in sorted(made, key=lambda each: each[:2]):
        key = error.id if error.kind == "test" else error.path, error.message
        distinct.setdefault(key, (error, set()))[1].add(number)
    return [(error, sorted(numbers)) for error, numbers in distinct.values()]


def _details(finding: Finding) -> list[str]:
    lines = clip(finding.message, 800).splitlines()
    if finding.frames and finding.frames[-1].values:
        last = finding.frames[-1]
        lines.append(f"In {last.function} ({last.path}:{last.line}):")
        lines += clip(last.values, 400).splitlines()
    return lines


def mistakes_in(attempt: Attempt, run: RunState) -> list[Finding]:
    """To ask is no mistake, and nor is what the user has allowed since."""
    if attempt.succeeded or attempt.is_a_request or not attempt.validation:
        return []
    return [f for f in errors_of(attempt) if not (f.consent and run.request.allows(f.consent))]


def recurring(runs: Iterable[RunState]) -> tuple[str, ...]:
    """Warnings for the mistakes that attempts made in several of these runs."""
    tally: Counter[tuple[str, str]] = Counter()
    for run in runs:
        by_models = (attempt for attempt in run.attempts if not attempt.one_off)
        errors = (finding for attempt in by_models for finding in mistakes_in(attempt, run))
        tally.update({(label(error), hint(error)) for error in errors if error.kind != "unmet"})
    common = ((*mistake, times) for mistake, times in tally.most_common(3) if times > 1)
    return tuple(f"{name} ({count(n, 'earlier run')}): {advice}" for name, advice, n in common)


class AgentBrief(Brief):
    """What our own executors are told besides. Not public."""

    state: RunState
    notes: tuple[str, ...]  # What research and the built-in search found, and what was refused.
    warnings: tuple[str, ...]


def brief_for(state: RunState, attempts: int, warnings: tuple[str, ...]) -> AgentBrief:
    task, earlier = state.task, state.attempts_at(state.task)
    notes = [f"{each.task.name}: {each.note}" for each in state.checkpoints if each.note]
    notes += [f"Still to mend: {each.warning}" for each in state.checkpoints[-1:] if each.warning]
    notes += [f"You were blocked: {each.reason}" for each in earlier if each.output.blockers]
    asked = (item for each in earlier if each.validation for item in each.validation.findings)
    for item in consents_in(asked):
        if (reason := dict(state.request.refused).get(item.id)) and not state.request.allows(item):
            notes.append(f"{item.message} The programmer refuses that: {reason}")
    for each in state.attempts:
        if each.one_off and each.task_id == task.id:
            verdict = each.reason if each.diff else ""
            notes.append(f"The built-in search tried first. {each.output.output} {verdict}")
    return AgentBrief(
        goal=state.request.title,
        task=task,
        attempt=len(earlier) + 1,
        attempts=max(attempts, len(earlier) + 1),
        feedback=feedback(earlier, state.baseline.targets[:1]),
        state=state,
        notes=tuple(notes),
        warnings=() if earlier else warnings,
    )
