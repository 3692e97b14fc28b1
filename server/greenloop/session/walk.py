"""A recorded test, and the ways to move through it. A place in it is the number of a step."""

import bisect
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple

from greenloop.core.errors import GreenloopError
from greenloop.runner.requests import Inspector
from greenloop.runner.results import TestResult
from greenloop.source.statements import statement_at
from greenloop.workspace.snapshot import Snapshot

Rerun = Callable[[Inspector], Awaitable[TestResult]]
Variables = dict[str, tuple[str, bool]]  # By name: its text, and whether it can be opened.
_STEPS_BEHIND = 100  # A run that fetches a step's variables fetches so many earlier ones too.


class Call(NamedTuple):
    path: str
    function: str
    number: int  # It is this call of the function,
    calls: int  # of so many.


class Step(NamedTuple):
    call: int
    line: int
    caller: int  # The step that has led to this call, or -1.
    ending: str  # `returns` or `raises`. Without one, the line is about to run.


class Walk:
    def __init__(
        self, result: TestResult, snapshot: Snapshot, rerun: Rerun, mask: Callable[[str], str]
    ) -> None:
        found = json.loads(result.walk or "{}")
        if not found.get("steps"):
            raise GreenloopError(
                f"{result.test} runs none of the project's functions, or fails in its set-up."
            )
        self.test, self.status = result.test, result.status
        self.snapshot, self.mask = snapshot, mask
        self.calls = [Call(*each) for each in found["calls"]]
        self.steps = [Step(*each) for each in found["steps"]]
        self.is_cut, self._rerun = bool(found["is_cut"]), rerun
        self._values: dict[str, Any] = found["values"]
        self._by_call: dict[int, list[int]] = defaultdict(list)
        self._visits: dict[tuple[str, int], list[int]] = defaultdict(list)
        for number, step in enumerate(self.steps):
            self._by_call[step.call].append(number)
            if not step.ending:
                self._visits[self.calls[step.call].path, step.line].append(number)

    def call_at(self, at: int) -> Call:
        return self.calls[self.steps[at].call]

    def stack(self, at: int) -> Iterator[int]:
        while at >= 0:
            yield at
            at = self.steps[at].caller

    def visits(self, path: str, line: int) -> list[int]:
        """Each time that the statement on this line is about to run."""
        span = statement_at(self.snapshot.source(path), line)
        return self._visits.get((path, span.start if span else line), [])

    def round_at(self, at: int) -> tuple[int, int]:
        """Which time this call comes to this line, and how often it does."""
        step = self.steps[at]
        own = self._by_call[step.call]
        times = [n for n in own if self.steps[n].line == step.line and not self.steps[n].ending]
        return bisect.bisect_right(times, at), len(times)

    def start(self, place: tuple[str, int] | None) -> int:
        """The line that was chosen, or where the failure was raised, or the test's first line."""
        if place and (visits := self.visits(*place)):
            return visits[0]
        raising = [n for n, step in enumerate(self.steps) if step.ending == "raises"]
        if place:
            calls = (
                n for n, step in enumerate(self.steps) if self.calls[step.call].path == place[0]
            )
            return next((n for n in calls if self.steps[n].line >= place[1]), 0)
        if self.status != "failed" or not raising or self.is_cut:
            name = self.test.partition("[")[0].rpartition("::")[2]
            return next((n for n in range(len(self.steps)) if self.call_at(n).function == name), 0)
        at = raising[-1]
        while at and self.steps[at - 1].ending == "raises" and self._has_called(at, at - 1):
            at -= 1
        return at

    def _has_called(self, outer: int, inner: int) -> bool:
        caller = self.steps[inner].caller
        return caller >= 0 and self.steps[caller].call == self.steps[outer].call

    def into(self, at: int) -> int:
        return min(at + 1, len(self.steps) - 1)

    def over(self, at: int) -> int:
        own = self._by_call[self.steps[at].call]
        index = bisect.bisect_right(own, at)
        return own[index] if index < len(own) else self.out(at)

    def out(self, at: int) -> int:
        """The next step of the nearest caller that has one."""
        for outer in list(self.stack(at))[1:]:
            own = self._by_call[self.steps[outer].call]
            if own[-1] > at:
                return own[bisect.bisect_right(own, at)]
        return self.into(self._by_call[self.steps[at].call][-1])

    def back(self, at: int) -> int:
        own = self._by_call[self.steps[at].call]
        index = bisect.bisect_left(own, at)
        return own[index - 1] if index else max(self.steps[at].caller, 0)

    async def _again(self, inspector: Inspector) -> dict[str, Any]:
        """Its steps are numbered alike only if the test takes the same way again."""
        found = json.loads((await self._rerun(inspector)).walk or '{"steps": []}')
        upto = (inspector.step or 0) + 1
        same = 0
        for ours, theirs in zip(self.steps, found["steps"], strict=False):
            if list(ours) != theirs:
                break
            same += 1
        if same < upto:
            raise GreenloopError("The test takes another way each time, so this cannot be fetched.")
        found["values"] = {n: each for n, each in found["values"].items() if int(n) < same}
        return dict(found)

    async def _recorded(self, at: int) -> tuple[Variables, list[str]]:
        for first in (max(at - _STEPS_BEHIND, 0), at):
            if str(at) not in self._values:
                self._values = (await self._again(Inspector(step=first)))["values"] | self._values
        variables, written = self._values[str(at)]
        return variables, written

    async def variables(self, at: int) -> Variables:
        return (await self._recorded(at))[0]

    async def evaluate(self, at: int, expression: str, route: Sequence[str]) -> dict[str, Any]:
        """With `text` and `parts`. It has `varies` if that run's variables were not the walk's."""
        inspector = Inspector(expression=expression.strip(), step=at, route=route)
        answer: dict[str, Any] = (await self._again(inspector))["answer"]
        if "error" in answer:
            raise GreenloopError(self.mask(answer["error"]))
        return answer | {"varies": answer["variables"] != await self.variables(at)}

    async def origin(self, at: int, name: str) -> int:
        """The step that gave a variable its value. For an argument, that is the call."""
        step = self.steps[at]
        earlier = [n for n in self._by_call[step.call] if n <= at]
        if name in ("(returns)", "(raises)"):
            return at - 1 if at and self.steps[at - 1].ending else self.back(at)
        for now, before in zip(reversed(earlier), reversed(earlier[:-1]), strict=False):
            variables, written = await self._recorded(now)
            is_written = any(each.partition(".")[0] == name for each in written)
            if is_written or variables.get(name) != (await self.variables(before)).get(name):
                return before
        return step.caller if step.caller >= 0 else earlier[0]
