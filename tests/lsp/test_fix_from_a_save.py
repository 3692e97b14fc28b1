"""The main road: save, diagnostic, code action, edit, diagnostic gone."""

from support.projects import BAD, FAILING, GOOD


async def test_a_save_a_squiggle_a_lightbulb_and_green_again(sample, editors):
    editor = await editors(sample.ages(GOOD).root)
    editor.open("ages.py")
    editor.open("test_ages.py")
    editor.type("ages.py", ">=", ">")
    check = await editor.save_and_check("ages.py")

    assert (check["outcome"], [f["id"] for f in check["findings"]]) == ("failed", [FAILING])
    (mark,) = editor.marks("test_ages.py")
    assert (mark.source, mark.code, mark.range.start.line) == ("greenloop", "pytest", 8)
    assert mark.message == "test_eighteen: assert False"

    run_id = await editor.take(await editor.actions("test_ages.py", 8), "Fix this test")
    assert (await editor.verdict(run_id))["outcome"] == "verified"
    assert editor.text("ages.py") == sample.read("ages.py") == BAD

    await editor.take(await editor.actions("test_ages.py", 8), "Revert your edit: `>` → `>=`")
    (edit,) = editor.edits
    (change,) = edit.document_changes
    assert change.text_document.version == 2
    assert [each.new_text for each in change.edits] == ["="]
    assert editor.text("ages.py") == GOOD
    await editor.until(lambda: not editor.marks("test_ages.py"))


async def test_an_unsaved_buffer_is_tested_and_edited_through_a_link(sample, tmp_path, editors):
    (tmp_path / "link").symlink_to(sample.ages(GOOD).root)
    editor = await editors(tmp_path / "link")
    editor.open("ages.py")
    editor.open("notes.py", text="")
    editor.type("ages.py", "    return age >= 18", "    # not saved\n    return age > 18")
    assert (await editor.save_and_check("notes.py"))["outcome"] == "failed"
    assert list(editor.diagnostics) == [(tmp_path / "link" / "test_ages.py").as_uri()]

    editor.open("test_ages.py")
    run_id = await editor.take(await editor.actions("test_ages.py", 8), "Fix this test")
    assert (await editor.verdict(run_id))["outcome"] == "verified"
    answer = await editor.command("apply")

    assert editor.text("ages.py") == "def is_adult(age):\n    # not saved\n    return age >= 18\n"
    assert sample.read("ages.py") == GOOD
    assert (answer["unsaved"], answer["were_clean"]) == ([editor.uri("ages.py")], [])
    await editor.until(lambda: not editor.marks("test_ages.py"))


async def test_wide_characters_and_false_line_ends_before_the_edit(sample, editors):
    source = "# a\x0cb\u2028c\r\ndef is_adult(age):\r\n\treturn '😀漢' and age >= 18"
    sample.ages(source.encode())
    for encoding in ("utf-8", "utf-16"):
        editor = await editors(sample.root, encoding=encoding)
        editor.open("ages.py")
        editor.type("ages.py", ">=", ">")
        if encoding == "utf-8":  # The second editor has the same text, so it takes the same fix.
            assert (await editor.finish("fix"))["outcome"] == "verified"

        await editor.command("apply")
        assert editor.text("ages.py") == source
        await editor.command("undo")
        assert editor.text("ages.py") == source.replace(">=", ">")
        await editor.quit()
