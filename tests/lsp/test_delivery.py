"""No keystroke is lost, and no unproven text arrives, whatever happens around an edit."""

from support.projects import BAD, GOOD, TESTS
from support.standin import DONE, edit

SOURCE = "LIMIT = 18\n\n\n" + BAD.replace("18", "LIMIT")


async def test_a_change_that_the_user_has_typed_beside_arrives_proven(sample, editors, model):
    model.script(executor=[edit("ages.py", "> LIMIT", ">= LIMIT"), DONE])
    editor = await editors(sample.ages(SOURCE).root, settings={"checkOnSave": False})
    editor.open("ages.py")
    run_id = await editor.command("fix", executor="claude")
    await editor.until(lambda: any(each["type"] == "baseline" for each in editor.heard["event"]))
    editor.type("ages.py", "LIMIT = 18", "# typed\nLIMIT = 18")
    assert (await editor.verdict(run_id))["outcome"] == "verified"

    await what_no_longer_holds_is_a_conflict_and_changes_nothing(editor, sample)
    sample.ages(SOURCE)
    (sample.root / "years.py").unlink()
    editor.open("ages.py")
    await an_editor_that_only_says_it_applied_the_edit_is_found_out(editor)
    await editor.command("undo")
    editor.type("ages.py", "LIMIT = 18", "# typed\nLIMIT = 18")
    await typing_and_saving_are_merged_proven_again_and_survive_an_undo(editor)


async def typing_and_saving_are_merged_proven_again_and_survive_an_undo(editor):
    editor.progress.clear()
    editor.save("ages.py")
    editor.after_edit = lambda: editor.type("ages.py", "# typed", "# typed more")
    assert (await editor.command("apply"))["fate"] == "applied"
    assert editor.text("ages.py") == "# typed more\n" + SOURCE.replace(">", ">=")
    assert any("proven again" in each.get("message", "") for each in editor.progress)

    editor.after_edit = lambda: None
    editor.type("ages.py", ">= LIMIT", ">= LIMIT  # mine")
    await editor.command("undo")  # the user has since changed the very line
    assert "# mine" in editor.text("ages.py")
    editor.type("ages.py", "  # mine", "")
    await editor.command("undo")
    assert editor.text("ages.py") == "# typed more\n" + SOURCE


async def what_no_longer_holds_is_a_conflict_and_changes_nothing(editor, sample):
    async def refusal():
        before = sample.contents(), dict(editor.buffers)
        answer = await editor.command("apply")
        assert answer.get("outcome") == "error", answer
        assert (sample.contents(), editor.buffers, editor.edits) == (*before, [])
        return answer["summary"]

    editor.type("ages.py", "= 18", "= 17")  # it merges cleanly, and then a test fails
    assert "With your later edits the patch is failed" in await refusal()
    editor.type("ages.py", "age > LIMIT", "LIMIT < age")
    assert "ages.py" in await refusal()
    editor.close("ages.py")
    (sample.root / "ages.py").rename(sample.root / "years.py")
    assert "ages.py" in await refusal()


async def an_editor_that_only_says_it_applied_the_edit_is_found_out(editor):
    editor.drops_edits = True
    assert "does not hold the proven text" in (await editor.command("apply"))["summary"]
    assert not (await editor.command("showRun", view="none"))["applied"]
    editor.drops_edits = False
    assert (await editor.command("apply"))["fate"] == "applied"


async def test_a_change_to_several_files_is_one_edit(sample, editors, model):
    files = ["ages.py", "limits.py", "notes.txt"]
    done_when = {"kind": "tests_pass", "items": []}
    task = {"name": "Move it", "files": files, "instruction": "Move it", "done_when": done_when}
    moved = "from limits import ADULT\n\n\n" + GOOD.replace("18", "ADULT")
    model.script(
        planner=[{"answer": {"summary": "Move the limit.", "tasks": [task]}}],
        executor=[
            edit("ages.py", GOOD, moved),
            edit("notes.txt", "ages.py", "limits.py"),
            {"tool": "write_file", "input": {"path": "limits.py", "content": "ADULT = 18\n"}},
            DONE,
        ],
    )
    sample.write({"ages.py": GOOD, "test_ages.py": TESTS, "notes.txt": "See ages.py\n"})
    editor = await editors(sample.root, settings={"checkOnSave": False})
    editor.choice = "Apply"
    await editor.command("run", goal="Move the limit to its own module")
    await editor.until(lambda: editor.heard["delivered"])

    assert len(editor.edits) == 1
    assert (editor.text("ages.py"), editor.text("limits.py")) == (moved, "ADULT = 18\n")
    # The editor may have this one open without telling us, so it is not edited blindly.
    assert sample.read("notes.txt") == "See limits.py\n"
