"""When a check's quick results are too doubtful to give as its verdict."""

from pathlib import PurePosixPath

from greenloop.impact.incremental import IncrementalResults
from greenloop.runner.ids import file_of
from greenloop.session.checking.scheduler import Scheduler
from greenloop.session.checking.settler import SHORT_SECONDS, is_short


def needs_a_plain_run(quick: Scheduler, settles_later: bool) -> bool:
    known, settling = quick.known, quick.known.settling
    if quick.ended_badly and not settling.selections_end_badly and not settling.session_failure:
        return True
    only_plain_can_tell = quick.leaves_tests_out or settling.session_failure is not None
    if only_plain_can_tell and not settles_later:
        return True
    if only_plain_can_tell or quick.ended_badly or quick.newly_skipped:
        return is_short(known)
    may_fail_at_end = settling.has_threshold or settling.may_fail_behind_tests
    may_fail_at_end = may_fail_at_end or _may_orphan_snapshots(known)
    return may_fail_at_end and not known.run.findings and is_short(known)


def note_what_failures_hide(quick: Scheduler, was_failing: bool) -> None:
    """While tests fail, an edit that also fails the session as a whole does not show."""
    known = quick.known
    is_suspect = (was_failing and quick.is_judged_at_end) or _may_orphan_snapshots(known)
    if is_suspect and known.run.findings:
        known.settling.may_fail_behind_tests = True


def _may_orphan_snapshots(known: IncrementalResults) -> bool:
    """syrupy fails a whole run for a snapshot that its test no longer compares with."""
    edited = map(PurePosixPath, known.settling.edited & known.map.test_files)
    snapshots = tuple(str(path.parent / "__snapshots__" / path.stem) for path in edited)
    return bool(snapshots) and any(path.startswith(snapshots) for path in known.map.sources)


def unaffected_failures(known: IncrementalResults) -> set[str]:
    """The earlier failures that the edit is not known to reach, and so should still be there."""
    reached = {*known.stale_tests, *known.map.tests_in(known.stale_files)}
    # One that only a plain run has found is stale after any edit, as nothing was recorded of it.
    return {
        test
        for test in known.run.failures
        if test not in reached or known.map[test].history is None
    }


def files_to_run_in_order(quick: Scheduler, unaffected: set[str]) -> list[str]:
    """All the tests of the files in which a result may be due to a missing neighbour, if cheap."""
    recorded = quick.known.map
    suspect = [test for test in unaffected if quick.ran.get(test) == "passed"]
    if not quick.warm:  # No settling run will follow.
        suspect += (test for test, status in quick.ran.items() if status == "failed")
    tests = recorded.tests_in(dict.fromkeys(map(file_of, suspect)))
    is_cheap = sum(recorded[test].seconds for test in tests) < SHORT_SECONDS
    return tests if is_cheap and any(test not in quick.ran for test in tests) else []


def has_lost_a_failure(quick: Scheduler, unaffected: set[str], settles_later: bool) -> bool:
    """Whether a failure has gone for no reason, and a plain run must tell if it really has.

    Its cause may be a test in another file, which has not run this time.
    """
    known = quick.known
    is_lost = any(test in quick.ran and test not in known.run.failures for test in unaffected)
    return is_lost and (not settles_later or is_short(known))
