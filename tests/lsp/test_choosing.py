"""Settling a clash by hand, and taking or leaving hunks."""

from pathlib import Path

from pygls.uris import to_fs_path

from support.projects import GOOD
from support.standin import DONE, edit, plan

NOTES = "".join(f"Line {number}.\n" for number in range(20))


async def test_a_run_is_applied_as_the_user_has_merged_it_or_in_part(sample, model, editors):
    sample.ages().write({"notes.txt": NOTES})
    edits = [("ages.py", "age > 18", "age >= 18")]
    edits += [("notes.txt", "Line 0.", "First."), ("notes.txt", "Line 19.", "Last.")]
    edits += [("notes.txt", "Line 17.", "Near the last.")]
    model.script(
        planner=[plan("ages.py", "notes.txt")], executor=[*(edit(*each) for each in edits), DONE]
    )
    editor = await editors(sample.root, options={"showsSides": True})
    run_id = (await editor.finish("run", goal="Mend the bound"))["run_id"]

    await a_clash_is_settled_in_a_file_of_ours_and_then_proven(editor, sample, run_id)
    await editor.command("undo")
    editor.close("ages.py")
    await a_hunk_that_is_left_out_stays_out_however_the_run_is_applied(editor, sample, run_id)


async def a_hunk_that_is_left_out_stays_out_however_the_run_is_applied(editor, sample, run_id):
    refused = await editor.command("choose", run_id=run_id, without=["notes.txt:3"])
    assert "has no notes.txt:3" in refused["summary"]
    await editor.command("choose", run_id=run_id, without=["ages.py", "notes.txt:1", "notes.txt:2"])
    assert "left all of the change out" in (await editor.command("apply", run_id=run_id))["summary"]

    await editor.command("choose", run_id=run_id, without=["notes.txt:2"])
    sides = (await editor.command("showRun", run_id=run_id, view="sides"))["sides"]
    parts = [(part["line"], part["is_taken"]) for file in sides for part in file["parts"]]
    assert parts == [(2, True), (1, True), (18, False), (20, False)]
    assert "2 of 3" in (await editor.panel(run_id))["choices"]["apply"]["title"]
    await editor.quit()

    assert sample.cli("apply", run_id).status == 0
    assert (sample.read("ages.py"), sample.read("notes.txt")) == (
        GOOD,
        NOTES.replace("Line 0.", "First."),
    )


async def a_clash_is_settled_in_a_file_of_ours_and_then_proven(editor, sample, run_id):
    editor.open("ages.py")
    editor.type("ages.py", "age > 18", "int(age) > 18")
    mine = editor.text("ages.py")

    assert "Nothing was changed" in (await editor.command("apply"))["summary"]
    (files,) = await editor.until(lambda: editor.heard["merge"])
    read = {name: Path(to_fs_path(uri)).read_text() for name, uri in files.items()}
    assert (read["yours"], read["proposed"]) == (mine, GOOD)
    assert "<<<<<<<" in read["result"]

    result = Path(to_fs_path(files["result"]))
    result.write_text(read["base"])  # That is how VS Code saves a clash that is still open.
    assert "Nothing was changed" in (await editor.command("apply"))["summary"]
    result.write_text(mine.replace("18", "99"))
    assert (await editor.command("apply", run_id=run_id)).get("fate") != "applied"
    assert (editor.text("ages.py"), sample.read("notes.txt")) == (mine, NOTES)
    result.write_text(mine.replace(">", ">="))
    assert (await editor.command("apply", run_id=run_id))["fate"] == "applied"
    assert editor.text("ages.py") == mine.replace(">", ">=")
