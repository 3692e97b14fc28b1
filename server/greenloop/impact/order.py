"""Which of the affected tests are likeliest to fail, and so should run first."""

import re
from collections import Counter
from collections.abc import Container, Iterable

from greenloop.impact.dependency_map import DependencyMap
from greenloop.impact.impact import Impact
from greenloop.runner.ids import family, file_of
from greenloop.source.syntax import functions, keys_of
from greenloop.workspace.diffs import hunks

_DEFINITION = re.compile(r"\s*(?:def |class )(\w+)|\s{0,4}(\w+)\s*(?::[^=]+)?=[^=]")


def rank_by_use(path: str, old: str, new: str, impact: Impact) -> set[str]:
    """Favours the tests of functions that the edit touches, or that use a name that it sets."""
    recorded, lines = impact.recorded, old.split("\n")
    changed = hunks(lines, new.split("\n"))
    names = set()
    for hunk in changed:
        # The statement may begin some lines above the one that changed.
        for line in reversed(lines[max(hunk.start - 200, 0) : max(hunk.end, hunk.start + 1)]):
            if defined := _DEFINITION.match(line):
                names.add(defined[1] or defined[2])
                break
    uses_a_name = re.compile(rf"\b({'|'.join(names)})\b").search
    in_file: set[str] = set()
    for function in functions(old, path) or ():
        keys = keys_of(path, function.qualified)
        tests = {test for key in keys for test in recorded.users_of(key)}
        in_file |= tests
        if any(hunk.start < function.last and hunk.end >= function.first for hunk in changed):
            impact.favour(tests, 3)
        elif tests and names and uses_a_name("\n".join(lines[function.first : function.last])):
            impact.favour(tests, 2)
    impact.favour(in_file, 1)
    return names


def favour_namesakes(impact: Impact, names: Iterable[str]) -> None:
    """`test_chunked` is likelier to catch a slip in `chunked` than a test that merely calls it."""
    wanted = [name for name in map(_plain, names) if len(name) > 2]
    if not wanted:
        return
    for test in impact.likelihood:
        test_name = _plain(test.partition("[")[0])
        if any(name in test_name for name in wanted):
            impact.likelihood[test] += 1


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


OVERHEAD_SECONDS = 0.003  # What even an empty test costs.


def likeliest_first(
    tests: Iterable[str], recorded: DependencyMap, likelihood: Counter[str], failing: Container[str]
) -> list[str]:
    """Weighs likelihood against cost, and takes one of each function's parameters before a second.

    Tests that depend on their neighbours come last, in the order of their file.
    """

    def cost(test: str) -> float:
        points = likelihood[test] + (2 if test in failing else 0)
        record = recorded[test]
        return float((record.seconds + record.setup + OVERHEAD_SECONDS) / 3.0**points)

    known = [test for test in tests if test in recorded.tests]
    ordered = {test for test in known if file_of(test) in recorded.ordered_files}
    turns: Counter[str] = Counter()
    ranked = []
    for price, test in sorted((cost(test), test) for test in known if test not in ordered):
        turns[family(test)] += 1
        ranked.append((price * turns[family(test)], test))
    last = [test for test in recorded.tests_in(sorted(recorded.ordered_files)) if test in ordered]
    return [test for _, test in sorted(ranked)] + last
