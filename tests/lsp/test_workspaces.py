"""Folders: several, changing or none; and what may run in them."""

from lsprotocol import types

from support.projects import Sample


async def test_folders_have_their_own_settings_and_come_and_go(tmp_path, editors):
    one, two = (Sample(tmp_path / name).ages() for name in ("one", "two"))

    def settings(folder):
        return {"repairOnSave": False, "pytestArgs": ["-k", "child"] * (folder.name == "two")}

    editor = await editors(one.root, settings=settings, root=tmp_path)
    editor.open("one/ages.py")
    assert (await editor.save_and_check("one/ages.py"))["outcome"] == "failed"

    def change(added, removed):
        sides = ([types.WorkspaceFolder(s.root.as_uri(), "") for s in x] for x in (added, removed))
        event = types.WorkspaceFoldersChangeEvent(*sides)
        editor.client.workspace_did_change_workspace_folders(
            types.DidChangeWorkspaceFoldersParams(event)
        )

    change([two], [])
    editor.open("two/ages.py")
    verdict = await editor.save_and_check("two/ages.py")
    assert (verdict["outcome"], verdict["folder"]) == ("passed", two.root.as_uri())
    assert editor.marks("one/test_ages.py")
    change([], [one])
    await editor.until(lambda: not editor.marks("one/test_ages.py"))


async def test_with_no_folder_nothing_runs_until_the_file_is_saved(sample, outside, editors):
    ran = outside / "ran"
    sample.ages().write({"conftest.py": f"open({str(ran)!r}, 'w').close()\n", "pytest.ini": ""})
    editor = await editors(root=sample.root, program=sample.program)
    assert "No folder is open" in (await editor.command("check"))["summary"]
    editor.open("ages.py")
    editor.type("ages.py", "18", "19")
    await editor.status("idle")
    await editor.actions("ages.py", 1)
    assert [each["state"] for each in editor.heard["status"]] == ["idle"]
    assert (editor.children(), ran.exists()) == ([], False)

    await editor.save_and_check("ages.py")
    assert ran.exists()
    assert editor.marks("test_ages.py")


async def test_a_workspace_cannot_set_what_is_the_users_alone(sample, editors):
    editor = await editors(sample.ages().root, settings={"autoApply": True})
    (warning,) = await editor.until(lambda: editor.messages)
    assert "auto_apply in the editor's settings is ignored" in warning
