"""Before against after: which tests changed, and which diagnostics are new."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenloop.checks.suite import Suite, covers, family, file_of
from greenloop.core.findings import TESTS, Finding
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, split_lines


@dataclass
class Shift:
    """How the tests' results moved. Ids are those of the later run."""

    earlier: dict[str, str] = field(default_factory=dict)  # a test's id in the earlier run
    fixed: list[str] = field(default_factory=list)
    broken: list[Finding] = field(default_factory=list)  # with new tests that fail
    lost: list[Finding] = field(default_factory=list)  # ran before; now skipped or not collected
    old: list[Finding] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # new tests that pass


Successor = Callable[[str], str]  # the id that a test has after the patch, if that moves it


def pair_ids(before: Suite, after: Suite, successor: Successor = str) -> dict[str, str]:
    """Ids that hold a time or an address differ between runs; those are paired by position."""
    pairs = {test: test for test in after.results if test in before.results}
    for test in before.results:
        if test not in after.results and (moved := successor(test)) in after.results:
            pairs.setdefault(moved, test)
    paired = {*pairs, *pairs.values()}
    unpaired: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, suite in enumerate((before, after)):
        for test in suite.results:
            if test not in paired:
                unpaired[family(test if side else successor(test))][side].append(test)
    for was, now in unpaired.values():
        if len(was) == len(now):
            pairs.update(zip(now, was, strict=True))
    return pairs


def compare_tests(before: Suite, after: Suite, successor: Successor = str) -> Shift:
    shift = Shift(earlier=pair_ids(before, after, successor))
    for place, problem in after.problems.items():
        (shift.old if place in before.problems else shift.broken).append(problem)
    for test, result in after.results.items():
        was = before.status(shift.earlier.get(test, test))
        if was == "missing" and _was_uncollectable(test, before):
            was = "failed"
        if result.status == "failed":
            (shift.old if was == "failed" else shift.broken).append(after.failures[test])
        elif result.status == "passed" and was == "failed":
            shift.fixed.append(test)
        elif result.status == "passed" and was == "missing":
            shift.added.append(test)
        elif result.status == "skipped" and test in shift.earlier and was != "skipped":
            shift.lost.append(_lost(test, "is now skipped, or expected to fail"))
    paired = set(shift.earlier.values())
    for test, result in before.results.items():
        if (
            test not in paired
            and result.status != "skipped"
            and not _was_uncollectable(test, after)
        ):
            shift.lost.append(_lost(test, "is no longer collected"))
    shift.old = [finding.model_copy(update={"old": True}) for finding in shift.old]
    return shift


def _was_uncollectable(test: str, suite: Suite) -> bool:
    """A conftest that fails, or pytest itself, takes with it all that lies below."""
    return any(
        covers(place.removesuffix("conftest.py").rstrip("/") or ".", test) or not suite.collected
        for place in suite.problems
    )


def _lost(test: str, how: str) -> Finding:
    message = f"{test} ran before the patch and {how}."
    return Finding(source=TESTS, id=test, kind="tampering", path=file_of(test), message=message)


def pair_diagnostics(
    before: Sequence[Finding], old: Snapshot, after: Sequence[Finding], new: Snapshot
) -> tuple[list[Finding], dict[str, Finding]]:
    """The diagnostics that are new, and those that remain, by their earlier ids.

    Line numbers play no part, so a finding that has only moved is still the same finding.
    """
    texts: dict[tuple[int, str], list[str]] = {}

    def line_of(finding: Finding, snapshot: Snapshot) -> str:
        key = (id(snapshot), finding.path)
        if key not in texts:
            texts[key] = split_lines(decode(snapshot.read(finding.path) or b"").text)
        return "".join(texts[key][finding.line - 1 : finding.line]).strip()

    def kind_of(finding: Finding) -> tuple[str, str, str]:
        return finding.source, finding.code, re.sub(r"\b\d+\b", "", finding.message)

    ways: list[Callable[[Finding, Snapshot], object]] = [
        lambda f, snapshot: (kind_of(f), f.path, line_of(f, snapshot)),
        lambda f, snapshot: (kind_of(f), line_of(f, snapshot)),  # its code moved to another file
        lambda f, snapshot: (kind_of(f), f.path),  # its line was edited
    ]
    remaining: dict[str, Finding] = {}
    earlier, later = list(before), list(after)
    for way in ways:
        waiting: dict[object, list[Finding]] = defaultdict(list)
        for finding in earlier:
            waiting[way(finding, old)].append(finding)
        unmatched = []
        for finding in later:
            if twins := waiting.get(way(finding, new)):
                remaining[twins.pop(0).id] = finding
            else:
                unmatched.append(finding)
        earlier, later = [finding for rest in waiting.values() for finding in rest], unmatched
    return later, remaining
