"""An edit outside a body runs only the tests that it can affect, and mostly in a warm process."""

import os
import re
import time
from pathlib import Path

import pytest
import yaml

from support import agreement
from support.processes import status
from support.projects import GOOD

TABLE = yaml.safe_load(Path(__file__).with_name("edits.yaml").read_bytes())
PROJECT, EDITS = TABLE["project"], list(TABLE["edits"].items())
GROUPS = 3  # One server takes many edits, as it does in a day's work.
ALL = PROJECT["tests/test_shop.py"].count("def test_")


def ids(names):
    return {name if "/" in name else f"tests/test_shop.py::test_{name}" for name in names}


@pytest.mark.parametrize("group", range(GROUPS))
async def test_each_runs_what_it_affects(sample, editors, outside, monkeypatch, group):
    monkeypatch.setenv("IMPORTS", str(imports := outside / "imports"))
    settings = {"skipChecks": ["ruff"], "settleMinutes": 0}
    editor = await editors(sample.write(PROJECT).root, settings=settings)
    assert (await editor.finish("check"))["outcome"] == "passed"
    wrong = {}
    for name, expected in EDITS[group::GROUPS]:
        await editor.warm()
        imports.write_text("")
        path, text = agreement.after(expected["edit"], PROJECT)
        verdict = await agreement.change(editor, path, text)
        is_warm, failing = not imports.read_text(), agreement.verdict_in(verdict).failing
        assert agreement.plain_pytest(sample.root).failing == ids(expected.get("fails", ())), name

        runs = expected.get("runs")
        count = verdict["tests_run"] if runs is None else ALL if runs == "all" else len(runs)
        if failing != ids(expected.get("fails", ())) or verdict["tests_run"] != count:
            wrong[name] = verdict["summary"], failing
        elif expected.get("warm") and not is_warm:
            wrong[name] = "It was imported anew."
        await editor.warm()
        assert (await agreement.change(editor, path, PROJECT.get(path)))["findings"] == [], name
    assert wrong == {}


@pytest.mark.parametrize("path", ["prices.py", "test_prices.py"])
async def test_a_new_import_keeps_all_that_comes_before_the_edited_file(sample, editors, path):
    files = {
        "heavy.py": """
            import os, time

            IMPORTED = time.time()
            os.nice(1)  # By this, one can see from outside that it has been imported.
        """,
        "conftest.py": "import heavy\n",
        "prices.py": "LIMIT = 1\nDOUBLE = LIMIT * 2\n",
        "test_prices.py": """
            import heavy, prices

            LIMIT = 1

            def test_double():
                assert prices.DOUBLE == LIMIT * 2, f"at {heavy.IMPORTED}"
        """,
    }
    editor = await editors(sample.write(files).root, settings={"settleMinutes": 0})
    editor.open(path)
    await editor.save_and_check(path)
    await editor.warm()
    earlier = set(editor.children())
    editor.type(path, "LIMIT = 1", "LIMIT = 2")
    await editor.polled(
        lambda: any(p.nice() > os.nice(0) for p in set(editor.children()) - earlier)
    )
    await editor.polled(lambda: all(status(each.pid) == "sleeping" for each in editor.children()))

    saved = time.time()
    (failure,) = (await editor.save_and_check(path))["findings"]
    assert float(re.search(r"at ([\d.]+)", failure["message"])[1]) < saved


def test_a_new_import_makes_only_the_tests_that_may_run(sample, tmp_path):
    log = tmp_path / "log"
    files = {
        "pytest.ini": "[pytest]\naddopts = -m 'not stress'\nmarkers = stress\n",
        "conftest.py": f"""
            def pytest_generate_tests(metafunc):
                with open({str(log)!r}, "a") as log:
                    print(metafunc.function.__name__, file=log)
            """,
        "sizes.py": "SIZES = [1, 2]\n",
        "test_sizes.py": """
            import pytest
            from sizes import SIZES

            long = pytest.mark.stress

            @pytest.mark.parametrize("size", SIZES)
            def test_size(size):
                assert size

            def test_other():
                pass

            @long
            def test_stress():
                assert False
            """,
    }
    sample.write(files)

    def check_after(path, old, new):
        file = sample.root / path
        file.write_text(file.read_text().replace(old, new))
        log.write_text("")
        verdict = sample.ask("check", "--quick")
        made = set(log.read_text().split())
        assert agreement.verdict_in(verdict).failing == agreement.plain_pytest(sample.root).failing
        return made, verdict["tests_total"]

    assert check_after("sizes.py", "", "") == ({"test_size", "test_other", "test_stress"}, 3)
    assert check_after("sizes.py", "2]", "2, 3]") == ({"test_size"}, 4)
    assert check_after("sizes.py", "2, 3]", "4]") == ({"test_size"}, 3)
    assert check_after("test_sizes.py", "test_other", "test_new") == ({"test_new"}, 3)
    assert check_after("test_sizes.py", "@long\n", "")[1] == 4


@pytest.mark.parametrize(
    ("condition", "before", "failing"),
    [("False", "SIZE = 1\n", 0), ("True", "SIZE = 1\nreturn\n", 1)],
    ids=["for another platform", "that did not compile"],
)
def test_a_module_that_never_ran_counts_only_if_it_was_tried(sample, condition, before, failing):
    source = f"""
        SIZE = 1
        if {condition}:
            try:
                from native import SIZE
            except SyntaxError:
                pass
        """
    test = "import sizes\n\ndef test_size():\n    assert sizes.SIZE == 1\n"
    sample.write({"sizes.py": source, "native.py": before, "test_sizes.py": test}).ask(
        "check", "--quick"
    )
    verdict = sample.write({"native.py": "SIZE = 2\n"}).ask("check", "--quick")
    assert agreement.verdict_in(verdict).failing == agreement.plain_pytest(sample.root).failing
    assert verdict["tests_run"] == len(verdict["findings"]) == failing


def test_a_property_test_does_not_depend_on_every_module_that_hypothesis_scans(sample):
    property_test = """
        from hypothesis import given, strategies

        @given(strategies.integers())
        def test_doubling(number):
            assert number + number == 2 * number
    """
    sample.ages(GOOD).write({"test_doubling.py": property_test})
    assert sample.ask("check", "--quick")["tests_run"] == 4
    result = sample.ages(GOOD.replace(">= 18", "> 17")).ask("check", "--quick")
    assert (result["outcome"], result["tests_run"]) == ("passed", 3)
