"""The user's own agent in every role: one built on the protocol's SDK, and a real adapter."""

import json
import os

import pytest

from greenloop.runner.confinement import confinement
from support.acp_agent import Script
from support.programs import TOOLS, need, put_on_path
from support.projects import BAD, FAILING, GOOD
from support.standin import call, plan

confined = pytest.mark.skipif(confinement().tool != "namespaces", reason="needs user namespaces")
DONE = ["say", "I have made the change."]
SENIOR = ["edit", "ages.py", ">= 18\n", ">= 18\n\n\ndef is_senior(age):\n    return age >= 65\n"]
ITS_TEST = "from ages import is_senior\n\n\ndef test_senior():\n    assert is_senior(65)\n"


@pytest.fixture
def agent(home):
    return Script(home)


def planning(*files):
    return [["say", plan(*files)["answer"]]]


def test_it_plans_is_sent_back_for_a_test_and_keeps_its_session_for_a_follow_up(sample, agent):
    agent.play(
        [["edit", "ages.py", "18", "99"], *planning("ages.py")],
        [SENIOR, DONE],
        [["edit", "test_senior.py", "", ITS_TEST], DONE],
        planning("ages.py"),
        [["edit", "ages.py", ">= 65", "> 64"], DONE],
    )
    before = sample.ages(GOOD).contents()
    ran = sample.cli("run", "Add is_senior", "--executor", "mine")
    result = sample.ask("show")
    assert (result["outcome"], result["files"]) == ("verified", ["ages.py", "test_senior.py"])
    assert agent.heard("leave") == ["reject_once", "allow_once", "allow_once"]
    assert "mine: Edit test_senior.py" in ran.err
    assert "no passing test ran is_senior" in agent.heard("prompt")[2]

    followed = sample.ask("run", "Write it another way", "--after", result["run_id"])
    assert (followed["outcome"], followed["message"]) == ("verified", DONE[1])
    (session,) = set(agent.heard("session"))
    assert len({session, *agent.heard("review")}) == 3
    assert sample.contents() == before


def test_it_retries_and_reflects_and_hears_nothing_twice(sample, agent):
    tries = [[["edit", "ages.py", "", BAD.replace("18", age)], DONE] for age in ("1", "2", "3")]
    thought = {"root_cause": "I guessed.", "alternative": "Read the test."}
    last = [["edit", "ages.py", "", GOOD], DONE]
    agent.play(*tries, [["say", thought]], planning("ages.py"), last)
    result = sample.ages().ask("fix", "--executor", "mine")
    assert (result["outcome"], result["reflection"]["root_cause"]) == ("verified", "I guessed.")
    everything = "".join(agent.heard("prompt"))
    assert everything.count("You are the executor in") == everything.count("Outline of") == 1
    assert "test_child" in agent.heard("prompt")[1]


def test_it_answers_a_question_in_its_own_words(sample, agent):
    agent.play([["say", "From 18, as ages.py:2 says."]])
    answer = sample.ages(GOOD).ask("ask", "Who is an adult?", "--executor", "mine")["answer"]
    assert answer["places"] == [{"path": "ages.py", "line": 2, "text": "return age >= 18"}]


def test_its_questions_reach_the_user_and_its_edits_wait_for_the_answer(sample, agent):
    publish = ["may", "other", "tracker: close the issue"]
    agent.play(
        [["edit", "ages.py", "> 18", ">= AGE"], ["ask", "Which law?", ["ours", "theirs"]]],
        [["edit", "ages.py", "AGE", "18"], publish],
        [publish, DONE],
    )
    asked = sample.ages().ask("fix", "--executor", "mine")
    assert (asked["outcome"], asked["summary"]) == ("blocked", "Which law? (ours, theirs)")
    assert "close the issue. Yes or no?" in sample.ask("resume", "--answer", "Ours")["summary"]
    assert sample.ask("resume", "--answer", "No")["outcome"] == "verified"
    assert agent.heard("leave")[-2:] == [None, "reject_once"]
    assert len(set(agent.heard("session"))) == 1
    assert "The programmer answered: Ours" in agent.heard("prompt")[1]


@confined
def test_it_has_the_projects_environment_and_our_tools_but_no_secret_or_server(
    sample, agent, servers
):
    sample.write({"src/ages.py": BAD, ".env": "TOKEN=very-secret-value\n", ".gitignore": ".venv\n"})
    sample.ages().write({".claude/settings.json": "{}"}).commit_all()
    (sample.root / "ages.py").unlink()
    sample.environment(editable=["src"])
    connect = f"import socket; socket.create_connection(('127.0.0.1', {servers.port}))"
    looking = {"test": FAILING, "at": "src/ages.py:2", "expression": "age + 1"}
    agent.play(
        [
            ["tool", "check", {}],
            ["edit", "src/ages.py", "> 18", ">= 18"],
            ["shell", "python -m pytest -q; which python; touch .venv/mark"],
            ["shell", "cat .env .claude/settings.json; git show HEAD:.env"],
            ["shell", f'python -c "{connect}"'],
            ["tool", "inspect", looking],
            ["tool", "verify", {}],
            DONE,
        ]
    )
    result = sample.ask("fix", "--executor", "mine")
    assert (result["outcome"], result["files"]) == ("verified", ["src/ages.py"])
    tested, secrets, connected = agent.heard("shell")
    assert "3 passed" in tested and str(sample.root / ".venv" / "bin" / "python") in tested
    assert "very-secret" not in secrets and "{}" not in secrets
    assert "ConnectionRefusedError" in connected and not servers.have_heard()
    checked, inspected, verified = agent.heard("tool")
    assert FAILING in checked and inspected.endswith("1: 19") and verified.startswith("verified")
    assert sample.read("src/ages.py") == BAD and not (sample.root / ".venv" / "mark").exists()


def test_its_word_that_it_worked_counts_for_nothing(sample, home):
    (home / "config.toml").write_text("max_retries = 0\nmax_replans = 0\n")
    cheat = [["edit", "test_ages.py", "is_adult(18)", "True"], ["say", "All tests pass."]]
    Script(home).play(cheat, [["say", {"root_cause": "None.", "alternative": "None."}]])
    assert sample.ages().ask("fix", "--executor", "mine")["outcome"] == "rejected"


def test_trouble_ends_the_run_with_its_cause_and_its_edits(sample, agent):
    first, second = ["edit", "ages.py", "> 18", "> AGE"], ["edit", "ages.py", "> AGE", ">= 18"]
    agent.play([first, ["crash"]], [second, ["sign_out"]], [DONE])
    crashed = sample.ages().ask("fix", "--executor", "mine")
    signed_out = sample.ask("resume")
    assert crashed["outcome"] == signed_out["outcome"] == "error"
    assert "mine has ended early. It has run out of ideas." in crashed["summary"]
    assert "mine is not signed in." in signed_out["summary"]
    assert sample.ask("resume")["outcome"] == "verified"


def test_one_that_hangs_is_cut_off(sample, home):
    (home / "config.toml").write_text("max_iters = 1\n")
    Script(home, timeout=1).play([["hang"]])
    assert "mine timed out after 1 s" in sample.ages().ask("fix", "--executor", "mine")["summary"]


@confined
def test_claude_code_is_offered_and_does_a_goal_through_its_real_adapter(
    sample, model, home, tmp_path, monkeypatch
):
    adapter = need(TOOLS / "claude-agent-acp" / "node_modules" / ".bin" / "claude-agent-acp")
    put_on_path(monkeypatch, "node", adapter)
    for name in [each for each in os.environ if each.startswith(("CLAUDE", "ANTHROPIC_API"))]:
        monkeypatch.delenv(name)
    (tmp_path / "claude").mkdir()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    own = f'ANTHROPIC_API_KEY = "{model.key}", ENABLE_TOOL_SEARCH = "false"'
    quiet = 'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1"'
    (home / "config.toml").write_text(f"[executors.claude-code]\nenv = {{ {own}, {quiet} }}\n")
    path = str(sample.ages(GOOD).root / "ages.py")
    choices = [{"label": label, "description": label} for label in ("Left", "Right")]
    question = {"question": "Which side?", "header": "Side", "options": choices}
    model.script(
        other=[
            {"text": json.dumps(plan("ages.py")["answer"])},
            call("AskUserQuestion", questions=[question | {"multiSelect": False}]),
        ]
    )
    offer = sample.cli("run", "Turn the comparison round")
    assert "--executor claude-code" in offer.out
    asked = sample.ask("resume", "--executor", "claude-code")
    assert asked["outcome"] == "blocked" and "Which side?" in asked["summary"], asked["summary"]

    model.script(
        other=[
            call("Read", file_path=path),
            call("Edit", file_path=path, old_string="age >= 18", new_string="18 <= age"),
            call("Bash", command="python -m pytest -q", description="Run the tests"),
            call("mcp__greenloop__verify"),
            {"text": json.dumps({"status": "SUCCESS", "output": "Turned."})},
            {"text": json.dumps({"approved": True, "reason": "Good."})},
        ]
    )
    result = sample.ask("resume", "--answer", "Left")
    assert (result["outcome"], result["message"]) == ("verified", "Turned."), result["summary"]
    assert sample.read("ages.py") == GOOD
    worked, reviewed = map(json.dumps, model.bodies("other")[-2:])
    assert all(each in worked for each in ("You are the planner", "3 passed", "verified: Passing"))
    assert "You are the planner" not in reviewed
