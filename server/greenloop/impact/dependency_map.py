"""The recorded map: which functions and files each test touched, and how long it took."""

import functools
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Self

from greenloop.runner.ids import file_of
from greenloop.runner.messages import Touched
from greenloop.runner.results import TestResult

History = dict[str, int]  # All that one process has touched, numbered in the order of first use.
UNSEEN = "<unseen>"  # An import has run what cannot be seen, such as another Python.


@dataclass(frozen=True, slots=True)
class TestRecord:
    seconds: float = 0  # What it takes when it passes.
    setup: float = 0
    touched: tuple[str, ...] = ()  # Functions, as path::name, and files that it read.
    history: History | None = None  # That of the process in which it last ran.
    position: int = 0  # So much of that history came before it.
    masks: tuple[int, ...] = ()  # For each of `touched`, the lines that ran. 0 stands for all.

    def came_after(self, names: Iterable[str]) -> bool:
        """Whether any of these had run before it in its process, and so could fill a cache."""
        if self.history is None:
            return True
        return any(self.history.get(name, self.position) < self.position for name in names)


class DependencyMap:
    """Only its own methods change it."""

    def __init__(self) -> None:
        self._tests: dict[str, TestRecord] = {}  # In the order of collection.
        self._by_file: dict[str, list[str]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        # A test that no longer runs a function may have filled a cache for one not run since.
        self._former_users: dict[str, set[str]] = defaultdict(set)
        self._sources: set[str] = set()
        self._opaque: set[str] = set()
        self._at_import: set[str] = set()
        self._imported_lately: set[str] | None = None
        self._ordered_files: set[str] = set()
        self._plain_only: set[str] = set()
        self._deselected: set[str] = set()
        self._taught: dict[str, set[str]] = defaultdict(set)
        self.has_lines = False  # Only Python 3.12 and later can record lines cheaply enough.

        # These are live views, whose types allow no change.
        self.tests = self._tests.keys()
        self.test_files = self._by_file.keys()
        self.names = self._users.keys()  # Every function and file that a test touches.
        self.sources: Set[str] = self._sources  # Every file that a test or an import has touched.
        self.opaque: Set[str] = self._opaque  # These run what we cannot see, so may need anything.
        self.at_import: Set[str] = self._at_import
        self.ordered_files: Set[str] = self._ordered_files  # Their tests depend on each other.
        self.plain_only: Set[str] = self._plain_only  # No selection can be trusted to run these.
        self.deselected: Set[str] = self._deselected  # Test functions that never run.

    def __getitem__(self, test: str) -> TestRecord:
        return self._tests.get(test) or TestRecord()

    def tests_in(self, files: Iterable[str]) -> list[str]:
        return [test for path in files for test in self._by_file.get(path, ())]

    def users_of(self, name: str) -> Set[str]:
        return self._users.get(name, frozenset())

    def users_of_lines(self, function: str, lines: int) -> list[str]:
        masks = ((test, self._mask(test, function)) for test in self.users_of(function))
        return [test for test, mask in masks if not mask or mask & lines]

    def _mask(self, test: str, function: str) -> int:
        record = self[test]
        return record.masks[record.touched.index(function)] if record.masks else 0

    def move_lines(self, function: str, moved: Callable[[int], int] | None) -> None:
        """The function was edited. With None, it is no longer known which lines its tests ran."""
        moved = functools.cache(moved or (lambda _: 0))
        for test in self.users_of(function) if self.has_lines else ():
            if mask := self._mask(test, function):
                record = self[test]
                at = record.touched.index(function)
                masks = (*record.masks[:at], moved(mask), *record.masks[at + 1 :])
                self._tests[test] = replace(record, masks=masks)

    def is_used(self, name: str) -> bool:
        return name in self._users or name in self._at_import

    def taught_users_of(self, path: str) -> Set[str]:
        """The tests that a plain run has shown to depend on a file, in a way that we cannot see."""
        return self._taught.get(path, set()) & self.tests

    def former_users_of(self, name: str) -> Set[str]:
        return self._former_users.get(name, frozenset())

    def record(self, result: TestResult, history: History | None) -> None:
        test, earlier = result.test, self[result.test]
        if test not in self._tests:
            self._by_file.setdefault(file_of(test), []).append(test)
        touched = result.touched or Touched(opaque=True)
        names = set(map(sys.intern, (*touched.functions, *touched.reads)))
        position = len(history or ())
        if history is not None:
            history.update(zip(names.difference(history), itertools.count(position)))
        seconds = result.seconds
        if result.status != "passed":  # It stopped early, so it ran less than it depends on.
            names.update(earlier.touched)
            seconds = earlier.seconds or min(seconds, 1)
        masks: tuple[int, ...] = ()
        if touched.masks and result.status == "passed":
            self.has_lines, masks = True, tuple(touched.masks.get(name, 0) for name in names)
        self._put(test, TestRecord(seconds, result.setup, tuple(names), history, position, masks))
        if touched.opaque:
            self._opaque.add(test)
        else:
            self._opaque.discard(test)
        # The test that is blamed may pass alone, and any of these may have left the fixture spoilt.
        self._opaque.update(each for each in result.suspects if each in self._tests)
        if result.imports:
            self.record_imports(result.imports)
        for other in result.others.keys() & self.tests:
            more = (*self[other].touched, *result.others[other].functions)
            self._put(other, replace(self[other], touched=tuple(dict.fromkeys(more)), masks=()))

    def _put(self, test: str, record: TestRecord) -> None:
        old, new = set(self[test].touched), set(record.touched)
        for name in old - new:
            self._users[name].discard(test)
            self._former_users[name].add(test)
            if not self._users[name]:
                del self._users[name]
        for name in new - old:
            if name not in self._users:
                self._sources.add(file_of(name))
            self._users[name].add(test)
        self._tests[test] = record

    def record_imports(self, imports: Touched) -> None:
        names = (*imports.functions, *imports.reads, *([UNSEEN] if imports.opaque else ()))
        self._at_import.update(names)
        self._sources.update(map(file_of, imports.functions))
        if self._imported_lately is not None:
            self._imported_lately.update(names)

    def record_file(self, path: str, tests: Sequence[str]) -> None:
        """This file holds these tests. Those that it has lost must be forgotten first."""
        self._by_file[path] = list(tests)
        for test in tests:
            if test not in self._tests:
                self._tests[test] = TestRecord()

    def record_deselected(self, families: Iterable[str]) -> None:
        self._deselected.clear()
        self._deselected.update(families)

    def forget_test(self, test: str) -> None:
        self._put(test, TestRecord())
        del self._tests[test]
        self._opaque.discard(test)
        self._plain_only.discard(test)
        if test in self._by_file.get(file_of(test), ()):
            self._by_file[file_of(test)].remove(test)

    def forget_file(self, path: str) -> None:
        self._by_file.pop(path, None)

    def forget_former_users(self) -> None:
        self._former_users.clear()

    def keep_in_order(self, files: Iterable[str]) -> None:
        self._ordered_files.update(files)

    def distrust_selections_of(self, tests: Iterable[str]) -> None:
        self._plain_only.update(tests)

    def teach(self, tests: Collection[str], paths: Iterable[str]) -> None:
        for path in paths:
            self._taught[path].update(tests)

    def begin_full_run(self) -> None:
        self._imported_lately = set()
        self._deselected.clear()  # The options may have changed.

    def end_full_run(self) -> None:
        """Forgets what no longer runs at import. Only a run of every test shows late imports."""
        if self._imported_lately is not None:
            self._at_import.intersection_update(self._imported_lately)
        self._imported_lately = None

    def to_json(self) -> dict[str, Any]:
        """Names and histories are each written once, and referred to by number."""
        records = self._tests.values()
        histories = {id(each.history): each.history for each in records if each.history is not None}
        history_number = {key: number for number, key in enumerate(histories)}
        names = dict.fromkeys(itertools.chain(self._users, *histories.values()))
        number = {name: index for index, name in enumerate(names)}
        tests = {}
        for test, record in self._tests.items():
            touched = [number[name] for name in record.touched]
            history = history_number.get(id(record.history))
            tests[test] = (
                record.seconds,
                record.setup,
                touched,
                history,
                record.position,
                record.masks,
            )
        return {
            "names": list(names),
            "histories": [[number[name] for name in each] for each in histories.values()],
            "tests": tests,
            "former_users": {name: list(users) for name, users in self._former_users.items()},
            "opaque": list(self._opaque),
            "at_import": list(self._at_import),
            "ordered_files": list(self._ordered_files),
            "plain_only": list(self._plain_only),
            "deselected": list(self._deselected),
            "taught": {path: list(tests) for path, tests in self._taught.items()},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        new = cls()
        names = [sys.intern(name) for name in data["names"]]
        histories = [{names[n]: at for at, n in enumerate(each)} for each in data["histories"]]
        for test, (seconds, setup, numbers, history, position, masks) in data["tests"].items():
            touched = tuple(names[number] for number in numbers)
            history = None if history is None else histories[history]
            times = float(seconds), float(setup)
            new._put(test, TestRecord(*times, touched, history, position, tuple(masks)))
            new.has_lines |= bool(masks)
            new._by_file.setdefault(file_of(test), []).append(test)
        new._former_users.update({name: set(each) for name, each in data["former_users"].items()})
        new._opaque.update(data["opaque"])
        new._at_import.update(data["at_import"])
        new._ordered_files.update(data["ordered_files"])
        new._plain_only.update(data["plain_only"])
        new._deselected.update(data.get("deselected", ()))
        new._taught.update({path: set(tests) for path, tests in data["taught"].items()})
        new._sources.update(map(file_of, (*new._former_users, *new._at_import)))
        return new
