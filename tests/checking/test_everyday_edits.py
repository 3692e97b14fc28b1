"""Everyday edits through one server: what the likely tests catch, and in which process."""

from pathlib import Path

import pytest
import yaml

from support import agreement
from support.environment import PYTHON
from support.projects import GOOD

TABLE = yaml.safe_load(Path(__file__).with_name("edits.yaml").read_bytes())
PROJECT, EDITS = TABLE["project"], list(TABLE["edits"].items())
GROUPS = 2


def ids(names):
    return {name if "/" in name else f"tests/test_shop.py::test_{name}" for name in names}


@pytest.mark.parametrize("group", range(GROUPS))
async def test_the_provisional_verdict_on_each(sample, editors, outside, monkeypatch, group):
    monkeypatch.setenv("IMPORTS", str(imports := outside / "imports"))
    settings = {"skipChecks": ["ruff"], "settleMinutes": 0, "repairOnSave": False}
    editor = await editors(sample.write(PROJECT).root, settings=settings)
    assert (await editor.finish("check"))["outcome"] == "passed"
    wrong = {}
    for name, expected in EDITS[group::GROUPS]:
        await editor.warm()
        imports.write_text("")
        path, text = agreement.after(expected["edit"], PROJECT)
        verdict = await agreement.change(editor, path, text)
        is_warm, failing = not imports.read_text(), agreement.verdict_in(verdict).failing
        fails, missed = ids(expected.get("fails", ())), ids(expected.get("missed", ()))
        assert agreement.plain_pytest(sample.root, PYTHON).failing == fails | missed, name
        if failing != fails or verdict["tests_run"] > expected.get("at_most", 99):
            wrong[name] = verdict["summary"], failing
        elif expected.get("warm") and not is_warm:
            wrong[name] = "It was imported anew."
        assert (await agreement.change(editor, path, PROJECT.get(path)))["findings"] == [], name
    assert not wrong, "\n".join(map(str, wrong.items()))


async def test_a_new_file_of_tests_gets_its_neighbours_fixtures_with_no_new_import(
    sample, editors, outside
):
    conftest = f"""
        import pytest

        open({str(outside / "imports")!r}, "a").write("x")

        @pytest.fixture
        def age():
            return 17
    """
    sample.ages(GOOD).write({"conftest.py": conftest})
    editor = await editors(sample.root, settings={"settleMinutes": 0})
    await editor.finish("check")
    await editor.warm()
    imports = (outside / "imports").read_text()
    test = "from ages import is_adult\n\n\ndef test_new(age):\n    assert is_adult(age)\n"
    verdict = await agreement.change(editor, "test_new.py", test)
    assert [each["message"].split("\n")[0] for each in verdict["findings"]] == ["assert False"]
    assert (verdict["tests_run"], verdict["tests_total"]) == (1, 4)
    assert (outside / "imports").read_text() == imports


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
