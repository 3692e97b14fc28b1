"""The results of running some tests."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Literal, NamedTuple

from greenloop.core.access import Need
from greenloop.core.findings import Finding
from greenloop.core.words import count
from greenloop.runner.ids import family
from greenloop.runner.messages import Collected, Touched, TracedCall

NO_TESTS = "No test ran. Add one, or point pytest_args or pytest_cwd at the tests"


class Strategy(StrEnum):
    """How much work a run may skip. Where that is not possible, it falls back towards `FRESH`."""

    FRESH = auto()  # A new process, as a person would start it.
    STANDBY = auto()  # A process that has loaded pytest and the libraries, but not the project.
    WARM = auto()  # A fork of one that has collected the tests, with the edited bodies swapped in.
    REDEFINED = auto()  # The same, with changed definitions run late, or modules imported again.
    APPROXIMATE = auto()  # As `WARM`, even if an old body has already run during an import.


class TestResult(NamedTuple):
    test: str
    status: Literal["passed", "failed", "skipped"]
    seconds: float  # With a recorder, this leaves out the set-up of shared fixtures.
    setup: float = 0  # What its shared fixtures cost, whichever test paid.
    touched: Touched | None = None
    parts: Mapping[str, bool] = {}  # If it failed: whether each subtest and its teardown passed.
    note: str = ""  # Why it was skipped; or what it printed, if that was asked for.
    printed: str = ""  # All of its output, if that was asked for.
    values: tuple[TracedCall, ...] = ()
    is_denied: bool = False
    fixtures: Mapping[str, float] = {}  # The seconds of its costly session fixtures, by name.
    effects: str = ""  # Their record, as JSON. It may hold secrets.
    walk: str = ""  # Likewise for its steps.


@dataclass
class TestRun:
    """The runner fills this in as results arrive. Once it is returned, nothing changes it."""

    collected: list[str] = field(default_factory=list)
    collected_files: tuple[str, ...] | None = ()  # Those that were collected anew. None is all.
    results: dict[str, TestResult] = field(default_factory=dict)
    failures: dict[str, Finding] = field(default_factory=dict)  # By test.
    errors: dict[str, Finding] = field(default_factory=dict)  # By file; "" is pytest itself.
    # These are neither red nor green. Their status is `skipped`, and they have no finding.
    denied: dict[str, tuple[Need, ...]] = field(default_factory=dict)
    not_set_up: frozenset[str] = frozenset()  # These have failed before they began.
    missing_modules: dict[str, str] = field(default_factory=dict)  # By the finding's id.
    imports: Touched = field(default_factory=Touched)
    libraries: tuple[str, ...] = ()
    leaks: frozenset[str] = frozenset()  # Modules and files that came from the user's own tree.
    found_in_cwd: frozenset[str] = frozenset()  # Modules that only `python -m pytest` finds.
    # By each file that has skipped itself as it was imported.
    skip_reasons: dict[str, str] = field(default_factory=dict)
    ended_badly: bool = False  # A selection failed the session, which a whole run may not do.
    seconds: float = 0
    strategy: Strategy = Strategy.FRESH

    @property
    def findings(self) -> list[Finding]:
        return [*self.errors.values(), *self.failures.values()]

    @property
    def session_failure(self) -> Finding | None:
        return next((each for each in self.errors.values() if each.kind == "session"), None)

    @property
    def errors_before_the_end(self) -> dict[str, Finding]:
        """All but the session's failure, which only a whole run can show, or show to be gone."""
        return {place: each for place, each in self.errors.items() if each.kind != "session"}

    @property
    def passed(self) -> list[str]:
        return [test for test, result in self.results.items() if result.status == "passed"]

    @property
    def skipped(self) -> list[str]:
        skipped = (each for each in self.results.values() if each.status == "skipped")
        return [each.test for each in skipped if not each.is_denied]

    @property
    def statuses(self) -> dict[str, str]:
        return {test: result.status for test, result in self.results.items()}

    def status(self, test: str) -> str:
        return self.results[test].status if test in self.results else "missing"

    def has_run(self, test: str) -> bool:
        return self.status(test) in ("passed", "failed")

    def restricted_to(self, tests: Collection[str]) -> "TestRun":
        results = {test: result for test, result in self.results.items() if test in tests}
        failures = {test: finding for test, finding in self.failures.items() if test in tests}
        return replace(self, results=results, failures=failures)

    def about(self, findings: Collection[Finding]) -> "TestRun":
        """With no other failures and errors than these."""
        ids = {finding.id for finding in findings}
        failures = {test: each for test, each in self.failures.items() if each.id in ids}
        errors = {place: each for place, each in self.errors.items() if each.id in ids}
        return replace(self, failures=failures, errors=errors)

    def under_ids_of(self, earlier: "TestRun") -> "TestRun":
        """Ids that hold a time or an address differ between runs. These get their earlier ones."""
        unknown = [test for test in self.results if test not in earlier.results]
        if not unknown:
            return self
        spare = defaultdict(list)
        for test in reversed(earlier.results):
            if test not in self.results:
                spare[family(test)].append(test)
        ids = {test: spare[family(test)].pop() for test in unknown if spare[family(test)]}
        results = {ids.get(t, t): r._replace(test=ids.get(t, t)) for t, r in self.results.items()}
        failures = {
            ids.get(test, test): finding.model_copy(update={"id": ids.get(test, test)})
            for test, finding in self.failures.items()
        }
        return replace(self, results=results, failures=failures)

    def add_collection(self, found: Collected) -> None:
        self.collected = list(found.tests)
        self.collected_files = found.files
        self.imports, self.libraries = found.imports, found.libraries

    def updated_by(self, later: "TestRun") -> "TestRun":
        """This run, with the newer results of some of its tests."""
        failures = {test: f for test, f in self.failures.items() if test not in later.results}
        denied = {test: needs for test, needs in self.denied.items() if test not in later.results}
        return replace(
            self,
            denied=denied | later.denied,
            not_set_up=(self.not_set_up - later.results.keys()) | later.not_set_up,
            found_in_cwd=self.found_in_cwd | later.found_in_cwd,
            results=self.results | later.results,
            failures=failures | later.failures,
            missing_modules=self.missing_modules | later.missing_modules,
            leaks=self.leaks | later.leaks,
        )

    def joined_with(self, other: "TestRun") -> "TestRun":
        """This run together with that of another subproject."""
        files = self.collected_files, other.collected_files
        return replace(
            self.updated_by(other),
            collected=self.collected + other.collected,
            collected_files=None if None in files else (*(files[0] or ()), *(files[1] or ())),
            errors=self.errors | other.errors,
            imports=self.imports + other.imports,
            libraries=tuple(dict.fromkeys((*self.libraries, *other.libraries))),
            skip_reasons=self.skip_reasons | other.skip_reasons,
            ended_badly=self.ended_badly or other.ended_badly,
            seconds=self.seconds + other.seconds,
        )

    def tally(self) -> str:
        by_status = Counter("denied" if t in self.denied else s for t, s in self.statuses.items())
        kinds = ("failed", "passed", "skipped", "denied")
        parts = [f"{by_status[kind]:,} {kind}" for kind in kinds if by_status[kind]]
        if self.errors:
            parts.append(count(len(self.errors), "error"))
        return ", ".join(parts) or "no tests"
