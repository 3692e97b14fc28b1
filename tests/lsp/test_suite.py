"""The list of the tests, the coverage of the open files, and the status of a slow check."""

import os
import subprocess

from support.editor import SEEING
from support.projects import FAILING, GOOD

SHIPPING = """\
def shipping(grams):
    "The price in cents."
    if grams > 9000:
        raise ValueError(grams)
    if grams > 1000:
        return 900
    return 500


def unused():
    return 0
"""
TESTS = """\
import pytest

from shipping import shipping


@pytest.mark.parametrize("grams", [1, 2])
def test_light(grams):
    print("weighing", grams)
    assert shipping(grams) == 500


def test_heavy():
    assert shipping(2000) == 900


@pytest.mark.skip(reason="No scales")
def test_later():
    shipping(10**6)
"""
OPTIONS = {"showsTests": True, "showsCoverage": True}


def listed(editor):
    """What an editor holds after all that it was told."""
    tests = {}
    for batch in editor.heard["tests"]:
        tests |= {each["id"].partition("::")[2] or each["id"]: each for each in batch["tests"]}
        for gone in batch["removed"]:
            del tests[gone.partition("::")[2] or gone]
    return tests


async def statuses(editor, **wanted):
    def holds():
        is_over = editor.heard["tests"] and not editor.heard["tests"][-1]["is_running"]
        now = {name: each["status"] for name, each in listed(editor).items()}
        return is_over and {name: now.get(name) for name in wanted} == wanted

    await editor.until(holds)
    return listed(editor)


async def gutter(editor, **wanted):
    def holds():
        ours = [each for each in editor.heard["coverage"] if each["uri"].endswith("/shipping.py")]
        return ours and {kind: ours[-1][kind] for kind in wanted} == wanted

    await editor.until(holds)


async def test_the_list_the_gutter_and_the_lenses_follow_each_save(sample, editors):
    sample.write({"shipping.py": SHIPPING, "test_shipping.py": TESTS})
    editor = await editors(sample.root, capabilities=SEEING, options=OPTIONS | {"trusted": True})
    tests = await statuses(editor, test_heavy="passed", test_later="skipped")
    assert [each["line"] for each in tests.values()] == [7, 7, 12, 17]
    assert (await editor.status("green"))["text"].startswith("3 passed")
    assert "weighing 2" in str(editor.heard["tests"])

    editor.open("shipping.py")  # This is after the check, so it is traced on its own.
    await gutter(editor, passing=[3, 5, 6, 7], failing=[], none=[4, 11])
    lenses = await editor.lenses("shipping.py")
    assert list(lenses) == ["3 tests · 1 line not run", "no test"]
    answer = await editor.take(lenses, "3 tests")
    assert [each["line"] for each in answer["tests"]] == [12, 7, 7]
    assert "Lines that no test runs: 4." in editor.shown[-1].read_text()

    editor.type("shipping.py", "def shipping", "# Prices.\ndef shipping")
    editor.type("shipping.py", "900\n    return", "901\n    return")
    editor.save("shipping.py")
    await gutter(editor, passing=[8], failing=[4, 6, 7], none=[5, 12])
    failure = (await statuses(editor, test_heavy="failed"))["test_heavy"]["failure"]
    assert (failure["expected"], failure["actual"], failure["line"]) == ("900", "901", 13)
    assert "3 tests, 1 failing · 1 line not run" in await editor.lenses("shipping.py")

    sample.replace("test_shipping.py", "def test_heavy", "def heavy")
    await statuses(editor, test_heavy=None)
    await gutter(editor, passing=[4, 6, 8], failing=[], none=[5, 7, 12])
    editor.reconfigure(showCoverage=False)
    await gutter(editor, passing=[], none=[])
    assert await editor.lenses("shipping.py") == {}


async def test_what_runs_at_import_or_in_a_program_is_never_called_not_run(sample, editors):
    source = "def table():\n    return 1\n\n\ndef main():\n    print(table)\n\n\nTABLE = table()\n"
    test = """
        import subprocess, sys

        import shipping

        def test_program():
            subprocess.run([sys.executable, "-c", "import shipping; shipping.main()"], check=True)
    """
    sample.write({"shipping.py": source, "test_shipping.py": test})
    editor = await editors(
        sample.root, capabilities=SEEING, options=OPTIONS, settings={"settleAfter": 0}
    )
    editor.open("shipping.py")
    editor.save("shipping.py")
    await gutter(editor, passing=[2, 6])
    assert [each["none"] for each in editor.heard["coverage"] if each["none"]] == []


async def test_the_status_names_a_test_that_takes_long(sample, editors, outside):
    go = outside / "go"
    test = f"""
        import os, time

        def test_patient():
            while not os.path.exists({str(go)!r}):
                time.sleep(0.01)
    """
    editor = await editors(sample.write({"test_it.py": test}).root, options={"trusted": True})
    texts = editor.heard["status"]
    await editor.until(lambda: texts and texts[-1]["text"] == "test_patient is taking long")
    go.touch()
    assert (await editor.status("green"))["text"].startswith("1 passed")


async def test_a_debugger_is_told_how_to_run_one_test_on_the_real_files(sample, editors):
    sample.ages(GOOD).write({"conftest.py": "import os\n\nassert os.environ['STAGE']\n"})
    settings = {"pytestArgs": ["-q", "test_ages.py"], "env": {"STAGE": "test"}}
    editor = await editors(sample.root, settings=settings)
    how = await editor.command("debug", targets=[FAILING])

    command, env = [how["python"], "-m", "pytest", *how["args"]], os.environ | how["env"]
    done = subprocess.run(command, cwd=how["cwd"], env=env, capture_output=True, text=True)
    assert (how["cwd"], done.stdout.split("\n")[-2][:11]) == (str(sample.root), "1 passed in")
    assert "not in the workspace" in (await editor.command("debug", targets=["-x"]))["summary"]
    sample.write({"pytest.ini": "[pytest]\naddopts = -p pytest_cov.plugin --cov=ages\n"})
    assert "--no-cov" in (await editor.command("debug", targets=[FAILING]))["args"]
