"""Has a pytest process evaluate examples: small programs, run among the fixtures of a test."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value
from greenloop.runner.connection import Stream, connect
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Answer, Done, Exit, Job, Uncollectable

RESULT = "<result>"  # In a place, it stands for the call. The probe spells it alike.
LINES_PER_FILE = 1_000_000  # A step of a path is a file's number in the focus, and a line, in one.


class Observation(Value):
    """What one example did."""

    status: Literal["returned", "raised", "invalid", "slow", "connects", "spawns"]
    facts: dict[str, str] = {}  # By place, such as `<result>.total` or `its output`.
    path: tuple[int, ...] = ()  # The first lines that it ran in the focus, in order.
    later: tuple[int, ...] = ()  # The rest of them.
    seconds: float = 0
    is_deliberate: bool = False  # The exception comes from a `raise` in the workspace.
    raised_in: str = ""
    # These are given only if an explanation was asked for.
    literals: dict[str, str] = {}  # The values of its names, as source.
    calls: tuple[tuple[str, str, str], ...] = ()  # The stack above the focus: path, module, call.
    values: tuple[str, ...] = ()  # Numbers and words that the focus has worked with.

    @property
    def has_ended(self) -> bool:
        return self.status in ("returned", "raised")


@dataclass(frozen=True)
class Batch:
    """Examples that share one fork. Each has a seed for `random`."""

    test: str
    examples: Sequence[tuple[str, int]] | None  # With None, the test itself is run.
    seconds: float = 0.25  # No example is begun after this.
    seconds_each: float = 0.25
    explains: bool = False
    is_anew: bool = False  # The test's fixtures are set up again, even if they are up.
    focus: Mapping[str, Sequence[tuple[int, int]]] = field(default_factory=dict)


class Evaluator:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.uncollectable: list[str] = []

    async def evaluate(self, batch: Batch) -> list[Observation]:
        """It is shorter than the batch if time ran out, or an example has ended the fork."""
        self._stream.connection.send(vars(batch))
        return [Observation.model_validate_json(line) for line in await self.next_answer()]

    async def fails(self, test: str) -> bool:
        self._stream.connection.send(vars(Batch(test, None, is_anew=True)))
        return await self.next_answer() == ("failed",)

    async def next_answer(self) -> tuple[str, ...]:
        while True:
            match await self._stream.messages.get():
                case Answer(lines=lines):
                    return lines
                case Uncollectable(test=place):
                    self.uncollectable.append(place)
                case Done() | Exit():
                    raise GreenloopError("pytest ended early")


@contextlib.asynccontextmanager
async def evaluator(launch: Launch, files: Sequence[str]) -> AsyncIterator[Evaluator]:
    """It has collected these files."""
    job = Job(files=tuple(files), evaluates=True)
    async with connect(launch) as connection, connection.job(job, forked=False) as stream:
        started = Evaluator(stream)
        await started.next_answer()
        yield started
