"""After a provisional verdict, a plain run of the whole suite has the last word."""

import signal

from support.projects import BAD, GOOD, Sample

SOON = {"settleAfter": 0, "skipChecks": ["ruff"]}
SAME = "def is_adult(age):\n    return not age < 18\n"
# One test leaves a value in the environment for a test of another file. No footprint can show that.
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
    editor = await editors(sample.root, settings=SOON | settings, program=sample.quickest_program())
    for name in opened:
        editor.open(name)
    assert (await editor.settled(await editor.save_and_check(opened[0])))["outcome"] == "passed"
    return editor


async def test_a_green_is_provisional_until_the_whole_suite_has_agreed(sample, editors):
    sample.ages(GOOD).write(HANDOVER)
    editor = await settled_editor(editors, sample, "ages.py")
    await editor.warm()
    since = len(editor.heard["status"])
    editor.type("ages.py", GOOD, SAME)
    quick = await editor.save_and_check("ages.py")
    assert (quick["scope"], quick["settled"]) == ("3 likely of 5 tests", False)

    assert (await editor.settled(quick))["disagreement"] is None
    await editor.until(lambda: editor.heard["status"][-1]["settled"])
    # On a busy machine the whole run takes long enough to add its progress, in brackets.
    statuses = (each for each in editor.heard["status"][since:] if each["state"] == "green")
    greens = [(each["text"].partition(" (")[0], each["settled"]) for each in statuses]
    assert list(dict.fromkeys(greens)) == [
        ("3 likely tests pass; confirming", False),
        ("5 passed", True),
    ]


async def test_a_disagreement_corrects_the_marks_and_is_told(sample, editors):
    editor = await settled_editor(editors, sample.write(HANDOVER), "rates.py")
    editor.type("rates.py", "3", "4")
    quick = await editor.save_and_check("rates.py")
    settled = await editor.settled(quick)
    assert (quick["outcome"], settled["outcome"]) == ("passed", "failed")
    assert "test_b.py::test_read" in settled["disagreement"]
    await editor.until(lambda: editor.messages and editor.marks("test_b.py"))
    assert "test_b.py::test_read" in editor.messages[0]

    editor.type("rates.py", "4", "3")
    assert (await editor.settled(await editor.save_and_check("rates.py")))["outcome"] == "passed"


async def test_a_slip_that_stops_a_plugin_is_caught_and_marked(sample, editors):
    """Nothing but Django reads this attribute, and it does so before pytest collects."""
    app = """
        from django.apps import AppConfig


        class Shop(AppConfig):
            name = "shop"
            default_auto_field = "django.db.models.AutoField"
    """
    models = "from django.db import models\n\n\nclass Item(models.Model):\n    pass\n"
    options = "[pytest]\naddopts = -p pytest_django.plugin --ds=settings\n"
    test = "from shop.apps import Shop\n\n\ndef test_it():\n    assert Shop.name\n"
    sample.write({"shop/__init__.py": "", "shop/apps.py": app, "shop/models.py": models})
    sample.write({"settings.py": "INSTALLED_APPS = ['shop']\n", "pytest.ini": options})
    editor = await settled_editor(editors, sample.write({"test_it.py": test}), "shop/apps.py")
    await editor.warm()
    editor.type("shop/apps.py", "AutoField", "AutoFeild")
    quick = await editor.save_and_check("shop/apps.py")
    assert (quick["outcome"], (await editor.settled(quick))["outcome"]) == ("failed", "failed")
    (mark,) = editor.marks("shop/models.py")
    assert (mark.range.start.line, "AutoFeild" in mark.message) == (3, True)

    editor.type("shop/apps.py", "AutoFeild", "AutoField")
    assert (await editor.save_and_check("shop/apps.py"))["outcome"] == "passed"
    assert not editor.marks("shop/models.py")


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


async def test_with_a_grant_typing_stops_it_and_it_starts_again_as_a_whole(
    sample, editors, outside
):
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
        await editor.save_and_check(name)  # A first check is a whole run.
        editor.type(name, "3", "1 + 2")
        checks[name] = await editor.save_and_check(name)
        await editor.warm()
    await editor.settled(checks["on/rates.py"])
    of_off = [each for each in editor.heard["verdict"] if each["folder"] == off.as_uri()]
    assert [each["settled"] for each in of_off] == [True, False]


def test_in_the_terminal_only_a_whole_run_is_settled(sample):
    sample.write(HANDOVER)
    assert sample.ask("check")["settled"]
    sample.replace("rates.py", "3", "4")
    quick = sample.ask("check", "--quick")
    assert (quick["settled"], "provisional" in quick["summary"]) == (False, True)
    whole = sample.ask("check")
    assert (whole["outcome"], whole["settled"]) == ("failed", True)


HAUNTED = {
    "test_attic.py": "import os\n\ndef test_attic():\n    os.environ['GHOST'] = '1'\n",
    "test_cellar.py": "import os\n\ndef test_cellar():\n    assert 'GHOST' not in os.environ\n",
}


async def test_a_failure_that_needs_company_is_cleared_by_one_save_at_most(sample, editors):
    editor = await editors(sample.ages(GOOD).write(HAUNTED).root, settings=SOON)
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    editor.type("ages.py", GOOD, SAME)
    assert (await editor.settled(await editor.save_and_check("ages.py")))["outcome"] == "failed"
    editor.type("ages.py", SAME, GOOD)
    (failure,) = (await editor.save_and_check("ages.py"))["findings"]
    assert failure["id"] == "test_cellar.py::test_cellar"

    editor.open("test_attic.py")
    editor.type("test_attic.py", "GHOST", "BAT")
    assert (await editor.settled(await editor.save_and_check("test_attic.py")))["findings"] == []


def test_a_test_that_passes_only_in_company_is_blamed_until_a_whole_run(sample):
    tests = """
        from ages import is_adult
        seen = []

        def test_first():
            seen.append(18)

        def test_second():
            assert is_adult(18) and seen
    """
    sample.ages(GOOD).write({"test_order.py": tests}).ask("check")
    assert sample.ages(SAME).ask("check", "--quick")["outcome"] == "failed"
    assert sample.ask("check")["outcome"] == "passed"
    assert sample.ages(GOOD).ask("check", "--quick")["outcome"] == "passed"


def test_a_test_that_fails_only_while_it_is_observed_has_not_failed(sample):
    test = "import ages\n\ndef test_names():\n    assert not ages.is_adult.__code__.co_names\n"
    verdict = sample.ages(GOOD).write({"test_code.py": test}).ask("check")
    assert (verdict["outcome"], verdict["settled"]) == ("passed", True)


async def test_a_save_waits_for_no_whole_run_however_that_resists(sample, editors):
    """The confirming run is stuck in a fixture that no interrupt ends."""
    stubborn = """
        import os, signal, time
        import pytest

        @pytest.fixture
        def stuck():
            if os.path.exists("be-stuck"):
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                os.nice(9)
                time.sleep(600)

        def test_stuck(stuck):
            pass
    """
    sample.ages(GOOD).write({"test_stuck.py": stubborn}).afresh()
    editor = await settled_editor(editors, sample, "ages.py", testTimeout=3600)
    sample.write({"be-stuck": ""})
    await editor.polled(lambda: any(each.nice() == 19 for each in editor.children()))
    (stuck,) = (each for each in editor.children() if each.nice() == 19)
    editor.type("ages.py", GOOD, BAD)
    assert (await editor.save_and_check("ages.py"))["outcome"] == "failed"
    await editor.polled(lambda: not stuck.is_running())


async def test_a_first_run_goes_on_after_a_save_and_its_finds_are_tried_again(sample, editors):
    """It has recorded little, so to stop it would be to begin again at every save."""
    waiting = """
        import os, signal

        def test_waits():
            if os.nice(0):  # The whole run has a low priority.
                os.nice(9)
                signal.sigwait([signal.SIGUSR1])
    """
    files = {
        "conftest.py": "from signal import *\npthread_sigmask(SIG_BLOCK, [SIGUSR1])\n",
        "test_a_wait.py": waiting,
        "test_z.py": "def test_z():\n    assert 0\n",
    }
    sample.ages(GOOD).write(files)
    settings = SOON | {"settleAfter": 3600}
    editor = await editors(sample.root, settings=settings, program=sample.program)
    editor.open("ages.py")
    editor.save("ages.py")
    await editor.polled(lambda: any(each.nice() == 19 for each in editor.children()))
    editor.type("ages.py", GOOD, SAME)
    quick = await editor.save_and_check("ages.py")
    assert (quick["scope"], quick["outcome"]) == ("3 likely of 5 tests", "passed")

    since = len(editor.heard["verdict"])
    next(each for each in editor.children() if each.nice() == 19).send_signal(signal.SIGUSR1)
    again = await editor.next_check(since)
    assert ([each["id"] for each in again["findings"]], again["settled"]) == (
        ["test_z.py::test_z"],
        False,
    )
