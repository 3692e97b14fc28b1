"""Says which process answers a caller. It imports none of the engine.

Tests take their variables from that process, so its address depends on the caller's.
"""

import contextlib
import hashlib
import os
import re
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from greenloop import __version__
from greenloop.workspace.places import cache_folder
from greenloop.workspace.repository import find_repository, tops_around

# These differ from one terminal, editor, agent or event to the next. Tests have no use for them.
_INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|(COLOR)?TERM|AI_AGENT|TRACEPARENT|WINDOWID|TMUX\w*|PS1"
    r"|(CLAUDE|CODEX|CURSOR|COPILOT|VSCODE|TERM_|ITERM_|MCP_|ANTHROPIC_)(?!\w*SANDBOX)\w*"
    r"|GIT_(EDITOR|PAGER|ASKPASS)|COREPACK_\w+|NoDefaultCurrentDirectoryInExePath"
    r"|ELECTRON_\w+|APPLICATION_?INSIGHTS_\w+|N?VIM\w*|MYVIMRC|BROWSER|LS_COLORS|LESS\w*"
    r"|PYTHONSTARTUP|PYTHON_BASIC_REPL|BUNDLED_DEBUGPY_PATH|PYDEVD_\w+|VIRTUAL_ENV_PROMPT"
)
_OF_AN_EDITOR = re.compile(r"/(remote-cli|globalStorage|extensions)(/|$)")  # Folders on PATH.


def edition() -> str:
    """It changes with an upgrade."""
    with contextlib.suppress(OSError):
        return f"{__version__} {sys.executable} {__file__} {os.stat(__file__).st_mtime_ns}"
    return ""


def _within_its_tree(folder: Path) -> Iterator[Path]:
    for each in (folder, *folder.parents):
        yield each
        if (each / ".git").exists():
            return


def shared_variables(folder: Path) -> dict[str, str]:
    """A tree's own `.venv` is found without being active, and must not pass to other trees."""
    env, active = dict(os.environ), Path(os.environ.get("VIRTUAL_ENV", ""))
    if active.name in (".venv", "venv") and active.parent in _within_its_tree(folder):
        del env["VIRTUAL_ENV"]
        env["PATH"] = ":".join(each for each in os.get_exec_path() if Path(each).parent != active)
    return env


def _address(folder: Path, *owner: object) -> Path:
    """It lies in a folder that only the user can enter."""
    env = shared_variables(folder)
    programs = (each for each in os.get_exec_path(env) if not _OF_AN_EDITOR.search(each))
    env["PATH"] = ":".join(dict.fromkeys(programs))
    variables = sorted(pair for pair in env.items() if not _INCIDENTAL.fullmatch(pair[0]))
    (home := cache_folder() / "daemons").mkdir(mode=0o700, exist_ok=True)
    return home / hashlib.sha256(ascii((owner, variables)).encode()).hexdigest()[:16]


def of_the_daemon(folder: Path) -> Path:
    tops = list(tops_around(folder))
    repository = find_repository(tops[-1]) if tops else None
    return _address(folder, repository.common_dir if repository else folder, edition())


def of_an_editor(root: Path) -> Path:
    """An editor may have an installation of its own, so only the version has to agree."""
    return _address(root, root, __version__)


def of_editors_around(folder: Path) -> Iterator[Path]:
    return filter(Path.exists, map(of_an_editor, _within_its_tree(folder)))


def are_available() -> bool:
    return sys.platform != "win32" and not os.environ.get("GREENLOOP_NO_DAEMON")


@contextlib.contextmanager
def _short_name(address: Path) -> Iterator[str]:
    """A socket's path may have only a hundred bytes."""
    if len(os.fsencode(address)) < 100:
        yield str(address)
    else:
        with contextlib.chdir(address.parent):
            yield address.name


def connect(address: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    with _short_name(address) as name:
        if not connection.connect_ex(name):
            return connection
    connection.close()
    return None


def listen(address: Path) -> socket.socket:
    """It takes the place of any process that listened there."""
    address.unlink(missing_ok=True)
    with _short_name(address) as name:
        return socket.create_server(name, family=socket.AF_UNIX)
