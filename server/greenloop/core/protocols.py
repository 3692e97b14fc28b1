"""The parts that the loop is made of. Planner, executor and check can be a caller's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from greenloop.core.behaviour import Ranking
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Problem
from greenloop.core.execution import Brief, ExecutorOutput
from greenloop.core.feedback import AgentBrief
from greenloop.core.findings import Baseline, Finding
from greenloop.core.plan import Intent, Plan, Request, Task
from greenloop.core.state import RunState
from greenloop.core.trial import Trial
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


class AgentWorkbench(Workbench, Protocol):
    """What our own executors need besides. Not public."""

    done: Patch  # The work of the finished tasks.
    # What earlier attempts at this task have edited. An executor that goes on from there keeps
    # this up to date, so that its work outlives an interruption. `read` and `files` do not show it.
    draft: tuple[Edit, ...]

    def with_draft(self) -> "AgentWorkbench":
        """The same files, with the draft's edits in them."""

    def diff(self, edits: Sequence[Edit]) -> str: ...

    def trial(self, edits: Sequence[Edit]) -> Trial: ...

    def is_executable(self, path: str) -> bool: ...

    def hides(self, path: str) -> bool:
        """Whether a model is kept from this file: it is secret, or ignored and not named."""

    def redact(self, text: str) -> str:
        """The text as a model may see it. This comes before any cut."""

    def as_shown(self, finding: Finding) -> Finding:
        """A model may know that a failure passed through a hidden file, but not its locals."""

    def objections(self, edits: Sequence[Edit]) -> list[Finding]:
        """Why these edits would be rejected, if they would."""

    async def safe_fixes(self, wanted: Sequence[Finding], edits: Sequence[Edit]) -> list[Edit]:
        """The files after the linter's safe fixes for these findings."""

    def sources(self) -> list[str]:
        """The Python files that are neither tests nor settings."""

    async def regressions(self, edits: Sequence[Edit]) -> list[Finding]:
        """What these edits break, by a full run in a fresh process."""

    async def fixed_tests(self, tests: Sequence[str], edits: Sequence[Edit]) -> frozenset[str]:
        """Which of these tests pass in that same run."""

    async def rank(
        self, common: Sequence[Edit], fixes: Sequence[Sequence[Edit]], tests: Sequence[str]
    ) -> Ranking:
        """Which fix changes least beyond these tests, from the files with the common edits."""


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


class Locator(Protocol):
    async def locate(self, baseline: Baseline) -> Baseline:
        """The baseline, with the lines that are likeliest to be at fault."""


class Verifier(Protocol):
    snapshot: str

    async def baseline(self, request: Request) -> Baseline: ...

    def workbench(self, done: Patch, draft: Patch | None = None) -> AgentWorkbench: ...

    def stack(self, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
        """The patch with these edits on top, and the diff of the edits alone."""

    async def complete(self, done: Patch, edits: Sequence[Edit]) -> Sequence[Edit]:
        """The edits as the project's formatter has them, with the approved packages declared."""

    def ask_for_packages(self, requirements: Sequence[str]) -> Validation | None:
        """None if they are all installed."""

    def settle_for(self, patch: Patch, left: Sequence[Finding]) -> Baseline | None:
        """Aims at just the diagnostics that the patch mends, if only the others are wrong."""

    def protected(self, path: str) -> Problem | None:
        """Why no task may be widened to this path, if there is a reason."""

    async def validate(
        self, task: Task, done: Patch, patch: Patch, intends: Sequence[Intent], is_last: bool
    ) -> Validation: ...

    async def prove(
        self, patch: Patch, tasks: Sequence[Task], intends: Sequence[Intent]
    ) -> Proof: ...

    def knows_behaviour(self, patch: Patch) -> bool:
        """It does not once a model has found a call that differs, until the next proof."""


class AgentExecutor(Protocol):
    name: str

    async def execute(self, brief: AgentBrief, workbench: AgentWorkbench) -> ExecutorOutput: ...


class AgentPlanner(Protocol):
    async def plan(self, state: RunState, workbench: AgentWorkbench) -> Plan: ...


@dataclass(frozen=True)
class Rung:
    executor: AgentExecutor
    one_off: bool = False  # it gets a single attempt, and only at failing checks

    @property
    def name(self) -> str:
        return self.executor.name


@dataclass(frozen=True)
class Team:
    verifier: Verifier
    planner: AgentPlanner
    ladder: tuple[Rung, ...]
    reflector: Reflector
    listen: Callable[[], str]  # It records, and returns, what the user has added meanwhile.
    reviewer: Reviewer | None = None
    locator: Locator | None = None
    warnings: tuple[str, ...] = ()  # mistakes that recur in this workspace
