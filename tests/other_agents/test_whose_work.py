"""Wherever an agent goes and whatever it does in git, it answers for its own work and no other."""

import os
import random
import shlex
import subprocess
import sys
from unittest import mock

import pytest

from support.agents import edited, send
from support.mcp_client import tools
from support.projects import BAD, FAILING, GOOD, GREENLOOP, TESTS, Sample

pytestmark = pytest.mark.settings(behaviour_seconds=0)
UNTESTED = "def export(rows):\n    return sorted(rows)\n"
FROM_FILES = ("-c", "protocol.file.allow=always")
SUBAGENT = {"agent_id": "a1", "agent_type": "general-purpose"}


def worktree(sample, folder):
    sample.git("worktree", "add", "-q", "-b", folder.name, folder)
    return Sample(folder)


def commit(sample, *flags):
    sample.git("add", "-A")
    sample.git("commit", "-q", "--allow-empty", "-m", "Work", *flags)


class Day:
    """Other people only add code that no test runs, for which an agent would be sent back."""

    def __init__(self, sample, tmp_path, rng):
        self.main = sample.ages(GOOD).write({"docs/index.md": ""}).commit_all()
        library = Sample(tmp_path / "library").write({"pyproject.toml": ""}).commit_all()
        sample.git(*FROM_FILES, "submodule", "add", "-q", library.root, "library")
        commit(sample)
        sample.git("clone", "-q", ".", tmp_path / "theirs")
        self.theirs = Sample(tmp_path / "theirs")
        self.theirs.write({"theirs.md": ""}).commit_all()
        sample.git("remote", "add", "origin", self.theirs.root)
        self.here, self.trees, self.below = sample, [sample], ""
        self.rng, self.elsewhere, self.number = rng, tmp_path, 0

    def send(self, name, **more):
        return send(self.here, name, cwd=self.here.root / self.below, **more)

    def edit(self):
        self.here.ages(self.rng.choice([BAD, BAD, GOOD, GOOD.replace(">= 18", "> 17")]))
        if self.rng.random() < 0.5:
            self.send("PostToolUse", tool_name="Bash", **self.rng.choice([{}, SUBAGENT]))

    def commit(self):
        commit(self.here)

    def amend(self):
        commit(self.here)
        commit(self.here, "--amend")

    def pull(self):
        commit(self.theirs.write({f"theirs_{self.number}.py": UNTESTED}))
        commit(self.here)
        how = self.rng.choice(
            [["--rebase"], ["--no-rebase", "--no-edit"], ["--no-rebase", "--no-commit"]]
        )
        self.here.git(
            "pull", "-q", *how, "origin", self.theirs.git("branch", "--show-current").strip()
        )

    def move(self):
        top = self.rng.choice([self.elsewhere, self.main.root / ".trees"])
        self.here = worktree(self.here, top / f"tree{self.number}")
        self.here.git(*FROM_FILES, "submodule", "update", "-q", "--init")
        self.trees.append(self.here)
        self.send("PostToolUse", tool_name="EnterWorktree")

    def change_folder(self):
        self.below = self.rng.choice(["", "docs", "library"])

    def interrupt(self):
        self.send("UserPromptSubmit", prompt="One more thing.")

    def is_broken(self):
        command = [sys.executable, "-B", "-c", "from ages import is_adult; assert is_adult(18)"]
        return any(subprocess.run(command, cwd=each.root).returncode for each in self.trees)


@pytest.mark.seeds(3)
def test_it_is_sent_back_if_and_only_if_it_has_broken_something(sample, tmp_path, seed):
    day = Day(sample, tmp_path, rng := random.Random(seed))
    steps = [
        "edit",
        "edit",
        "edit",
        "commit",
        "amend",
        "pull",
        "pull",
        "move",
        "change_folder",
        "interrupt",
    ]
    day.send("SessionStart")
    for _ in range(2):
        day.here.write({f"mine_{day.number}.py": UNTESTED})  # The user's, between turns.
        commit(day.here)
        day.send("UserPromptSubmit", prompt="Go on.")
        for step in (taken := rng.choices(steps, k=7)):
            day.number += 1
            getattr(day, step)()
        answer = day.send("Stop")
        assert (FAILING in answer.get("reason", "")) == day.is_broken(), (taken, answer)
        for each in day.trees:
            commit(each.ages(GOOD))
        assert "decision" not in (answer := day.send("Stop")), (taken, answer)


def test_a_break_is_not_laundered_by_a_work_tree_that_is_merged_and_removed(sample, tmp_path):
    send(sample.ages(GOOD).commit_all(), "UserPromptSubmit")
    commit(worktree(sample, tmp_path / "side").ages(BAD))
    sample.git("merge", "-q", "side")
    sample.git("worktree", "remove", tmp_path / "side")
    assert FAILING in send(sample, "Stop")["reason"]


def test_a_break_that_is_committed_in_a_submodule_is_the_agents(sample, tmp_path):
    library = Sample(tmp_path / "library").write({"ages.py": GOOD}).commit_all()
    sample.write({"test_ages.py": TESTS, "pytest.ini": "[pytest]\npythonpath = library\n"})
    sample.commit_all().git(*FROM_FILES, "submodule", "add", "-q", library.root, "library")
    commit(sample)
    send(sample, "UserPromptSubmit")
    inside = Sample(sample.root / "library").write({"ages.py": BAD}).commit_all()
    assert FAILING in edited(inside)
    assert FAILING in send(inside, "Stop")["reason"]
    assert "decision" not in send(inside.write({"ages.py": GOOD}).commit_all(), "Stop")


def test_a_conflict_that_is_resolved_badly_is_the_agents(sample):
    sample.ages(GOOD).commit_all().git("switch", "-qc", "theirs")
    twenty = TESTS.replace("is_adult(18)", "is_adult(21) and not is_adult(20)")
    commit(sample.write({"ages.py": GOOD.replace("18", "21"), "test_ages.py": twenty}))
    sample.git("switch", "-q", "-")
    commit(sample.write({"ages.py": (ours := GOOD.replace(">= 18", "> 17"))}))
    send(sample, "UserPromptSubmit")
    subprocess.run(["git", "merge", "theirs"], cwd=sample.root, capture_output=True)
    commit(sample.write({"ages.py": ours}))
    assert FAILING in send(sample, "Stop")["reason"]
    assert "decision" not in send(sample.write({"ages.py": GOOD.replace("18", "21")}), "Stop")


def test_what_the_user_had_left_in_a_tree_is_not_the_agents_who_comes_later(sample, tmp_path):
    other = worktree(sample.ages(GOOD).commit_all(), tmp_path / "side").write({"mine.py": UNTESTED})
    send(sample, "SessionStart")
    send(sample, "UserPromptSubmit")
    assert edited(other) == {}
    sample.write({"meanwhile.py": UNTESTED})
    assert send(other, "Stop") == {}


def test_a_subagent_answers_for_its_own_tree_and_is_waited_for_in_a_shared_one(sample, tmp_path):
    send(sample.ages(GOOD).commit_all(), "UserPromptSubmit")
    own = worktree(sample, tmp_path / "side").ages(BAD)
    assert FAILING in send(own, "SubagentStop", **SUBAGENT)["reason"]
    assert send(own.ages(GOOD), "SubagentStop", **SUBAGENT) == {}

    sample.ages(BAD)
    assert send(sample, "SubagentStop", **SUBAGENT) == {}
    running = [{"id": "a2", "type": "subagent", "status": "running"}]
    assert "not judged yet" in send(sample, "Stop", background_tasks=running)["systemMessage"]
    send(sample, "UserPromptSubmit", prompt="<task-notification>")
    assert FAILING in send(sample, "Stop")["reason"]


async def test_a_work_tree_has_the_main_ones_environment_grants_and_tools(sample, servers):
    files = {"src/ages.py": GOOD, "test_ages.py": TESTS, "test_server.py": servers.test}
    sample.write(files | {".gitignore": ".venv\n"}).commit_all().environment(editable=["src"])
    sample.cli("grant", "network")
    other = worktree(sample, sample.root / ".claude" / "worktrees" / "side")
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    with mock.patch.dict(os.environ, env, clear=True):
        send(sample.afresh(), "UserPromptSubmit")
        async with tools(sample) as ask:
            assert FAILING in edited(other.write({"src/ages.py": BAD}))
            assert [each["id"] for each in (await ask("check"))["findings"]] == [FAILING]
            assert (await ask("check", folder=str(sample.root)))["outcome"] == "passed"
            assert (await ask("check", folder="/"))["bad"]


def test_a_commit_hook_judges_a_merge_and_a_subfolder_of_a_linked_tree(sample, tmp_path):
    sample.write(
        {"app/ages.py": GOOD, "app/test_ages.py": TESTS, "app/pytest.ini": ""}
    ).commit_all()
    other = worktree(sample, tmp_path / "side")
    commit(sample.write({"app/test_ages.py": TESTS.partition("\n\ndef test_forty")[0]}))
    commit(other.write({"notes.md": ""}))
    hook = sample.root / ".git" / "hooks" / "pre-commit"
    hook.write_text(f"#!/bin/sh\n{shlex.join(GREENLOOP)} verify --staged --allow-empty -C app\n")
    hook.chmod(0o755)
    other.git("merge", "-q", "--no-commit", sample.git("rev-parse", "HEAD").strip())
    commit(other)
    with pytest.raises(AssertionError, match="test_eighteen"):
        commit(other.write({"app/ages.py": BAD}))
