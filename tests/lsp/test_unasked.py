"""What happens without being asked for: paid repair on a save, applying, and pop-ups."""

from support.projects import BAD, GOOD
from support.standin import DONE, edit

SEARCH = {"repairOnSave": True}
RIGHT = [edit("ages.py", "> 18", ">= 18"), DONE]


async def after_a_slip(sample, editors, **user):
    editor = await editors(sample.ages(GOOD).root, settings=SEARCH, options={"userSettings": user})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    editor.type("ages.py", ">= 18", "> 18")
    editor.save("ages.py")
    return editor


async def test_paid_repair_stops_at_the_daily_cap_and_says_so_once(sample, model, editors):
    model.script(executor=[RIGHT[0], DONE | {"output_tokens": 3000}])
    price = {"input": 0, "output": 100, "cache_read": 0}  # so the whole repair costs $0.31
    user = {"models": ["dear"], "prices": {"dear": price}, "dailyCost": 0.4, "autoApply": True}
    user |= {"ladder": ["claude"], "paidRepairOnSave": True, "review": False}
    editor = await after_a_slip(sample, editors, **user)
    assert not (await editor.verdict(kind="fix"))["found_by_search"]
    await editor.status("fix_ready")
    assert (editor.edits, editor.messages, len(model.requests)) == ([], [], 2)

    def refusals():
        return sum(line.startswith("[run] failed") for line in editor.log)

    for number, (old, new) in enumerate([("> 18", "> 19"), ("> 19", "> 41")], 1):
        editor.type("ages.py", old, new)
        editor.save("ages.py")
        await editor.until(lambda number=number: refusals() == number)
        await editor.polled(lambda: editor.messages)
    await editor.command("history", view="none")
    (message,) = editor.messages
    assert "daily_cost" in message
    assert len(model.requests) == 2


async def test_the_free_search_goes_on_when_the_cap_is_all_but_spent(sample, model, editors):
    editor = await after_a_slip(sample, editors, paidRepairOnSave=True, dailyCost=0.001)
    assert (await editor.status("fix_ready"))["detail"].startswith("Revert your edit")
    assert (model.requests, editor.messages) == ([], [])


async def test_a_bad_key_is_told_when_a_save_needs_the_model(sample, model, editors, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "wrong")
    editor = await after_a_slip(sample, editors, ladder=["claude"], paidRepairOnSave=True)
    (message,) = await editor.until(lambda: editor.messages)
    assert "Set a valid API key" in message


async def test_auto_apply_leaves_a_proof_that_has_a_warning(sample, model, editors):
    singled_out = "if age == 18:\n        age += 1\n    return"
    model.script(executor=[edit("ages.py", "return", singled_out), DONE])
    user = {"ladder": ["claude"], "autoApply": True}
    editor = await editors(sample.ages().root, options={"userSettings": user})
    editor.open("ages.py")
    assert (await editor.finish("fix"))["outcome"] == "verified"
    (message,) = await editor.until(lambda: editor.messages)
    assert "Not applied: its proof has a warning." in message
    assert "1 warning to review" in (await editor.status("fix_ready"))["detail"]
    assert editor.edits == []


async def test_what_was_applied_unasked_is_told_with_a_way_back(sample, model, editors):
    model.script(executor=RIGHT)
    options = {"userSettings": {"ladder": ["claude"], "autoApply": True}, "savesCleanFiles": True}
    editor = await editors(sample.ages().root, options=options)
    editor.open("ages.py")
    editor.choice = "Undo"
    await editor.finish("fix")
    await editor.until(lambda: len(editor.heard["delivered"]) == 2)
    assert [each["fate"] for each in editor.heard["delivered"]] == ["applied", "undone"]
    assert editor.messages[0].startswith("greenloop: verified and applied: ")
    assert editor.text("ages.py") == BAD


async def test_steps_pop_up_or_only_the_end_does(sample, model, editors):
    wrong = [turn for n in (18, 19, 20) for turn in (edit("ages.py", str(n), str(n + 1)), DONE)]
    done_when = {"kind": "tests_pass", "items": ["test_ages.py"]}
    task = {"name": "Mend", "files": ["ages.py"], "instruction": "Use >=", "done_when": done_when}
    user = {"ladder": ["claude"], "models": ["weak", "strong"]}
    editor = await editors(sample.ages().root, options={"userSettings": user})
    told = {}
    for verbosity in ("steps", "results"):
        model.script(executor=[*wrong, *RIGHT], planner=[{"answer": {"tasks": [task]}}])
        editor.reconfigure(notifications=verbosity)
        editor.messages.clear()
        await editor.finish("fix")
        await editor.until(lambda: any("verified: " in each for each in editor.messages))
        told[verbosity] = list(editor.messages)

    starts = ["Retrying", "Retrying", "Reflection", "Handing over to strong: weak did", "verified"]
    for message, start in zip(told["steps"], starts, strict=True):
        assert message.startswith(f"greenloop: {start}")
    assert told["results"] == told["steps"][-1:]
