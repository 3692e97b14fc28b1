"""What one process has found out helps another to be quick, but is never a final answer."""

import pytest

from support.projects import BAD, FAILING, GOOD, Sample


async def test_a_quick_check_takes_the_editors_results(sample, editors, home, monkeypatch):
    monkeypatch.setenv("GREENLOOP_NO_DAEMON", "1")
    editor = await editors(sample.ages(GOOD).root, settings={"settleMinutes": 0})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    await editor.polled(lambda: list(home.glob("cache/*/checks-*.json")))
    assert sample.ask("check", "--quick")["scope"] == "0 likely of 3 tests"
    assert sample.ask("check")["scope"] == "all 3 tests"


async def test_the_editor_takes_a_terminals_results_as_provisional(sample, editors):
    assert sample.ages(GOOD).ask("check")["settled"]
    editor = await editors(sample.root, settings={"checkOnSave": False})
    verdict = await editor.finish("check")
    assert (verdict["scope"], verdict["settled"]) == ("0 likely of 3 tests", False)


def test_a_new_work_tree_starts_from_the_footprints_of_another(sample, tmp_path):
    far = "def test_far():\n    pass\n"
    sample.ages(GOOD).write({"test_far.py": far}).commit_all().ask("check")
    sample.git("worktree", "add", "-q", tmp_path / "other")
    verdict = Sample(tmp_path / "other").ask("check", "--quick")
    assert (verdict["scope"], verdict["outcome"]) == ("1 likely of 4 tests", "passed")
    verdict = Sample(tmp_path / "other").ages(BAD).ask("check", "--quick")
    assert (verdict["scope"], verdict["outcome"]) == ("3 likely of 4 tests", "failed")


def test_what_fails_in_one_work_tree_is_tried_in_a_new_one(sample, tmp_path):
    sample.ages(BAD).commit_all().ask("check")
    sample.git("worktree", "add", "-q", tmp_path / "other")
    verdict = Sample(tmp_path / "other").ask("check", "--quick")
    assert [each["id"] for each in verdict["findings"]] == [FAILING]


@pytest.mark.parametrize("command", [["check"], ["verify", "--against", "HEAD"]])
def test_an_earlier_green_on_the_same_files_counts_for_nothing(sample, tmp_path, command):
    (limit := tmp_path / "limit").write_text("18")
    test = f"def test_limit():\n    assert open({str(limit)!r}).read() == '18'\n"
    sample.ages(BAD).commit_all().write({"ages.py": GOOD, "test_limit.py": test})
    assert sample.ask("check")["settled"]
    limit.write_text("21")
    assert sample.ask(*command)["outcome"] == "failed"
