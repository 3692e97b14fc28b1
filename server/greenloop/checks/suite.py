"""The results of running some tests, and how a test's failure becomes a finding."""

from collections import Counter
from dataclasses import dataclass, field

from greenloop.checks.launch import Launch
from greenloop.checks.messages import Failure, Result, Touched
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding, Kind
from greenloop.core.words import count

NO_TESTS = "No test ran. Add one, or point pytest_args or pytest_cwd at the tests"


def file_of(test: str) -> str:
    return test.partition("::")[0]


def family(test: str) -> str:
    """A test's id without its parameters."""
    path, separator, rest = test.partition("::")
    return path + separator + rest.partition("[")[0]


def covers(name: str, test: str) -> bool:
    """Whether a folder, a file, a class or a function is, or holds, this test."""
    return test == name or name == "." or test.startswith((f"{name}::", f"{name}[", f"{name}/"))


@dataclass
class Suite:
    collected: list[str] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, Finding] = field(default_factory=dict)  # by test
    problems: dict[str, Finding] = field(default_factory=dict)  # by file; "" is pytest itself
    missing: dict[str, str] = field(default_factory=dict)  # the module behind a failure
    imports: Touched = field(default_factory=Touched)
    libraries: tuple[str, ...] = ()
    leaks: list[str] = field(default_factory=list)  # modules that came from outside the sandbox
    uses_xdist: bool = False  # the project's options ask for it
    spread: bool = False  # pytest-xdist ran it
    seconds: float = 0

    @property
    def findings(self) -> list[Finding]:
        return [*self.problems.values(), *self.failures.values()]

    @property
    def passed(self) -> list[str]:
        return [test for test, result in self.results.items() if result.status == "passed"]

    def status(self, test: str) -> str:
        return self.results[test].status if test in self.results else "missing"

    def absorb(self, later: "Suite") -> None:
        for test in later.results:
            self.failures.pop(test, None)
        self.results |= later.results
        self.failures |= later.failures
        self.missing |= later.missing
        self.leaks = sorted({*self.leaks, *later.leaks})

    def join(self, other: "Suite") -> None:
        """Takes in the run of another subproject."""
        self.absorb(other)
        self.collected += other.collected
        self.problems |= other.problems
        self.imports = Touched(
            functions=(*self.imports.functions, *other.imports.functions),
            reads=(*self.imports.reads, *other.imports.reads),
        )
        self.libraries = tuple(dict.fromkeys((*self.libraries, *other.libraries)))
        self.uses_xdist |= other.uses_xdist
        self.spread |= other.spread
        self.seconds += other.seconds

    def tally(self) -> str:
        by_status = Counter(result.status for result in self.results.values())
        parts = [f"{by_status[s]:,} {s}" for s in ("failed", "passed", "skipped") if by_status[s]]
        parts += [count(len(self.problems), "error")] if self.problems else []
        return ", ".join(parts) or "no tests"


def unstartable(error: GreenloopError) -> Suite:
    """pytest started on the unpatched files, so if it will not now, that is the patch's doing."""
    return Suite(problems={"": Finding(source=TESTS, id=TESTS, kind="crash", message=str(error))})


def to_finding(test: str, failure: Failure, kind: Kind, launch: Launch) -> Finding:
    """Placed on the deepest line of the test's own file; the frames lead on from there."""
    path = file_of(test)
    own = [frame for frame in failure.frames if frame.path == path]
    line = own[-1].line if own else failure.line
    if kind == "collection" and failure.exception in (
        "SyntaxError",
        "IndentationError",
        "TabError",
    ):
        kind = "syntax"
    return Finding(
        source=TESTS,
        id=test or TESTS,
        kind=kind,
        code=failure.exception,
        path=path,
        line=line,
        message=launch.presentable(failure.message),
        frames=tuple(
            frame.model_copy(update={"values": launch.presentable(frame.values)})
            for frame in failure.frames
        ),
        output=launch.presentable(failure.output),
    )
