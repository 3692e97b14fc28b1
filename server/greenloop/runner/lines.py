"""Which tests run which lines. Coverage, the agents' tools, a model and the search all ask here."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace

from greenloop.runner.requests import Recorder
from greenloop.runner.results import TestRun
from greenloop.source.outline import functions, key_of
from greenloop.source.statements import statement_at, statements_by_function
from greenloop.workspace.snapshot import Snapshot

LinesRun = dict[str, Mapping[str, Set[int]]]  # By test, and then by file: each statement's first.


def recorder_of_lines(snapshot: Snapshot, names: Iterable[str]) -> Recorder:
    """For all the lines of these functions, which are named as in a footprint."""
    wanted, lines = set(names), defaultdict[str, list[int]](list)
    for path in {name.partition("::")[0] for name in wanted if "::" in name}:
        for each in functions(snapshot.source(path), path) or ():
            if key_of(path, each.qualified) in wanted:
                lines[path] += range(each.body, each.last + 1)
    return Recorder(footprints=True, lines=dict(lines))


def lines_in(run: TestRun) -> LinesRun:
    return {test: each.touched.lines if each.touched else {} for test, each in run.results.items()}


def tests_that_ran(lines: LinesRun, snapshot: Snapshot, path: str, line: int) -> list[str]:
    """Any line of a statement that spans several stands for all of it."""
    span = statement_at(snapshot.source(path), line) or (line,)
    return [test for test, ran in lines.items() if not ran.get(path, set()).isdisjoint(span)]


def with_whole_statements(run: TestRun, snapshot: Snapshot) -> TestRun:
    """A probe tells of a statement's first line. This adds its others."""

    @functools.cache
    def spans_in(path: str) -> dict[int, range]:
        by_function = statements_by_function(snapshot.source(path)).values()
        return {span.start: span for spans in by_function for span in spans}

    results = dict(run.results)
    for test, result in results.items():
        if touched := result.touched:
            lines = {
                path: frozenset(n for first in firsts for n in spans_in(path).get(first, (first,)))
                for path, firsts in touched.lines.items()
            }
            results[test] = result._replace(touched=touched.model_copy(update={"lines": lines}))
    return replace(run, results=results)
