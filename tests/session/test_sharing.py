"""What one process has found out helps another to be quick, but is never a final answer."""

import pytest

from support.projects import BAD, GOOD

SAME = "def is_adult(age):\n    return not age < 18\n"


async def test_a_quick_check_takes_the_editors_results(sample, editors, home):
    editor = await editors(sample.ages(GOOD).root, settings={"settleMinutes": 0})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    await editor.polled(lambda: list(home.glob("cache/*/results-*.json")))
    assert sample.ask("check", "--quick")["scope"] == "0 affected of 3"
    assert sample.ask("check")["scope"] == "all 3 tests"


async def test_the_editor_takes_a_terminals_results_as_provisional(sample, editors):
    editor = await editors(sample.ages(GOOD).root, settings={"checkOnSave": False})
    await editor.finish("check")
    assert sample.write({"ages.py": SAME}).ask("check", "--quick")["outcome"] == "passed"
    verdict = await editor.finish("check")
    assert (verdict["scope"], verdict["settled"]) == ("0 affected of 3", False)


@pytest.mark.parametrize("command", [["check"], ["verify", "--against", "HEAD"]])
def test_an_earlier_green_on_the_same_files_counts_for_nothing(sample, tmp_path, command):
    (limit := tmp_path / "limit").write_text("18")
    test = f"def test_limit():\n    assert open({str(limit)!r}).read() == '18'\n"
    sample.ages(BAD).commit_all().write({"ages.py": GOOD, "test_limit.py": test})
    assert sample.ask("check")["settled"]
    limit.write_text("21")
    assert sample.ask(*command)["outcome"] == "failed"
