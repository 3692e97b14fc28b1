"""What a failure or a diagnostic says, and where in the source it says it."""

import re
from dataclasses import dataclass

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.source import Source


@dataclass(frozen=True)
class Error:
    message: str
    codebase: Codebase
    source: Source  # This is empty if the traceback has only tests in it.
    line: int

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.message)

    @property
    def undefined(self) -> str:
        pattern = r"name '(\w+)' is not defined|Undefined name `(\w+)`|local variable '(\w+)'"
        found = self.says(pattern)
        return found[found.lastindex or 0] if found else ""
