"""What a failure or a diagnostic says, and where in the source it says it."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.source import Source
from greenloop.core.findings import TESTS, Finding

_MOST = 20


@dataclass(frozen=True)
class Error:
    finding: str
    message: str
    source: Source | None  # This is None if the traceback has only tests in it.
    line: int = 0

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.message)

    @property
    def statement(self) -> ast.stmt | ast.ExceptHandler | None:
        return self.source.statement_at(self.line) if self.source else None

    @property
    def nodes(self) -> list[ast.AST]:
        return list(self.source.head(self.statement)) if self.source and self.statement else []

    @property
    def undefined(self) -> str:
        pattern = r"name '(\w+)' is not defined|Undefined name `(\w+)`|local variable '(\w+)'"
        found = self.says(pattern)
        return found[found.lastindex or 0] if found else ""


def errors(codebase: Codebase, findings: Sequence[Finding]) -> list[Error]:
    """One for each message and place."""
    found: dict[tuple[str, str, int], Error] = {}
    sources = set(codebase.paths)
    for finding in findings:
        places = [(frame.path, frame.line) for frame in finding.frames]
        places = places if finding.source == TESTS else [(finding.path, finding.line)]
        path, line = next((place for place in reversed(places) if place[0] in sources), ("", 0))
        key = (finding.message.partition("\n")[0], path, line)
        if key not in found and len(found) < _MOST:
            source = codebase.source(path) if path else None
            found[key] = Error(finding.id, finding.message, source, line)
    return list(found.values())
