"""Following up, asking, approving each plan and going on past a limit, from an editor."""

import json
from pathlib import Path

from support.projects import GOOD
from support.standin import DONE, call, edit, plan

WRONG = [edit("ages.py", "age > 18", "age > 16"), DONE]


async def test_a_replan_waits_and_is_told_what_the_user_struck_out(sample, model, editors):
    first = plan("ages.py", "limits.py")
    extra = {"name": "Add logging", "instruction": "Log each call.", "files": ["log.py"]}
    first["answer"]["tasks"].append({**extra, "done_when": {"kind": "tests_pass"}})
    model.script(
        planner=[first, plan("ages.py", name="Another way")],
        executor=[*WRONG, edit("ages.py", "age > 18", "age >= 18"), DONE],
    )
    editor = await editors(sample.ages().root, settings={"approvePlan": True, "maxRetries": 0})
    planned = await editor.finish("run", goal="Mend the bound")
    file = Path(planned["plan_file"])
    content = json.loads(file.read_text())
    del content["tasks"][1], content["tasks"][0]["files"][1]
    file.write_text(json.dumps(content | {"goal": "Make eighteen adult"}))

    replanned = await editor.finish("resume")

    assert (replanned["outcome"], replanned["diff"]) == ("planned", "")
    assert replanned["plan_file"] != planned["plan_file"]
    assert "Another way" in Path(replanned["plan_file"]).read_text()
    assert "The programmer's goal: Make eighteen adult" in model.openings("executor")[0]
    told = model.openings("planner")[1]
    assert "- The task 'Add logging': Log each call." in told
    assert "- Editing limits.py" in told
    assert "- Editing ages.py" not in told
    assert (await editor.finish("resume"))["outcome"] == "verified"
    history = await editor.command("history", view="none")
    assert history["runs"][0]["title"] == "Make eighteen adult"


async def test_a_follow_up_and_a_question_about_it_arrive_as_one_edit(sample, model, editors):
    model.script(
        planner=[plan("ages.py"), plan("README.md")],
        guide=[{"answer": {"answer": "Yes, from 18.", "places": ["ages.py:2"]}}],
        executor=[
            *(edit("ages.py", "age > 18", "age >= 18"), DONE),
            *(call("write_file", path="README.md", content="From 18.\n"), DONE),
        ],
    )
    editor = await editors(sample.ages().root, options={"asksText": True})
    first = await editor.finish("run", goal="Mend the bound")
    answered = await editor.finish("ask", goal="Is 18 in now?", after=first["run_id"])
    assert answered["answer"]["places"][0]["text"] == "return age >= 18"

    editor.reply = "Good, but document it"
    combined = await editor.finish("followUp")

    assert (combined["outcome"], combined["files"]) == ("verified", ["README.md", "ages.py"])
    assert combined["after"] == answered["run_id"]
    assert all(each in model.openings("planner")[1] for each in ("Mend the bound", "Yes, from 18."))
    assert (await editor.command("apply"))["fate"] == "applied"
    assert (editor.text("ages.py"), sample.read("README.md")) == (GOOD, "From 18.\n")
    assert len(editor.edits) == 1
    await editor.quit()

    page = await (await editors(sample.root)).panel(answered["run_id"])
    assert page["title"] == "Is 18 in now?"
    assert [each["title"] for each in page["earlier"]] == ["Mend the bound"]


async def test_a_run_at_its_limit_is_resumed_from_the_lightbulb(sample, model, editors):
    costly = {**edit("ages.py", "age > 18", "age >= 18"), "output_tokens": 16000}
    model.script(executor=[costly, DONE])
    editor = await editors(sample.ages().root, options={"userSettings": {"maxCost": 0.1}})
    editor.open("ages.py")
    stopped = await editor.finish("fix", executor="claude")
    assert "max_cost" in stopped["summary"]
    assert "greenloop resume" not in stopped["summary"]
    heard = len(editor.heard["verdict"])

    await editor.take(await editor.actions("ages.py", 1), "Resume")

    assert (await editor.verdict(stopped["run_id"], since=heard))["outcome"] == "verified"
