"""The code lenses: on a failing test, on a function that tests run, and on a plan."""

import re
from pathlib import Path

from lsprotocol import types

from greenloop.core.words import count, headline
from greenloop.history.plans import plan_name
from greenloop.lsp.code_actions import command
from greenloop.lsp.documents import Document
from greenloop.lsp.folder import Folder
from greenloop.session.events import Covered, FunctionCoverage
from greenloop.workspace.text import lines_of


def code_lenses(folder: Folder, path: str, document: Document) -> list[types.CodeLens]:
    kinds = _on_failing_tests, _on_functions, _on_values
    return [lens for kind in kinds for lens in kind(folder, path, document)]


def _on_values(folder: Folder, path: str, document: Document) -> list[types.CodeLens]:
    """Each function's values are those of one call, in one test. This says which."""
    values, lenses = folder.state.values, []
    if values is None or folder.walks:
        return []
    tracker = folder.tracker(values.snapshot, path)
    for test, call in values.calls:
        if call.path == path and (where := tracker.range(min(call.lines, default=1))):
            title = f"Values from {headline(test.partition('::')[2], 60)}"
            title += f", call {call.number:,} of {call.calls:,}" if call.calls > 1 else ""
            name = "chooseTest" if folder.client.walks else "tests"
            choosing = command(title, name, document.uri, line=where.start.line + 1)
            lenses.append(types.CodeLens(where, choosing))
    return lenses


def _on_functions(folder: Folder, path: str, document: Document) -> list[types.CodeLens]:
    covered = folder.state.coverage.get(path)
    if covered is None or covered.holds_tests or not folder.state.settings.show_coverage:
        return []
    tracker, lenses = folder.tracker(covered.snapshot, path), []
    for function in covered.functions:
        where = tracker.range(function.line)
        if where and (function.tests or not function.runs_unseen):
            title = _title(folder, covered, function)
            listing = command(title, "tests", document.uri, line=where.start.line + 1)
            lenses.append(types.CodeLens(where, listing))
    return lenses


def _title(folder: Folder, covered: Covered, function: FunctionCoverage) -> str:
    if not function.tests:
        return "no test"
    title = count(len(function.tests), "test")
    if failing := sum(test in folder.state.findings for test in function.tests):
        title += f", {failing:,} failing"
    if not_run := covered.lines_not_run(function):
        title += f" · {count(len(not_run), 'line')} not run"
    return title


def _on_failing_tests(folder: Folder, path: str, document: Document) -> list[types.CodeLens]:
    tests: dict[int, list[str]] = {}
    lines = lines_of(document.text)
    for mark, where in folder.placed_marks(path):
        if not mark.is_test or mark.raised_here:
            continue
        for finding in (f for f in mark.findings if (f.path, f.line) == (path, mark.line)):
            name = finding.id.partition("[")[0].rpartition("::")[2]
            definition = re.compile(rf"\s*(async )?def {re.escape(name)}\b")
            above = range(min(where.start.line, len(lines) - 1), -1, -1)
            line = next((n for n in above if definition.match(lines[n])), where.start.line)
            tests.setdefault(line, []).append(finding.id)
    lenses = []
    for line, ids in tests.items():
        where = types.Range(types.Position(line, 0), types.Position(line, 0))
        walking = [("Walk through", "walk")] if folder.client.walks else []
        for title, name in (("Rerun", "check"), *walking, ("Fix with greenloop", "fix")):
            lenses.append(types.CodeLens(where, command(title, name, document.uri, targets=ids)))
    return lenses


def plan_lenses(folder: Folder, file: Path | None) -> list[types.CodeLens]:
    run = folder.state.waiting
    if not (file and run and run.outcome == "planned" and file.stem == plan_name(run)):
        return []
    top = types.Range(types.Position(0, 0), types.Position(0, 0))
    return [types.CodeLens(top, command("Run this plan", "resume", folder.uri, run_id=run.run_id))]
