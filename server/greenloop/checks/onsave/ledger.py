"""What is known of each test: what it touched, how it ended, and whether that still holds."""

import hashlib
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from greenloop.checks.messages import Result, Touched
from greenloop.checks.suite import Suite, file_of
from greenloop.core.findings import Finding
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.storage import recall, store

FORMAT = 3  # a cache: another format is simply rebuilt

History = dict[str, int]  # all that one process has touched, numbered as it first did


@dataclass(slots=True)
class Known:
    status: str = "unknown"
    seconds: float = 0
    setup: float = 0
    touched: tuple[str, ...] = ()  # functions, as path::name, and files that it read
    history: History | None = None  # of the process in which it last ran
    place: int = 0  # so much of that history came before it

    def came_after(self, names: Iterable[str]) -> bool:
        """Whether any of these had run before it in its process, and so could fill a cache."""
        history = self.history
        return history is None or any(history.get(name, self.place) < self.place for name in names)


class Ledger:
    def __init__(self, environment: str = "") -> None:
        self.environment = environment
        self.entries = Entries()  # the files that all this is true of
        self.tests: dict[str, Known] = {}  # in the order of collection
        self.by_file: dict[str, list[str]] = {}
        self.touchers: dict[str, set[str]] = defaultdict(set)
        # A test that no longer runs a function may have filled a cache for one not run since.
        self.former_touchers: dict[str, set[str]] = defaultdict(set)
        self.sources: set[str] = set()  # every file that a test or an import has touched
        self.opaque: set[str] = set()  # tests that run what we cannot see
        self.passing = 0
        self.failures: dict[str, Finding] = {}
        self.problems: dict[str, Finding] = {}
        self.diagnostics: dict[str, list[Finding]] = {}
        self.at_import: set[str] = set()
        self._imported_anew: set[str] | None = None  # since everything was last owed
        self.libraries: tuple[str, ...] = ()
        self.uses_xdist = False
        self.ordered_files: set[str] = set()  # their tests depend on each other
        # What is owed. A cancelled check leaves it owed, so nothing is ever skipped for good.
        self.stale: set[str] = set()
        self.stale_files: set[str] = set()  # to be collected again
        self.stale_functions: set[str] = set()  # not yet followed through caches
        self.stale_lint: set[str] = set()
        self.collect_all = self.lint_all = True

    def note(self, result: Result, finding: Finding | None, history: History | None = None) -> None:
        test = result.test
        if test not in self.tests:
            self.by_file.setdefault(file_of(test), []).append(test)
        known = self.tests.setdefault(test, Known())
        touched = result.touched or Touched(opaque=True)
        names = {*touched.functions, *touched.reads}
        known.history, known.place = history, len(history or ())
        if history is not None:
            news = names.difference(history)
            history.update(zip(map(sys.intern, news), itertools.count(len(history))))
        if result.status == "failed":  # it stopped early, so it ran less than it depends on
            names.update(known.touched)
        elif finding is None:
            known.seconds = result.seconds
        self._link(test, names)
        self.passing += (result.status == "passed") - (known.status == "passed")
        known.status, known.setup = result.status, result.setup
        known.seconds = known.seconds or min(result.seconds, 1)
        (self.opaque.add if touched.opaque else self.opaque.discard)(test)
        self.stale.discard(test)
        self.failures.pop(test, None)
        if finding:
            self.failures[test] = finding
        if result.imports:
            self.note_imports(result.imports)

    def note_imports(self, imports: Touched) -> None:
        self.at_import.update(imports.functions, imports.reads)
        self.sources.update(map(file_of, imports.functions))
        if self._imported_anew is not None:
            self._imported_anew.update(imports.functions, imports.reads)

    def shed_imports(self) -> None:
        """Forgets what no longer runs at import. Only a run of every test shows the late ones."""
        owes = self.collect_all or self.stale or self.stale_files or self.problems
        if self._imported_anew is not None and not owes:
            self.at_import, self._imported_anew = self._imported_anew, None

    def _link(self, test: str, names: Iterable[str]) -> None:
        known = self.tests[test]
        old, new = set(known.touched), set(map(sys.intern, names))
        for name in old - new:
            self.touchers[name].discard(test)
            self.former_touchers[name].add(test)
            if not self.touchers[name]:
                del self.touchers[name]
        for name in new - old:
            if name not in self.touchers:
                self.sources.add(file_of(name))
            self.touchers[name].add(test)
        known.touched = tuple(new)

    def note_collection(self, suite: Suite, files: Iterable[str] | None) -> None:
        """These files, or all, hold just the tests that were collected, and just these problems."""
        self.note_imports(suite.imports)
        self.uses_xdist = suite.uses_xdist
        scope = None if files is None else set(files)
        self.problems = {
            place: problem
            for place, problem in self.problems.items()
            if scope is not None and place not in scope and place in self.by_file
        } | suite.problems
        if suite.problems and not suite.collected and scope is None:
            self.failures.clear()  # pytest never got to the tests; they stay owed
            return
        found: dict[str, list[str]] = {path: [] for path in scope or ()}
        for test in suite.collected:
            found.setdefault(file_of(test), []).append(test)
        for path in list(self.by_file) if scope is None else scope:
            for gone in set(self.by_file.pop(path, ())) - set(found.get(path, ())):
                self.forget(gone)
        for path, tests in found.items():
            if scope is None or path in scope:
                self.by_file[path] = tests
                self.stale.update(test for test in tests if test not in self.tests)
                self.tests.update({test: self.tests.get(test) or Known() for test in tests})
        for place in suite.problems:
            self.by_file.setdefault(place, [])
        if scope is None:
            self.collect_all, self.libraries = False, suite.libraries or self.libraries
        self.stale_files = set() if scope is None else self.stale_files - scope

    def forget(self, test: str) -> None:
        if test in self.tests:
            self._link(test, ())
            self.passing -= self.tests.pop(test).status == "passed"
        if test in self.by_file.get(file_of(test), ()):
            self.by_file[file_of(test)].remove(test)
        self.failures.pop(test, None)
        self.stale.discard(test)
        self.opaque.discard(test)

    def owe_problems(self) -> None:
        """What could not be collected is tried again; a conftest takes all the rest with it."""
        for place in self.problems:
            if place.endswith(".py") and not place.endswith("conftest.py"):
                self.stale_files.add(place)
            else:
                self.collect_all = True
        for path in self.stale_files:
            self.stale.update(self.by_file.get(path, ()))

    def owe_everything(self) -> None:
        self.stale.update(self.tests)
        self.collect_all, self._imported_anew = True, set()

    def dump(self) -> dict[str, object]:
        histories = {id(k.history): k.history for k in self.tests.values() if k.history is not None}
        numbers = {each: number for number, each in enumerate(histories)}
        all_names = dict.fromkeys(itertools.chain(self.touchers, *histories.values()))
        names = {name: number for number, name in enumerate(all_names)}
        findings = [*self.failures.values(), *self.problems.values()]
        return {
            "format": FORMAT,
            "environment": self.environment,
            "entries": dict(self.entries),
            "names": list(names),
            "histories": [[names[name] for name in each] for each in histories.values()],
            "tests": {
                test: [
                    k.status,
                    k.seconds,
                    k.setup,
                    [names[name] for name in k.touched],
                    numbers.get(id(k.history)),
                    k.place,
                ]
                for test, k in self.tests.items()
            },
            "former": {name: list(tests) for name, tests in self.former_touchers.items()},
            "failing": [*self.failures, *self.problems],
            "findings": [finding.model_dump() for finding in findings],
            "diagnostics": [f.model_dump() for each in self.diagnostics.values() for f in each],
            "libraries": self.libraries,
            "flags": [self.collect_all, self.lint_all, self.uses_xdist],
            "sets": {name: list(getattr(self, name)) for name in _SETS},
        }


_SETS = (
    "opaque",
    "at_import",
    "ordered_files",
    "stale",
    "stale_files",
    "stale_functions",
    "stale_lint",
)


def save_ledger(path: Path, dumped: dict[str, object]) -> None:
    try:
        store(path, dumped)
    except OSError:  # a cache that cannot be written costs only time
        return


def load_ledger(path: Path) -> Ledger:
    return ledger_from(recall(path))


def ledger_file(cache: Path, markers: str) -> Path:
    return cache / f"ledger-{hashlib.sha256(markers.encode()).hexdigest()[:8]}.json"


def ledger_from(data: dict[str, Any]) -> Ledger:
    try:
        if data["format"] != FORMAT:
            return Ledger()
        ledger = Ledger(data["environment"])
        ledger.entries = Entries().changed({p: Entry(*e) for p, e in data["entries"].items()})
        names = [*map(sys.intern, data["names"])]
        histories = [{names[n]: at for at, n in enumerate(each)} for each in data["histories"]]
        for test, (status, seconds, setup, touched, number, place) in data["tests"].items():
            history = None if number is None else histories[number]
            ledger.tests[test] = Known(
                status, float(seconds), float(setup), (), history, int(place)
            )
            ledger.by_file.setdefault(file_of(test), []).append(test)
            ledger.passing += status == "passed"
            ledger._link(test, (names[each] for each in touched))
        ledger.former_touchers.update({name: set(each) for name, each in data["former"].items()})
        ledger.sources.update(map(file_of, ledger.former_touchers))
        for name, raw in zip(data["failing"], data["findings"], strict=True):
            is_test = name in ledger.tests
            (ledger.failures if is_test else ledger.problems)[name] = Finding.model_validate(raw)
        for finding in map(Finding.model_validate, data["diagnostics"]):
            ledger.diagnostics.setdefault(finding.path, []).append(finding)
        ledger.libraries = tuple(data["libraries"])
        ledger.collect_all, ledger.lint_all, ledger.uses_xdist = data["flags"]
        for name in _SETS:
            setattr(ledger, name, set(data["sets"][name]))
        ledger.sources.update(map(file_of, ledger.at_import))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        return Ledger()
    return ledger
