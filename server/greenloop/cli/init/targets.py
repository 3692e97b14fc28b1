"""What each tool needs in its settings."""

import json
import shlex
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from greenloop.cli.hook_events import COPILOTS_HOOKS, COPILOTS_MARK
from greenloop.cli.init.settings_files import (
    OUR_HOOK,
    CodexConfig,
    HooksFile,
    OwnFile,
    PreCommitConfig,
    ServersFile,
    SettingsFile,
)
from greenloop.session.for_agents.tree_work import STOP_SECONDS
from greenloop.workspace.repository import top_of

_SECONDS = {
    "SessionStart": 60,
    "UserPromptSubmit": 30,
    "PostToolUse": 60,
    "Stop": STOP_SECONDS + 60,
    "SubagentStop": STOP_SECONDS + 60,
}
_CURSOR_EVENTS = {
    "sessionStart": "SessionStart",
    "beforeSubmitPrompt": "UserPromptSubmit",
    "postToolUse": "PostToolUse",
    "stop": "Stop",
}
# Codex gives an MCP server next to no variables, but for those that are named.
_PASSED_ON = [
    *("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYTHONPATH", "GREENLOOP_HOME"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DJANGO_SETTINGS_MODULE"),
    *("DATABASE_URL", "PGHOST", "PGPORT", "PGUSER", "PGPASSWORD", "PGDATABASE"),
]
_CLAUDES_HOOKS, _SHARED_SERVERS = ".claude/settings.json", ".mcp.json"
_PRE_COMMIT = """\
- repo: local
  hooks:
    - id: greenloop
      name: greenloop
      entry: {entry}
      language: system
      pass_filenames: false
      always_run: true
      require_serial: true
      stages: [pre-commit]
"""
_WORKFLOW = """\
name: greenloop

on: pull_request

permissions:
  contents: read

jobs:
  proof:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: {folder}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - name: Install the project and its tests
        run: {install}
      - name: Install greenloop
        env:
          SOURCE: {source}
        run: pipx install "${{SOURCE:?Set GREENLOOP_SOURCE to the git+https address of greenloop.}}"
      # HEAD is the pull request, merged into its base. CI would run its code unconfined anyway.
      - name: Prove the pull request
        run: greenloop verify --against HEAD^ --github --no-confine --allow-unproven --allow-empty
"""


class Target(NamedTuple):
    folder: Path
    files: list[SettingsFile]
    next_step: str


def program() -> str:
    """The bare name, where that works, since these settings are shared with the team."""
    if shutil.which("greenloop"):
        return "greenloop"
    beside = shutil.which("greenloop", path=Path(sys.executable).parent)
    return Path(beside or sys.argv[0]).absolute().as_posix()


def target_named(name: str, root: Path, removes: bool) -> Target:
    """Claude Code and Copilot's CLI share a server, which stays until both are taken out."""
    target = _TARGETS[name](root)
    other = root / {"claude": COPILOTS_HOOKS, "vscode": _CLAUDES_HOOKS}.get(name, "")
    if removes and other.is_file() and OUR_HOOK.search(other.read_text("utf-8", "replace")):
        return target._replace(files=[f for f in target.files if f.path != _SHARED_SERVERS])
    return target


def _server(*arguments: str) -> dict[str, object]:
    # These agents show the model the JSON in place of the text, if there are both.
    return {"command": program(), "args": ["mcp", "--text-only", *arguments]}


def _hook(event: str) -> dict[str, object]:
    command = f"{shlex.quote(program())} hook"
    return {"type": "command", "command": command, "timeout": _SECONDS[event]}


def _grouped_hooks(path: str, editing_tools: str) -> HooksFile:
    hooks: dict[str, dict[str, object]] = {event: {"hooks": [_hook(event)]} for event in _SECONDS}
    hooks["PostToolUse"] = {"matcher": editing_tools, **hooks["PostToolUse"]}
    return HooksFile(path, hooks)


def _claude(root: Path) -> Target:
    hooks = _grouped_hooks(_CLAUDES_HOOKS, "Edit|Write|MultiEdit|Bash|EnterWorktree|ExitWorktree")
    servers = ServersFile(_SHARED_SERVERS, "mcpServers", _server())
    return Target(root, [hooks, servers], "Start Claude Code here, and approve the server.")


def _codex(root: Path) -> Target:
    hooks = _grouped_hooks(".codex/hooks.json", "apply_patch|Edit|Write|Bash")
    server = {"tool_timeout_sec": _SECONDS["Stop"], "env_vars": _PASSED_ON}
    config = CodexConfig(".codex/config.toml", _server() | server)
    next_step = "Start Codex here, trust the project, and approve the hooks under /hooks."
    return Target(root, [hooks, config], next_step)


def _cursor(root: Path) -> Target:
    hooks = {theirs: _hook(ours) for theirs, ours in _CURSOR_EVENTS.items()}
    hooks["postToolUse"]["matcher"] = "Write|Delete|Shell"
    server = _server("-C", "${workspaceFolder}")
    files: list[SettingsFile] = [
        HooksFile(".cursor/hooks.json", hooks, {"version": 1}),
        ServersFile(".cursor/mcp.json", "mcpServers", server),
    ]
    return Target(root, files, "Turn the server on in Cursor's settings, under MCP.")


def _vscode(root: Path) -> Target:
    """Copilot's CLI reads the same hooks, but looks elsewhere for servers."""
    hooks = {event: _hook(event) for event in _SECONDS}
    hooks["Stop"]["env"] = {COPILOTS_MARK: "1"}
    server = {"type": "stdio", **_server("-C", "${workspaceFolder}")}
    files: list[SettingsFile] = [
        HooksFile(COPILOTS_HOOKS, hooks, {"version": 1}),
        ServersFile(".vscode/mcp.json", "servers", server),
        ServersFile(_SHARED_SERVERS, "mcpServers", _server()),
    ]
    return Target(root, files, "Start a new chat in agent mode, and trust the server.")


def _top_and_folder(root: Path) -> tuple[Path, str]:
    top = top_of(root)
    return top, root.relative_to(top).as_posix()


def _pre_commit(root: Path) -> Target:
    top, folder = _top_and_folder(root)
    entry = f"{shlex.quote(program())} verify --staged --allow-unproven --allow-empty"
    if folder != ".":
        entry += f" -C {shlex.quote(folder)}"
    config = PreCommitConfig(".pre-commit-config.yaml", _PRE_COMMIT.format(entry=json.dumps(entry)))
    return Target(top, [config], "Run `pre-commit install`, unless you have.")


def _github(root: Path) -> Target:
    top, folder = _top_and_folder(root)
    origin = json.loads(distribution("greenloop").read_text("direct_url.json") or "{}")
    source, next_step = "${{ vars.GREENLOOP_SOURCE }}", "See that it installs what your tests need."
    # An address with a password in it must not be committed.
    if "vcs_info" in origin and origin["url"].startswith("https://") and "@" not in origin["url"]:
        source = json.dumps(f"git+{origin['url']}@{origin['vcs_info']['commit_id']}")
    else:
        next_step += (
            " Set the repository's variable GREENLOOP_SOURCE to greenloop's git+https address."
        )
    workflow = _WORKFLOW.format(folder=json.dumps(folder), install=_install(root), source=source)
    return Target(top, [OwnFile(".github/workflows/greenloop.yml", workflow)], next_step)


def _install(root: Path) -> str:
    if (root / "uv.lock").exists():
        return "pipx run uv sync --locked --all-extras"
    if (root / "poetry.lock").exists():
        return "pipx install poetry && poetry install --all-extras"
    lists = [f"-r {shlex.quote(each.name)}" for each in sorted(root.glob("requirements*.txt"))]
    if not lists and any((root / name).exists() for name in ("pyproject.toml", "setup.py")):
        lists = ["-e ."]
    return json.dumps(" ".join(["pip install pytest", *lists]))


_TARGETS = {
    "claude": _claude,
    "codex": _codex,
    "cursor": _cursor,
    "vscode": _vscode,
    "pre-commit": _pre_commit,
    "github": _github,
}
