"""All that can be seen of one test: its comparison, its values, its lines, and what broke it."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from greenloop.agents.repair.localization.culprits import RecentEdit
from greenloop.checking.tested import Tested
from greenloop.core.edits import Edit
from greenloop.core.findings import Finding
from greenloop.core.words import clip, count, fenced, headline
from greenloop.history.summary import Json, bare_summary, findings_as_json
from greenloop.runner.messages import TracedCall
from greenloop.session.background.values import calls_of
from greenloop.session.for_agents.briefing import comparison, fitted
from greenloop.workspace.secrets import HiddenFiles
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import bare, lines_of


@dataclass(frozen=True)
class Explanation:
    test: str
    status: str
    failure: Finding | None
    snapshot: Snapshot
    calls: Sequence[TracedCall]
    lines: Mapping[str, Set[int]]
    culprit: str  # A diff: with this part of the edit taken back, the test passes.

    def without(self, hidden: HiddenFiles) -> "Explanation":
        calls = [call for call in self.calls if call.path not in hidden]
        return replace(self, calls=calls, culprit=hidden.unquoted(self.culprit))

    def as_json(self) -> Json:
        failure, outcome = self.failure, "failed" if self.failure else "answered"
        return bare_summary("explain", outcome, f"{self.test} {self.status}.") | {
            "findings": findings_as_json([failure] if failure else []),
            "expected": failure and failure.expected,
            "actual": failure and failure.actual,
            "output": failure and failure.output,
            "values": [call.model_dump(mode="json") for call in self.calls],
            "lines": {path: sorted(lines) for path, lines in self.lines.items()},
            "culprit": self.culprit or None,
        }

    def __str__(self) -> str:
        parts = [f"{headline(self.test, 300)} {self.status}."]
        if failure := self.failure:
            parts += [clip(failure.message, 500), *comparison(failure, 200)]
            parts += (f"at {f.path}:{f.line}, in {f.function}" for f in failure.frames[-4:])
        if self.culprit:
            parts += ["It passes without this part of the edit:"]
            parts += [fenced(fitted([self.culprit], 900), "diff")]
        elif failure:
            parts += ["No part of a recent edit was found to have broken it."]
        parts.append(fitted(self._values(), 1700))
        if ran := [f"{path} {_spans(lines)}" for path, lines in self.lines.items() if lines]:
            parts.append(headline("Lines that it ran: " + "; ".join(ran), 500))
        if failure and failure.output:
            parts += ["It printed:", clip(failure.output, 400)]
        return fitted(parts)

    def _values(self) -> Iterator[str]:
        for call in self.calls:
            which = f", call {call.number:,} of {call.calls:,}" if call.calls > 1 else ""
            yield f"Values in {call.function} ({call.path}{which}):"
            source = lines_of(self.snapshot.text(call.path))
            shown = [(line, text) for line, text in sorted(call.lines.items()) if text]
            if len(shown) > 8:
                yield f"  (after {count(len(shown) - 8, 'earlier line')})"
            for line, text in shown[-8:]:
                code = headline(bare("".join(source[line - 1 : line])), 80)
                yield f"  {line}: {code}  » {headline(' '.join(text.split()), 120)}"


async def explain(
    tested: Tested, test: str, failure: Finding | None, earlier: Sequence[Mapping[str, bytes]]
) -> Explanation:
    """Each of `earlier` has the former content of the files that have been edited since."""
    calls: list[TracedCall] = []
    lines: Mapping[str, Set[int]] = {}
    if tested.can_trace(test):
        calls = [call for _, call in await calls_of(tested, [test], None)]
        traced = (await tested.lines_run([test])).get(test, {})
        lines = dict(sorted(traced.items()))
    culprit = ""
    if failure and failure.kind != "timeout":  # Each trial of a hang would take as long again.
        culprit = await _culprit(tested, failure, earlier)
    calls = _telling_first(calls, failure, tested.snapshot, earlier)
    status = "failed" if failure else tested.results.run.status(test) or "did not run"
    return Explanation(test, status, failure, tested.snapshot, calls, lines, culprit)


def _telling_first(
    calls: Sequence[TracedCall],
    failure: Finding | None,
    now: Snapshot,
    earlier: Sequence[Mapping[str, bytes]],
) -> list[TracedCall]:
    """Those that ran an edited line, and then the traceback's, from the innermost out."""
    parts = (part for files in earlier for part in RecentEdit(now, files).parts)
    edited = {(part.path, line) for part in parts for line in part.lines}
    frames = failure.frames if failure else ()

    def rank(call: TracedCall) -> tuple[bool, int]:
        lines = {(call.path, line) for line in call.lines}
        depths = (n for n, frame in enumerate(frames) if (frame.path, frame.line) in lines)
        return not edited.isdisjoint(lines), max(depths, default=-1)

    return sorted(calls, key=rank, reverse=True)


async def _culprit(tested: Tested, failure: Finding, earlier: Sequence[Mapping[str, bytes]]) -> str:
    now = tested.snapshot

    async def trial(tests: Sequence[str], edits: Sequence[Edit]) -> frozenset[str]:
        run = await tested.run_on(now.with_edits(edits), tests)
        if failure.kind == "collection":
            return frozenset(tests) - {each.id for each in run.findings}
        return frozenset(run.passed)

    # A test that passes when it runs alone would be cured by any part at all.
    if not any(earlier) or await trial([failure.id], []):
        return ""
    for files in earlier:
        edit = RecentEdit(now, files)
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
