"""The external executor, with a real program that edits its directory."""

import json

import pytest

from greenloop.runner.confinement import confinement
from support.programs import use_agent
from support.projects import BAD, GOOD


def test_it_gets_our_feedback_and_no_secrets_and_its_diff_is_proven(sample, home):
    use_agent(
        home,
        (
            "assert not {'.env', '.aider.conf.yml'} & {*os.listdir()}\n"
            "advance('ages.py', '> 18', '> 16', '>= 18')"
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


def test_one_that_prints_without_end_is_stopped(sample, home):
    use_agent(home, "while True: print('x' * 100_000)")
    result = sample.ages().ask("fix", "--executor", "mine")
    assert result["outcome"] == "failed"
    assert "printed over 50 MB" in result["summary"]


def test_an_edit_outside_its_task_is_kept_when_the_task_is_widened(sample, home):
    use_agent(home, "if not number: edit('ages.py', '> 18', '>= 18'); open('NOTES', 'w').close()")
    result = sample.ages().ask("fix", "--executor", "mine")
    assert (result["outcome"], result["files"]) == ("verified", ["NOTES", "ages.py"])


REACH = """
import json, socket
def can(act):
    try:
        return bool(act())
    except OSError:
        return False
user, tree = pathlib.Path.home(), pathlib.Path(os.environ["TREE"])
can(lambda: (tree / "stray").write_text("x"))
(home / "reach.json").write_text(json.dumps({
    "read its secrets": can((tree / ".env").read_text),
    "read another program's key": can((user / ".ssh" / "id_rsa").read_text),
    "see another secret": "DATABASE_PASSWORD" in os.environ,
    "read its own login": can((user / ".mine" / "login").read_text),
    "write to its own folder": can(lambda: (user / ".mine" / "log").write_text("x")),
    "see its keys": {"MINE_TOKEN", "ANTHROPIC_API_KEY"} <= {*os.environ},
    "reach its service": can(lambda: socket.create_connection(("127.0.0.1", PORT))),
}))
edit("ages.py", "> 18", ">= 18")
"""


@pytest.mark.parametrize("confined", [True, False])
def test_it_is_confined_but_for_its_own_credentials_and_the_network(
    confined, sample, home, model, tmp_path, monkeypatch
):
    if confinement().tool != "namespaces":
        pytest.skip("needs user namespaces")
    user = type(sample)(tmp_path / "user").write({".ssh/id_rsa": "key", ".mine/login": "token"})
    for name, value in {"HOME": user.root, "TREE": sample.root}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("MINE_TOKEN", "DATABASE_PASSWORD"):
        monkeypatch.setenv(name, f"the-value-of-{name}")
    script = REACH.replace("PORT", model.url.rpartition(":")[2])
    use_agent(home, script, confine=json.dumps(confined))

    result = sample.ages().write({".env": "A=1\n"}).ask("fix", "--executor", "mine")

    assert result["outcome"] == "verified", result["summary"]
    reach = json.loads((home / "reach.json").read_text())
    assert [*reach.values()] == [not confined] * 3 + [True] * 4, reach
    assert (sample.root / "stray").exists() == (not confined)
