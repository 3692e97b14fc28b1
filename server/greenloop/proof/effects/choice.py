"""Chooses the tests to record, when there is not the time for all that may show the change."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from greenloop.proof.behaviour.focus import Focus, Subject
from greenloop.proof.behaviour.relevance import relevance
from greenloop.proof.checker_comparison import Sides
from greenloop.runner.ids import family, file_of
from greenloop.runner.results import TestRun


def that_may_show_it(
    focus: Focus, sides: Sides, run: TestRun, reaching: Sequence[str]
) -> list[str]:
    """The likeliest first. What an import does, as with a setting, may show in any test."""
    passed = dict.fromkeys(run.passed)
    tests = list(_in_turns(filter(passed.__contains__, reaching)))
    is_read_at_import = not sides.changed_paths.isdisjoint(run.imports.reads)
    if is_read_at_import or any(map(_acts_at_import, focus.subjects)):
        files = set(map(file_of, passed))
        scores = relevance(focus, {path: sides.patched.text(path) for path in files})
        others = sorted(passed, key=lambda test: -scores[file_of(test)])
        tests += _in_turns(test for test in others if scores[file_of(test)])
        tests += _in_turns(others)
    return list(dict.fromkeys(tests))


def _acts_at_import(subject: Subject) -> bool:
    sides = subject.old, subject.new
    if subject.is_a_function:
        decorators = [list(map(ast.dump, getattr(each, "decorator_list", ()))) for each in sides]
        return subject.is_comparable and decorators[0] != decorators[1]
    bodies = (getattr(each, "body", [each]) if each else [] for each in sides)
    imports = ast.Import | ast.ImportFrom
    old, new = ([ast.dump(s) for s in body if not isinstance(s, imports)] for body in bodies)
    return old != new


def _in_turns(tests: Iterable[str]) -> Iterator[str]:
    """Neighbours see much the same, so each class or file gets one before any gets a second."""
    by_holder = defaultdict[str, list[str]](list)
    for test in tests:
        by_holder[family(test).rpartition("::")[0]].append(test)
    for each in by_holder.values():
        first_cases = {family(test): test for test in reversed(each)}
        each.sort(key=lambda test: first_cases[family(test)] != test)
    return filter(None, itertools.chain(*itertools.zip_longest(*by_holder.values())))


def within(seconds: float, tests: Sequence[str], run: TestRun) -> list[str]:
    """The first is taken whatever it costs."""
    costs = itertools.accumulate((run.results[test].seconds for test in tests), initial=0.0)
    return [test for test, spent in zip(tests, costs, strict=False) if spent <= seconds]
