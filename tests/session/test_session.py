"""A front end needs no logic of its own: these tests are one, made of the session's calls alone."""

import asyncio

import pytest

from greenloop.core.errors import Action
from greenloop.core.plan import Request
from greenloop.session import events
from greenloop.session.next_actions import next_actions
from greenloop.session.session import Session
from greenloop.session.views import marks_of, status_of
from support.editor import PATIENCE
from support.projects import BAD, FAILING, GOOD


@pytest.fixture
async def session(sample):
    async with Session(sample.ages(GOOD).root, live=True) as opened:
        yield opened


async def status(session, kind):
    """Waits for the first event after which the status is of that kind."""
    reached = asyncio.Event()
    session.subscribe(lambda _: status_of(session.state).kind == kind and reached.set())
    await asyncio.wait_for(reached.wait(), PATIENCE)
    return status_of(session.state)


def save(session, sample, text):
    session.set_buffer("ages.py", text)
    session.edited("ages.py")
    sample.write({"ages.py": text})
    session.saved(["ages.py"])


async def test_from_a_slip_to_its_fix_with_nothing_but_views(session, sample):
    session.trusted()
    await status(session, "green")

    save(session, sample, BAD)
    ready = await status(session, "fix_ready")
    (mark,) = marks_of(session.state)["test_ages.py"]
    assert [finding.id for finding in mark.findings] == [FAILING]
    assert ready.detail == "Revert your edit: `>` → `>=` (3 tests pass)"
    offered = [Action.REVIEW, Action.APPLY, Action.FOLLOW_UP, Action.DISCARD]
    assert next_actions(session.state.offer) == offered

    session.set_buffer("ages.py", None)
    await session.apply(session.state.offer.run_id)
    await status(session, "green")
    assert (sample.read("ages.py"), marks_of(session.state)) == (GOOD, {})
    assert session.state.offer is None


async def test_the_status_and_the_marks_agree_after_every_event(session, sample):
    seen = []

    def look(event):
        seen.append((type(event), status_of(session.state).kind, bool(marks_of(session.state))))

    session.configure({"repair_on_save": False}, {})
    session.subscribe(look)
    for text, kind in ((BAD, "failing"), (GOOD, "green"), (BAD, "failing")):
        save(session, sample, text)
        await status(session, kind)
    session.toggle_checks_on_save()

    settled = {(kind, marked) for _, kind, marked in seen if kind not in ("idle", "checking")}
    assert settled == {("failing", True), ("green", False), ("off", False)}
    assert (events.TestFailed, "checking", True) in seen


async def test_a_goal_that_waits_for_a_key_is_shown_until_the_next_save(session, sample):
    await session.runs.start(Request(kind="run", goal="Rename it")).wait()
    session.trusted()
    await status(session, "checking")
    await status(session, "waiting")
    assert session.state.verdict.outcome == "passed"

    save(session, sample, f"{GOOD}# More.\n")
    await status(session, "green")


async def test_a_diagnostic_does_not_hide_that_the_tests_pass(session, sample):
    save(session, sample, f"{GOOD}\n\ndef unused():\n    return missing\n")
    label = (await status(session, "failing")).label
    assert label.replace(" so far", "") == "3 passed · 1 diagnostic"
