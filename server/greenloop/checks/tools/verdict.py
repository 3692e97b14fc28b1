"""Adds the tools' reports to the verdict of a check."""

from collections.abc import Sequence

from greenloop.checks.suite import covers
from greenloop.checks.tools.tool import Tool
from greenloop.checks.tools.toolchain import Toolchain
from greenloop.core.findings import Finding, tally
from greenloop.core.verdict import CheckResult
from greenloop.workspace.snapshot import Snapshot


def due(chain: Toolchain, snapshot: Snapshot, names: Sequence[str], asked: bool) -> list[Tool]:
    """A named test is run for its own sake, and a named path by the tools that read it."""
    paths = [p for p in snapshot.entries if any(covers(n, p) for n in names)] if names else None
    return [
        tool
        for tool in chain.tools
        if asked or (tool.on_save and chain.known(tool, snapshot) is None)
        if paths is None or any(map(tool.concerns, paths))
    ]


def with_tools(
    result: CheckResult,
    chain: Toolchain,
    snapshot: Snapshot,
    names: Sequence[str] = (),
    pending: Sequence[Tool] = (),
) -> CheckResult:
    """Until a tool has run again, what it last said of the files that are unchanged stands."""
    if result.syntax_error or not (chain.tools or chain.absent):
        return result
    found: list[Finding] = []
    scopes, passed = [], 0
    for tool in chain.tools:
        if report := chain.known(tool, snapshot):
            found += report.findings
            passed += len(report.passed)
            scopes.append(tool.scope(report))
        elif latest := chain.latest(tool):
            moved = snapshot.entries.differences(latest[0])
            found += [
                f for f in latest[1].findings if f.kind == "diagnostic" and f.path not in moved
            ]
    shown = [f for f in found if not names or not f.path or any(covers(n, f.path) for n in names)]
    scopes += [f"{tool} is still running" for tool in pending]
    scopes += [f"{tool} is not installed" for tool in chain.absent]
    scope = "; ".join([result.scope] * bool(result.total or not scopes) + scopes)
    findings = (*result.findings, *shown)
    outcome, summary = result.outcome, result.summary
    if findings:
        outcome, summary = "failed", f"{tally(findings)} ({scope})."
    elif outcome == "passed" or (passed and not result.total):
        outcome, summary = "passed", f"No findings ({scope})."
    others = (
        (*result.others, *(finding for finding in found if finding not in shown)) if names else ()
    )
    return result.model_copy(
        update={
            "outcome": outcome,
            "summary": summary,
            "scope": scope,
            "findings": findings,
            "others": others,
            "pending": tuple(map(str, pending)),
        }
    )
