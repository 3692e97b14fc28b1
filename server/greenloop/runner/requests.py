"""What can be asked of pytest: one class for each purpose, and the two observers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from greenloop.runner.ids import file_of


class Detail(StrEnum):
    """How much is told of each test."""

    BRIEF = auto()  # A failure comes without its local variables.
    USUAL = auto()
    OUTPUT = auto()  # What a passing test prints comes too.
    FULL = auto()  # Whole tracebacks and all output, for an editor to show.


@dataclass(frozen=True)
class Recorder:
    """Notes what each test touches. The code is compiled with probes, and nothing is traced."""

    footprints: bool = False  # Every function of the project, and every file that it reads.
    lines: Mapping[str, Sequence[int]] = field(default_factory=dict)  # By file.
    reads: Sequence[str] = ()  # Only these files.
    # With a seed for all that is random, it notes effects too, and the calls of these functions.
    seed: int = 0
    calls: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # By file and line.


FOOTPRINTS = Recorder(footprints=True)


@dataclass(frozen=True)
class Inspector:
    """Notes the values that each statement leaves. It calls `repr`, so its run is no verdict."""

    at: tuple[str, int] | None = None  # A call that has run this line is preferred.
    expression: str = ""  # With one, it notes only that, whenever the line is about to run.
    # With a step, it records the whole way through the test, and the variables from that step on.
    # An expression is then evaluated at that step alone, and opened along the route.
    step: int | None = None
    route: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class _Collecting:
    markers: str = ""
    recorder: Recorder | None = None


@dataclass(frozen=True, kw_only=True)
class WholeSuite(_Collecting):
    """As plain pytest runs it: in its order, with its coverage, and pytest-xdist if it asks."""

    detail: Detail = Detail.USUAL


@dataclass(frozen=True)
class SomeTests(_Collecting):
    tests: Sequence[str]  # Or the classes and files that hold them. "." holds all.
    first: int = 0  # So many run first, in the order given. The rest keep pytest's.
    # These are collected in full, and of other files only the named tests. None is all.
    files: Sequence[str] | None = None
    detail: Detail = Detail.USUAL
    inspector: Inspector | None = None
    done: Sequence[str] = ()  # These have run already, in a process that has since crashed.

    def alone(self) -> "SomeTests":
        """With only their own files collected. That is quicker, but misses other files' imports."""
        if "." in self.tests:
            return self
        return replace(self, files=list(dict.fromkeys(map(file_of, self.tests))))


@dataclass(frozen=True, kw_only=True)
class WarmUp(_Collecting):
    """Collects, and then waits to be forked for each later request."""

    files: Sequence[str] | None = None
    # It sets these session fixtures up ahead, each as the named test would, and Django's runner its
    # databases. With None, or if the tests can reach outside their sandbox, it sets up nothing.
    fixtures: Mapping[str, str] | None = field(default_factory=dict)
    # A search for a fix would rather be quick than exact. Its process is forked even if the forks
    # share files, and takes one request after another where it cannot be forked at all.
    is_for_trials: bool = False


@dataclass(frozen=True)
class Evaluate:
    """Runs no test, but evaluates the examples that are sent afterwards."""

    files: Sequence[str]


TestRequest = WholeSuite | SomeTests
Request = TestRequest | WarmUp | Evaluate
