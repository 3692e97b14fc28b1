"""Slips of the hand and changes of mind: nothing is lost by them, and nothing is done twice."""

import asyncio

from support.editor import RICH
from support.projects import BAD, FAILING, GOOD
from support.standin import DONE, edit

MOVED = "from limits import ADULT\n\n\n" + GOOD.replace("18", "ADULT")
LIMITS = "ADULT = 18\n"
OTHER = {
    "other.py": "def one():\n    return 1\n",
    "test_other.py": "import other\n\ndef test_one():\n    assert other.one() == 1\n",
}


def plan(*tasks):
    done_when = {"kind": "tests_pass", "items": []}
    listed = [{"name": n, "files": f, "instruction": n, "done_when": done_when} for n, f in tasks]
    return {"answer": {"summary": "As asked.", "tasks": listed}}


async def detail(editor, words):
    outlines = editor.heard["outline"]
    await editor.until(lambda: outlines[-1]["detail"].startswith(words))


async def test_a_change_that_edits_one_file_and_makes_another_is_undone(sample, editors, model):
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

    await an_undo_leaves_a_file_with_later_edits_for_the_user_to_decide(editor, sample)
    editor.close("limits.py")
    await editor.command("apply")
    editor.save("limits.py")
    await the_state_follows_the_editors_own_undo_and_ours_finishes_it(editor, sample)


async def an_undo_leaves_a_file_with_later_edits_for_the_user_to_decide(editor, sample):
    editor.type("limits.py", "18\n", "18\nSENIOR = 65\n")
    editor.choice = "Keep it"
    assert (await editor.command("undo"))["left"] == ["limits.py"]
    assert (editor.text("ages.py"), editor.text("limits.py")) == (GOOD, LIMITS + "SENIOR = 65\n")
    await editor.until(lambda: "limits.py is not undone" in editor.messages[-1])
    await detail(editor, "partly undone")

    await editor.press((await editor.panel())["choices"]["undoRest"])
    assert not (sample.root / "limits.py").exists()
    await detail(editor, "undone")


async def the_state_follows_the_editors_own_undo_and_ours_finishes_it(editor, sample):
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


async def test_a_fix_that_was_asked_for_waits_through_every_change_of_mind(sample, editors):
    options = RICH | {"userSettings": {"autoApply": True}}
    editor = await editors(sample.ages().write(OTHER).root, options=options)
    editor.open("ages.py")
    editor.open("other.py")
    first, second = await asyncio.gather(editor.command("fix"), editor.command("fix"))
    verdict = await editor.verdict(first)
    assert (verdict["outcome"], verdict["found_by_search"], second) == ("verified", True, first)
    (message,) = await editor.until(lambda: editor.messages)
    assert "Not applied: a search found it." in message
    await editor.status("fix_ready")
    assert (editor.edits, editor.text("ages.py")) == ([], BAD)

    # It quotes its proof only while the files are those that it was proven on.
    editor.type("other.py", "return 1", "raise OSError")
    await editor.save_and_check("other.py")
    titles = " | ".join(await editor.actions("ages.py", 1))
    assert "Prove again and apply: `>` → `>=`" in titles
    assert "tests pass" not in titles
    assert (await editor.status("failing"))["text"] == "2 failed"
    editor.type("other.py", "raise OSError", "return 1")
    await editor.save_and_check("other.py")

    # An old button does nothing, and what was discarded can be restored.
    old = (await editor.panel())["choices"]
    await editor.press(old["discard"])
    await editor.press(old["apply"])
    assert editor.text("ages.py") == BAD
    assert "Nothing was done: that run is discarded now." in editor.messages[-1]

    await editor.take(await editor.actions("ages.py", 0), "Restore")
    await editor.take(await editor.actions("ages.py", 0), "Apply proven fix")
    assert editor.text("ages.py") == GOOD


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


async def test_a_fix_that_a_save_finds_waits_quietly_while_its_files_stand(sample, model, editors):
    async def start():
        options = {"trusted": True, "userSettings": {"autoApply": True, "ladder": ["claude"]}}
        editor = await editors(sample.root, settings={"repairOnSave": True}, options=options)
        editor.open("ages.py")
        await editor.warm()  # It is trusted, so it does not wait for a save.
        return editor

    sample.ages(GOOD).write(OTHER)
    editor = await start()
    editor.type("ages.py", ">=", ">")
    editor.save("ages.py")
    found = await editor.status("fix_ready")
    assert found["detail"] == "Revert your edit: `>` → `>=` (4 tests pass)"
    assert found["detail"] in await editor.actions("ages.py", 1)
    (culprit,) = editor.marks("ages.py")
    assert (culprit.code, culprit.range.start.line) == ("culprit", 1)
    assert culprit.message.startswith("this edit breaks 1 test")
    assert (await editor.verdict(kind="fix"))["found_by_search"]
    assert (editor.edits, editor.messages, editor.progress, model.requests) == ([], [], [], [])
    await editor.quit()

    # After a restart it comes back, but only on the same files.
    sample.write({"ages.py": "# Edited elsewhere.\n" + BAD})
    editor = await start()
    assert (editor.heard["status"][-1]["text"], editor.marks("ages.py")) == ("1 failed", [])
    await editor.quit()
    sample.write({"ages.py": BAD})
    editor = await start()
    again = await editor.status("fix_ready")
    assert (again["text"], again["run_id"]) == ("1 failed · fix ready", found["run_id"])
    assert [mark.code for mark in editor.marks("ages.py")] == ["culprit"]

    editor.open("other.py")
    editor.type("other.py", "return 1", "raise OSError")
    assert len((await editor.save_and_check("other.py"))["findings"]) == 2
    assert not any("`>` → `>=`" in title for title in await editor.actions("ages.py", 1))
    for name, old, new in (("other.py", "raise OSError", "return 1"), ("ages.py", ">", ">=")):
        editor.type(name, old, new)
        editor.save(name)
    await editor.status("green")
    assert (await editor.actions("ages.py", 1), editor.marks("ages.py")) == ({}, [])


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
