"""What one process has found out about some files, another does not find out again."""

from support.projects import BAD, GOOD

SAME = "def is_adult(age):\n    return not age < 18\n"


async def test_a_terminal_takes_the_editors_results(sample, editors, home):
    editor = await editors(sample.ages(GOOD).root, settings={"settleMinutes": 0})
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    await editor.polled(lambda: list(home.glob("cache/*/results-*.json")))
    assert sample.ask("check")["scope"] == "0 affected of 3"


async def test_the_editor_takes_a_terminals_results(sample, editors):
    editor = await editors(sample.ages(GOOD).root, settings={"checkOnSave": False})
    await editor.finish("check")
    assert sample.write({"ages.py": SAME}).ask("check", "--all")["settled"]
    verdict = await editor.finish("check")
    assert (verdict["scope"], verdict["settled"]) == ("0 affected of 3", True)


def test_verify_after_a_settled_green_runs_only_the_side_that_it_lacks(sample):
    sample.ages(BAD).commit_all().write({"ages.py": GOOD})
    assert sample.ask("check")["settled"]
    ran = sample.cli("verify", "--against", "HEAD")
    assert ran.status == 0
    assert "as your own check settled it" in ran.out
    assert "Running the tests as they are" in ran.err
    assert "Running the whole suite with the change" not in ran.err
