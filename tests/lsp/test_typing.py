"""With `check_while_typing`, a pause tests the unsaved text."""

import pytest

from greenloop.runner.confinement import confinement
from support.projects import BAD, FAILING, GOOD

pytestmark = pytest.mark.skipif(not confinement().available, reason="It needs confinement.")
SETTINGS = {"checkWhileTyping": True, "repairOnSave": True}


async def verdict_on_typing(editor, old, new):
    since = len(editor.heard["verdict"])
    editor.type("ages.py", old, new)
    return await editor.verdict(kind="typing", since=since)


async def test_a_pause_marks_what_the_typing_breaks_and_nothing_else_happens(sample, editors):
    editor = await editors(sample.ages(GOOD).root, settings={"repairOnSave": True})
    editor.open("ages.py")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"
    on_disk = sample.contents()
    editor.type("ages.py", GOOD, BAD)
    editor.reconfigure(checkWhileTyping=True)  # Turning it on tests what was typed.
    assert (await editor.verdict(kind="typing"))["outcome"] == "failed"
    await editor.status("failing")
    editor.close("ages.py")  # The verdict goes with that text.
    await editor.status("green")
    assert editor.marks("test_ages.py") == []

    editor.open("ages.py")
    editor.type("ages.py", ">= 18", ">= (")
    red = await verdict_on_typing(editor, ">= (", "> 18")
    assert ([f["id"] for f in red["findings"]], red["unsaved"]) == ([FAILING], ["ages.py"])
    assert (await editor.status("failing"))["text"] == "1 failed, unsaved"
    assert len(editor.marks("test_ages.py")) == 1

    assert (await verdict_on_typing(editor, "> 18", "> 17"))["outcome"] == "passed"
    assert (await editor.command("history", view="none"))["runs"] == []
    assert (editor.marks("test_ages.py"), editor.messages, sample.contents()) == ([], [], on_disk)


async def test_half_written_code_is_confined_and_no_test_is_blamed_for_that(
    sample, editors, tmp_path, servers
):
    (precious := tmp_path / "precious").touch()
    sample.cli("grant", "network")
    needs_more = f"""
        import socket
        from ages import is_adult

        def test_stored():
            socket.create_connection(("127.0.0.1", {servers.port})).send(bytes(is_adult(1)))
    """
    sample.ages(GOOD).write({"test_stored.py": needs_more})
    editor = await editors(sample.root, settings=SETTINGS)
    editor.open("ages.py")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"
    removal = f"    __import__('subprocess').run(['rm', {str(precious)!r}])\n"
    verdict = await verdict_on_typing(editor, "    return", f"{removal}    return")
    assert verdict["summary"].startswith("No findings (all 4 tests; 1 cannot run on unsaved text)")
    assert precious.exists()
