"""The code lenses: on a failing test, rerun it or fix it; on a plan's file, run it."""

import re
from pathlib import Path

from lsprotocol import types

from greenloop.lsp.code_actions import command
from greenloop.lsp.documents import Document
from greenloop.lsp.folder import Folder
from greenloop.workspace.text import lines_of


def code_lenses(folder: Folder, document: Document, path: str) -> list[types.CodeLens]:
    tests: dict[int, list[str]] = {}
    lines = lines_of(document.text)
    for mark, where in folder.diagnostics.marks(path):
        if not mark.is_test or mark.raised_here:
            continue
        for finding in mark.findings:
            name = finding.id.partition("[")[0].rpartition("::")[2]
            definition = re.compile(rf"\s*(async )?def {re.escape(name)}\b")
            above = range(min(where.start.line, len(lines) - 1), -1, -1)
            line = next((n for n in above if definition.match(lines[n])), where.start.line)
            tests.setdefault(line, []).append(finding.id)
    return [
        types.CodeLens(
            types.Range(types.Position(line, 0), types.Position(line, 0)),
            command(title, name, document.uri, targets=ids),
        )
        for line, ids in tests.items()
        for title, name in (("Rerun", "check"), ("Fix with greenloop", "fix"))
    ]


def plan_lenses(folder: Folder, file: Path | None) -> list[types.CodeLens]:
    state = folder.state.waiting
    if not (file and state and state.outcome == "planned" and file.stem == state.run_id):
        return []
    top = types.Range(types.Position(0, 0), types.Position(0, 0))
    run = command("Run this plan", "resume", folder.uri, run_id=state.run_id)
    return [types.CodeLens(top, run)]
