"""All that can be seen of one test: its comparison, its values, its lines, and what broke it."""

from collections.abc import Iterator, Mapping, Sequence, Set

from greenloop.agents.repair.localization.culprits import RecentEdit
from greenloop.checking.tested import Tested
from greenloop.core.edits import Edit
from greenloop.core.findings import Finding
from greenloop.core.words import clip, count, fenced, headline
from greenloop.history.summary import bare_summary, findings_as_json
from greenloop.runner.messages import TracedCall
from greenloop.session.background.values import calls_of
from greenloop.session.for_agents.briefing import Answer, comparison, fitted
from greenloop.workspace.secrets import HiddenFiles
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import bare, lines_of


async def explain(
    tested: Tested, test: str, earlier: Sequence[Mapping[str, bytes]], hidden: HiddenFiles
) -> Answer:
    """Each of `earlier` has the former content of the files that have been edited since."""
    run, edits = tested.results.run, [RecentEdit(tested.snapshot, files) for files in earlier]
    failure = next((each for each in run.findings if each.id == test), None)
    calls: list[TracedCall] = []
    lines: Mapping[str, Set[int]] = {}
    if tested.can_trace(test):
        calls = [
            each for _, each in await calls_of(tested, [test], None) if each.path not in hidden
        ]
        calls = _telling_first(calls, failure, edits)
        lines = dict(sorted((await tested.lines_run([test])).get(test, {}).items()))
    culprit = hidden.unquoted(await _culprit(tested, failure, edits)) if failure else ""
    status = "failed" if failure else run.statuses.get(test, "did not run")

    summary = bare_summary("explain", "failed" if failure else "answered", f"{test} {status}.") | {
        "findings": findings_as_json([failure] if failure else []),
        "expected": failure and failure.expected,
        "actual": failure and failure.actual,
        "output": failure and failure.output,
        "values": [call.model_dump(mode="json") for call in calls],
        "lines": {path: sorted(numbers) for path, numbers in lines.items()},
        "culprit": culprit or None,
    }
    parts = [f"{headline(test, 300)} {status}.", *(_cause(failure, culprit) if failure else ())]
    parts.append(fitted(_values(calls, tested.snapshot), 1700))
    if ran := [f"{path} {_spans(numbers)}" for path, numbers in lines.items() if numbers]:
        parts.append(headline("Lines that it ran: " + "; ".join(ran), 500))
    if failure and failure.output:
        parts += ["It printed:", clip(failure.output, 400)]
    return summary, fitted(parts)


def _cause(failure: Finding, culprit: str) -> list[str]:
    parts = [clip(failure.message, 500), *comparison(failure, 200)]
    parts += (f"at {each.path}:{each.line}, in {each.function}" for each in failure.frames[-4:])
    if not culprit:
        return [*parts, "No part of a recent edit was found to have broken it."]
    diff = fenced(fitted([culprit], 900), "diff")
    return [*parts, "It passes without this part of the edit:", diff]


def _values(calls: Sequence[TracedCall], snapshot: Snapshot) -> Iterator[str]:
    for call in calls:
        which = f", call {call.number:,} of {call.calls:,}" if call.calls > 1 else ""
        yield f"Values in {call.function} ({call.path}{which}):"
        source = lines_of(snapshot.text(call.path))
        shown = [(line, text) for line, text in sorted(call.lines.items()) if text]
        if len(shown) > 8:
            yield f"  (after {count(len(shown) - 8, 'earlier line')})"
        for line, text in shown[-8:]:
            code = headline(bare("".join(source[line - 1 : line])), 80)
            yield f"  {line}: {code}  » {headline(' '.join(text.split()), 120)}"


def _telling_first(
    calls: Sequence[TracedCall], failure: Finding | None, edits: Sequence[RecentEdit]
) -> list[TracedCall]:
    """Those that ran an edited line, and then the traceback's, from the innermost out."""
    edited = {(part.path, line) for edit in edits for part in edit.parts for line in part.lines}
    frames = failure.frames if failure else ()

    def rank(call: TracedCall) -> tuple[bool, int]:
        lines = {(call.path, line) for line in call.lines}
        depths = (n for n, frame in enumerate(frames) if (frame.path, frame.line) in lines)
        return not edited.isdisjoint(lines), max(depths, default=-1)

    return sorted(calls, key=rank, reverse=True)


async def _culprit(tested: Tested, failure: Finding, recent: Sequence[RecentEdit]) -> str:
    """A diff: with this part of the edit taken back, the test passes."""
    now = tested.snapshot

    async def trial(tests: Sequence[str], edits: Sequence[Edit]) -> frozenset[str]:
        run = await tested.run_on(now.with_edits(edits), tests)
        if failure.kind == "collection":
            return frozenset(tests) - {each.id for each in run.findings}
        return frozenset(run.passed)

    # Each trial of a hang would take as long again, and any part would cure one that passes alone.
    if not recent or failure.kind == "timeout" or await trial([failure.id], []):
        return ""
    for edit in recent:
        if culprits := await edit.culprits(trial, [failure.id]):
            cured = now.with_edits(edit.without([each.part for each in culprits]))
            return cured.patch_to(now).diff
    return ""


def _spans(lines: Set[int]) -> str:
    """Such as "3-5,9"."""
    firsts = sorted(line for line in lines if line - 1 not in lines)
    lasts = sorted(line for line in lines if line + 1 not in lines)
    spans = zip(firsts, lasts, strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
