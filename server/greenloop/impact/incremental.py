"""Each test's latest result, and which results the edits since then have put out of date."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

from greenloop.core.findings import Finding
from greenloop.impact.caches import CacheGraph
from greenloop.impact.dependency_map import DependencyMap, History
from greenloop.impact.impact import Impact
from greenloop.impact.index import Outlines
from greenloop.impact.selection import Selector, assess_variables
from greenloop.impact.settling import Settling
from greenloop.runner.ids import family, file_of
from greenloop.runner.inputs import top_level_of
from greenloop.runner.launch import Launch
from greenloop.runner.results import TestResult, TestRun
from greenloop.runner.store import ResultStore, Stored, checks_with
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.snapshot import Snapshot


class IncrementalResults:
    """A result stays stale until its test has run again, so a cancelled check skips nothing."""

    def __init__(self, cache: Path) -> None:
        self.environment = ""
        self.entries = Entries()  # Every result that is not stale holds for these files.
        self.map = DependencyMap()
        self.caches = CacheGraph(cache / "facts.json")
        self.outlines = Outlines()
        self.run = TestRun()
        self.stale_tests: set[str] = set()
        self.stale_files: set[str] = set()  # These must be collected again.
        self.stale_functions: set[str] = set()  # These have yet to be followed through caches.
        self.must_collect_all = True
        self.variables: dict[str, str] = {}  # The digests of the environment's values.
        self.modules: set[str] = set()  # Those that the last collection loaded, but for tests.
        self.settling = Settling()

    @property
    def selector(self) -> Selector:
        return Selector(self.map, self.outlines, self.run.libraries)

    @property
    def has_stale_tests(self) -> bool:
        return bool(self.must_collect_all or self.stale_tests or self.stale_files)

    def move_to(self, snapshot: Snapshot, impact: Impact) -> None:
        self.stale_tests |= impact.tests
        self.stale_files |= impact.files
        self.stale_functions |= impact.functions
        self.must_collect_all |= impact.collection
        for function, edit in impact.line_edits.items():
            self.map.move_lines(function, edit.moved if edit else None)
        if impact.everything:
            self.invalidate_all()
        self.entries = snapshot.entries

    def use_variables(self, variables: dict[str, str]) -> None:
        changed = {name for name, _ in variables.items() ^ self.variables.items()}
        impact, self.variables = assess_variables(self.map, changed), variables
        self.stale_tests |= impact.tests
        if impact.everything:
            self.invalidate_all()

    def use_environment(self, environment: str) -> None:
        self.environment = environment
        self.invalidate_all()

    def invalidate_all(self) -> None:
        self.stale_tests.update(self.map.tests)
        self.must_collect_all = True
        self.map.begin_full_run()

    def invalidate(self, tests: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        self.stale_tests.update(tests)
        self.stale_files.update(files)

    def invalidate_errors(self) -> None:
        """What could not be collected is tried again."""
        self.must_collect_all |= bool(self.run.errors)
        self.stale_tests.update(self.map.tests_in(self.stale_files))

    def follow_caches(self, just_ran: Collection[str]) -> None:
        """Marks the tests that a cache can have served with what a changed function returned."""
        if self.stale_functions and len(just_ran) < len(self.map.tests):
            served = self.caches.dependants(self.map, self.stale_functions)
            self.stale_tests.update(served.difference(just_ran))
        self.stale_functions.clear()

    def end_check(self, just_ran: Collection[str]) -> None:
        if not self.has_stale_tests and not self.run.errors:
            self.map.end_full_run()
        if len(just_ran) >= len(self.map.tests) and all(t in just_ran for t in self.map.tests):
            self.map.forget_former_users()

    def record(self, result: TestResult, failure: Finding | None, history: History | None) -> None:
        test = result.test
        self.map.record(result, history)
        self.note_ending(result, failure)
        self.stale_tests.discard(test)

    def note_ending(self, result: TestResult, failure: Finding | None) -> None:
        """What it touches is not known any better for this."""
        test, note = result.test, result.note if result.is_denied else ""
        seconds = self.map[test].seconds
        self.run.results[test] = TestResult(
            test, result.status, seconds, parts=result.parts, note=note, is_denied=result.is_denied
        )
        self.run.failures.pop(test, None)
        if not result.is_denied:
            self.run.denied.pop(test, None)
        if failure and not result.is_denied:
            self.run.failures[test] = failure

    def retry_denied(self) -> None:
        """The rights may not be the same as when these were denied something."""
        self.stale_tests.update(self.run.denied.keys() & self.map.tests)
        self.must_collect_all |= not self.run.denied.keys() <= self.map.tests
        self.run.denied = {}

    def note_causes(self, run: TestRun) -> None:
        self.run.denied |= run.denied
        self.run.missing_modules |= run.missing_modules
        for finding in run.findings:
            if finding.id not in run.missing_modules:
                self.run.missing_modules.pop(finding.id, None)

    def record_errors(self, run: TestRun) -> None:
        self.run.errors |= {place: f for place, f in run.errors.items() if f.kind != "session"}

    def record_collection(self, run: TestRun) -> None:
        """The suite holds just the tests that were collected, and just these errors."""
        self.map.record_imports(run.imports)
        self.run.uses_xdist, self.run.errors = run.uses_xdist, {}
        self.record_errors(run)
        of_tests = {test: needs for test, needs in self.run.denied.items() if "::" in test}
        self.run.denied = of_tests | run.denied
        spared = set(run.spared)
        tests_there = [*(test for test in self.map.tests if family(test) in spared), *run.collected]
        self.map.record_deselected([*run.deselected, *(spared & self.map.deselected)])
        if (self.run.errors or run.denied) and not tests_there:
            self.run.failures.clear()  # pytest never got to the tests, so they stay stale.
            self.invalidate_all()
            return
        found: dict[str, list[str]] = {place: [] for place in self.run.errors}
        for test in tests_there:
            found.setdefault(file_of(test), []).append(test)
        for path in list(self.map.test_files):
            self.map.forget_file(path)
        for test in self.map.tests - set(tests_there):
            self.forget(test)
        for path, tests in found.items():
            self.stale_tests.update(test for test in tests if test not in self.map.tests)
            self.map.record_file(path, tests)
        self.must_collect_all, self.stale_files = False, set()
        self.run.libraries = run.libraries or self.run.libraries

    def families_apart_from(self, due: Collection[str]) -> tuple[str, ...]:
        """The test functions whose parameters cannot have changed, and none of which is due."""
        if self.stale_files:  # A fixture's parameters may have, for tests in any file.
            return ()
        known = {*map(family, self.map.tests), *self.map.deselected}
        return tuple(known.difference(map(family, due)))

    def record_modules(self, run: TestRun, just_ran: Collection[str]) -> None:
        """An import that a test file has gained or lost can change what any test finds."""
        ran = run.collection_imports.functions
        loaded = {name for name in ran if name == top_level_of(file_of(name))}
        modules = {name for name in loaded if file_of(name) not in self.map.test_files}
        if modules != self.modules:
            self.stale_tests.update(test for test in self.map.tests if test not in just_ran)
        self.modules = modules

    def forget(self, test: str) -> None:
        self.map.forget_test(test)
        self.run.results.pop(test, None)
        self.run.denied.pop(test, None)
        self.run.failures.pop(test, None)
        self.stale_tests.discard(test)

    async def affected_by(self, base: Snapshot, patched: Snapshot) -> list[str] | None:
        """The tests and test files that a patch can affect; None if that may be any of them."""
        paths = patched.entries.differences(base.entries)
        impact = await asyncio.to_thread(self.selector.assess, base, patched, paths)
        if impact.everything or impact.collection:
            return None
        await asyncio.to_thread(self.caches.learn, base, self.map.sources)
        tests = impact.tests | self.caches.dependants(self.map, impact.functions)
        tests.update(self.run.failures)
        if not tests.isdisjoint(self.map.plain_only) or self.settling.has_threshold:
            return None
        files = impact.files | (set(map(file_of, tests)) & self.map.ordered_files)
        others = [test for test in self.map.tests if test in tests and file_of(test) not in files]
        return [*sorted(files), *others]

    def to_stored(self) -> Stored:
        """A copy, which may be written from another thread while checks go on."""
        results = {t: self.run.results[t] for t in self.map.tests if t in self.run.results}
        run = replace(
            self.run,
            results=results,
            failures=dict(self.run.failures),
            errors=dict(self.run.errors),
            denied=dict(self.run.denied),
            missing_modules=dict(self.run.missing_modules),
            seconds=sum(result.seconds for result in results.values()),
        )
        details = {
            "entries": dict(self.entries),
            "map": self.map.to_json(),
            "stale": [list(self.stale_tests), list(self.stale_files), list(self.stale_functions)],
            "must_collect_all": self.must_collect_all,
            "variables": self.variables,
            "modules": list(self.modules),
            "settling": self.settling.model_dump(mode="json"),
        }
        return Stored(self.entries.digest, self.environment, run, details)

    @classmethod
    def from_stored(cls, cache: Path, stored: Stored | None) -> Self:
        """With nothing stored, or something damaged, every test is stale."""
        new = cls(cache)
        if stored is None:
            return new
        details = stored.details
        try:
            new.entries = Entries().changed({p: Entry(*e) for p, e in details["entries"].items()})
            new.map = DependencyMap.from_json(details["map"])
            new.stale_tests, new.stale_files, new.stale_functions = map(set, details["stale"])
            new.must_collect_all = details["must_collect_all"]
            new.variables, new.modules = dict(details["variables"]), set(details["modules"])
            new.settling = Settling.model_validate(details["settling"])
        except (LookupError, TypeError, ValueError, AttributeError):
            return cls(cache)
        new.environment, new.run = stored.environment, stored.run
        new.retry_denied()
        return new


def load_complete(cache: Path, snapshot: Snapshot, launch: Launch) -> IncrementalResults | None:
    """What checks have stored for these very files, if every test's result is up to date."""
    stored = ResultStore(cache).get(checks_with(""), snapshot.digest, launch.fingerprint)
    known = IncrementalResults.from_stored(cache, stored)
    known.use_variables(launch.variables)
    if known.has_stale_tests or known.stale_functions or known.run.errors:
        return None
    if known.settling.session_failure:
        return None
    known.run.collected = list(known.map.tests)
    return known
