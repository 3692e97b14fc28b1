"""For each test, the project's functions that it entered and the files that it read."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence, Set
from typing import Any, NamedTuple, Self

from greenloop.runner.ids import file_of
from greenloop.runner.messages import Touched
from greenloop.runner.results import TestResult

_LONG_SECONDS = 30  # A whole run that takes longer would never end if each save stopped it.


class Footprint(NamedTuple):
    seconds: float = 0.01  # What the test takes when it passes.
    setup: float = 0  # What its shared fixtures take, once.
    names: tuple[str, ...] = ()  # Functions, as path::name, and files.
    fixtures: tuple[str, ...] = ()  # Those of the session that are costly.


class Footprints:
    """They may be out of date, or of another branch, since they only decide what runs first."""

    def __init__(self) -> None:
        self._tests: dict[str, Footprint] = {}  # In the order of collection.
        self._by_file: dict[str, dict[str, None]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        self._names_in: dict[str, set[str]] = defaultdict(set)
        self.at_import: set[str] = set()  # What has run, or was read, before any test.
        self.unrecorded: set[str] = set()  # These have been collected, but never observed.
        self.outdated: set[str] = set()  # These were likely after an edit, and have not run since.
        self._costs: dict[str, float] = {}  # Of those fixtures.
        self._prepaid: Collection[str] = ()
        self.seconds = 0.0  # About what the whole suite takes.
        self.tests, self.test_files = self._tests.keys(), self._by_file.keys()
        self.files = self._names_in.keys()  # All that a test or an import has touched.

    def __getitem__(self, test: str) -> Footprint:
        return self._tests.get(test) or Footprint()

    @property
    def needs_recording(self) -> bool:
        """Whether so many are missing or out of date that the next whole run should be observed."""
        return 10 * len(self.unrecorded | self.outdated) >= len(self._tests)

    @property
    def may_take_long(self) -> bool:
        """Of a whole run. While most tests are unrecorded, `seconds` says little of that."""
        return self.seconds > _LONG_SECONDS or 2 * len(self.unrecorded) > len(self._tests)

    def fixtures_to_set_up_ahead(self) -> dict[str, str]:
        """Those that a tenth of the tests use, each with one such test. They now count as free."""
        users: dict[str, list[str]] = defaultdict(list)
        for test, footprint in self._tests.items() if self._costs else ():
            for name in footprint.fixtures:
                users[name].append(test)
        common = [name for name, tests in users.items() if 10 * len(tests) >= len(self._tests)]
        self._prepaid = common
        return {name: users[name][0] for name in sorted(common, key=lambda n: -self._costs[n])}

    def setup_of(self, test: str) -> float:
        """What its shared fixtures would add to a run."""
        footprint = self[test]
        prepaid = sum(self._costs[name] for name in footprint.fixtures if name in self._prepaid)
        return max(footprint.setup - prepaid, 0)

    def tests_in(self, path: str) -> Collection[str]:
        return self._by_file.get(path, ())

    def users_of(self, name: str) -> Set[str]:
        return self._users.get(name, frozenset())

    def users_of_any_named(self, words: Set[str]) -> set[str]:
        """The tests of the functions and classes that have one of these names, in any source."""
        found: set[str] = set()
        for name, tests in self._users.items():
            path, _, qualified = name.partition("::")
            if qualified.partition(".")[0] in words and path not in self._by_file:
                found |= tests
        return found

    def users_of_file(self, path: str) -> set[str]:
        return set().union(*map(self.users_of, self._names_in.get(path, ())))

    def record(self, result: TestResult) -> None:
        earlier, touched = self[result.test], result.touched or Touched()
        names, seconds = {*touched.functions, *touched.reads}, result.seconds
        if result.status != "passed":  # It has stopped early, so it ran less than it depends on.
            names.update(earlier.names)
            seconds = min(max(seconds, earlier.seconds), 1 + earlier.seconds)
        self._costs.update(result.fixtures)
        names_and_fixtures = (tuple(map(sys.intern, each)) for each in (names, result.fixtures))
        self._put(result.test, Footprint(seconds, result.setup, *names_and_fixtures))
        self.unrecorded.discard(result.test)
        self.outdated.discard(result.test)

    def record_imports(self, imports: Touched, are_all: bool) -> None:
        if are_all:
            self.at_import.clear()
        for name in (*imports.functions, *imports.reads):
            self.at_import.add(name)
            self._names_in[file_of(name)].add(name)

    def record_collection(self, tests: Sequence[str], files: Collection[str] | None) -> list[str]:
        """These files, or else all, hold just these tests. Returns those that are gone."""
        known = self._tests if files is None else [t for f in files for t in self.tests_in(f)]
        present = set(tests)
        gone = [test for test in known if test not in present]
        for test in gone:
            self.forget(test)
        for test in tests:
            if test not in self._tests:
                self._put(test, Footprint())
                self.unrecorded.add(test)
        return gone

    def forget(self, test: str) -> None:
        self._put(test, Footprint(seconds=0))
        del self._tests[test], self._by_file[file_of(test)][test]
        if not self._by_file[file_of(test)]:
            del self._by_file[file_of(test)]
        self.unrecorded.discard(test)
        self.outdated.discard(test)

    def _put(self, test: str, footprint: Footprint) -> None:
        old, new = set(self[test].names), set(footprint.names)
        for name in old - new:
            self._users[name].discard(test)
        for name in new - old:
            if name not in self._users:
                self._names_in[file_of(name)].add(name)
            self._users[name].add(test)
        self.seconds += footprint.seconds - (self[test].seconds if test in self._tests else 0)
        self._tests[test] = footprint
        self._by_file.setdefault(file_of(test), {})[test] = None

    def serializer(self) -> Callable[[], dict[str, Any]]:
        """It has copies, so that another thread can call it while checks go on."""
        tests, costs = dict(self._tests), dict(self._costs)
        sets = {key: list(getattr(self, key)) for key in ("at_import", "unrecorded", "outdated")}

        def to_json() -> dict[str, Any]:
            numbers: dict[str, int] = {}  # Each name is written once, and referred to by number.
            rows = {}
            for test, (seconds, setup, names, fixtures) in tests.items():
                touched = [numbers.setdefault(name, len(numbers)) for name in names]
                rows[test] = round(seconds, 5), round(setup, 5), touched, fixtures
            return {"tests": rows, "names": list(numbers), "costs": costs, **sets}

        return to_json

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        new, names = cls(), [sys.intern(name) for name in data["names"]]
        for test, (seconds, setup, numbers, fixtures) in data["tests"].items():
            touched = tuple(names[number] for number in numbers)
            new._put(test, Footprint(float(seconds), float(setup), touched, tuple(fixtures)))
        new._costs.update(data["costs"])
        new.record_imports(Touched(functions=data["at_import"]), are_all=True)
        new.unrecorded.update(new.tests & set(data["unrecorded"]))
        new.outdated.update(new.tests & set(data["outdated"]))
        return new
