"""`greenloop hook`, with the events that agents send."""

import json
import os
import subprocess
import sys

import pytest

from support.agents import edited, send
from support.projects import BAD, FAILING, GOOD, TESTS

UNTESTED = GOOD + "\n\ndef is_senior(age):\n    return age >= 65\n"


def begun(sample, source=GOOD):
    sample.ages(source).write({"README.md": "Teh ages.\n"}).commit_all()
    assert send(sample, "SessionStart") == {}
    return sample


def test_the_agent_answers_for_its_own_changes_even_if_it_commits_them(sample):
    sample.ages(GOOD).commit_all().write({"stray.py": "def mine():\n    return 1\n"})
    send(sample, "SessionStart")
    sample.write({"README.md": "The ages.\n"})
    assert (edited(sample), send(sample, "Stop")) == ({}, {})

    sample.write({"between_turns.py": "def mine():\n    return 2\n"})
    send(sample, "UserPromptSubmit")
    sample.ages(BAD).git("commit", "-qam", "Break it")
    send(sample, "SessionStart", source="compact")
    send(sample, "UserPromptSubmit")  # The user has interrupted it.
    (sample.root / "below").mkdir()
    answer = send(sample, "Stop", cwd=str(sample.root / "below"))
    assert (answer["decision"], FAILING in answer["reason"]) == ("block", True)
    assert ("@@" in answer["reason"], "[validator]" in answer["reason"]) == (False, False)

    sample.ages(GOOD.replace(">= 18", "> 17"))
    assert send(sample, "Stop", stop_hook_active=True).keys() == {"systemMessage"}
    assert send(sample, "Stop") == {}


def test_it_answers_for_an_ignored_file_that_breaks_a_test_and_not_for_a_log(sample):
    test = "import os\n\ndef test_local():\n    assert not os.path.exists('local.cfg')\n"
    begun(sample.write({".gitignore": "*.cfg\n*.log\n", "test_local.py": test}))
    assert send(sample.write({"server.log": "Started.\n"}), "Stop") == {}
    assert sample.ask("check", "--quick")["outcome"] == "passed"  # Now every test has a footprint.
    send(sample, "UserPromptSubmit")
    answer = send(sample.write({"local.cfg": ""}), "Stop")
    assert (answer["decision"], "test_local" in answer["reason"]) == ("block", True)


def test_after_three_refusals_it_lets_go_and_tells_the_human(sample):
    sample.ages(GOOD).commit_all().ages(UNTESTED)  # No start was noted, so HEAD stands for it.
    for is_active in (False, True, False):
        assert "is_senior" in send(sample, "Stop", stop_hook_active=is_active)["reason"]
    answer = send(sample, "Stop", stop_hook_active=True)
    assert answer.keys() == {"systemMessage"}
    assert ("NOT proven" in answer["systemMessage"], "is_senior" in str(answer)) == (True, True)
    lost_count = send(sample, "Stop", session_id="two", stop_hook_active=True)
    assert lost_count.keys() == {"systemMessage"}


def test_it_is_not_sent_back_to_test_code_for_another_python(sample):
    later = (
        "import sys\n" + GOOD + "if sys.version_info >= (4,):\n    def new():\n        return 1\n"
    )
    answer = send(begun(sample).ages(later), "Stop")
    assert (answer.keys(), "NOT proven" in str(answer)) == ({"systemMessage"}, True)
    send(sample, "UserPromptSubmit")
    answer = send(sample.ages(later.replace(GOOD, UNTESTED).replace("1\n", "2\n")), "Stop")
    assert "is_senior" in answer["reason"]


def test_an_edit_is_told_only_of_the_failures_that_it_caused(sample):
    begun(sample, BAD).ages(BAD + "\nimport os\n")
    assert edited(sample) == {}
    sample.ages(BAD.replace("18", "50"))
    news = edited(sample)
    assert ("test_forty" in news, FAILING in news) == (True, False)
    sample.write({"notes.txt": "x"})
    assert edited(sample) == {}
    sample.ages("def is_adult(:\n")
    assert "ages.py:1" in edited(sample)
    assert send(sample, "PostToolUse", tool_name="read_file") == {}


def test_a_test_that_only_lacks_what_an_earlier_one_sets_up_is_no_news(sample):
    tests = "from ages import is_adult\nready = []\ndef test_first():\n    ready.append(1)\n"
    tests += "def test_second():\n    assert ready and is_adult(30)\n"
    sample.ages(GOOD).write({"test_in_order.py": tests}).commit_all().ask("check")
    send(sample, "UserPromptSubmit")
    assert edited(sample.ages(GOOD.replace(">= 18", "> 17"))) == {}
    assert "decision" not in send(sample, "Stop")


def test_a_weakened_check_is_sent_back_once_and_then_left_to_the_human(sample):
    eighteen = "def test_eighteen():\n    assert is_adult(18)\n"
    begun(sample, BAD)
    for weakened in (eighteen.replace("assert is_adult(18)", "pass"), ""):
        send(sample.ages(BAD), "UserPromptSubmit")
        sample.write({"test_ages.py": TESTS.replace(eighteen, weakened)})
        assert "test_eighteen" in send(sample, "Stop")["reason"]
        answer = send(sample, "Stop", stop_hook_active=True)
        assert "Only you can consent" in answer["systemMessage"]
    assert {run["status"] for run in sample.ask("history")["runs"]} == {"rejected"}


def test_settings_that_turn_the_tests_off_do_not_make_it_a_project_without_any(sample):
    begun(sample).ages(BAD).write({"greenloop.toml": "skip_checks = ['pytest']\n"})
    assert "greenloop.toml" in send(sample, "Stop")["reason"]


def test_a_changed_expectation_goes_to_the_human_but_hides_no_break(sample):
    begun(sample).write({"test_ages.py": TESTS.replace("(18)", "(21)")})
    sample.write({"ages.py": GOOD.replace(">= 18", "== 21")})
    assert "test_forty" in send(sample, "Stop")["reason"]
    sample.write({"ages.py": GOOD.replace("18", "21")})
    answer = send(sample, "Stop", stop_hook_active=True)
    assert (answer.keys(), "test_eighteen" in str(answer)) == ({"systemMessage"}, True)


@pytest.mark.settings(behaviour_seconds=20, compare_unconfined=True)
def test_unpinned_behaviour_is_mentioned_once(sample):
    begun(sample).ages(GOOD.replace("age >= 18", "age >= 18 and age != 41"))
    assert "is_adult(41)" in send(sample, "Stop")["reason"]
    answer = send(sample, "Stop", stop_hook_active=True)
    assert (answer.keys(), "is_adult(41)" in str(answer)) == ({"systemMessage"}, True)


def test_what_a_checkout_brings_is_not_the_agents(sample, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    sample.ages(GOOD).commit_all().git("switch", "-qc", "theirs")
    sample.ages(UNTESTED).git("commit", "-qam", "Theirs")
    sample.git("switch", "-q", "-")
    send(sample, "SessionStart")
    sample.git("switch", "-q", "theirs")
    assert send(sample, "Stop") == {}


def test_the_noted_files_outlast_the_cleaning_of_the_cache(sample, home):
    sample.ages(GOOD)  # It has no repository either.
    send(sample, "SessionStart")
    for blob in home.glob("cache/*/blobs/*"):
        os.utime(blob, (0, 0))
    assert FAILING in send(sample.ages(BAD), "Stop")["reason"]


def test_with_no_pytest_no_tests_or_another_language_it_never_blocks(sample, tmp_path):
    begun(sample).write({"app.js": "export const add = (a, b) => a + b;\n"})
    assert "decision" not in send(sample, "Stop")

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    sample.write({"greenloop.toml": f"python = {json.dumps(str(tmp_path / 'bare'))}\n"})
    send(sample, "UserPromptSubmit")
    assert "cannot test your edits" in edited(sample.ages(BAD))
    assert (edited(sample), "decision" in send(sample, "Stop")) == ({}, False)

    (sample.root / "greenloop.toml").unlink()
    (sample.root / "test_ages.py").unlink()
    send(sample, "UserPromptSubmit")
    assert send(sample.write({"ages.py": UNTESTED}), "Stop") == {}


def test_a_fault_of_our_own_never_blocks(sample, home):
    begun(sample).ages(BAD)
    for stdin in (b"", b"[]", b"\xff", b'{"hook_event_name": "Stop", "cwd": "\\u0000"}'):
        ran = sample.cli("hook", stdin=stdin)
        assert (ran.status, "decision" in ran.out, bool(ran.err)) == (0, False, True)
    assert sample.cli("hook", "--no-such-flag").status == 1
    (home / "config.toml").write_text("no such = setting")
    assert "config.toml" in send(sample, "Stop")["systemMessage"]


def test_cursor_and_vs_code_are_answered_in_their_own_forms(sample):
    begun(sample).ages(BAD)
    cursor = {"conversation_id": "one", "workspace_roots": [str(sample.root)], "cwd": "/"}
    assert FAILING in send(sample, "postToolUse", tool_name="Write", **cursor)["additional_context"]
    assert send(sample, "stop", status="aborted", **cursor) == {}
    assert FAILING in send(sample, "stop", status="completed", **cursor)["followup_message"]
    answer = send(sample, "Stop", timestamp="2026-01-01T00:00:00Z")
    assert answer["hookSpecificOutput"]["hookEventName"] == "Stop"
    assert answer["hookSpecificOutput"]["decision"] == answer["decision"] == "block"


def test_copilot_answers_for_a_subagent_that_went_on_after_its_stop(sample):
    sample.ages(GOOD).commit_all()
    for number, prompt in enumerate(("<system_notification>\nIt has finished.", "From the user.")):
        copilot = {"timestamp": "2026-01-01T00:00:00Z", "session_id": f"parent {number}"}
        parent = {"parent_agent_id": copilot["session_id"]}
        subagent = copilot | {"session_id": "two", "agent_id": "two", **parent}
        assert send(sample.ages(GOOD), "SessionStart", **copilot) == {}
        send(sample, "UserPromptSubmit", **subagent)
        assert send(sample, "Stop", **copilot) == {}
        sample.ages(BAD)
        if prompt == "From the user.":  # Then only this event tells whose edit it was.
            assert FAILING in edited(sample, **subagent)
        send(sample, "UserPromptSubmit", prompt=prompt, **copilot)
        assert FAILING in send(sample, "Stop", **copilot)["reason"]
