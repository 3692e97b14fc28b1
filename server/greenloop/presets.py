"""The external agents that need no settings."""

import os
import shutil

_AIDER = f"""aider --yes-always --no-git --no-auto-lint --no-suggest-shell-commands --no-detect-urls
    --no-check-update --no-show-release-notes --no-show-model-warnings --no-analytics --no-pretty
    --no-fancy-input --chat-history-file={os.devnull} --input-history-file={os.devnull}
    --message-file={{prompt_file}} -- {{files}}"""
PRESETS = {
    "claude-code": {"acp": ["claude-agent-acp"]},
    "codex": {"acp": ["codex-acp"]},
    "gemini": {"acp": ["gemini", "--acp"]},
    "aider": {"command": _AIDER.split()},
}
# These two speak the protocol through an adapter. Each has its own program, and that package.
_ADAPTERS = {
    "claude-code": ("claude", "@agentclientprotocol/claude-agent-acp"),
    "codex": ("codex", "@agentclientprotocol/codex-acp"),
}


def installed_agent() -> str | None:
    """The first that can take every role."""
    speaking = {name: each["acp"][0] for name, each in PRESETS.items() if "acp" in each}
    return next((name for name, program in speaking.items() if shutil.which(program)), None)


def how_to_install(name: str) -> str:
    return f"Install it: `npm install -g {_ADAPTERS[name][1]}`." if name in _ADAPTERS else ""


def offer() -> str:
    """A sentence for a user who has no key."""
    if name := installed_agent():
        return f"You have {name}, which can do it without a key."
    for name, (program, _) in _ADAPTERS.items():
        if shutil.which(program):
            return f"The executor {name} needs no key, only an adapter. {how_to_install(name)}"
    return ""
