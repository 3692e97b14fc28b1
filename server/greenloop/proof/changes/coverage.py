"""Takes in the probes that tests have come by, and strikes them off the list of changes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from greenloop.proof.changes.scopes import Code
from greenloop.proof.changes.statements import ChangedStatement
from greenloop.runner.messages import Touched
from greenloop.runner.requests import Recorder
from greenloop.runner.results import TestRun


class ChangeCoverage:
    def __init__(self, statements: Sequence[ChangedStatement], data_files: Iterable[str]) -> None:
        self.statements, self._data_files = statements, frozenset(data_files)
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._calls: dict[str, set[str]] = defaultdict(set)
        self._entries = {(each.code.path, _entry_of(each.code)) for each in statements}
        self.not_run = list(statements)
        self.read: set[str] = set()

    @property
    def probes(self) -> Recorder | None:
        lines: dict[str, set[int]] = defaultdict(set)
        for each in self.statements:
            lines[each.code.path].update(each.lines, (each.code.line, each.outermost.line))
        recorder = Recorder(lines={p: sorted(lines[p]) for p in lines}, reads=[*self._data_files])
        return recorder if lines or self._data_files else None

    @property
    def ran(self) -> list[ChangedStatement]:
        not_run = set(self.not_run)
        return [each for each in self.statements if each not in not_run]

    @property
    def has_any(self) -> bool:
        return bool(self.read) or len(self.not_run) < len(self.statements)

    def add_tests(self, run: TestRun, passed: Sequence[str]) -> list[str]:
        """Returns some that ran a change, and then those that only entered a function with one."""
        reaching: list[str] = []
        for test in passed:
            if touched := run.results[test].touched:
                waiting = len(self.not_run)
                self._add(touched)
                if len(self.not_run) < waiting:
                    reaching.insert(0, test)
                elif any(call in touched.calls.get(path, ()) for path, call in self._entries):
                    reaching.append(test)
        if passed:  # An import counts once a test has passed.
            self._add(run.imports)
        return reaching

    def _add(self, touched: Touched) -> None:
        self.read |= self._data_files.intersection(touched.reads)
        size = self._size()
        for path, lines in touched.lines.items():
            self._lines[path] |= lines
        for path, calls in touched.calls.items():
            self._calls[path] |= calls
        if self._size() != size:
            self.not_run = [each for each in self.not_run if not self._has_run(each)]

    def is_reached_by(self, touched: Touched | None) -> bool:
        alone = ChangeCoverage(self.statements, self._data_files)
        alone._add(touched or Touched())
        return alone.has_any

    def was_entered(self, code: Code) -> bool:
        calls, begins = self._calls[code.path], _entry_of(code)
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
