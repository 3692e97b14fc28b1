"""Which tests run a file, a function or a line."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator

from greenloop.checking.tested import Tested
from greenloop.core.errors import GreenloopError
from greenloop.core.words import count, headline, some
from greenloop.history.summary import bare_summary
from greenloop.runner.ids import family, file_of
from greenloop.runner.lines import tests_that_ran
from greenloop.session.for_agents.briefing import Answer, fitted
from greenloop.source.outline import Definition, functions, key_of
from greenloop.source.statements import statement_at
from greenloop.workspace.text import lines_of

_TARGET = re.compile(r"(?P<path>.*?)(?::(?P<line>\d{1,9})|::?(?P<name>[\w.:]+))?", re.DOTALL)
_FORMS = "Give a file, FILE::FUNCTION or FILE:LINE."


async def tests_that_run(tested: Tested, target: str) -> Answer:
    footprints, run = tested.results.footprints, tested.results.run
    (path, function, line), caveats = _place(tested, target), []
    if function:
        tests = tested.users_of(path, function)
        runs_at_import = key_of(path, function.qualified) in footprints.at_import
    else:
        tests = footprints.users_of_file(path)
        runs_at_import = any(file_of(name) == path for name in footprints.at_import)
    if function and line >= function.body:
        if not statement_at(tested.snapshot.source(path), line):
            raise GreenloopError(f"Line {line} of {path} is no statement. Name one that can run.")
        traced = await tested.lines_run(sorted(filter(tested.can_trace, tests)), (path,))
        if untraced := sorted(tests - traced.keys()):
            caveats.append(f"These run its function, but could not be traced: {some(untraced)}.")
        tests = set(tests_that_ran(traced, tested.snapshot, path, line))
    elif line and not function:
        caveats.append("That line is in no function, so these are the tests of the whole file.")
    if runs_at_import:
        caveats.append("Code there runs at import, so other tests may depend on it too.")
    if unrecorded := len(footprints.unrecorded):
        caveats.append(f"{count(unrecorded, 'other test')} may run it, and are not recorded yet.")
    if errors := list(run.errors):
        caveats.append(f"The tests of {some(errors)} cannot be collected, so they are not counted.")
    ordered = sorted(tests, key=lambda test: (test not in run.failures, test))
    failing = [test for test in ordered if run.status(test) == "failed"]
    subject = f"{count(len(tests), 'test')} {'runs' if len(tests) == 1 else 'run'}"
    words = " ".join([f"{subject if tests else 'No test is seen to run'} {target}.", *caveats])
    summary = bare_summary("tests_for", "answered", words) | {"tests": ordered, "failing": failing}
    return summary, fitted([words, *_by_function(ordered, failing)])


def _by_function(tests: list[str], failing: list[str]) -> Iterator[str]:
    failures = Counter(map(family, failing))
    for name, cases in Counter(map(family, tests)).items():
        facts = [count(cases, "case")] if cases > 1 else []
        facts += [f"{failures[name]:,} failing"] if failures[name] else []
        yield f"- {headline(name)}" + (f" ({', '.join(facts)})" if facts else "")


def _place(tested: Tested, target: str) -> tuple[str, Definition | None, int]:
    snapshot, parts = tested.snapshot, _TARGET.fullmatch(target)
    assert parts is not None
    path = parts["path"]
    if snapshot.read(path) is None:
        close = difflib.get_close_matches(path, snapshot.files()[:20_000], 1)
        advice = f"Did you mean {close[0]}?" if close else _FORMS
        raise GreenloopError(f"{path} is not a file in the workspace. {advice}")
    source = snapshot.source(path)
    defined = functions(source, path) or () if path.endswith(".py") else ()
    if parts["name"]:
        name = parts["name"].replace("::", ".")
        named = [each for each in defined if each.qualified == name]
        named = named or [each for each in defined if each.name == name]
        if len({each.qualified for each in named}) != 1:
            known = some([each.qualified for each in named or defined], 20) or "none"
            raise GreenloopError(f"{name} is not one function of {path}. Name one of: {known}.")
        return path, named[-1], 0
    line = int(parts["line"] or 0)
    if parts["line"] and not 0 < line <= len(lines_of(source)):
        raise GreenloopError(f"{path} has no line {line}. Its lines count from 1.")
    return path, next((each for each in defined if each.first <= line <= each.last), None), line
