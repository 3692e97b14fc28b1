"""The external executor, with a real program that edits its directory."""

from support.programs import use_agent
from support.projects import BAD, GOOD


def test_it_gets_our_feedback_and_no_secrets_and_its_diff_is_proven(sample, home):
    use_agent(
        home,
        (
            "assert not {'.env', '.aider.conf.yml'} & {*os.listdir()}\n"
            "edit('ages.py', '> 18', ['> 16', '>= 18'][number])"
        ),
    )
    sample.ages().write({".env": "API_TOKEN=very-secret-value\n", ".aider.conf.yml": "test-cmd: x"})
    sample.replace("test_ages.py", "is_adult(18)", "is_adult(18), 'very-' + 'secret-value'")

    result = sample.ask("fix", "--executor", "mine")

    assert (result["outcome"], result["files"]) == ("verified", ["ages.py"])
    assert sample.read("ages.py") == BAD
    assert (home / "prompt1").read_text().startswith("This is attempt 2 of 3.")
    assert "very-secret-value" not in (home / "prompt0").read_text()


def test_a_goal_stays_text_and_goes_on_stdin_when_no_argument_asks_for_it(sample, home):
    use_agent(home, "edit('ages.py', 'age >= 18', '18 <= age')", arguments=())
    goal = "Turn it round; $(touch x) `y` {files} {{ z }}"
    assert sample.ages(GOOD).ask("run", goal, "--executor", "mine")["outcome"] == "verified"
    assert goal in (home / "prompt0").read_text()


def test_editing_the_test_is_rejected(sample, home):
    use_agent(home, "edit('test_ages.py', 'is_adult(18)', 'True')")
    result = sample.ages().ask("fix", "--executor", "mine")
    assert result["outcome"] == "rejected"
    assert "test_ages.py" in result["summary"]


def test_it_has_an_honest_way_out(sample, home):
    use_agent(home, "print('BLOCKED: the test looks wrong, because 19 is the law')")
    result = sample.ages().ask("fix", "--executor", "mine")
    assert (result["outcome"], result["summary"]) == (
        "blocked",
        "the test looks wrong, because 19 is the law",
    )


def test_one_that_hangs_is_cut_off(sample, home):
    use_agent(home, "import threading; threading.Event().wait()", timeout=1)
    result = sample.ages().ask("fix", "--executor", "mine")
    assert result["outcome"] == "failed"
    assert "Previous execution failed: mine timed out after 1 s" in result["summary"]


def test_one_that_is_not_installed_is_an_error(sample, home):
    (home / "config.toml").write_text('[executors.mine]\ncommand = ["no-such-agent"]\n')
    result = sample.ages().ask("fix", "--executor", "mine")
    assert (result["outcome"], result["attempts"]) == ("error", [])
    assert "Could not start no-such-agent" in result["summary"]
