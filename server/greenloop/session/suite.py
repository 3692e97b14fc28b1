"""A view of the state: each test, where it is, and how it last ended."""

from typing import Literal, NamedTuple

from greenloop.core.findings import TESTS, Finding
from greenloop.runner.ids import family, file_of
from greenloop.session.state import State
from greenloop.source.outline import functions
from greenloop.workspace.snapshot import Snapshot


class Ending(NamedTuple):
    status: Literal["passed", "failed", "skipped", "unknown"]
    seconds: float = 0
    failure: Finding | None = None
    note: str = ""  # Why it was skipped.
    printed: str = ""


def ending_of(state: State, test: str) -> Ending:
    """`test` may also be a file that could not be collected."""
    result, found = state.results.get(test), state.findings.get(test)
    seconds = result.seconds if result else 0
    # A finding stands until the verdict, though its test may have passed since.
    has_passed_since = state.is_checking and result and result.status != "failed"
    if found and not has_passed_since:
        return Ending("failed", seconds, found.finding, printed=found.finding.printed)
    if result is None or result.status == "failed":
        return Ending("unknown")
    return Ending(result.status, seconds, None, result.note, result.printed)


def listed(state: State) -> list[str]:
    """The tests in the order of collection, and then the files that could not be collected."""
    failing = (each.id for each, _ in state.findings.values() if each.source == TESTS and each.path)
    return list(dict.fromkeys((*state.tests, *state.results, *failing)))


def lines_of_tests(snapshot: Snapshot, tests: list[str]) -> dict[str, int]:
    """This parses their files. An inherited test or a doctest has no line."""
    defined: dict[str, int] = {}
    for path in set(map(file_of, tests)):
        for each in functions(snapshot.source(path), path) or ():
            defined["::".join((path, *each.classes, each.name))] = each.line
    return {test: defined[family(test)] for test in tests if family(test) in defined}
