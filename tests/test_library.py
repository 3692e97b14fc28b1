"""The Python API."""

import pydantic
import pytest

import greenloop
from support.projects import BAD, FAILING, GOOD


def test_run_returns_the_frozen_final_state(sample):
    state = greenloop.run(
        "Run pytest and fix failing tests", workspace=sample.ages().root, max_iters=10
    )

    assert state.outcome == "verified"
    assert "+    return age >= 18" in state.diff
    assert state.plan.tasks[0].done_when.items == (FAILING,)
    assert state.executor_output.success
    assert [each.status for each in state.validation_results] == ["success"]
    assert (state.reflection, state.retry_count, state.replan_reason, state.plan_iterations) == (
        None,
        0,
        None,
        1,
    )
    assert sample.read("ages.py") == BAD
    with pytest.raises(pydantic.ValidationError):
        state.outcome = "failed"


class OneTask:
    async def plan(self, state, workbench):
        done = greenloop.DoneWhen(kind="tests_pass", items=(FAILING,))
        return greenloop.Plan(
            tasks=[
                greenloop.Task(name="Mend", files=["ages.py"], instruction="Do.", done_when=done)
            ]
        )


class ThirdTimeLucky:
    name = "mine"

    async def execute(self, brief, workbench):
        path, content = [("elsewhere.py", GOOD), ("ages.py", GOOD + "# TODO\n"), ("ages.py", GOOD)][
            brief.attempt - 1
        ]
        return greenloop.ExecutorOutput(
            success=True, edits=[greenloop.Edit(path=path, content=content)]
        )


class NoTodos:
    name = "todo"

    async def run(self, root):
        todo = greenloop.Finding(source="todo", id="todo", path="ages.py", message="a TODO")
        return [todo] if "TODO" in (root / "ages.py").read_text() else []


async def test_a_callers_own_parts_are_held_to_the_same_rules(sample):
    state = await greenloop.arun(
        "Eighteen is adult",
        sample.ages().root,
        planner=OneTask(),
        executor=ThirdTimeLucky(),
        checks=[NoTodos()],
        apply=True,
    )
    out_of_scope, todo, _ = state.validation_results
    assert "may not edit elsewhere.py" in out_of_scope.reason
    assert "a TODO" in todo.reason
    assert (state.outcome, state.retry_count) == ("verified", 2)
    assert sample.read("ages.py") == GOOD


async def test_bad_input_is_an_outcome_even_inside_a_running_loop(tmp_path):
    state = greenloop.run("Fix the tests", tmp_path / "nowhere")
    assert state.outcome == "error"
    assert "is not a folder" in state.summary


def test_every_public_name_exists():
    assert all(getattr(greenloop, name) for name in greenloop.__all__)


class TypesMeanwhile:
    """The user saves a file while the run is going, so the patch is proven again at `apply`."""

    name = "mine"

    def __init__(self, sample):
        self.sample = sample

    async def execute(self, brief, workbench):
        self.sample.write({"policy.txt": "frozen\n"})
        edit = greenloop.Edit(path="ages.py", content=GOOD)
        return greenloop.ExecutorOutput(success=True, edits=[edit])


class Freeze:
    name = "freeze"

    async def run(self, root):
        if (root / "policy.txt").exists() and (root / "ages.py").read_text() != BAD:
            return [greenloop.Finding(source="freeze", id="freeze", message="the code is frozen")]
        return []


def test_a_callers_checks_are_part_of_the_second_proof(sample):
    parts = {"planner": OneTask(), "executor": TypesMeanwhile(sample), "checks": [Freeze()]}
    state = greenloop.run("Eighteen is adult", sample.ages().root, apply=True, **parts)
    assert "the code is frozen" in state.summary
    assert sample.read("ages.py") == BAD
