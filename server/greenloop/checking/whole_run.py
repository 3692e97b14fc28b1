"""Runs the whole suite as plain pytest would. A save may move the check on meanwhile."""

from dataclasses import replace

from greenloop.checking.events import Emit, TestEnded, TestFailed, TestIsSlow, WholeRunAdvanced
from greenloop.checking.results import Results
from greenloop.core.findings import Finding
from greenloop.runner.pace import Pace
from greenloop.runner.requests import FOOTPRINTS, SomeTests, WholeSuite
from greenloop.runner.results import TestResult, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.selection.likely import EDITED
from greenloop.workspace.snapshot import Snapshot


async def run_whole(
    runner: Runner,
    results: Results,
    snapshot: Snapshot,
    request: WholeSuite,
    emit: Emit,
    is_awaited: bool,
) -> TestRun:
    """New failures are told at once. Someone who awaits its verdict also hears of each test."""
    footprints, failures = results.footprints, dict[str, Finding]()
    is_recorded = footprints.needs_recording

    def is_current() -> bool:
        return results.entries.digest == snapshot.digest

    def tell_how_far(words: str) -> None:
        emit(WholeRunAdvanced(words if is_current() else f"earlier files, {words}"))

    pace = Pace(tell_how_far, every=1, usual_seconds=lambda test: footprints[test].seconds)

    def on_failure(finding: Finding) -> None:
        failures[finding.id] = finding
        if is_current() and finding.id not in results.run.failures and finding.kind != "session":
            emit(TestFailed(finding, snapshot))

    def on_result(result: TestResult) -> None:
        pace.on_result(result)
        if is_recorded:
            footprints.record(result)
        if is_current():
            results.take_result(result, failures.get(result.test))
            if is_awaited:
                emit(TestEnded(result))
        elif result.status == "failed":  # It goes first, but hundreds must not hold a save up.
            results.add_due({result.test: EDITED - 1})

    def on_collected(run: TestRun) -> None:
        pace.on_collected(run)
        are_all = is_recorded and len(runner.environment.subprojects) == 1
        footprints.record_imports(run.imports, are_all)
        footprints.record_collection(run.collected, files=())

    on_long = (lambda test: emit(TestIsSlow(test))) if is_awaited else None
    supervision = Supervision(on_failure, on_result, on_collected, on_long=on_long)
    observed = replace(request, recorder=FOOTPRINTS if is_recorded else None)
    try:
        run = await runner.run(snapshot, observed, supervision=supervision)
    finally:
        emit(WholeRunAdvanced(""))
    footprints.record_imports(run.imports, are_all=False)  # pytest-xdist tells of them late.
    if is_recorded and await _may_fail_only_if_observed(runner, snapshot, request, run):
        return await runner.run(snapshot, request)
    return run


async def _may_fail_only_if_observed(
    runner: Runner, snapshot: Snapshot, request: WholeSuite, run: TestRun
) -> bool:
    """A compiler such as numba may refuse a probe, and a test may look at the bytes of code."""
    tests = [test for test, failure in run.failures.items() if failure.kind != "timeout"]
    errors = {place for place, error in run.errors.items() if error.kind == "collection"}
    if run.session_failure or not (tests or errors):
        return run.session_failure is not None
    again = await runner.run(snapshot, SomeTests(tests, markers=request.markers))
    return bool(again.passed or errors - again.errors.keys())
