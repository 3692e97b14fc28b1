"""The loop with scripted parts: the path that it takes, and what holds on every path."""

import asyncio
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.budget import Limits
from greenloop.core.edits import Change, Edit, Patch
from greenloop.core.errors import BudgetSpent, Busy, GreenloopError, Problem, Unavailable
from greenloop.core.execution import Blocker, ExecutorOutput
from greenloop.core.findings import Baseline, Finding
from greenloop.core.loop import Loop
from greenloop.core.narration import narrate
from greenloop.core.plan import DoneWhen, Plan, Request, Task
from greenloop.core.protocols import Rung, Team
from greenloop.core.routing import BLOCKS_PER_TASK
from greenloop.core.state import Recorder, RunState
from greenloop.core.verdict import Proof, Reflection, Review, Validation
from greenloop.history.journal import Entry, StoredRun
from greenloop.history.run_report import run_report

FAILURE = Finding(source="pytest", id="t.py::t", kind="test", message="assert False")
TASK = Task(name="t", files=("a.py",), instruction="Do it.", done_when=DoneWhen(kind="tests_pass"))


def edited(text, **more):
    return ExecutorOutput(success=True, edits=(Edit(path="a.py", content=text),), **more)


EXECUTIONS = [
    *(edited(text) for text in (b"a", b"b", b"c", b"d", b"e")),
    edited(b"f", searched=True, alternatives=("another",)),
    ExecutorOutput(success=False, output="failed"),
    ExecutorOutput(success=False, output="unclear", unclear=True),
    ExecutorOutput(success=False, blockers=(Blocker(reason="r", files=("b.py",)),)),
    ExecutorOutput(success=False, blockers=(Blocker(reason="r", files=("conftest.py",)),)),
    {"success": "perhaps"},
    RuntimeError("a crash"),
    Unavailable("no such model"),
    Busy("overloaded"),
    BudgetSpent("no money"),
    GreenloopError("a bad key"),
]
VALIDATIONS = [
    Validation(status="success", reason="good"),
    Validation(status="partial", reason="something else broke", findings=(FAILURE,)),
    Validation(status="failure", reason="bad", retry=True, findings=(FAILURE,)),
    Validation(status="failure", reason="hopeless"),
]
PROOFS = [
    Proof(outcome=each, reason=each) for each in ("verified", "unproven", "failed", "rejected")
]
PROOFS.append(Proof(outcome="unproven", reason="no test runs it", can_be_mended=True))


class Parts:
    """Every part of the loop at once, each playing its own list round and round."""

    snapshot = "snapshot"
    draft = ()

    def __init__(self, executions, validations, proofs, reviews, sizes, drops):
        self._next = {
            name: itertools.cycle(values) for name, values in locals().items() if name != "self"
        }
        self.proven = {}

    async def execute(self, brief, workbench):
        result = next(self._next["executions"])
        if isinstance(result, Exception):
            raise result
        return result

    async def baseline(self, request):
        return Baseline(findings=(FAILURE,), targets=(FAILURE,))

    def workbench(self, done, draft=None):
        return self

    def redact(self, text):
        return text

    async def complete(self, done, edits):
        return edits

    def ask_for_packages(self, requirements):
        return None

    def settle_for(self, patch, left):
        return None

    def stack(self, done, edits):
        if not edits:
            return done, ""
        diff = f"+{edits[0].content.decode()}\n"
        return Patch(
            changes=(Change(path="a.py", before=b"", after=edits[0].content),), diff=diff
        ), diff

    def protected(self, path):
        return Problem("protected") if path == "conftest.py" else None

    async def validate(self, task, done, patch, intends, is_last):
        return next(self._next["validations"])

    async def prove(self, patch, tasks, intends):
        self.proven = {patch: next(self._next["proofs"])}
        return self.proven[patch]

    async def plan(self, state, workbench):
        return Plan(tasks=(TASK,) * next(self._next["sizes"]))

    async def review(self, state, task, diff):
        assert state.attempts or task, "there is nothing to review"
        return Review(approved=next(self._next["reviews"]), reason="because")

    async def reflect(self, state, setback):
        drop = (
            tuple(each.task.id for each in state.checkpoints) if next(self._next["drops"]) else ()
        )
        return Reflection(
            steps=(), failed_checks=(), root_cause=setback, alternative="", drop_tasks=drop
        )


class Named:
    def __init__(self, name, parts):
        self.name, self.execute = name, parts.execute


def play(parts, limits, rungs):
    heard = []

    def listen(event, state):
        assert len(heard) < 1000, "the loop does not end"
        assert narrate(event, state).text
        heard.append(event)

    ladder = tuple(Rung(Named(name, parts), one_off=name == "builtin") for name in rungs)
    record = Recorder([listen])
    record.emit(events.Started(run_id="run", request=Request(kind="fix")))
    asyncio.run(Loop(Team(parts, parts, ladder, parts, lambda: "", parts), limits, record).run())
    return record.state, heard


def report_of(state, heard):
    entry = Entry("run", 0, "fix", "title", state.outcome, None, 0)
    return run_report(StoredRun(entry, state, [(0, event) for event in heard]), {})


class Judging(Parts):
    """The text `right` passes. Any other fails one test for each of its lines."""

    async def validate(self, task, done, patch, intends, is_last):
        if (text := patch.changes[0].after) == b"right":
            return VALIDATIONS[0]
        return VALIDATIONS[2].model_copy(update={"findings": (FAILURE,) * len(text.splitlines())})


def needs(*files):
    return ExecutorOutput(success=False, blockers=(Blocker(reason="Elsewhere.", files=files),))


def path_of(*executions, rungs=("weak", "strong"), **settings):
    """The attempts, the last state, and the report. A text stands for the edit that makes it."""
    executions = [edited(each) if isinstance(each, str) else each for each in executions]
    parts = Judging(executions, [], [PROOFS[0]], [True], [1], [False])
    state, heard = play(parts, Settings(**settings).limits, rungs)
    attempts = ", ".join(f"{each.executor} {each.status}" for each in state.attempts)
    return attempts, state, report_of(state, heard)


UNCLEAR = ExecutorOutput(success=False, output="Lost.", unclear=True)
PATHS = {
    "blocks do not climb the ladder": (
        [needs("b.py"), needs("c.py"), "wrong", "right"],
        "weak blocked, weak blocked, weak failure, weak success",
    ),
    "a busy model is only stood in for": (
        [Busy("overloaded"), "wrong", "right"],
        "strong failure, weak success",
    ),
    "one that declines is not asked again": (
        [Unavailable("declined"), "wrong", "right"],
        "strong failure, strong success",
    ),
    "an unavailable rung does not end the run": (
        ["a", "b", "c", Unavailable("no such model"), "right"],
        "weak failure, weak failure, weak failure, weak success",
    ),
}


@pytest.mark.parametrize("path", PATHS)
def test_who_makes_each_attempt(path):
    executions, expected = PATHS[path]
    attempts, state, _ = path_of(*executions, max_retries=3)
    assert (attempts, state.outcome, state.plan_iterations) == (expected, "verified", 1)


def test_an_unclear_instruction_is_clarified_once():
    attempts, state, _ = path_of(UNCLEAR, UNCLEAR, "right")
    assert attempts == "weak failed, weak failed, weak success"
    assert state.amendments == (("PLAN-001", "clarified"),)
    assert state.replan_reason == "Previous execution failed: Lost."


def test_a_repeated_change_is_not_retried_and_gets_no_third_plan():
    attempts, state, _ = path_of("a > 5", "a  >  5  # surely", "a > 5", rungs=["weak"])
    assert (attempts, state.outcome) == ("weak failure, weak failure, weak failure", "failed")
    assert state.reflection.root_cause.startswith("The same change failed in the same way again")
    assert "keeps making the same change" in state.summary and state.diff == "+a > 5\n"


def test_a_block_is_no_failure_but_the_third_asks_the_user():
    attempts, state, _ = path_of(needs("b.py"), needs("c.py"), needs("d.py"), max_iters=1)
    assert (attempts, state.outcome) == ("weak blocked, weak blocked, weak blocked", "blocked")
    assert "blocked three times" in state.summary


def test_max_iters_keeps_the_best_attempt():
    attempts, state, report = path_of("near", "far\noff", max_iters=2)
    assert (attempts, state.outcome) == ("weak failure, weak failure", "failed")
    assert "max_iters" in state.summary and state.diff == "+near\n"
    assert "The best attempt (not proven)" in report


def test_replans_are_capped_but_the_reflection_is_written():
    attempts, state, _ = path_of(ExecutorOutput(success=False), max_replans=0)
    assert (attempts, state.outcome, state.plan_iterations) == ("weak failed", "failed", 1)
    assert "max_replans" in state.summary and state.reflection


def some(values):
    return st.lists(values, min_size=1, max_size=12)


@settings(max_examples=400)
@given(
    parts=st.builds(
        Parts,
        some(st.sampled_from(EXECUTIONS[:6]) | st.sampled_from(EXECUTIONS)),
        some(st.sampled_from(VALIDATIONS)),
        some(st.sampled_from(PROOFS)),
        some(st.booleans()),
        some(st.integers(1, 3)),
        some(st.booleans()),
    ),
    limits=st.builds(
        Limits,
        retries=st.integers(0, 3),
        replans=st.integers(0, 4),
        iters=st.integers(1, 12),
        **dict.fromkeys(("seconds", "tokens", "dollars"), st.just(10**9)),
    ),
    rungs=st.sampled_from(
        [["builtin"], ["weak"], ["weak", "strong"], ["builtin", "weak", "strong"]]
    ),
)
def test_the_loop_ends_within_its_limits_and_is_verified_only_by_a_proof(parts, limits, rungs):
    state, heard = play(parts, limits, rungs)

    assert [event for event in heard if isinstance(event, events.Ended)] == heard[-1:]
    assert "The log has the traceback" not in state.summary
    assert sum(not (a.succeeded or a.is_a_request) for a in state.attempts) <= limits.iters
    assert state.plan_iterations <= limits.replans + 1
    assert sum(attempt.executor == "builtin" for attempt in state.attempts) <= 1
    for task_id in {attempt.task_id for attempt in state.attempts}:
        assert state.amendments.count((task_id, "failure")) <= limits.retries
        assert state.amendments.count((task_id, "widened")) < BLOCKS_PER_TASK
    if state.outcome == "verified":
        assert parts.proven[state.patch].outcome == "verified"
        assert state.review.approved and not state.pending

    replayed = RunState()
    for event in heard:
        replayed = replayed.after(event)
    assert replayed == state
    assert f"**{state.outcome}**" in report_of(state, heard)
