"""When a check's quick results are too doubtful to give as its verdict."""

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
    may_lose_coverage = settling.has_threshold and not known.run.findings
    is_doubtful = only_plain_can_tell or may_lose_coverage or quick.ended_badly
    return (is_doubtful or bool(quick.newly_skipped)) and is_short(known)


def cheap_neighbours_of_failures(quick: Scheduler) -> list[str]:
    """The tests of the files in which one failed without some of the others, if they are quick."""
    recorded = quick.known.map
    failed = (test for test, status in quick.ran.items() if status == "failed")
    tests = recorded.tests_in(dict.fromkeys(map(file_of, failed)))
    is_cheap = sum(recorded[test].seconds for test in tests) < SHORT_SECONDS
    return tests if is_cheap and any(test not in quick.ran for test in tests) else []
