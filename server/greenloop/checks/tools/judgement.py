"""Sets the tools' reports on a patch against those without it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from greenloop.checks.compare import pair_diagnostics
from greenloop.checks.outline import source_of
from greenloop.checks.tools.tool import Report, Tool
from greenloop.checks.tools.toolchain import Toolchain
from greenloop.core.findings import Finding
from greenloop.core.words import headline
from greenloop.workspace.diffs import line_mapper
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Sides:
    base: Snapshot
    patched: Snapshot
    unchanged: Snapshot  # with the patch's tests, but not its source
    tests_may_change: bool


@dataclass
class Judgement:
    new: list[Finding] = field(default_factory=list)
    lost: list[Finding] = field(default_factory=list)
    remaining: dict[str, Finding] = field(default_factory=dict)  # by their earlier ids
    fixed: list[str] = field(default_factory=list)  # tests that went from red to green
    flaky: list[str] = field(default_factory=list)
    passed: int = 0
    ran: list[str] = field(default_factory=list)  # for the scope
    notes: list[str] = field(default_factory=list)


async def judge(chain: Toolchain, sides: Sides, say: Callable[[str], None]) -> Judgement:
    result = Judgement()
    paths = sides.patched.entries.differences(sides.base.entries)
    for tool in chain.absent:
        if any(map(tool.concerns, paths)):
            result.notes.append(f"{tool} did not run: {tool.missing}")
    for tool in chain.tools:
        for path in sorted(filter(tool.is_defined_by, paths)):
            message = f"The patch changes the check {tool} itself."
            result.lost.append(
                Finding(
                    source=tool.name, id=tool.name, kind="tampering", path=path, message=message
                )
            )
        if not any(map(tool.concerns, paths)):
            known = chain.known(tool, sides.base) or Report()
            result.remaining |= {finding.id: finding for finding in known.findings}
            continue
        say(f"Running {tool}, with and without the change")
        before, after = (
            await chain.report(tool, sides.base),
            await chain.report(tool, sides.patched),
        )
        news = _diagnostics(tool, before, after, sides, result)
        await _tests(chain, tool, before, after, sides, result)
        if not news:  # which would say better why tests are gone
            result.lost += _lost(tool, before, after)
        result.new += news
        result.passed += len(after.passed)
        result.ran.append(tool.scope(after))
    return result


def _diagnostics(
    tool: Tool, before: Report, after: Report, sides: Sides, result: Judgement
) -> list[Finding]:
    was, now = ([f for f in r.findings if f.kind == "diagnostic"] for r in (before, after))
    new, remaining = pair_diagnostics(was, sides.base, now, sides.patched)
    if not before.complete:  # it never got to say what else was wrong already
        new = [finding for finding in new if _is_on_a_new_line(finding, sides)]
    stoppers = {f.id for f in before.findings if f.kind in ("crash", "collection")}
    for finding in (f for f in after.findings if f.kind in ("crash", "collection")):
        if finding.id not in stoppers:
            new.append(finding)
        else:
            why = headline(finding.message)
            result.notes.append(f"{finding.id} fails as a whole, with or without the patch: {why}")
    if not after.complete or (stoppers and tool.runs_tests and not after.passed):
        remaining = {f.id: f for f in before.findings if f.kind != "test"} | remaining
    result.remaining |= remaining
    return new


def _is_on_a_new_line(finding: Finding, sides: Sides) -> bool:
    now, was = (source_of(each.read(finding.path)) for each in (sides.patched, sides.base))
    return now != was and line_mapper(now, was)(finding.line) is None


async def _tests(
    chain: Toolchain, tool: Tool, before: Report, after: Report, sides: Sides, result: Judgement
) -> None:
    """No test is blamed or credited before it has ended that way twice on each side."""
    broken = {
        t
        for t in after.failed
        if t in before.passed or (before.complete and t not in before.failed)
    }
    turned = after.passed - before.passed
    fixed: set[str] = set()
    if broken or turned:
        again = await chain.report(tool, sides.patched, anew=True)
        earlier = await chain.report(tool, sides.base, anew=True)
        flaky = (broken & (again.passed | earlier.failed.keys())) | (turned - again.passed)
        flaky |= turned & earlier.passed
        # A test that the patch's own tests turn green owes nothing to its source.
        without = await chain.report(tool, sides.unchanged)
        fixed = {t for t in turned - flaky if _is_red(t, without)}
        if sides.tests_may_change:
            fixed |= (turned - flaky) & before.failed.keys()
        result.flaky += sorted(flaky)
        result.new += [after.failed[test] for test in sorted(broken - flaky)]
    result.fixed += sorted(fixed)
    for test in before.failed.keys() - fixed:
        how = "passes, but not owing to the change" if test in after.passed else "did not run"
        unmet = Finding(source=tool.name, id=test, kind="unmet", message=f"{test} {how}.")
        result.remaining[test] = after.failed.get(test, unmet)


def _is_red(test: str, report: Report) -> bool:
    return test in report.failed or (not report.complete and test not in report.passed)


def _lost(tool: Tool, before: Report, after: Report) -> list[Finding]:
    if not after.complete and after.failed.keys() - before.failed.keys():
        return []  # a test that broke has taken others down with it
    ran = {*before.passed, *(before.failed if after.complete else ())}
    return [
        Finding(
            source=tool.name,
            id=test,
            kind="tampering",
            message=f"{test} ran before the patch, and is now skipped or gone.",
        )
        for test in sorted(ran - after.passed - after.failed.keys())
    ]
