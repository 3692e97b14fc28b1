"""What new tests add: the lines that only they run, and the slips that only they catch."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from greenloop.core.behaviour import NewTests, Slip, SlipMaker
from greenloop.proof.behaviour.variants import Variants
from greenloop.proof.behaviour.worlds import broke_off, obstacle, one_world
from greenloop.proof.checks import Checks
from greenloop.runner.evaluator import Evaluator
from greenloop.runner.ids import file_of
from greenloop.runner.lines import LinesRun, lines_in, recorder_of_lines, tests_that_ran
from greenloop.runner.requests import FOOTPRINTS, Recorder, SomeTests
from greenloop.runner.results import Strategy
from greenloop.runner.supervisor import Supervision
from greenloop.workspace.snapshot import Snapshot

_MOST_SLIPS, _SLIPS_FOR_A_LINE, _MOST_OLD_TESTS = 40, 3, 30
_SECONDS_FOR_OLD_TESTS = 60


async def judge_new_tests(
    checks: Checks,
    patched: Snapshot,
    new: Sequence[str],
    old: Sequence[str],
    is_source: Callable[[str], bool],
    make: SlipMaker,
) -> NewTests:
    checks.say("Finding out what the new tests add")
    entered = await checks.runner.run(patched, SomeTests(new, recorder=FOOTPRINTS))
    names = (name for e in entered.results.values() if e.touched for name in e.touched.functions)
    recorder = recorder_of_lines(patched, (name for name in names if is_source(file_of(name))))
    recorder = replace(recorder, footprints=False)
    by_new = await _trace(checks, patched, new, recorder)
    lines = sorted(
        {(p, n) for ran in by_new.values() for p, numbers in ran.items() for n in numbers}
    )
    if not lines:
        return NewTests()
    by_old = await _trace(checks, patched, old, recorder)
    users = {line: tests_that_ran(by_old, patched, *line) for line in lines}
    lines.sort(key=lambda line: len(users[line]))
    found = NewTests(
        lines=tuple(f"{path}:{number}" for path, number in lines if not users[path, number]),
        untried=len(old) - len(by_old),
    )
    if obstacle(checks.settings):
        return found
    trials: list[tuple[Slip, list[str]]] = []
    for path, number in (
        line for line in lines[:_MOST_SLIPS] if len(users[line]) <= _MOST_OLD_TESTS
    ):
        slips = make(path, patched.read(path) or b"", [number])[:_SLIPS_FOR_A_LINE]
        trials += ((slip, users[path, number]) for slip in slips)
    del trials[_MOST_SLIPS:]
    files = list(dict.fromkeys(map(file_of, [*new, *(t for _, tests in trials for t in tests)])))
    try:
        async with one_world(checks.setup, patched, files) as evaluator:
            variants = Variants(evaluator, patched, files, new, is_source)
            return await _with_slips(found, variants, trials, checks.settings.behaviour_seconds)
    except Exception as error:
        checks.say(broke_off(error))
        return found


async def _trace(
    checks: Checks, patched: Snapshot, tests: Sequence[str], recorder: Recorder
) -> LinesRun:
    if not (tests and recorder.lines):
        return {}
    deadline = time.monotonic() + _SECONDS_FOR_OLD_TESTS
    supervision = Supervision(stop_when=lambda _: time.monotonic() > deadline)
    request = SomeTests(tests, recorder=recorder)
    return lines_in(await checks.runner.run(patched, request, Strategy.FRESH, supervision))


async def _with_slips(
    found: NewTests, variants: Variants, trials: list[tuple[Slip, list[str]]], seconds: float
) -> NewTests:
    """A slip counts only if the tests that judge it pass here without it."""
    began, new = time.monotonic(), variants.tests
    if await _notices(variants.evaluator, new, 2 * seconds) is not False:
        return found
    patience = 0.5 + 2 * (time.monotonic() - began)  # A slip may loop for ever.
    deadline, caught, missed, already = time.monotonic() + 2 * seconds, [], [], 0
    for slip, old in trials:
        slipped = variants.running(variants.loaded.with_edits([slip.edit]))
        if slipped is None or time.monotonic() > deadline:
            continue
        by_old = await _notices(slipped, old, seconds)
        by_new = await _notices(slipped, new, patience) if by_old is False else None
        name = f"{slip.label} at {slip.edit.path}:{slip.line}"
        already += by_old is True
        caught += [name] if by_new is True else []
        missed += [name] if by_new is False else []
    results = {"caught": tuple(caught), "missed": tuple(missed), "caught_already": already}
    return found.model_copy(update=results)


async def _notices(evaluator: Evaluator, tests: Sequence[str], seconds: float) -> bool | None:
    """None if that did not become clear in the time."""
    statuses = await evaluator.run_tests(tests, seconds) if tests else {}
    if "failed" in statuses.values():
        return True
    return False if statuses == dict.fromkeys(tests, "passed") else None
