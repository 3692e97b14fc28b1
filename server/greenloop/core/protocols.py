"""The parts that the loop is made of. Planner, executor and check can be a caller's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from greenloop.core.edits import Edit, Patch
from greenloop.core.execution import Brief, ExecutorOutput
from greenloop.core.findings import Baseline, Finding
from greenloop.core.plan import Plan, Request, Task
from greenloop.core.state import RunState
from greenloop.core.verdict import Proof, Reflection, Review, Validation


class Workbench(Protocol):
    """The workspace as it stands after the finished tasks. Secret files are not part of it."""

    def files(self) -> list[str]:
        """Every file that may be read, relative to the workspace."""

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if there is no such file."""

    def resolve(self, path: str) -> str:
        """The path by which an edit must name this file. Raises if it may not be edited."""

    async def run_tests(self, tests: Sequence[str], edits: Sequence[Edit] = ()) -> list[Finding]:
        """Runs these tests with the edits in place, and returns the failures."""


@dataclass(frozen=True)
class Glance:
    passed: frozenset[str]
    cut_off: bool = False  # a test was stopped for its time or its memory


class Bench(Workbench, Protocol):
    """What our own executors need besides. Not public."""

    def redact(self, text: str) -> str: ...

    def objections(self, edits: Sequence[Edit]) -> list[Finding]:
        """Why these edits would be rejected, if they would."""

    async def directory(self) -> Path:
        """A real folder with these files, for a program to edit."""

    async def harvest(self) -> list[Edit]:
        """What has changed in `directory` since it was handed out."""

    async def safe_fixes(self, wanted: Sequence[Finding], edits: Sequence[Edit]) -> list[Edit]:
        """The files after the linter's safe fixes for these findings."""

    async def glance(
        self, tests: Sequence[str], edits: Sequence[Edit], hasty: bool = False
    ) -> Glance:
        """A quick look at which of these tests pass; it stops at the first that does not.

        A hasty one gives a test little time, and may leave what ran at import as it was.
        """

    def witnesses(self, path: str, line: int) -> list[str]:
        """Passing tests that are likely to notice a change to this line, the quickest first."""

    def sources(self) -> list[str]:
        """The Python files that are neither tests nor settings."""

    def reverts(self) -> list[Edit]:
        """The files without the part of the user's edit that broke the tests, if that is known."""

    async def regressions(self, edits: Sequence[Edit]) -> list[Finding]:
        """What these edits break, by a full run in a fresh process."""

    async def cured(self, tests: Sequence[str], edits: Sequence[Edit]) -> frozenset[str]:
        """Which of these tests pass in that same run."""


class Planner(Protocol):
    async def plan(self, state: RunState, workbench: Workbench) -> Plan:
        """The tasks still to do. For a replan, `state.reflection` says what went wrong."""


class Executor(Protocol):
    name: str

    async def execute(self, brief: Brief, workbench: Workbench) -> ExecutorOutput: ...


class Check(Protocol):
    name: str

    async def run(self, root: Path) -> Sequence[Finding]:
        """What is wrong in the copy of the workspace at `root`."""


class Reviewer(Protocol):
    async def review(self, state: RunState, task: Task | None, diff: str) -> Review: ...


class Reflector(Protocol):
    async def reflect(self, state: RunState, setback: str) -> Reflection: ...


class Verifier(Protocol):
    snapshot: str

    async def baseline(self, request: Request) -> Baseline: ...

    def workbench(self, done: Patch) -> Bench: ...

    def stack(self, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
        """The patch with these edits on top, and the diff of the edits alone."""

    async def tidy(self, done: Patch, edits: Sequence[Edit]) -> Sequence[Edit]:
        """The edits, with the lines that they change as the project's formatter would have them."""

    def protected(self, path: str) -> str | None:
        """Why no task may be widened to this path, if there is a reason."""

    async def validate(self, task: Task, done: Patch, patch: Patch) -> Validation: ...

    async def prove(self, patch: Patch, tasks: Sequence[Task]) -> Proof: ...


class BenchExecutor(Protocol):
    name: str

    async def execute(self, brief: Brief, workbench: Bench) -> ExecutorOutput: ...


class BenchPlanner(Protocol):
    async def plan(self, state: RunState, workbench: Bench) -> Plan: ...


@dataclass(frozen=True)
class Rung:
    executor: BenchExecutor
    one_off: bool = False  # it gets a single attempt, and only at failing checks

    @property
    def name(self) -> str:
        return self.executor.name


@dataclass(frozen=True)
class Team:
    verifier: Verifier
    planner: BenchPlanner
    ladder: tuple[Rung, ...]
    reflector: Reflector
    reviewer: Reviewer | None = None
    warnings: tuple[str, ...] = ()  # mistakes that recur in this workspace
