"""Matches results across two runs: which tests changed, and which diagnostics are new."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from greenloop.core.findings import TESTS, Finding
from greenloop.core.words import some
from greenloop.runner.ids import covers, family, file_of
from greenloop.runner.results import TestRun
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import split_lines


@dataclass
class TestDiff:
    """How the tests' results moved. Ids are those of the later run."""

    earlier_ids: Mapping[str, str] = field(default_factory=dict)
    fixed: Sequence[str] = ()
    added: Sequence[str] = ()  # New tests that pass.
    broken: Sequence[Finding] = ()  # These include new tests that fail.
    lost: Sequence[Finding] = ()  # These ran before, and are now skipped or not collected.
    old: Sequence[Finding] = ()


Successor = Callable[[str], str]  # the id that a test has after the patch, if that moves it


def _pair_ids(
    before: TestRun, after: TestRun, successor: Successor, steady: Container[str]
) -> dict[str, str]:
    """Ids that hold a time or an address differ between runs; those are paired by position."""
    pairs = {test: test for test in after.results if test in before.results}
    for test in before.results:
        if test not in after.results and (moved := successor(test)) in after.results:
            pairs.setdefault(moved, test)
    paired = {*pairs, *pairs.values()}
    old_ids, new_ids = defaultdict(list), defaultdict(list)
    for test in before.results:
        if test not in paired:
            old_ids[family(successor(test))].append(test)
    for test in after.results:
        if test not in paired:
            new_ids[family(test)].append(test)
    for name, tests in new_ids.items():
        if len(tests) == len(old_ids[name]) and name not in steady:
            pairs.update(zip(tests, old_ids[name], strict=True))
    return pairs


def compare_tests(
    before: TestRun,
    after: TestRun,
    successor: Successor = str,
    steady_ids: Container[str] = (),
    edited: Container[str] = (),
) -> TestDiff:
    earlier_ids = _pair_ids(before, after, successor, steady_ids)
    earlier_errors = {(place, error.kind == "session") for place, error in before.errors.items()}
    old: list[Finding] = []
    broken: list[Finding] = []
    for place, error in after.errors.items():
        (old if (place, error.kind == "session") in earlier_errors else broken).append(error)
    fixed, added, lost = [], [], []
    for test, result in after.results.items():
        if test in after.denied:
            continue
        earlier = earlier_ids.get(test, test)
        was = before.status(earlier)
        if was == "missing" and _was_uncollectable(test, before):
            was = "failed"
        match was, result.status:
            case "failed", "failed":
                finding = after.failures[test]
                if worse := _how_it_is_worse(earlier, test, before, after, edited):
                    message = f"It failed before too, but now {worse}: {finding.message}"
                    broken.append(finding.model_copy(update={"message": message}))
                else:
                    old.append(finding)
            case _, "failed":
                broken.append(after.failures[test])
            case "failed", "passed":
                fixed.append(test)
            case "missing", "passed":
                added.append(test)
            case "passed" | "failed", "skipped" if test in earlier_ids and not after.denied:
                lost.append(_lost(test, "is now skipped, or expected to fail"))
    paired = set(earlier_ids.values())
    grown = Counter(map(family, after.results)) - Counter(map(family, before.results))
    for test, result in before.results.items():
        is_gone = test not in paired and result.status != "skipped" and not after.denied
        # New cases in the middle of a list renumber the later ones. The guard has read that list.
        is_renumbered = (
            result.status == "passed" and file_of(test) in edited and family(test) in grown
        )
        if is_gone and not is_renumbered and not _was_uncollectable(test, after):
            lost.append(_lost(test, "is no longer collected"))
    old = [finding.model_copy(update={"old": True}) for finding in old]
    return TestDiff(earlier_ids, fixed, added, broken, lost, old)


def _how_it_is_worse(
    was: str, now: str, before: TestRun, after: TestRun, edited: Container[str]
) -> str:
    """One id can stand for many checks, and a failing one hides the others."""
    if was not in before.failures:
        return ""
    passed_before = before.results[was].parts
    parts = after.results[now].parts
    if broken := [name for name, passed in parts.items() if not passed and passed_before.get(name)]:
        return f"{some(broken)} fails as well"
    old, new = before.failures[was], after.failures[now]
    if file_of(now) in edited or not (old.frames and new.frames):
        return ""
    first, second = old.frames[0], new.frames[0]
    is_one_function = (first.path, first.function) == (second.path, second.function)
    if is_one_function and first.path == file_of(now) and second.line < first.line:
        return f"it fails on line {second.line}, which it used to get past"
    return ""


def flaky_tests(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """The tests that pass or fail in a second run of the same files, and ended otherwise before."""
    ran = ((test, status) for test, status in second.items() if status in ("passed", "failed"))
    return [test for test, status in ran if first.get(test, status) != status]


def _was_uncollectable(test: str, run: TestRun) -> bool:
    """A conftest that fails, or pytest itself, takes with it all that lies below."""
    places = (place for place, error in run.errors.items() if error.kind != "session")
    folders = (place.removesuffix("conftest.py").rstrip("/") or "." for place in places)
    return any(covers(folder, test) or not run.collected for folder in folders)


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
            texts[key] = split_lines(snapshot.text(finding.path))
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
