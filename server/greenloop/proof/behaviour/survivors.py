"""New code has no "before", so this tests its tests: which small slips would they let through?"""

import itertools
import time
from collections.abc import Container, Sequence

from greenloop.core.behaviour import Slip, SlipMaker, Survivor
from greenloop.core.edits import Change
from greenloop.proof.behaviour.variants import Variants
from greenloop.runner.evaluator import Evaluator
from greenloop.runner.ids import file_of
from greenloop.workspace.diffs import hunks
from greenloop.workspace.text import source_of, split_lines

_MOST_SLIPS, _MOST_SURVIVORS, _MOST_FIRST_TESTS = 40, 3, 12
_TO_FIND_A_CALL = 0.5  # Seconds for each slip. One that changes nothing takes them all.
_LEAST_TO_BEGIN = 0.4


def slips_in_new_code(
    changes: Sequence[Change], ran: Container[str], make: SlipMaker
) -> list[Slip]:
    """`ran` has changed lines as file:line. A line that no test runs is reported as just that."""
    by_file = []
    for change in changes:
        if change.after is None or not change.path.endswith(".py"):
            continue
        old, new = (split_lines(source_of(side)) for side in (change.before, change.after))
        # Lines that only take the place of as many others have a "before", and are compared.
        grown = (h for h in hunks(old, new) if h.new_end - h.new_start > h.end - h.start)
        added = (number + 1 for each in grown for number in range(each.new_start, each.new_end))
        lines = [line for line in added if f"{change.path}:{line}" in ran]
        by_file.append(make(change.path, change.after, lines[:_MOST_SLIPS]) if lines else [])
    in_turns = (slip for turn in itertools.zip_longest(*by_file) for slip in turn if slip)
    return list(itertools.islice(in_turns, _MOST_SLIPS))


class SurvivorSearch:
    """What it has found so far stands if it is cancelled."""

    def __init__(self, slips: Sequence[Slip], passed: Sequence[str]) -> None:
        self.slips, self._passed = slips, passed
        self.survivors: list[Survivor] = []
        self.tried = 0
        self._unsound: set[str] = set()  # Here, these fail with no slip at all.

    async def run(self, variants: Variants, deadline: float) -> None:
        began = time.monotonic()
        likeliest = variants.tests[:_MOST_FIRST_TESTS]
        statuses = await variants.evaluator.run_tests(likeliest, (deadline - began) / 3)
        first = [test for test, status in statuses.items() if status == "passed"]
        patience = 0.1 + 2 * (time.monotonic() - began)  # A slip may loop for ever.
        for slip in self.slips if first else ():
            is_late = time.monotonic() > deadline - patience - _LEAST_TO_BEGIN
            if is_late or len(self.survivors) == _MOST_SURVIVORS:
                return
            if all(
                (each.path, each.line) != (slip.edit.path, slip.line) for each in self.survivors
            ):
                await self._try(slip, variants, first, patience, deadline)

    async def _try(
        self, slip: Slip, variants: Variants, first: list[str], patience: float, deadline: float
    ) -> None:
        version = variants.loaded.with_edits([slip.edit])
        if (slipped := variants.running(version)) is None:
            return
        self.tried += 1
        if await slipped.run_tests(first, patience) != dict.fromkeys(first, "passed"):
            return
        seconds = min(_TO_FIND_A_CALL, (deadline - time.monotonic()) / 2)
        if (contrast := await variants.contrast(variants.loaded, version, seconds)) is None:
            return
        others = [t for t in self._passed if file_of(t) in variants.files and t not in first]
        passes = await self._passes(others, slipped, variants.evaluator, deadline)
        if passes is not None:
            facts = dict(contrast.difference) | {"line": slip.line, "edit": slip.label}
            untried = len(self._passed) - len(first) - passes
            self.survivors.append(Survivor(**facts, tests=len(first) + passes, untried=untried))

    async def _passes(
        self, tests: list[str], slipped: Evaluator, sound: Evaluator, deadline: float
    ) -> int | None:
        """How many of them pass in the time. None if one notices the slip."""
        passes, until = 0, (time.monotonic() + deadline) / 2
        tests = [test for test in tests if test not in self._unsound]
        while tests and time.monotonic() < until:
            statuses = await slipped.run_tests(tests, until - time.monotonic())
            passes += list(statuses.values()).count("passed")
            if "failed" not in statuses.values():
                break
            failed, *tests = tests[len(statuses) - 1 :]
            if not await sound.fails(failed):
                return None
            self._unsound.add(failed)
        return passes
