"""Real programs for the tests to drive, and a scripted external agent."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"
_FOLDERS = (TOOLS / "programs" / "bin", Path(sys.executable).parent, os.environ["PATH"])
SEARCH = os.pathsep.join(map(str, _FOLDERS))


def need(what):
    """The path of a program or a built file. Its lack is a skip, and in CI a failure."""
    found = what.exists() and what if isinstance(what, Path) else shutil.which(what, path=SEARCH)
    if not found:
        problem = f"{Path(what).name} is missing. Run scripts/install-programs, then scripts/test."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    return Path(found)


def newer_python():
    """A Python with pytest, and with syntax that the one which runs the tests lacks."""
    return need(TOOLS / "newer-python" / "bin" / "pytest").with_name("python")


def put_on_path(monkeypatch, *names):
    for name in names:
        monkeypatch.setenv("PATH", f"{need(name).parent}{os.pathsep}{os.environ['PATH']}")


def use_agent(home, script, arguments=("{prompt_file}",), **more):
    """The script gets `prompt`, `number` (of its call) and `edit(path, old, new)`.

    It also gets `advance(path, *texts)`, which at each call replaces one text with the next.
    """
    (home / "agent.py").write_text(
        "import os, pathlib, sys\n"
        "prompt = pathlib.Path(sys.argv[1]).read_text() if sys.argv[1:] else sys.stdin.read()\n"
        "home = pathlib.Path(__file__).parent\n"
        "number = len(list(home.glob('prompt*')))\n"
        "(home / f'prompt{number}').write_text(prompt)\n"
        "def edit(path, old, new):\n"
        "    file = pathlib.Path(path)\n"
        "    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))\n"
        "def advance(path, *texts):\n"
        "    edit(path, texts[number], texts[number + 1])\n" + script
    )
    command = json.dumps([sys.executable, str(home / "agent.py"), *arguments])
    more = {"allow_paths": json.dumps([str(home)]), **more}  # It keeps its prompts there.
    rest = "".join(f"{name} = {value}\n" for name, value in more.items())
    with (home / "config.toml").open("a") as config:
        config.write(f"max_replans = 0\n[executors.mine]\ncommand = {command}\n{rest}")
