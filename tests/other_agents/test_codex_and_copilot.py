"""The real Codex and Copilot's CLI, set up by `greenloop init`, with a scripted model."""

import os
import subprocess

import pytest

from support.programs import TOOLS, need, put_on_path
from support.projects import FAILING, GOOD
from support.standin import call

CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = {{enabled = false}}
features = {{plugins = false, apps = false}}
model_providers.scripted = {{name = "scripted", base_url = "{}", env_key = "ANTHROPIC_API_KEY"}}
"""
PATCH = """*** Begin Patch
*** Update File: ages.py
@@
-    return age >= 18
+    return age > 18
*** End Patch
"""
QUESTION = {"test": FAILING, "at": "ages.py:2", "expression": "__import__('os').getenv('PGUSER')"}


@pytest.fixture
def drive(sample, model, tmp_path, monkeypatch):
    """The agent breaks a test, asks a tool, and never mends it. This returns what the user sees."""

    def run(name, arguments, settings, edit, tool):
        program = need(TOOLS / name / "node_modules" / ".bin" / name)
        put_on_path(monkeypatch, "node")
        sample.write({"mine.py": "def mine():\n    return 1\n"})  # The user's work is not blamed.
        model.script(other=[edit, call(tool, **QUESTION), *[{"text": "It works."}] * 4])
        env = {k: v for k, v in os.environ.items() if not k.startswith((name.upper(), "XDG_"))}
        done = subprocess.run(
            [program, *arguments, "Tidy ages.py"],
            cwd=sample.root,
            env=env | {"HOME": str(tmp_path), "PGUSER": "shopkeeper", **settings},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert (done.returncode, model.turns["other"]) == (0, []), done.stderr
        assert model.first_hears("new since your edit, 1 test failing") == 1
        assert model.first_hears("'shopkeeper'") == 2
        assert model.first_hears("since the change to ages.py, 1 test failing") == 3
        return done.stdout

    sample.ages(GOOD).commit_all()
    return run


def test_codex_hears_the_hook_and_the_tools(drive, sample, model, tmp_path):
    sample.cli("init", "codex")
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex" / "config.toml").write_text(CODEX_CONFIG.format(model.url))
    # These stand for the user, who would approve the project, its hooks and the tool when asked.
    flags = ["--trust", "--dangerously-bypass-hook-trust", "--sandbox", "workspace-write"]
    with (sample.root / ".codex" / "config.toml").open("a") as config:
        config.write('required = true\ndefault_tools_approval_mode = "approve"\n')
    edit = {"tool": "apply_patch", "input": PATCH}
    drive("codex", ["exec", *flags], {}, edit, "mcp__greenloop.inspect")


def test_copilot_hears_them_once_though_it_runs_claudes_hooks_too(drive, sample, model):
    for target in ("vscode", "claude"):
        sample.cli("init", target)
    settings = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PKG_CACHE_HOME": str(TOOLS / "copilot"),  # It takes seconds to unpack itself.
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": model.url,
        "COPILOT_PROVIDER_API_KEY": model.key,
    }
    flags = ["--trust-folder", "--allow-all-tools", "--prompt"]
    edit = call("edit", path=str(sample.root / "ages.py"), old_str=">= 18", new_str="> 18")
    assert "NOT proven" in drive("copilot", flags, settings, edit, "greenloop-inspect")
