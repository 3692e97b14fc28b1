"""Runs a test to see a model's expression at one of the lines. No verdict comes of it."""

from greenloop.core.access import what_was_denied
from greenloop.core.errors import Refused
from greenloop.core.trial import Watched
from greenloop.core.words import count, some
from greenloop.runner.ids import file_of
from greenloop.runner.requests import Detail, Inspector, SomeTests
from greenloop.runner.runner import Runner
from greenloop.source.outline import function_at
from greenloop.source.statements import statement_at
from greenloop.source.syntax import parse
from greenloop.workspace.secrets import HiddenFiles
from greenloop.workspace.snapshot import Snapshot


async def watch(
    runner: Runner, snapshot: Snapshot, hidden: HiddenFiles, test: str, at: str, expression: str
) -> Watched:
    path, _, number = at.rpartition(":")
    if not (number.isascii() and number.isdigit() and path.endswith(".py") and snapshot.read(path)):
        raise Refused(f"{at} is not a line of a Python file. Give FILE:LINE.")
    hidden.refuse(path)
    source, line = snapshot.source(path), int(number[:9])
    function = function_at(source, path, line)
    if function is None or not statement_at(source, max(line, function.body)):
        raise Refused(f"{at} is no statement in a function. Name one that can run.")
    if not expression.strip() or parse(f"({expression}\n)") is None:
        raise Refused(f"{expression!r} is not an expression of Python.")
    if snapshot.read(file_of(test)) is None:
        raise Refused(f"{test} is not a test. Give its id, as pytest does.")

    inspector = Inspector((path, max(line, function.body)), f"({expression}\n)")
    request = SomeTests([test], inspector=inspector, detail=Detail.BRIEF)
    run = await runner.run(snapshot, request.alone())
    if run.denied:
        raise Refused(f"{what_was_denied(run.denied)}.")
    if len(cases := list(run.results)) > 1:
        raise Refused(f"{test} is {count(len(cases), 'test')}. Name one: {some(cases)}.")
    if not cases:
        why = run.findings[0] if run.findings else "there is no such test."
        raise Refused(f"{test} did not run: {why}")
    (result,) = run.results.values()
    values = [text for each in result.values for text in each.lines.values()]
    return Watched(result.test, result.status, at, values, result.values[0].calls if values else 0)
