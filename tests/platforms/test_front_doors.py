"""One pass through each front door, on a project as Windows users have them.

It has a `.venv`, a space and an accent in its path, and CRLF. `scripts/test-under-wine` runs these
on Windows' own Python.
"""

import json
import os

import pytest

from greenloop.runner.confinement import confinement
from support.mcp_client import tools
from support.processes import HANGS, sleeper, status
from support.projects import BAD, FAILING, GOOD, TESTS, Sample
from support.standin import DONE, edit, plan

ARROW = "# 18 → adult\n"


def crlf(text):
    return text.replace("\n", "\r\n").encode()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    project = Sample(tmp_path / "Zoë's shop").afresh()
    project.environment()
    if not confinement().available:
        project.cli("grant", "unconfined")
    files = {"ages.py": crlf(ARROW + BAD), "test_ages.py": crlf(TESTS), ".gitignore": ".venv\n"}
    return project.write(files)


def test_check_fix_apply_and_undo(project):
    before = project.contents()
    assert [each["id"] for each in project.ask("check")["findings"]] == [FAILING]
    piped = project.cli("fix")
    assert (piped.status, f" {ARROW[:-1]}\r\n" in piped.out) == (0, True), piped
    assert project.cli("verify", "-", stdin=piped.out.partition("verified:")[0]).status == 0
    fix = project.ask("history")["runs"][-1]["run_id"]
    assert project.ask("apply", fix)["applied"]
    assert project.read("ages.py").encode() == crlf(ARROW + GOOD)
    assert project.ask("check")["outcome"] == "passed"
    project.cli("undo")
    assert project.contents() == before


def test_a_goal_is_proven_and_applied(project, model):
    model.script(planner=[plan("ages.py")], executor=[edit("ages.py", "> 18", ">= 18"), DONE])
    result = project.ask("run", "Eighteen is adult", "--apply")
    assert (result["outcome"], result["applied"]) == ("verified", True), result["summary"]
    assert project.read("ages.py").encode() == crlf(ARROW + GOOD)


async def test_a_save_marks_the_failure_and_the_next_one_clears_it(project, editors):
    editor = await editors(project.root, program=project.program)
    editor.open("test_ages.py")
    editor.open("ages.py")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "failed"
    await editor.until(lambda: editor.marks("test_ages.py"))
    editor.type("ages.py", "> 18", ">= 18")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"
    await editor.until(lambda: not editor.marks("test_ages.py"))


@pytest.mark.parametrize("ending", ["cancel", "kill"])
async def test_no_process_outlives_a_cancel_or_the_server(ending, project, editors, tmp_path):
    project.write({"test_hangs.py": HANGS.format(str(tmp_path))})
    editor = await editors(project.root, program=project.program)
    await editor.command("check")
    await editor.polled(lambda: sleeper(tmp_path))
    grandchild = sleeper(tmp_path)
    doomed = [grandchild, grandchild.parent()]
    if ending == "cancel":
        await editor.command("cancel")
    else:
        editor.process.kill()
        await editor.process.wait()
    await editor.polled(lambda: not any(p.is_running() and status(p.pid) for p in doomed), 30)


async def test_an_agent_checks_and_is_sent_back(project):
    project.write({"ages.py": crlf(GOOD)})
    project.hook("SessionStart")
    async with tools(project) as ask:
        assert (await ask("check"))["outcome"] == "passed"
        project.write({"ages.py": crlf(BAD)})
        assert FAILING in (await ask("check"))["text"]
        target = f"{project.root / 'ages.py'}:2"
        assert FAILING in (await ask("tests_for", target=target))["tests"]
    assert FAILING in json.loads(project.hook("Stop"))["reason"]


def test_a_name_in_another_case_gets_past_no_guard(project):
    skips = "def pytest_collection_modifyitems(items):\n    del items[1]\n"
    assert project.verify({"Conftest.py": skips})["outcome"] == "rejected"
    if (project.root / "TEST_AGES.PY").exists():
        diff = "--- /dev/null\n+++ b/Test_Ages.py\n@@ -0,0 +1 @@\n+pass\n"
        result = project.ask("verify", "-", stdin=diff)
        assert (result["outcome"], "test_ages.py" in result["summary"]) == ("rejected", True)


def test_a_check_is_found_on_the_projects_path_whatever_its_suffix(project):
    if os.name == "nt":
        project.write({".venv/Scripts/shout.cmd": "@echo ages.py:1: too quiet\n@exit /b 1\n"})
    else:
        project.write({".venv/bin/shout": "#!/bin/sh\necho ages.py:1: too quiet\nexit 1\n"})
        (project.root / ".venv/bin/shout").chmod(0o755)
    project.write({"greenloop.toml": "[checks.shout]\ncommand = ['shout']\n"})
    assert "too quiet" in [each["message"] for each in project.ask("check")["findings"]]
