"""What a save sets off, and what it shows."""

from lsprotocol import types

from support.projects import BAD, GOOD

AUTO = types.TextDocumentSaveReason.AfterDelay
HINT = types.DiagnosticSeverity.Hint
SEARCH = {"repairOnSave": True}


def runs(editor):
    return [each for each in editor.heard["verdict"] if each["kind"] != "check"]


async def test_typing_cancels_the_search_and_a_new_test_starts_none(sample, editors):
    editor = await editors(sample.ages(GOOD).root, settings=SEARCH)
    editor.open("ages.py")
    editor.open("test_ages.py")
    await editor.save_and_check("ages.py")
    editor.type(
        "test_ages.py", "is_adult(40)\n", "is_adult(40)\n\n\ndef test_new():\n    assert 0\n"
    )
    assert (await editor.save_and_check("test_ages.py"))["outcome"] == "failed"
    assert (await editor.command("history", view="none"))["runs"] == []

    editor.type("ages.py", ">=", ">")
    await editor.save_and_check("ages.py")
    (search,) = (await editor.command("history", view="none"))["runs"]
    assert search["status"] == "running"
    editor.type("ages.py", "> 18", "> 1")
    await editor.until(lambda: "[run] cancelled: Cancelled." in editor.log)
    assert runs(editor) == []


async def test_auto_saves_are_one_check_and_half_typed_code_is_quiet(sample, editors):
    editor = await editors(sample.ages(GOOD).root)
    editor.open("ages.py")
    for old, new in ((">= 18", ">= (1"), ("(1", "(18"), ("(18", "(18 +")):
        editor.type("ages.py", old, new)
        editor.save("ages.py", AUTO)

    assert (await editor.status("syntax_error"))["text"] == "syntax error"
    (verdict,) = editor.heard["verdict"]
    assert verdict["tests_run"] == 0
    assert (len(editor.marks("ages.py")), editor.messages) == (1, [])

    for old, new, lines in (("(18 +", "18", []), (">= 18", ">= >", [1]), (">= >", ">= 18", [])):
        editor.type("ages.py", old, new)
        await editor.save_and_check("ages.py")
        assert [mark.range.start.line for mark in editor.marks("ages.py")] == lines


async def test_one_cause_is_one_mark_with_a_hover_a_lens_and_an_explanation(sample, editors):
    sample.ages("def is_adult(age):\n    return age >= int('x')\n")
    sample.write({"test_sum.py": "def test_sum():\n    assert 1 + 1 == 3\n"})
    editor = await editors(sample.root)
    editor.open("ages.py")
    editor.open("test_sum.py")
    await editor.save_and_check("ages.py")

    (raised,) = editor.marks("ages.py")
    assert raised.range.start.line == 1
    assert raised.message.endswith("(fails test_child and 2 more tests)")
    assert [each.message for each in raised.related_information] == [
        *("in test_child", "in is_adult"),
        *("also fails test_eighteen", "also fails test_forty"),
    ]
    assert editor.marks("test_sum.py")[0].message == "test_sum: expected 3, got 2"
    assert [each.severity for each in editor.marks("test_ages.py")] == [HINT] * 3
    assert (await editor.status("failing"))["text"] == "4 failed"
    assert "expected: 3\nactual:   2" in await editor.hover("test_sum.py", 1)
    assert await editor.hover("test_sum.py", 0) is None
    await editor.take(await editor.actions("ages.py", 1), "Explain this failure")
    assert "return age >= int('x')" in editor.shown[-1].read_text()

    names = (await editor.command("names", text="child"))["names"]
    assert names == [{"name": "test_ages.py::test_child", "detail": "test"}]

    lenses = await editor.lenses("test_sum.py")
    assert list(lenses) == ["Rerun", "Fix with greenloop"]
    editor.type("test_sum.py", "3", "2")
    assert (await editor.verdict(await editor.take(lenses, "Rerun")))["outcome"] == "passed"
    assert editor.marks("test_sum.py") == []
    assert len(editor.marks("test_ages.py")) == 3


async def test_late_results_follow_their_lines_or_are_dropped(sample, editors, outside):
    started, go = outside / "started", outside / "go"
    gate = f"""
        import os, time

        def pytest_runtest_setup():
            open({str(started)!r}, "w").close()
            while not os.path.exists({str(go)!r}):
                time.sleep(0.01)
    """
    sample.ages(GOOD.replace(">= 18", "< 0")).write({"conftest.py": gate})
    editor = await editors(sample.root, settings={"skipChecks": ["ruff"]})
    editor.open("test_ages.py")
    editor.save("test_ages.py")
    await editor.polled(started.exists)
    editor.type("test_ages.py", "from ages", "# one\n# two\nfrom ages")
    editor.type("test_ages.py", "is_adult(18)", "True")
    await editor.hover("test_ages.py", 0)
    go.touch()

    assert len((await editor.verdict(kind="check"))["findings"]) == 2
    (mark,) = editor.marks("test_ages.py")
    assert editor.text("test_ages.py").splitlines()[mark.range.start.line].endswith("is_adult(40)")


async def test_ruff_is_fixed_by_the_file_and_not_shown_twice(sample, editors):
    editor = await editors(sample.ages("import os\nimport re\n" + GOOD).root)
    sample.write({"ruff.toml": "lint.select = ['F']\n"})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    assert [mark.code for mark in editor.marks("ages.py")] == ["F401", "F401"]
    result = await editor.verdict(await editor.take(await editor.actions("ages.py", 0), "Fix all"))
    assert result["outcome"] == "verified"
    assert "-import os\n-import re\n" in result["diff"]

    theirs = types.Diagnostic(editor.marks("ages.py")[0].range, "unused", source="Ruff")
    await editor.actions("ages.py", 0, diagnostics=[theirs])
    assert editor.marks("ages.py") == []


async def test_outside_changes_are_noticed_until_checks_are_toggled_off(sample, editors):
    editor = await editors(sample.ages(GOOD).root)
    editor.open("test_ages.py")
    await editor.save_and_check("test_ages.py")
    await editor.warm()
    sample.write({"ages.py": BAD} | {f"data/{n}.txt": "x" for n in range(200)})
    await editor.until(lambda: editor.marks("test_ages.py"))
    assert len(editor.heard["verdict"]) <= 3

    assert await editor.command("toggleOnSave") is False
    await editor.status("off")
    assert editor.marks("test_ages.py") == []
    assert await editor.command("toggleOnSave") is True
    await editor.status("failing")  # with no save


async def test_a_set_up_problem_is_said_once_and_a_new_setting_mends_it(sample, editors):
    editor = await editors(sample.ages(GOOD).root, settings={"python": "nowhere/python"})
    editor.open("ages.py")
    for _ in range(2):
        assert (await editor.save_and_check("ages.py"))["outcome"] == "error"
    (message,) = editor.messages
    assert "There is no Python at nowhere/python" in message

    editor.reconfigure(python=None)
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"
    assert editor.messages == [message]
