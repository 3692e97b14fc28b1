"""Slips of the hand and changes of mind: nothing is lost by them, and nothing is done twice."""

import asyncio

import pytest

from support.editor import RICH
from support.projects import BAD, FAILING, GOOD
from support.standin import DONE, edit

MOVED = "from limits import ADULT\n\n\n" + GOOD.replace("18", "ADULT")
LIMITS = "ADULT = 18\n"


def plan(*tasks):
    done_when = {"kind": "tests_pass", "items": []}
    listed = [{"name": n, "files": f, "instruction": n, "done_when": done_when} for n, f in tasks]
    return {"answer": {"summary": "As asked.", "tasks": listed}}


async def detail(editor, words):
    outlines = editor.heard["outline"]
    await editor.until(lambda: outlines[-1]["detail"].startswith(words))


@pytest.fixture
async def editor(sample, editors, model):
    """A change that edits one file and makes another has been applied."""
    create = {"tool": "write_file", "input": {"path": "limits.py", "content": LIMITS}}
    model.script(planner=[plan(("Move it", ["ages.py", "limits.py"]))])
    model.script(executor=[edit("ages.py", GOOD, MOVED), create, DONE])
    editor = await editors(sample.ages(GOOD).root, settings={"checkOnSave": False}, options=RICH)
    editor.open("ages.py")
    await editor.finish("run", goal="Move the limit to its own module")
    apply = (await editor.panel())["choices"]["apply"]
    first, second = await asyncio.gather(editor.press(apply), editor.press(apply))
    assert (first["fate"], second["outcome"], len(editor.edits)) == ("applied", "cancelled", 1)
    assert not any("Nothing was done" in each for each in editor.messages)
    editor.save("limits.py")
    return editor


async def test_an_undo_leaves_a_file_with_later_edits_for_the_user_to_decide(editor, sample):
    editor.type("limits.py", "18\n", "18\nSENIOR = 65\n")
    editor.choice = "Keep it"
    assert (await editor.command("undo"))["left"] == ["limits.py"]
    assert (editor.text("ages.py"), editor.text("limits.py")) == (GOOD, LIMITS + "SENIOR = 65\n")
    await editor.until(lambda: "limits.py is not undone" in editor.messages[-1])
    await detail(editor, "partly undone")

    await editor.press((await editor.panel())["choices"]["undoRest"])
    assert not (sample.root / "limits.py").exists()
    await detail(editor, "undone")


async def test_the_state_follows_the_editors_own_undo_and_ours_finishes_it(editor, sample):
    editor.type("ages.py", MOVED, GOOD)
    await detail(editor, "partly undone")
    editor.type("ages.py", GOOD, MOVED)
    await detail(editor, "applied")

    editor.type("limits.py", LIMITS, "")
    await detail(editor, "partly undone")
    assert (await editor.command("undo"))["left"] == []
    assert (editor.text("ages.py"), (sample.root / "limits.py").exists()) == (GOOD, False)

    editor.close("limits.py")
    await editor.press((await editor.panel())["choices"]["applyAgain"])
    assert (editor.text("ages.py"), editor.text("limits.py")) == (MOVED, LIMITS)
    editor.type("ages.py", MOVED, GOOD)
    editor.close("limits.py")
    await detail(editor, "partly undone")
    (sample.root / "limits.py").unlink()
    await detail(editor, "undone")


async def test_an_old_button_does_nothing_and_a_discarded_fix_can_be_restored(sample, editors):
    editor = await editors(sample.ages().root, options=RICH)
    editor.open("ages.py")
    first, second = await asyncio.gather(editor.command("fix"), editor.command("fix"))
    assert (await editor.verdict(first))["outcome"] == "verified"
    assert first == second
    old = (await editor.panel())["choices"]
    await editor.press(old["discard"])
    await editor.press(old["apply"])
    assert editor.text("ages.py") == BAD
    assert "Nothing was done: that run is discarded now." in editor.messages[-1]

    await editor.take(await editor.actions("ages.py", 0), "Restore")
    await editor.take(await editor.actions("ages.py", 0), "Apply proven fix")
    assert editor.text("ages.py") == GOOD


async def test_a_failed_run_is_retried_once_however_often_that_is_pressed(sample, model, editors):
    model.script(executor=[edit("ages.py", "> 18", "> 16"), DONE])
    model.script(executor=[edit("ages.py", "> 18", ">= 18"), DONE])
    model.script(reflector=[{"answer": {"root_cause": "Too low.", "alternative": "Use >=."}}])
    editor = await editors(sample.ages().root, settings={"maxRetries": 0, "maxReplans": 0})
    assert (await editor.finish("fix", executor="claude"))["outcome"] == "failed"
    page = await editor.panel()
    attempt, reflection = page["steps"]
    assert ("+    return age > 16" in attempt["diff"], reflection["texts"][0]) == (True, "Too low.")

    run_id, _ = await asyncio.gather(*(editor.press(page["choices"]["retry"]) for _ in range(2)))
    assert (await editor.verdict(run_id))["outcome"] == "verified"
    await editor.press(page["choices"]["alternative"])
    assert len((await editor.command("history", view="none"))["runs"]) == 2


async def test_a_key_is_asked_for_and_the_goal_goes_on(sample, model, editors, monkeypatch, home):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    model.script(planner=[plan(("Mend it", ["ages.py"]))])
    model.script(executor=[edit("ages.py", "> 18", ">= 18"), DONE])
    editor = await editors(sample.ages().root, options=RICH)
    editor.choice, editor.reply = "Set the API key", "a-key-that-is-wrong"
    editor.on_prompt = lambda: setattr(editor, "reply", model.key)
    await editor.command("run", goal="Count 18 as adult")

    verdicts = editor.heard["verdict"]
    await editor.until(lambda: len(verdicts) == 3)
    assert [each["outcome"] for each in verdicts] == ["blocked", "error", "verified"]
    assert len({each["run_id"] for each in verdicts}) == 1
    assert not any(sign in " ".join(editor.messages) for sign in ("ANTHROPIC", " --", "`"))
    stored = (path for path in home.rglob("*") if path.is_file())
    assert [path for path in stored if model.key.encode() in path.read_bytes()] == []


async def test_a_fix_and_its_culprit_come_back_after_a_restart(sample, editors):
    how = {"settings": {"repairOnSave": True}, "options": {"trusted": True}}
    editor = await editors(sample.ages(GOOD).root, **how)
    editor.open("ages.py")
    await editor.warm()
    editor.type("ages.py", ">=", ">")
    editor.save("ages.py")
    before = await editor.status("fix_ready")
    await editor.quit()

    editor = await editors(sample.root, **how)
    editor.open("ages.py")
    await editor.warm()
    after = await editor.status("fix_ready")
    assert (after["text"], after["run_id"]) == ("1 failed · fix ready", before["run_id"])
    assert [mark.code for mark in editor.marks("ages.py")] == ["culprit"]
    await editor.quit()

    sample.write({"ages.py": "# Edited elsewhere.\n" + BAD})
    editor = await editors(sample.root, **how)
    await editor.warm()
    assert (editor.heard["status"][-1]["text"], editor.marks("ages.py")) == ("1 failed", [])


async def test_a_plan_is_run_as_ticked_edited_and_reordered(sample, model, editors):
    model.script(planner=[plan(*((name, ["ages.py"]) for name in ("One", "Two", "Three")))])
    model.script(executor=[edit("ages.py", "> 18", ">= 18"), DONE])
    model.script(executor=[edit("ages.py", "def ", "# Of age.\ndef "), DONE])
    editor = await editors(sample.ages().root)
    await editor.finish("plan", goal="Tidy it")
    page = await editor.panel()
    one, _, three = (each["task"] for each in page["plan"]["tasks"])
    resume = page["choices"]["resume"]
    assert "Keep one" in (await editor.press(resume, tasks=[]))["summary"]

    since = len(editor.heard["verdict"])
    await editor.press(resume, tasks=[three | {"instruction": "Reworded"}, one])
    result = await editor.verdict(since=since)
    assert [task["name"] for task in result["plan"]["tasks"]] == ["Three", "One"]
    assert ("Reworded" in model.openings("executor")[0], result["outcome"]) == (True, "verified")
    assert FAILING in result["proof"]["fixed"]
