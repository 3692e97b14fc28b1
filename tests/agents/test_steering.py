"""What the user says to a run: words while it is going, consent, refusal, and their flags."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.projects import GOOD
from support.standin import DONE, call, edit, plan

TURN = edit("ages.py", "age >= 18", "18 <= age")
RAISE = [edit("ages.py", ">= 18", ">= 19"), edit("test_ages.py", "is_adult(18)", "is_adult(19)")]
APPROVAL = {"answer": {"approved": True, "reason": "Good."}}


@pytest.fixture
def meanwhile(sample, model):
    """Runs the first command until the model makes it wait, and then the second."""

    def run(first, second):
        with ThreadPoolExecutor() as threads:
            going = threads.submit(sample.ages(GOOD).ask, *first)
            try:
                assert model.hanging.wait(60)
                other = sample.ask(*second)
            finally:
                model.released.set()
            return going.result(), other

    return run


def test_a_word_reaches_the_model_with_its_next_tool_result(model, meanwhile):
    model.script(planner=[plan("ages.py")], executor=[TURN | {"wait": True}, DONE])
    result, steered = meanwhile(["run", "Turn it"], ["steer", "Keep the name"])
    assert (result["outcome"], steered["run_id"]) == ("verified", result["run_id"])
    assert "Keep the name" in json.dumps(model.bodies("executor")[1]["messages"][-1])
    assert "Keep the name" in model.openings("reviewer")[0]


def test_a_word_that_comes_during_the_review_is_not_lost(sample, model, meanwhile):
    later = [edit("ages.py", "18 <=", "17 <"), DONE]
    model.script(planner=[plan("ages.py")], executor=[TURN, DONE, *later])
    model.script(reviewer=[APPROVAL | {"wait": True}])
    result, _ = meanwhile(["run", "Turn it"], ["steer", "Compare with 17"])
    assert result["outcome"] == "verified" and "17 < age" in result["diff"]
    assert len(model.openings("reviewer")) == 2
    assert "is not at work" in sample.ask("steer", "Too late")["summary"]


def test_a_question_holds_up_no_run(model, meanwhile):
    model.script(guide=[{"answer": {"answer": "18.", "places": []}, "wait": True}])
    model.script(planner=[plan("ages.py")], executor=[TURN, DONE])
    answered, result = meanwhile(["ask", "How old?"], ["run", "Turn it"])
    assert (answered["outcome"], result["outcome"]) == ("answered", "verified")


def test_consent_is_asked_for_a_tested_patch_and_resume_keeps_the_flags(sample, model):
    wrong = edit("test_ages.py", "is_adult(18)", "is_adult(1)")
    right = edit("test_ages.py", "is_adult(1)\n", "is_adult(19)\n")
    turns = [RAISE[0], wrong, DONE, right, DONE]
    model.script(planner=[plan("ages.py", "test_ages.py")], executor=turns)
    asked = sample.ages(GOOD).ask("run", "Raise the age", "--apply")
    assert (asked["outcome"], len(asked["attempts"])) == ("blocked", 2)
    assert "It was tested as it is: 3 passed." in asked["summary"]
    assert sample.ask("resume", "--allow", asked["consent"][0]["id"])["applied"]
    assert sample.ask("stats")["common_errors"] == {"AssertionError": 1}


def test_an_item_keeps_its_id_while_others_change_and_a_refusal_goes_back(sample, model):
    drop = edit("test_ages.py", "\n\ndef test_forty():\n    assert is_adult(40)\n", "")
    anew = [call("discard_edits", paths=[]), *RAISE]
    turns = [*RAISE, drop, DONE, DONE, *anew, DONE]
    model.script(planner=[plan("ages.py", "test_ages.py")], executor=turns)
    changed, dropped = sample.ages(GOOD).ask("run", "Raise the age")["consent"]
    result = sample.ask("resume", "--allow", changed["id"], "--refuse", "Forty must stay.")
    assert "test_forty" in dropped["message"] and "-def test_forty" not in result["diff"]
    assert result["outcome"] == "verified", result["summary"]
    assert all("Forty must stay." in each for each in model.openings("executor")[1:])


async def test_the_editor_can_refuse(sample, model, editors):
    turns = [*RAISE, DONE, call("discard_edits", paths=[]), TURN, DONE]
    model.script(planner=[plan("ages.py", "test_ages.py")], executor=turns)
    editor = await editors(sample.ages(GOOD).root)
    asked = await editor.finish("run", goal="Raise the age")
    result = await editor.finish("refuse", run_id=asked["run_id"], guidance="The law is the law.")
    assert (result["outcome"], result["files"]) == ("verified", ["ages.py"])
    assert "The law is the law." in model.openings("executor")[1]
