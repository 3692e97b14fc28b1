"""Takes in the probes that tests have come by, and strikes it off the list of changes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from greenloop.proof.changes.statements import ChangedStatement, Code
from greenloop.runner.messages import Touched
from greenloop.runner.requests import Recorder


class ChangeCoverage:
    def __init__(self, statements: Sequence[ChangedStatement], data_files: Iterable[str]) -> None:
        self._statements, self._data_files = statements, frozenset(data_files)
        self._python_files = {each.code.path for each in statements}
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._calls: dict[str, set[str]] = defaultdict(set)
        codes = {each.code for each in statements}
        self._entries = [(code.path, _entry_of(code)) for code in codes]
        self.not_run = list(statements)
        self.read: set[str] = set()

    @property
    def probes(self) -> Recorder | None:
        lines: dict[str, set[int]] = defaultdict(set)
        for each in self._statements:
            lines[each.code.path].update(each.lines, (each.code.line, each.outermost.line))
        if not lines and not self._data_files:
            return None
        return Recorder(
            lines={p: sorted(found) for p, found in lines.items()}, reads=[*self._data_files]
        )

    @property
    def ran(self) -> list[ChangedStatement]:
        not_run = set(self.not_run)
        return [each for each in self._statements if each not in not_run]

    @property
    def is_complete(self) -> bool:
        return not self.not_run and self.read == self._data_files

    @property
    def has_any(self) -> bool:
        return bool(self.read) or len(self.not_run) < len(self._statements)

    def add(self, touched: Touched) -> None:
        self.read |= self._data_files.intersection(touched.reads)
        size = self._size()
        for path in self._python_files:
            self._lines[path].update(touched.lines.get(path, ()))
            self._calls[path].update(touched.calls.get(path, ()))
        if self._size() != size:
            self.not_run = [each for each in self.not_run if not self._has_run(each)]

    def is_reached_by(self, touched: Touched | None) -> bool:
        alone = ChangeCoverage(self._statements, self._data_files)
        alone.add(touched or Touched())
        return alone.has_any

    def is_entered_by(self, touched: Touched) -> bool:
        """Whether it ran a function with a change, if not the change itself."""
        return any(call in touched.calls.get(path, ()) for path, call in self._entries)

    def was_entered(self, code: Code) -> bool:
        calls = self._calls[code.path]
        begins = _entry_of(code)
        if code.name != "<lambda>":
            return begins in calls
        return sum(each.startswith(begins) for each in calls) >= code.on_its_line

    def _has_run(self, statement: ChangedStatement) -> bool:
        if statement.lines and statement.lines.isdisjoint(self._lines[statement.code.path]):
            return False
        return self.was_entered(statement.code)

    def _size(self) -> int:
        return sum(map(len, self._lines.values())) + sum(map(len, self._calls.values()))


def _entry_of(code: Code) -> str:
    """How the probe begins the record of a call to this code."""
    return f"{code.line}:{code.name}:"
