"""Every command, and what the user hears while a run goes on."""

import asyncio
import json

from lsprotocol import types

from support.editor import PLAIN, RICH
from support.projects import BAD, FAILING, GOOD
from support.standin import DONE, edit

WRONG = [edit("ages.py", "> 18", "> 16"), DONE]
RIGHT = [edit("ages.py", "> 18", ">= 18"), DONE]
CLAUDE = {"userSettings": {"ladder": ["claude"]}}


def plan(instruction="Include 18", files=("ages.py",)):
    done_when = {"kind": "tests_pass", "items": [FAILING]}
    task = {"name": "Mend it", "files": files, "instruction": instruction, "done_when": done_when}
    return {"answer": {"summary": "One change.", "tasks": [task]}}


def labels(node):
    return [node["label"], *(label for child in node["children"] for label in labels(child))]


async def test_a_goal_is_asked_for_planned_edited_retried_and_reviewed(sample, model, editors):
    model.script(planner=[{"answer": {"question": "From what age?"}}, plan()])
    model.script(executor=[edit("ages.py", "> 18", "> 19"), DONE])
    model.script(executor=[edit("ages.py", "> 19", ">= 18"), DONE])
    editor = await editors(sample.ages().root, options=RICH | CLAUDE)
    editor.open("ages.py")
    assert await editor.command("plan") is None  # the input box was closed
    editor.reply = "Change who is an adult"
    assert (await editor.finish("plan"))["outcome"] == "blocked"
    assert (await editor.status("waiting"))["text"] == "needs you"

    editor.reply = "From 18"
    planned = await editor.finish("answer")
    assert "From what age?" in editor.prompts[-1]
    assert "From 18" in model.openings("planner")[-1]
    assert planned["outcome"] == "planned"

    await editor.take(await editor.actions("ages.py", 0), "Edit greenloop's plan")
    file = editor.shown[-1]
    editor.open(file)
    editor.type(file, "Include 18", "Edited, and not saved")
    since = len(editor.heard["verdict"])
    run_id = await editor.take(await editor.lenses(file), "Run this plan")
    assert (await editor.verdict(run_id, since=since))["outcome"] == "verified"
    assert "Edited, and not saved" in model.openings("executor")[0]

    told = [each.get("message", "") for each in editor.progress]
    assert any(line.startswith("Task 1/1, attempt 2/3: 1 test still fails") for line in told), told
    assert any("Retrying (Task 1/1, attempt 2)" in each for each in editor.messages)
    assert "Task 1/1, attempt 2/3" in [each["text"] for each in editor.heard["status"]]
    outline = editor.heard["outline"][-1]
    assert {"Mend it", "Attempt 1", "Attempt 2", "Proof"} <= set(labels(outline))
    assert outline["detail"].startswith("verified · $")
    assert (await editor.command("history", view="none"))["outlines"][0] == outline

    await editor.take(await editor.actions("ages.py", 0), "Review the change")
    (review,) = editor.heard["review"]
    assert review["files"] == [{"path": "ages.py", "before": BAD, "after": GOOD}]
    assert any(line.startswith("Scope:") for line in review["proof"])
    assert [choice["name"] for choice in review["choices"]] == ["apply", "followUp", "discard"]

    await editor.command("discard")
    assert list(await editor.actions("ages.py", 0)) == ["Restore what you have discarded"]
    assert (await editor.command("apply"))["outcome"] == "error"
    assert editor.text("ages.py") == BAD
    await editor.command("stats")
    assert "first try" in editor.shown[-1].read_text()


async def test_requests_are_answered_during_a_run_which_cancels_and_resumes(sample, model, editors):
    model.script(executor=[{"hang": True}, *RIGHT])
    user = {"userSettings": {"ladder": ["claude"], "autoApply": True}}
    editor = await editors(sample.ages().root, options=user)
    editor.open("test_ages.py")
    run_id = await editor.command("fix")
    assert await asyncio.to_thread(model.hanging.wait, 90)

    assert (await editor.save_and_check("test_ages.py"))["outcome"] == "failed"
    assert FAILING in await editor.hover("test_ages.py", 8)
    await editor.take(await editor.actions("test_ages.py", 0), "Cancel the greenloop run")
    assert (await editor.verdict(run_id))["outcome"] == "cancelled"

    assert (await editor.finish("resume"))["outcome"] == "verified"
    await editor.until(lambda: editor.heard["delivered"])
    assert editor.text("ages.py") == GOOD
    kinds = [each["kind"] for each in editor.progress]
    assert kinds.count("begin") == kinds.count("end") == 2


async def test_a_failed_run_shows_its_reflection_and_is_retried_once(sample, model, editors):
    thought = {"root_cause": "See [this](command:quit) <b>", "alternative": "Compare with >=."}
    model.script(executor=[*WRONG, *RIGHT], reflector=[{"answer": thought}])
    limits = {"maxRetries": 0, "maxReplans": 0}
    editor = await editors(sample.ages().root, settings=limits, options=CLAUDE)
    editor.open("test_ages.py")
    await editor.finish("check")
    assert (await editor.finish("fix"))["outcome"] == "failed"
    page = await editor.panel()
    attempt, reflection = page["steps"]
    assert "+    return age > 16" in attempt["diff"]
    assert reflection["texts"][0] == thought["root_cause"]

    assert any("Reflection: See [this] (command:quit)" in each for each in editor.messages)
    assert "```text\nSee [this](command:quit) <b>\n" in await editor.hover("test_ages.py", 8)
    automatic = types.CodeActionTriggerKind.Automatic
    assert await editor.actions("test_ages.py", 0, trigger=automatic) == {}
    actions = await editor.actions("test_ages.py", 8, trigger=automatic)
    await editor.take(actions, "Show the reflection")
    assert r"\[this\]" in editor.shown[-1].read_text()

    editor.reconfigure(notifications="off")
    editor.messages.clear()
    title = "Retry with the alternative: Compare with >=."
    run_id, _ = await asyncio.gather(editor.take(actions, title), editor.take(actions, title))
    assert (await editor.verdict(run_id))["outcome"] == "verified"
    assert "Compare with >=." in model.openings("executor")[-1]
    assert (await editor.command("showRun", view="none"))["run_id"] == run_id
    await editor.press(page["choices"]["retry"])
    assert len((await editor.command("history", view="none"))["runs"]) == 2
    assert editor.messages == []


async def test_a_plain_client_reaches_everything_by_code_actions(sample, model, editors):
    model.script(planner=[plan()], executor=RIGHT)
    sample.ages("# greenloop: count 18 as adult\n" + BAD)
    editor = await editors(sample.root, capabilities=PLAIN, options=CLAUDE)
    editor.open("ages.py")
    refused = await editor.take(await editor.actions("ages.py", 1, 3), "Change this selection")
    assert "`# greenloop: …` comment" in refused["summary"]

    run_id = await editor.take(await editor.actions("ages.py", 0), "Do what this comment says")
    assert (await editor.verdict(run_id))["outcome"] == "verified"
    actions = await editor.actions("ages.py", 0)
    assert all(isinstance(each, types.Command) for each in actions.values())
    report = await editor.take(actions, "Review the change")
    assert report["report"].endswith(".md")
    assert editor.messages[-1].startswith("greenloop: Open ")

    await editor.take(actions, "Apply proven fix: `>` → `>=` (3 tests pass)")
    assert editor.text("ages.py").endswith(GOOD)
    assert "Not yet saved: ages.py" in editor.messages[-1]
    await editor.take(await editor.actions("ages.py", 1), "Undo greenloop's change")
    assert editor.text("ages.py").endswith(BAD)
    assert (editor.progress, editor.shown) == ([], [])


async def test_another_servers_diagnostic_is_unproven_and_taken_knowingly(sample, model, editors):
    model.script(executor=[edit("ages.py", "(age)", "(age: int)"), DONE])
    user = {"userSettings": {"ladder": ["claude"], "autoApply": True}}
    editor = await editors(sample.ages(GOOD).root, options=user)
    editor.open("ages.py")
    where = types.Range(types.Position(0, 13), types.Position(0, 16))
    theirs = types.Diagnostic(where, "Missing an annotation", code="untyped", source="other")
    actions = await editor.actions("ages.py", 0, diagnostics=[theirs])
    run_id = await editor.take(actions, "Fix with greenloop: Missing an annotation")

    assert (await editor.verdict(run_id))["outcome"] == "unproven"
    assert (await editor.command("apply"))["outcome"] == "error"
    assert editor.text("ages.py") == GOOD
    await editor.take(await editor.actions("ages.py", 0), "Apply unproven change")
    assert "age: int" in editor.text("ages.py")


async def test_a_change_to_what_a_test_expects_waits_for_approval(sample, model, editors):
    changes = [edit("ages.py", "18", "21"), edit("test_ages.py", "(18)", "(21)"), DONE]
    model.script(planner=[plan(files=("ages.py", "test_ages.py"))], executor=changes)
    editor = await editors(sample.ages(GOOD).root)
    editor.open("ages.py")
    editor.choice = "Review"
    assert (await editor.finish("run", goal="Adults are 21 from now on"))["outcome"] == "blocked"
    (page,) = await editor.until(lambda: editor.shown)
    assert "+    assert is_adult(21)" in page.read_text()
    assert (await editor.command("apply"))["outcome"] == "error"

    since = len(editor.heard["verdict"])
    run_id = await editor.take(await editor.actions("ages.py", 0), "Approve what needs consent")
    assert (await editor.verdict(run_id, since=since))["outcome"] == "verified"


async def test_bad_commands_are_answered_with_the_next_step(sample, editors):
    editor = await editors(sample.ages().root)
    for name, given, words in [
        ("run", {"goal": " "}, "The goal is empty"),
        ("run", {"gaol": "x"}, "gaol"),
        ("fix", {"targets": 3}, "targets"),
        ("fix", {"shown_in": "ages.py"}, "Nothing is marked in ages.py"),
        ("apply", {}, "no runs yet"),
        ("undo", {"run_id": "nope"}, "no run nope"),
        ("cancel", {"run_id": "nope"}, "no run nope"),
        ("showRun", {"view": "failure", "targets": [FAILING]}, "no longer fails"),
    ]:
        answer = await editor.command(name, **given)
        assert answer["outcome"] == "error", json.dumps(answer)
        assert words in answer["summary"]
        assert words in editor.messages[-1]
    blocked = await editor.finish("run", goal="Rename it")
    assert (blocked["outcome"], "needs a model" in blocked["summary"]) == ("blocked", True)
    await editor.finish("check")
    await editor.status("failing")  # the run that was left waiting does not hide it
