"""Fixing, and what can be done with the result: apply, undo, commit, history."""

import os
import subprocess
import sys

import pytest

from support.projects import BAD, FAILING, GOOD, GREENLOOP, Sample
from support.standin import DONE, edit

TAIL = "\n\ndef other():\n    return 1\n"


def test_fix_changes_nothing_until_it_is_applied_and_undo_keeps_later_edits(sample):
    before = sample.ages(BAD + TAIL).commit_all().contents()
    ran = sample.cli("fix")
    assert ran.status == 0
    assert "\x1b" not in ran.out + ran.err
    assert f"verified: {FAILING} went from red to green" in ran.out
    assert sample.contents() == before
    subprocess.run(["git", "apply", "--check"], input=ran.out.encode(), cwd=sample.root, check=True)

    sample.replace("ages.py", "return 1", "return 2")
    applied = sample.cli("apply")
    assert "proven again" in applied.err
    assert sample.read("ages.py") == GOOD + TAIL.replace("1", "2")
    assert "applied already" in sample.cli("apply").err

    sample.replace("ages.py", "return 2", "return 3")
    assert sample.cli("undo").status == 0
    assert sample.read("ages.py") == BAD + TAIL.replace("1", "3")
    (run,) = sample.ask("history")["runs"]
    assert (run["status"], run["fate"]) == ("verified", "undone")

    sample.replace("ages.py", "age > 18", "age > 21")
    conflict = sample.cli("apply", run["run_id"][:8])
    assert (conflict.status, "near line 2" in conflict.err) == (1, True)
    assert "age > 21" in sample.read("ages.py")


def test_nothing_to_fix(sample):
    result = sample.ages(GOOD).ask("fix")
    assert (result["kind"], result["outcome"], result["diff"]) == ("fix", "passed", "")


def test_diagnostics_are_fixed_when_no_test_fails_and_only_with_the_projects_rules(sample):
    sample.ages("import os\n" + GOOD)
    assert sample.ask("check")["outcome"] == "passed"
    sample.write({"ruff.toml": 'lint.select = ["F401"]\n'})
    assert [f["code"] for f in sample.ask("check")["findings"]] == ["F401"]
    assert sample.ask("fix", "--apply")["outcome"] == "verified"
    assert sample.read("ages.py") == GOOD


def test_unproven_is_applied_only_when_the_user_says_so(sample):
    new = {"ages.py": GOOD + TAIL}
    assert sample.ages(GOOD).verify(new, "--apply")["applied"] is False
    assert "--allow-unproven" in sample.cli("apply").err
    assert sample.cli("apply", "--allow-unproven").status == 0
    assert sample.read("ages.py") == GOOD + TAIL


@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals")
def test_a_terminal_gets_colour_and_a_test_cannot_steer_it(sample):
    import pty

    sample.ages().replace("test_ages.py", "is_adult(18)", 'is_adult(18), "\\x1b]0;title\\x07"')
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [*GREENLOOP, "fix"], cwd=sample.root, stdout=theirs, stderr=theirs, env=env
    ):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # how Linux says that the other side has closed
            pass
    assert b"\x1b[32m+    return age >= 18" in shown
    assert b"\x1b]0;title" not in shown


def two_tasks(model):
    tasks = [
        {
            "name": "Include eighteen",
            "files": ["ages.py"],
            "instruction": "Do.",
            "done_when": {"kind": "tests_pass", "items": [FAILING]},
        },
        {
            "name": "Write the notes",
            "files": ["NOTES.md"],
            "instruction": "Do.",
            "done_when": {"kind": "path_exists", "items": ["NOTES.md"]},
        },
    ]
    notes = {"tool": "write_file", "input": {"path": "NOTES.md", "content": "Adults\n"}}
    model.script(
        planner=[{"answer": {"tasks": tasks}}],
        executor=[edit("ages.py", "> 18", ">= 18"), DONE, notes, DONE],
    )


def hook(sample, body):
    path = sample.root / ".git" / "hooks" / "pre-commit"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_commit_makes_one_commit_a_task_through_the_hooks_and_leaves_staged_work(sample, model):
    sample.ages().write({"mine.txt": "one\n"}).commit_all()
    hook(sample, "git diff --cached --name-only >> .git/hook-saw")
    sample.write({"mine.txt": "stashed\n"}).git("stash", "-q")
    sample.write({"mine.txt": "staged\n"}).git("add", "mine.txt")
    sample.write({"mine.txt": "not staged\n"})
    two_tasks(model)

    result = sample.ask("run", "Eighteen is adult; note it", "--commit")

    assert (result["outcome"], len(result["commits"])) == ("verified", 2)
    assert sample.git("log", "--format=%s").split("\n")[:2] == [
        "Write the notes",
        "Include eighteen",
    ]
    assert sample.read(".git/hook-saw") == "ages.py\nNOTES.md\n"
    assert sample.git("status", "--porcelain") == "MM mine.txt\n"
    assert sample.git("show", ":mine.txt") == "staged\n"
    assert sample.git("stash", "list").count("\n") == 1


def test_commit_refuses_a_file_with_uncommitted_changes(sample):
    sample.ages(GOOD).commit_all().ages(BAD)
    result = sample.ask("verify", "-", "--commit", stdin=sample.diff({"ages.py": GOOD}))
    assert result["outcome"] == "error"
    assert "ages.py has uncommitted changes" in result["summary"]
    assert sample.read("ages.py") == BAD


def test_a_hook_that_refuses_leaves_the_whole_change_uncommitted_and_undoable(sample, model):
    before = sample.ages().commit_all().contents()
    hook(sample, "echo not today >&2; exit 1")
    two_tasks(model)

    result = sample.ask("run", "Eighteen is adult; note it", "--commit")

    assert (result["outcome"], "not today" in result["summary"]) == ("error", True)
    assert sample.git("status", "--porcelain") == " M ages.py\n?? NOTES.md\n"
    assert sample.cli("undo").status == 0
    assert sample.contents() == before


def test_a_saved_plan_can_be_edited_and_run(sample, model):
    two_tasks(model)
    planned = sample.ages().ask("plan", "Eighteen is adult; note it")
    assert (planned["outcome"], planned["attempts"], planned["diff"]) == ("planned", [], "")
    assert [task["id"] for task in planned["plan"]["tasks"]] == ["PLAN-001", "PLAN-002"]

    with open(planned["plan_file"], encoding="utf-8") as file:
        text = file.read().replace('"Do."', '"Mind the bound."', 1)
    with open(planned["plan_file"], "w", encoding="utf-8-sig", newline="\r\n") as file:
        file.write(text)
    assert sample.ask("run", "--plan", planned["plan_file"])["outcome"] == "verified"
    assert "Mind the bound." in model.openings("executor")[0]
    assert len(model.openings("planner")) == 1


def test_importing_the_package_loads_nothing_heavy():
    heavy = "{'anthropic', 'pydantic', 'pygls', 'rich'} & {*sys.modules}"
    code = f"import sys; from greenloop.cli import grammar, hook, quick_check; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_nested_repository_is_fixed_in_and_its_git_folder_is_untouched(sample):
    def stored():
        return {p: p.read_bytes() for p in sample.root.glob("**/.git/**/*") if p.is_file()}

    inner = Sample(sample.root / "inner").ages().commit_all()
    sample.write({".gitignore": "inner/\n"}).commit_all()
    before = stored()
    fix = sample.diff({"inner/ages.py": GOOD})
    assert sample.ask("verify", "-", "--apply", stdin=fix)["outcome"] == "verified"
    assert (inner.read("ages.py"), stored()) == (GOOD, before)
