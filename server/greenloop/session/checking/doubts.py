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
    plugin_may_object = settling.has_threshold or _may_orphan_snapshots(known)
    return plugin_may_object and not known.run.findings and is_short(known)


def _may_orphan_snapshots(known: IncrementalResults) -> bool:
    """syrupy fails a whole run for a snapshot that its test no longer compares with."""
    edited = map(PurePosixPath, known.settling.edited & known.map.test_files)
    snapshots = tuple(str(path.parent / "__snapshots__" / path.stem) for path in edited)
    return bool(snapshots) and any(path.startswith(snapshots) for path in known.map.sources)


def cheap_neighbours_of_failures(quick: Scheduler) -> list[str]:
    """The tests of the files in which one failed without some of the others, if they are quick."""
    recorded = quick.known.map
    failed = (test for test, status in quick.ran.items() if status == "failed")
    tests = recorded.tests_in(dict.fromkeys(map(file_of, failed)))
    is_cheap = sum(recorded[test].seconds for test in tests) < SHORT_SECONDS
    return tests if is_cheap and any(test not in quick.ran for test in tests) else []
