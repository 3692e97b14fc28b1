"""The real Claude Code, set up by `greenloop init`, with a scripted model on loopback."""

import json
import os
import subprocess

from support.programs import TOOLS, need, put_on_path
from support.projects import FAILING, GOOD
from support.standin import call


def test_it_hears_of_its_break_is_sent_back_and_mends_it(sample, model, tmp_path, monkeypatch):
    claude = need(TOOLS / "claude" / "node_modules" / ".bin" / "claude")
    put_on_path(monkeypatch, "node")
    sample.ages(GOOD).commit_all().cli("init", "claude")
    path = str(sample.root / "ages.py")
    model.script(
        other=[
            call("Read", file_path=path),
            call("Edit", file_path=path, old_string=">= 18", new_string="> 18"),
            {"text": "It works."},
            call("mcp__greenloop__explain", test=FAILING),
            call("Edit", file_path=path, old_string="> 18", new_string="> 17"),
            {"text": "Now it does."},
        ]
    )
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ENABLE_TOOL_SEARCH": "false"}
    env = {name: value for name, value in os.environ.items() if not name.startswith("CLAUDE")}
    env |= {"CLAUDE_CONFIG_DIR": str(tmp_path / "claude"), **quiet}
    flags = ["--mcp-config", ".mcp.json", "--allowedTools", "Read,Edit,mcp__greenloop"]
    done = subprocess.run(
        [claude, "--print", "Tidy ages.py", *flags, "--output-format", "json"],
        cwd=sample.root,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert json.loads(done.stdout)["result"] == "Now it does.", done.stderr

    assert model.first_hears("new since your edit, 1 test failing") == 2
    assert model.first_hears("since the change to ages.py, 1 test failing") == 3
    assert model.first_hears("It passes without this part of the edit") == 4
    assert [run["status"] for run in sample.ask("history")["runs"]] == ["verified"]
