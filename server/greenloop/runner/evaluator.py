"""Has a test process evaluate examples: small programs, run among the fixtures of a test."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value
from greenloop.runner.connection import Stream, connect
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Answer, Done, Exit, Uncollectable
from greenloop.runner.requests import Evaluate
from greenloop.runner.swaps import Swap

RESULT = "<result>"  # In a place, it stands for the call. The probe spells it alike.
LINES_PER_FILE = 1_000_000  # A step of a path is a file's number in the focus, and a line, in one.
_SECONDS_FOR_A_TEST = 0.8


class Observation(Value):
    """What one example did."""

    status: Literal["returned", "raised", "invalid", "slow", "connects", "spawns"]
    facts: dict[str, str] = {}  # By place, such as `<result>.total` or `its output`.
    path: tuple[int, ...] = ()  # The first lines that it ran in the focus, in order.
    later: tuple[int, ...] = ()  # The rest of them.
    instructions: frozenset[int] = frozenset()  # Those that it ran on the batch's branching lines.
    locals: dict[str, int] = {}  # A checksum of what each variable in the focus held, at returns.
    seconds: float = 0
    is_deliberate: bool = False  # The exception comes from a `raise` in the workspace.
    raised_in: str = ""
    # These are given only if an explanation was asked for.
    literals: dict[str, str] = {}  # The values of its names, as source.
    classes: dict[str, tuple[str, ...]] = {}  # For its names: the project's classes of each.
    calls: tuple[tuple[str, str, str], ...] = ()  # The stack above the focus: path, module, call.

    @property
    def has_ended(self) -> bool:
        return self.status in ("returned", "raised")


@dataclass(frozen=True)
class Batch:
    """Examples that share one fork. Each has a seed for `random`."""

    test: str
    examples: Sequence[tuple[str, int]]
    seconds: float = 0.25  # No example is begun after this.
    seconds_each: float = 0.25
    explains: bool = False
    is_anew: bool = False  # The test's fixtures are set up again, even if they are up.
    focus: Mapping[str, Sequence[tuple[int, int]]] = field(default_factory=dict)
    branching: Sequence[int] = ()  # Steps that have several ways through them, as `a or b` has.


@dataclass(frozen=True)
class Evaluator:
    stream: Stream
    swaps: Sequence[Swap] = ()  # Each fork gives its functions these bodies first.
    uncollectable: list[str] = field(default_factory=list)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # Copies share the one process.

    async def evaluate(self, batch: Batch) -> list[Observation]:
        """It is shorter than the batch if time ran out, or an example has ended the fork."""
        return [Observation.model_validate_json(line) for line in await self._ask(vars(batch))]

    async def run_tests(self, tests: Sequence[str], seconds: float) -> dict[str, str]:
        """Each is `passed`, `failed` or `unclear`. It stops at a failure, or when time is up."""
        statuses = await self._ask({"tests": tests, "seconds": seconds})
        return dict(zip(tests, statuses, strict=False))

    async def fails(self, test: str) -> bool:
        return await self.run_tests([test], _SECONDS_FOR_A_TEST) == {test: "failed"}

    async def _ask(self, request: dict[str, object]) -> tuple[str, ...]:
        async with self.turn:
            self.stream.connection.send({**request, "swaps": self.swaps})
            return await self.next_answer()

    async def next_answer(self) -> tuple[str, ...]:
        while True:
            match await self.stream.messages.get():
                case Answer(lines=lines):
                    return lines
                case Uncollectable(test=place):
                    self.uncollectable.append(place)
                case Done() | Exit():
                    raise GreenloopError("the tests ended early")


@contextlib.asynccontextmanager
async def evaluator(launch: Launch, files: Sequence[str]) -> AsyncIterator[Evaluator]:
    """It has collected these files."""
    if launch.framework.name == "pytest":  # Rewriting assertions is most of a collection.
        launch = replace(launch, command=(*launch.command, "--assert=plain"))
    async with (
        connect(launch) as connection,
        connection.ask(Evaluate(files), forked=False) as stream,
    ):
        # Waiting for pytest to stop could take the comparison seconds past its limit.
        connection.needs_no_teardown = launch.is_isolated
        started = Evaluator(stream)
        await started.next_answer()
        yield started
