"""What the hook does when a proof takes long or cannot be had."""

import os
import pty
import subprocess
import time

import pytest

from support.agents import edited, send
from support.projects import BAD, FAILING, GOOD

pytestmark = pytest.mark.settings(behaviour_seconds=0)
REWORDED = GOOD.replace(">= 18", "> 17")


def next_news(sample):
    """Each prompt is an event, and the first one after the proof's end brings its result."""
    deadline = time.monotonic() + 60
    while not (answer := send(sample, "UserPromptSubmit")):
        assert time.monotonic() < deadline
    return answer


@pytest.mark.settings(behaviour_seconds=0, stop_seconds=0)
def test_a_long_proof_lets_the_agent_stop_and_its_end_is_told_later(sample):
    slow = "import time\ndef test_slow():\n    time.sleep(2)\n"
    sample.ages(GOOD).write({"test_slow.py": slow}).commit_all().ask("check")
    send(sample, "UserPromptSubmit")
    assert "NOT confirmed yet" in send(sample.ages(REWORDED), "Stop")["systemMessage"]
    assert "verified" in next_news(sample)["systemMessage"]
    assert send(sample, "Stop") == {}

    send(sample, "UserPromptSubmit")
    assert FAILING in send(sample.ages(BAD), "Stop")["reason"]
    sample.ages(GOOD + "def is_senior(age):\n    return age >= 65\n")
    assert "NOT confirmed yet" in send(sample, "Stop")["systemMessage"]
    assert "is_senior" in next_news(sample)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.settings(behaviour_seconds=0, settle_after=0)
def test_the_proof_begins_while_the_agent_thinks_and_the_stop_joins_it(sample):
    slow = "import time\ndef test_slow():\n    time.sleep(5.1)\n"
    sample.ages(GOOD).write({"test_slow.py": slow}).commit_all().ask("check")
    send(sample, "UserPromptSubmit")
    assert edited(sample.ages(REWORDED)) == {}
    deadline = time.monotonic() + 60
    while not (begun := sample.ask("history")["runs"]):
        assert time.monotonic() < deadline
    assert "verified" in send(sample, "Stop")["systemMessage"]
    assert [each["run_id"] for each in sample.ask("history")["runs"]] == [begun[0]["run_id"]]


def test_work_that_could_not_be_judged_stays_the_agents(sample, servers):
    send(sample.ages(GOOD).write({"test_server.py": servers.test}).commit_all(), "UserPromptSubmit")
    assert FAILING in edited(sample.ages(BAD))
    assert FAILING in send(sample, "Stop")["reason"]
    sample.ages(GOOD + "def is_senior(age):\n    return age >= 65\n")
    assert "greenloop grant network" in send(sample, "Stop")["systemMessage"]
    sample.write({"mine.py": "def mine():\n    return 1\n"}).cli("grant", "network")
    send(sample, "UserPromptSubmit")
    reason = send(sample, "Stop")["reason"]
    assert ("is_senior" in reason, "mine" in reason) == (True, False)


def test_an_edit_that_keeps_pytest_from_starting_is_a_failure(sample):
    source = f"{GOOD}class Young(Warning):\n    pass\n"
    settings = "[pytest]\npythonpath = .\nfilterwarnings = ignore::ages.Young\n"
    sample.ages(source).write({"pytest.ini": settings}).commit_all().ask("check")
    send(sample, "UserPromptSubmit")
    assert "new since your edit" in edited(sample.ages(f"{source}raise RuntimeError\n"))


def test_prose_and_ignored_files_count_only_if_a_test_reads_them(sample):
    test = "def test_limit():\n    assert open('limit.local').read() == '18'\n"
    files = {".gitignore": "*.local\n", "limit.local": "18", "test_limit.py": test}
    sample.ages(GOOD).write(files).commit_all()
    send(sample, "UserPromptSubmit")
    assert send(sample.write({"notes.local": "Mine."}), "Stop") == {}

    send(sample, "UserPromptSubmit")
    assert edited(sample.ages(REWORDED)) == {}
    assert "verified" in send(sample, "Stop")["systemMessage"]
    send(sample, "UserPromptSubmit")
    assert send(sample.write({"README.md": "Ages.\n"}), "Stop") == {}
    assert len(sample.ask("history")["runs"]) == 1

    send(sample, "UserPromptSubmit")
    assert "test_limit" in send(sample.write({"limit.local": "21"}), "Stop")["reason"]


def test_init_asks_for_the_access_that_the_tests_need(sample, servers):
    sample.ages(GOOD).write({"test_server.py": servers.test})
    assert [each["kind"] for each in sample.ask("init", "claude")["needs"]] == ["network"]
    assert sample.ask("grant")["grants"] == []
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    command = [*sample.quickest_program(), "init", "claude"]
    done = subprocess.run(command, cwd=sample.root, stdin=theirs, capture_output=True, timeout=120)
    assert b"Allow that here?" in done.stderr
    assert sample.ask("grant")["grants"] == ["network"]
