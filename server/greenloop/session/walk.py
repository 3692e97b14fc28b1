"""A recorded test, and the ways to move through it. A place in it is the number of a step."""

import bisect
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from greenloop.checking.tested import Tested
from greenloop.core.errors import GreenloopError
from greenloop.runner.requests import Inspector
from greenloop.runner.results import TestResult
from greenloop.session.background.values import Place, choose_tests
from greenloop.session.session import Session
from greenloop.source.statements import statement_at
from greenloop.workspace.diffs import common_ends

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


async def tests_to_walk(session: Session, names: Sequence[str], place: Place | None) -> list[str]:
    async with session.borrow_between_checks() as tested:
        found = await choose_tests(tested, names, place)
    if not found:
        what = f"runs {place[0]}:{place[1]}" if place and not names else "has that name"
        raise GreenloopError(f"No test that comes to an end {what}.")
    return found


async def begin_walk(session: Session, test: str, place: Place | None) -> "Walk":
    """Records the test, on the files that were last checked."""
    async with session.borrow_between_checks() as tested:
        result = await _record(tested, test, Inspector(at=place, step=0))
    if not tested.ends_as_known(result):
        raise GreenloopError(
            f"Alone and observed, {test} ends otherwise than in its check. Use a debugger for it."
        )
    return Walk(session, tested, result)


async def _record(tested: Tested, test: str, inspector: Inspector) -> TestResult:
    run = await tested.inspect([test], inspector)
    if test not in run.results:
        raise GreenloopError(f"{test} did not run. {next(iter(run.findings), '')}")
    return run.results[test]


class Walk:
    def __init__(self, session: Session, tested: Tested, result: TestResult) -> None:
        found = json.loads(result.walk or "{}")
        if not found.get("steps"):
            raise GreenloopError(
                f"{result.test} runs none of the project's functions, or fails in its set-up."
            )
        self.test, self.status = result.test, result.status
        self.snapshot, self.mask = tested.snapshot, tested.runner.environment.launch.presentable
        self.calls = [Call(*each) for each in found["calls"]]
        self.steps = [Step(*each) for each in found["steps"]]
        self.is_cut, self._session = bool(found["is_cut"]), session
        self._values: dict[str, Any] = found["values"]
        self._by_call: dict[int, list[int]] = defaultdict(list)
        self._visits: dict[Place, list[int]] = defaultdict(list)
        self._rounds: dict[int, dict[int, list[int]]] = {}  # By call and line: the steps.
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
        if step.call not in self._rounds:  # A long loop is asked about many times in a row.
            self._rounds[step.call] = by_line = defaultdict[int, list[int]](list)
            for number in self._by_call[step.call]:
                if not self.steps[number].ending:
                    by_line[self.steps[number].line].append(number)
        times = self._rounds[step.call][step.line]
        return bisect.bisect_right(times, at), len(times)

    def start(self, place: Place | None) -> int:
        """The line that was chosen, or where the failure was raised, or the test's first line."""
        numbers = range(len(self.steps))
        if place and (visits := self.visits(*place)):
            return visits[0]
        if place:
            in_the_file = (n for n in numbers if self.call_at(n).path == place[0])
            return next((n for n in in_the_file if self.steps[n].line >= place[1]), 0)
        raising = [n for n in numbers if self.steps[n].ending == "raises"]
        if self.status != "failed" or not raising or self.is_cut:
            name = self.test.partition("[")[0].rpartition("::")[2]
            return next((n for n in numbers if self.call_at(n).function == name), 0)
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
        async with self._session.borrow_between_checks() as tested:
            # The user may have saved since, and the walk goes on with the files as they were.
            result = await _record(replace(tested, snapshot=self.snapshot), self.test, inspector)
        found = json.loads(result.walk or '{"steps": []}')
        same, _ = common_ends(self.steps, [*map(tuple, found["steps"])])
        if same <= (inspector.step or 0):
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
