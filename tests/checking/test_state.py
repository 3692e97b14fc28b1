"""The states of a check, as a table."""

import itertools

import pytest

from greenloop.checking.state import Check, CheckRequest, Event, Phase, Requested, step

SAVE, COMMAND = CheckRequest(), CheckRequest(is_a_command=True)
EVENTS = {
    "save": Requested(SAVE),
    "save-in-a-long-run": Requested(SAVE, spares_whole_run=True),
    "command": Requested(COMMAND),
    "drop": Event.DROPPED,
    "start": Event.STARTED,
    "likely": Event.LIKELY_TESTS_RAN,
    "due": Event.WHOLE_RUN_DUE,
    "whole": Event.WHOLE_RUN_ENDED,
    "older-and-red": Event.OLDER_RUN_FAILED,
    "stop": Event.WHOLE_RUN_STOPPED,
}
CONFIRMING = "save start likely due"
SPARED = f"{CONFIRMING} save-in-a-long-run"


def after(events):
    check = Check()
    for name in events.split():
        check = step(check, EVENTS[name])
    return check


@pytest.mark.parametrize(
    ("events", "phase", "has_whole_run", "is_awaited"),
    [
        ("", "stale", False, False),
        ("save", "stale", False, True),
        ("save start", "running", False, True),
        ("save start likely", "provisional", False, False),
        (CONFIRMING, "confirming", True, False),
        (f"{CONFIRMING} whole", "confirmed", False, False),
        # A save goes back to the start, and mostly stops the whole run.
        (f"{CONFIRMING} whole save", "stale", False, True),
        (f"{CONFIRMING} save", "stale", False, True),
        (f"{CONFIRMING} save start likely whole", "provisional", False, False),
        (f"{CONFIRMING} stop", "provisional", False, False),
        (f"{CONFIRMING} drop", "stale", False, False),
        # A first check has only the whole run's verdict, so that run is not stopped.
        ("save start due", "confirming", True, True),
        ("save start due stop", "confirming", True, True),
        ("save start due whole", "confirmed", False, False),
        # A long run goes on, and confirms nothing unless the files are the same again.
        (SPARED, "stale", True, True),
        (f"{SPARED} start older-and-red stop", "running", False, True),
        (f"{SPARED} start likely stop", "provisional", False, False),
        (f"{SPARED} start likely older-and-red", "stale", False, True),
        (f"{SPARED} start likely whole", "confirmed", False, False),
        (f"{SPARED} whole stop", "stale", False, True),
    ],
)
def test_the_table(events, phase, has_whole_run, is_awaited):
    check = after(events)
    assert (check.phase, check.has_whole_run, check.is_awaited) == (
        phase,
        has_whole_run,
        is_awaited,
    )


def test_a_save_starts_an_unanswered_command_again():
    assert after("command start save").request is COMMAND
    assert after("command start likely save").request is SAVE


def test_only_the_end_of_a_whole_run_on_the_same_files_confirms():
    for names in itertools.product(EVENTS, repeat=4):
        check = after("save start")
        for name in names:
            earlier, check = check, step(check, EVENTS[name])
            if check.phase is Phase.CONFIRMED and earlier.phase is not Phase.CONFIRMED:
                assert (name, earlier.has_whole_run) == ("whole", True), names
