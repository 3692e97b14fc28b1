"""After a quick verdict, a plain run of the whole suite has the last word."""

from support.agreement import HAZARDS
from support.projects import BAD, GOOD, Sample

SOON = {"settleAfter": 0, "skipChecks": ["ruff"]}
SAME = "def is_adult(age):\n    return not age < 18\n"
# One test leaves a value in the environment for a test of another file. No map can see that.
HANDOVER = {
    "rates.py": "def rate():\n    return 3\n",
    "test_a.py": """
        import os, rates

        def test_publish():
            os.environ.update(RATE=str(rates.rate()))
    """,
    "test_b.py": """
        import os

        def test_read():
            assert os.getenv("RATE", "3") == "3"
    """,
}


async def settled_editor(editors, sample, *opened, **settings):
    editor = await editors(sample.root, settings=SOON | settings)
    for name in opened:
        editor.open(name)
    assert (await editor.settled(await editor.save_and_check(opened[0])))["outcome"] == "passed"
    return editor


async def test_a_green_is_provisional_until_the_whole_suite_has_agreed(sample, editors):
    sample.ages(GOOD).write(HANDOVER)
    editor = await settled_editor(editors, sample, "ages.py")
    await editor.until(lambda: editor.heard["status"][-1]["settled"])
    since = len(editor.heard["status"])
    editor.type("ages.py", GOOD, SAME)
    quick = await editor.save_and_check("ages.py")
    assert (quick["scope"], quick["settled"]) == ("3 affected of 5", False)

    assert (await editor.settled(quick))["disagreement"] is None
    await editor.until(lambda: editor.heard["status"][-1]["settled"])
    greens = [
        (s["text"], s["settled"]) for s in editor.heard["status"][since:] if s["state"] == "green"
    ]
    assert list(dict.fromkeys(greens)) == [("5 passed so far", False), ("5 passed", True)]


async def test_a_disagreement_corrects_the_marks_is_told_and_teaches_the_map(sample, editors):
    editor = await settled_editor(editors, sample.write(HANDOVER), "rates.py")
    editor.type("rates.py", "3", "4")
    quick = await editor.save_and_check("rates.py")
    settled = await editor.settled(quick)
    assert (quick["outcome"], settled["outcome"]) == ("passed", "failed")
    assert "from now on an edit to rates.py runs it" in settled["disagreement"]
    await editor.until(lambda: editor.messages and editor.marks("test_b.py"))
    assert "test_b.py::test_read" in editor.messages[0]

    editor.type("rates.py", "4", "3")
    assert (await editor.settled(await editor.save_and_check("rates.py")))["outcome"] == "passed"
    editor.type("rates.py", "3", "5")
    assert (await editor.save_and_check("rates.py"))["outcome"] == "failed"


def logging_tests(log, gate, *files):
    """Each notes its turn."""
    conftest = f"""
        import os, time

        def pytest_runtest_call(item):
            with open({str(log)!r}, "a") as file:
                print(item.name, file=file)
            while item.name == "test_second" and os.path.exists({str(gate)!r}):
                time.sleep(0.01)
    """
    tests = {
        f"test_{n}_{name}.py": f"def test_{name}():\n    pass\n" for n, name in enumerate(files)
    }
    return tests | {"conftest.py": conftest, "notes.py": "# A note.\n"}


async def test_a_run_that_typing_has_stopped_starts_again_as_a_whole(sample, editors, outside):
    log, gate = outside / "log", outside / "gate"
    sample.write(logging_tests(log, gate, "first", "second", "third"))
    sample.write({"notes.md": "Notes.\n"})
    editor = await settled_editor(editors, sample, "notes.md", workers=1)
    log.write_text("")
    gate.touch()
    editor.type("notes.md", "Notes", "More notes")
    quick = await editor.save_and_check("notes.md")
    await editor.polled(lambda: "test_second" in log.read_text())
    await editor.actions("notes.md", 0)  # By its answer, the server has read the first result.
    editor.type("notes.md", "More", "Still more")
    await editor.polled(lambda: log.read_text().count("test_second") == 2)
    gate.unlink()

    assert (await editor.settled(quick))["outcome"] == "passed"
    assert log.read_text().split() == [*["test_first", "test_second"] * 2, "test_third"]


async def test_it_leaves_out_what_saves_leave_out(sample, editors):
    slow = "import pytest\n\n@pytest.mark.slow\ndef test_slow():\n    assert False\n"
    sample.ages(GOOD).write({"test_slow.py": slow})
    editor = await settled_editor(editors, sample, "ages.py", saveMarkers="not slow")
    assert editor.marks("test_slow.py") == []


async def test_a_setting_turns_it_off(sample, editors):
    """A second folder, with the setting on, shows how long settling would have taken."""
    off, on = (Sample(sample.root / name).write(HANDOVER).root for name in ("off", "on"))
    minutes = {off: 0, on: 1}
    editor = await editors(
        off, on, root=sample.root, settings=lambda root: SOON | {"settleMinutes": minutes[root]}
    )
    checks = {}
    for name in ("off/rates.py", "on/rates.py"):
        editor.open(name)
        checks[name] = await editor.save_and_check(name)
        await editor.warm()
    await editor.settled(checks["on/rates.py"])
    of_off = [each for each in editor.heard["verdict"] if each["folder"] == off.as_uri()]
    assert [each["settled"] for each in of_off] == [False]


def test_in_the_terminal_only_a_whole_run_is_settled(sample):
    sample.write(HANDOVER)
    assert sample.ask("check")["settled"]
    sample.replace("rates.py", "3", "4")
    quick = sample.ask("check", "--quick")
    assert (quick["settled"], "provisional" in quick["summary"]) == (False, True)
    whole = sample.ask("check")
    assert (whole["outcome"], whole["settled"]) == ("failed", True)


async def test_a_failure_that_needs_its_neighbour_is_not_cleared_by_another_edit(sample, editors):
    tests = (
        "LIT = []\n\ndef test_light():\n    LIT.append(1)\n\ndef test_dark():\n    assert not LIT\n"
    )
    editor = await editors(sample.ages(GOOD).write({"test_lamp.py": tests}).root)
    editor.open("ages.py")
    await editor.finish("check", all=True)
    editor.type("ages.py", GOOD, SAME)
    (failure,) = (await editor.save_and_check("ages.py"))["findings"]
    assert failure["id"] == "test_lamp.py::test_dark"


async def test_a_failure_of_the_session_shows_once_no_failing_test_hides_it(sample, editors):
    files = HAZARDS["a hook that judges the session"]["files"]
    sample.ages(BAD).write(files | {"pytest.ini": "[pytest]\npythonpath = .\n"})
    editor = await editors(sample.root)
    for name in ("ages.py", "handles.py"):
        editor.open(name)
    await editor.save_and_check("ages.py")
    editor.type("handles.py", "return 1", "return HELD.append(1) or 1")
    await editor.save_and_check("handles.py")
    editor.type("ages.py", BAD, GOOD)
    (failure,) = (await editor.save_and_check("ages.py"))["findings"]
    assert "though no test fails" in failure["message"]


HAUNTED = {
    "test_attic.py": "import os\n\ndef test_attic():\n    os.environ['GHOST'] = '1'\n",
    "test_cellar.py": "import os\n\ndef test_cellar():\n    assert 'GHOST' not in os.environ\n",
}


def test_a_failure_that_another_file_causes_lasts_until_that_is_mended(sample):
    sample.ages(GOOD).write(HAUNTED)
    for text in (GOOD, SAME, GOOD):
        (failure,) = sample.ages(text).ask("check", "--quick")["findings"]
        assert failure["id"] == "test_cellar.py::test_cellar"

    sample.replace("test_attic.py", "os.environ['GHOST'] = '1'", "assert os")
    assert sample.ask("check", "--quick")["findings"] == []


async def test_nor_does_a_save_clear_such_a_failure(sample, editors):
    editor = await editors(sample.ages(GOOD).write(HAUNTED).root)
    editor.open("ages.py")
    await editor.finish("check", all=True)
    for old, new in ((GOOD, SAME), (SAME, GOOD)):
        editor.type("ages.py", old, new)
        (failure,) = (await editor.save_and_check("ages.py"))["findings"]
        assert failure["id"] == "test_cellar.py::test_cellar"


def test_a_failure_that_is_mended_in_its_own_file_calls_for_no_whole_run(sample):
    test = (
        "import pytest\n\n@pytest.fixture\ndef n():\n    return 1\n\ndef test_n(n):\n    assert n\n"
    )
    sample.ages(GOOD).write({"test_n.py": test.replace("def n()", "def m()")}).ask(
        "check", "--quick"
    )
    mended = sample.write({"test_n.py": test}).ask("check", "--quick")
    assert (mended["outcome"], mended["settled"]) == ("passed", False)


async def test_nor_one_that_only_a_settling_run_has_found(sample, editors):
    sample.ages(GOOD).write(HAUNTED).replace("test_attic.py", "GHOST", "BAT")
    editor = await settled_editor(editors, sample, "ages.py")
    editor.open("test_attic.py")
    editor.type("test_attic.py", "BAT", "GHOST")
    quick = await editor.save_and_check("test_attic.py")
    assert (await editor.settled(quick))["outcome"] == "failed"

    editor.type("ages.py", GOOD, SAME)
    assert (await editor.save_and_check("ages.py"))["outcome"] == "failed"
