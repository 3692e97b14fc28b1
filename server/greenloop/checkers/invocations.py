"""Finds how a project runs a tool: on which paths, and with which options."""

import functools
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from greenloop.checkers.scripts import HOOKS_FILE, Command, Filters, commands_in
from greenloop.runner.subprojects import is_project_folder
from greenloop.workspace.snapshot import Snapshot

COMMAND_FILES = (
    *(HOOKS_FILE, "pyproject.toml", "tox.ini", "tox.toml", "hatch.toml", "pixi.toml", "noxfile.py"),
    *("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", ".justfile"),
    *("Taskfile.yml", "Taskfile.yaml", ".gitlab-ci.yml", "azure-pipelines.yml"),
)
_HOLDS_COMMANDS = re.compile(
    rf"(?:(?P<home>.*?)/)??(?:{'|'.join(map(re.escape, COMMAND_FILES))}|[^/]+\.sh"
    r"|(?:scripts?|bin|tools|\.?ci)/[\w-]+(?:\.sh|\.bash)?"
    r"|\.(?:github/workflows|circleci)/[^/]+\.ya?ml)"
)
_STARTS_A_TOOL = re.compile(r"uvx?|poetry|pdm|pipenv|pipx|pixi|hatch|rye|npx|conda|exec|time|then")
_TAKES_A_NAME = ("--with", "--from", "--group", "--only-group", "--extra", "-e", "-G")
_NEVER_FAILS = {"--exit-zero", "--fix-only", "--version", "--help", "--verifytypes", "--watch"}


class _Options(NamedTuple):
    """Only those that say what is wrong are kept, since others may write."""

    switches: str
    valued: str
    dropped: str = ""  # Their values could be taken for paths.


_OPTIONS = {
    "ruff check": _Options(
        r"--(no-)?preview",
        r"--(extend-)?(select|ignore|exclude|per-file-ignores)|--config|--line-length"
        r"|--target-version",
        r"--cache-dir|--output-file|-o|--output-format",
    ),
    "ruff format": _Options(r"--preview", r"--config|--line-length|--exclude"),
    "black": _Options(
        r"-S|-C|--skip-[\w-]+|--preview", r"-l|--line-length|-t|--target-version|--config"
    ),
    "mypy": _Options(
        r"--(strict|(dis)?allow-|ignore-|(no-)?(warn|implicit|check|namespace)-|no-strict"
        r"|explicit-package|scripts-are)[\w-]*",
        r"-[pm]|--(package|module|exclude|config(-file)?|(en|dis)able-error-code"
        r"|follow-imports|python-version|platform)",
        r"--cache-dir|--junit-xml|--[\w-]+-report|--python-executable",
    ),
    "pyright": _Options(
        r"--skipunannotated",
        r"-p|--project|--python(version|platform)",
        r"--pythonpath|--venvpath|-v|--level",
    ),
    "ty check": _Options(
        r"--error-on-warning",
        r"--(ignore|warn|error|exclude|config(-file)?|project|python-(version|platform))|-c",
        r"--python|--venv|--output-format",
    ),
}


@dataclass(frozen=True)
class Invocation:
    file: str  # where the project says so
    folder: str  # where it runs
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # from its folder; with none, the tool's settings choose
    filters: Filters = ()
    is_understood: bool = True  # If not, a part of it is worked out only when it runs.
    fixes: bool = False  # It is there to fix things, so it may well reach beyond what is checked.

    def seen_from(self, folder: str) -> "Invocation | None":
        """The part of it that is about this subproject, if it says anything of it."""
        if self.folder == folder:
            return self
        named = (posixpath.join(self.folder, path) for path in self.paths)
        inside = [posixpath.relpath(p, folder) for p in named if f"{p}/".startswith(f"{folder}/")]
        return Invocation(self.file, folder, paths=tuple(inside)) if inside else None

    def holds(self, path: str) -> bool:
        return not self.folder or path.startswith(f"{self.folder}/")

    def covers(self, path: str) -> bool:
        if not self.holds(path):
            return False
        path = path.removeprefix(f"{self.folder}/")
        if self.paths:
            return "." in self.paths or _spec(self.paths).match_file(path)
        return all(files.search(path) and not skip.search(path) for files, skip in self.filters)


@functools.lru_cache(maxsize=32)
def _spec(paths: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(f"/{path}" for path in paths)


def holds_commands(path: str) -> bool:
    return bool(_HOLDS_COMMANDS.fullmatch(path))


def files_with_commands(snapshot: Snapshot) -> dict[str, str]:
    """Each has the folder in which its commands start."""
    matches = filter(None, map(_HOLDS_COMMANDS.fullmatch, snapshot.entries))
    found = sorted((match[0], match["home"] or "") for match in matches)
    return {path: home for path, home in found if is_project_folder(home)}


def invocations(snapshot: Snapshot, tool: str) -> list[Invocation]:
    """Those that we can repeat together: in each folder, all that have the fewest options."""
    found: list[Invocation] = []
    for file, home in files_with_commands(snapshot).items():
        text = snapshot.text(file)
        for folder, words, filters in commands_in(file, text) if tool.split()[0] in text else ():
            arguments = _arguments_of(tool, words)
            if arguments is not None and _NEVER_FAILS.isdisjoint(arguments):
                command = Command(_joined(home, folder), arguments, filters)
                found.append(_read(snapshot, _OPTIONS[tool], file, command))

    def rank(each: Invocation) -> tuple[bool, bool, int, tuple[str, ...]]:
        return not each.is_understood, each.fixes, len(each.options), each.options

    best = {each.folder: rank(each) for each in sorted(found, key=rank, reverse=True)}
    return [each for each in found if rank(each) == best[each.folder]]


def _arguments_of(tool: str, words: Sequence[str]) -> Sequence[str] | None:
    """What follows the tool's name, if these words run it and do not just mention it."""
    program, _, subcommand = tool.partition(" ")
    while words and re.match(r"\w+=|[@-]$", words[0]):
        words = words[1:]
    name = re.compile(rf"(.*[/}})]|[@-]+)?(based)?{program}([@=].*)?")
    for at, word in enumerate(words):
        before, arguments = words[:at], words[at + 1 :]
        if not name.fullmatch(word) or (before and before[-1] in _TAKES_A_NAME):
            continue
        if before and before[-1] != "-m":
            first = posixpath.basename(before[0].lstrip("@-"))
            is_started = _STARTS_A_TOOL.fullmatch(first) or first.startswith(("$", "{{"))
            if not is_started or not {"install", "add", "pip", "sync"}.isdisjoint(before):
                return None
        if not subcommand:
            return arguments
        if subcommand in arguments[:1]:
            return arguments[1:]
        # Before 0.5, `ruff src` meant `ruff check src`.
        is_implied = tool == "ruff check" and arguments and "format" not in arguments
        return arguments if is_implied and arguments[0] not in ("clean", "version") else None
    return None


def _read(snapshot: Snapshot, known: _Options, file: str, command: Command) -> Invocation:
    folder, arguments, filters = command
    options, named, has_variables = [], [], bool(re.search(r"[${]", folder))
    rest = iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            named.append(word)
        elif re.fullmatch(known.valued, name):
            value = value if equals else next(rest, "")
            if re.search(r"\$[({\w]|\{\w+\}|\{\{", value):
                has_variables = True
            else:
                options += [f"{name}={value}"] if name.startswith("--") else [name, value]
        elif re.fullmatch(known.dropped, word):
            next(rest, "")
        elif re.fullmatch(known.switches, word):
            options.append(word)
    paths = _existing(snapshot, folder, named)
    if not paths and _existing(snapshot, "", named):  # It runs from the top after all.
        folder, paths = "", _existing(snapshot, "", named)
    is_understood = bool(paths) or not (named or has_variables)
    fixes = "--fix" in arguments and not file.endswith(HOOKS_FILE)  # A hook that fixes, fails.
    filters = () if paths else filters
    return Invocation(file, folder, tuple(options), paths, filters, is_understood, fixes)


def _existing(snapshot: Snapshot, folder: str, words: Sequence[str]) -> tuple[str, ...]:
    def exists(path: str) -> bool:
        if "*" in path:
            return any(map(_spec((path,)).match_file, snapshot.entries))
        return not path or any(f"{each}/".startswith(f"{path}/") for each in snapshot.entries)

    plain = (word for word in words if not re.search(r"[${`]", word))
    return tuple(posixpath.normpath(word) for word in plain if exists(_joined(folder, word)))


def _joined(folder: str, path: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, path))
    return "" if path == "." else path
