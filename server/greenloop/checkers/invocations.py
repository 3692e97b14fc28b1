"""Reads how a project runs a tool: on which paths, and with which options. It runs nothing."""

import ast
import contextlib
import functools
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

from greenloop.runner.subprojects import is_project_folder
from greenloop.source.syntax import last_name, parse_or_empty
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import read_table

HOOKS_FILE = ".pre-commit-config.yaml"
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
_COMMAND_KEYS = re.compile(r"commands\w*|cmds?|command|run|scripts?|tasks|entry|bash")
_NOT_COMMAND_KEYS = re.compile(r"project|name|desc\w*|help|dep\w*|extras|(before|after)_script")
_STARTS_A_TOOL = re.compile(r"uvx?|poetry|pdm|pipenv|pipx|pixi|hatch|rye|npx|conda|exec|time|then")
_TAKES_A_NAME = ("--with", "--from", "--group", "--only-group", "--extra", "-e", "-G")
_ENDS_A_COMMAND = re.compile(r"[&|;<>]+")
_VARIABLE = re.compile(r"\$\{?\{ *([\w.]+) *\}\}?|\$\((\w+)\)|\$(\w+)|\{\{ *\.?(\w+) *\}\}")
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:export +)?(\w+) *[:?]?= *(.*)")
_EXTRA_ARGUMENTS = re.compile(r"\{(?:pos)?args(?::([^{}]*))?\}|\$\{?[@*]\}?")


@dataclass(frozen=True)
class _Syntax:
    """A tool's command line. Only options that say what is wrong are kept: others may write."""

    hooks: tuple[str, ...]
    subcommand: str = ""
    switches: str = ""
    valued: str = ""
    dropped: str = ""  # Options whose value could be taken for a path.


_PYRIGHT = _Syntax(
    ("pyright", "basedpyright"),
    switches=r"--skipunannotated",
    valued=r"-p|--project|--python(version|platform)",
    dropped=r"--pythonpath|--venvpath|-v|--level",
)
_SYNTAX = {
    "ruff check": _Syntax(
        ("ruff", "ruff-check"),
        "check",
        r"--(no-)?preview",
        r"--(extend-)?(select|ignore|exclude|per-file-ignores)|--config|--line-length"
        r"|--target-version",
        r"--cache-dir|--output-file|-o|--output-format",
    ),
    "ruff format": _Syntax(
        ("ruff-format",), "format", r"--preview", r"--config|--line-length|--exclude"
    ),
    "black": _Syntax(
        ("black", "black-jupyter"),
        switches=r"-S|-C|--skip-[\w-]+|--preview",
        valued=r"-l|--line-length|-t|--target-version|--config",
    ),
    "mypy": _Syntax(
        ("mypy",),
        switches=r"--(strict|(dis)?allow-|ignore-|(no-)?(warn|implicit|check|namespace)-|no-strict"
        r"|explicit-package|scripts-are)[\w-]*",
        valued=r"-[pm]|--(package|module|exclude|config(-file)?|(en|dis)able-error-code"
        r"|follow-imports|python-version|platform)",
        dropped=r"--cache-dir|--junit-xml|--[\w-]+-report|--python-executable",
    ),
    "pyright": _PYRIGHT,
    "basedpyright": _PYRIGHT,
    "ty": _Syntax(
        ("ty", "ty-check"),
        "check",
        r"--error-on-warning",
        r"--(ignore|warn|error|exclude|config(-file)?|project|python-(version|platform))|-c",
        r"--python|--venv|--output-format",
    ),
}
_NEVER_FAILS = {"--exit-zero", "--fix-only", "--version", "--help", "--verifytypes", "--watch"}


@dataclass(frozen=True)
class Invocation:
    file: str  # where the project says so
    folder: str  # where it runs
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # from its folder; with none, the tool's settings choose
    filters: tuple[tuple[str, str], ...] = ()  # a hook's `files` and `exclude`, if it gets files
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
        if self.filters:
            return all(re.search(a, path) and not re.search(b, path) for a, b in self.filters)
        return not self.paths or "." in self.paths or _spec(self.paths).match_file(path)


@functools.lru_cache(maxsize=32)
def _spec(paths: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(f"/{path}" for path in paths)


def holds_commands(path: str) -> bool:
    return bool(_HOLDS_COMMANDS.fullmatch(path))


def files_with_commands(snapshot: Snapshot) -> list[tuple[str, str]]:
    """Each comes with the folder in which its commands start."""
    matches = filter(None, map(_HOLDS_COMMANDS.fullmatch, snapshot.entries))
    found = ((match[0], match["home"] or "") for match in matches)
    return sorted((path, home) for path, home in found if is_project_folder(home))


def invocations(snapshot: Snapshot, command: str) -> list[Invocation]:
    """Those that we can repeat together: in each folder, all that have the fewest options."""
    found = [
        each
        for file, home in files_with_commands(snapshot)
        if command.split()[0] in snapshot.text(file)
        for each in _in_file(snapshot, command, file, home)
    ]

    def rank(each: Invocation) -> tuple[object, ...]:
        return not each.is_understood, each.fixes, len(each.options), each.options

    best: dict[str, tuple[object, ...]] = {}
    for each in sorted(found, key=rank):
        best.setdefault(each.folder, rank(each))
    return [each for each in found if rank(each) == best[each.folder]]


def _in_file(snapshot: Snapshot, command: str, file: str, home: str) -> Iterator[Invocation]:
    text = snapshot.text(file)
    if file.endswith(HOOKS_FILE):
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError, re.error):
            yield from _hooks(snapshot, command, Invocation(file, home), _yaml(text))
        return
    for folder, words in _commands(file, text):
        start = Invocation(file, _normal(posixpath.join(home, folder)))
        if found := _read(snapshot, command, start, words):
            yield found


def _hooks(
    snapshot: Snapshot, command: str, start: Invocation, settings: Any
) -> Iterator[Invocation]:
    for repository in settings["repos"]:
        for hook in repository.get("hooks", ()):
            arguments = hook.get("args")
            if "entry" in hook:
                lines = [*_shell(hook["entry"], "")]
            elif hook["id"] in _SYNTAX[command].hooks:
                tool = command.split()[0]
                lines = [("", [tool, *filter(None, [_SYNTAX[command].subcommand])])]
                if arguments is None and "mirrors-mypy" in repository["repo"]:
                    arguments = ["--ignore-missing-imports", "--scripts-are-modules"]
            else:
                continue
            for folder, words in lines:
                there = replace(start, folder=_normal(posixpath.join(start.folder, folder)))
                found = _read(snapshot, command, there, [*words, *map(str, arguments or ())])
                if found is None or hook.get("stages") == ["manual"]:
                    continue
                if hook.get("pass_filenames", True) and not (found.paths or folder):
                    places = (
                        (s.get("files", ""), s.get("exclude", "^$")) for s in (settings, hook)
                    )
                    filters = tuple(
                        (re.compile(a).pattern, re.compile(b).pattern) for a, b in places
                    )
                    found = replace(found, filters=filters)
                yield replace(found, fixes=False)  # A hook that fixes something fails.


def _read(
    snapshot: Snapshot, command: str, start: Invocation, words: Sequence[str]
) -> Invocation | None:
    syntax, arguments = _SYNTAX[command], _arguments_of(command, words)
    if arguments is None or not _NEVER_FAILS.isdisjoint(arguments):
        return None
    options, paths, is_understood = [], [], not re.search(r"[${]", start.folder)
    rest, absent = iter(arguments), []
    for word in rest:
        name, equals, value = word.partition("=")
        if word.startswith("-") and re.fullmatch(f"{syntax.valued}|{syntax.dropped}", name):
            value = value if equals else next(rest, "")
            if not re.fullmatch(syntax.valued, name):
                continue
            if re.search(r"\$[({\w]|\{\w+\}|\{\{", value):
                is_understood = False
            else:
                options += [f"{name}={value}"] if name.startswith("--") else [name, value]
        elif word.startswith("-"):
            options += [word] if re.fullmatch(syntax.switches, word) else []
        elif re.search(r"[${`]", word):
            is_understood = False
        elif _exists(snapshot, start.folder, word):
            paths.append(posixpath.normpath(word))
        else:
            absent.append(word)
    if not paths and start.folder and any(_exists(snapshot, "", word) for word in absent):
        return _read(snapshot, command, replace(start, folder=""), words)  # It runs from the top.
    return replace(
        start,
        options=tuple(options),
        paths=tuple(paths),
        is_understood=bool(paths) or (is_understood and not absent),
        fixes="--fix" in arguments,
    )


def _arguments_of(command: str, words: Sequence[str]) -> Sequence[str] | None:
    """What follows the tool's name, if these words run it and do not just mention it."""
    tool, subcommand = command.split()[0], _SYNTAX[command].subcommand
    while words and re.match(r"\w+=|[@-]$", words[0]):
        words = words[1:]
    name = re.compile(rf"(.*[/}})]|[@-]+)?{tool}([@=].*)?")
    for at, word in enumerate(words):
        before = words[:at]
        if not name.fullmatch(word) or (before and before[-1] in _TAKES_A_NAME):
            continue
        if before and before[-1] != "-m":
            first = posixpath.basename(before[0].lstrip("@-"))
            is_started = _STARTS_A_TOOL.fullmatch(first) or first.startswith(("$", "{{"))
            if not is_started or not {"install", "add", "pip", "sync"}.isdisjoint(before):
                return None
        arguments = words[at + 1 :]
        if not subcommand:
            return arguments
        if subcommand in arguments[:1]:
            return arguments[1:]
        # Before 0.5, `ruff src` meant `ruff check src`.
        is_implied = command == "ruff check" and arguments and "format" not in arguments
        return arguments if is_implied and arguments[0] not in ("clean", "version") else None
    return None


def _exists(snapshot: Snapshot, folder: str, word: str) -> bool:
    path = _normal(posixpath.join(folder, word))
    if "*" in path:
        return any(map(_spec((path,)).match_file, snapshot.entries))
    inside = f"{path}/" if path else ""
    return path in snapshot.entries or any(each.startswith(inside) for each in snapshot.entries)


def _normal(path: str) -> str:
    return "" if (path := posixpath.normpath(path)) == "." else path


_Command = tuple[str, Sequence[str]]  # The folder that it has moved to, and its words.


def _commands(file: str, text: str) -> Iterator[_Command]:
    if file.endswith(".py"):
        yield from _nox_calls(text)
    elif file.endswith((".toml", ".ini")):
        yield from _within(read_table(text.encode("utf-8", "replace"), file), text)
    elif file.endswith((".yml", ".yaml")):
        yield from _within(_yaml(text), text)
    elif file.lower().endswith("file"):  # Each line of a recipe has a shell of its own.
        for line in re.findall(r"(?m)^[ \t]+(.*)", re.sub(r"\\\r?\n", " ", text)):
            yield from _shell(line, text)
    else:
        yield from _shell(text, text)


@functools.lru_cache(maxsize=32)
def _yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None


def _within(
    value: Any, text: str, is_command: bool = False, folder: str = "", depth: int = 0
) -> Iterator[_Command]:
    """The commands in a file of settings, which lie under keys such as `run` and `scripts`."""
    if depth > 12:  # YAML's aliases can form a ring.
        return
    if isinstance(value, dict):
        with contextlib.suppress(LookupError, TypeError):
            folder = str(value["defaults"]["run"]["working-directory"])
        for key in ("working-directory", "changedir", "change_dir", "cwd", "dir"):
            folder = value[key] if isinstance(value.get(key), str) else folder
        if "/ruff-action@" in str(value.get("uses")):  # GitHub's step for ruff.
            given = value["with"] if isinstance(value.get("with"), dict) else {}
            yield from _shell(f"ruff {given.get('args', 'check')} {given.get('src', '')}", text)
        for key, inner in value.items():
            if not _NOT_COMMAND_KEYS.fullmatch(str(key)):
                holds = is_command or bool(_COMMAND_KEYS.fullmatch(str(key)))
                yield from _within(inner, text, holds, folder, depth + 1)
    elif isinstance(value, list):
        if is_command and value and isinstance(value[0], str) and " " not in value[0]:
            words = [word for each in value for word in _tox_words(each)]
            if not any(isinstance(each, str) and " " in each for each in value):
                yield folder, words  # It is one command, word by word.
                return
        for inner in value:
            yield from _within(inner, text, is_command, folder, depth + 1)
    elif is_command and isinstance(value, str):
        yield from _shell(re.sub(r"(?m)^[\w,!-]+: ", "", value), text, folder)  # tox's conditions


def _tox_words(word: object) -> list[str]:
    if isinstance(word, dict):
        default = word.get("default")
        return list(map(str, default)) if isinstance(default, list) else []
    return _EXTRA_ARGUMENTS.sub(r"\1", str(word)).split()


def _nox_calls(text: str) -> Iterator[_Command]:
    nodes = list(ast.walk(parse_or_empty(text)))
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    named = {last_name(node.targets[0]): node.value for node in assignments}

    def words(node: ast.AST, depth: int = 0) -> list[str]:
        match node:
            case ast.Constant(value=str(word)):
                return [word]
            case ast.Attribute(attr="posargs"):
                return []
            case ast.Name(id=name) if name in named and depth < 5:
                return words(named[name], depth + 1)
            case ast.Starred() | ast.List() | ast.Tuple() | ast.BoolOp():
                inner = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
                return [word for each in inner for word in words(each, depth)]
        return ["$unknown"]

    for node in nodes:
        if isinstance(node, ast.Call) and last_name(node.func) == "run":
            yield "", [word for argument in node.args for word in words(argument)]


def _shell(script: str, text: str, folder: str = "") -> Iterator[_Command]:
    """`text` is the whole file, whose plain assignments give the variables their values."""
    values = {name: value.strip().strip("\"'") for name, value in _ASSIGNMENT.findall(text)}
    script = _EXTRA_ARGUMENTS.sub(r"\1", re.sub(r"\\\r?\n", " ", script))
    script = re.sub(r"\{tox_?(inidir|root)\}", ".", script)
    folder = re.sub(r"\{tox_?(inidir|root)\}", ".", folder)
    for _ in range(2):  # A value may hold another variable.
        script = _VARIABLE.sub(lambda use: values.get(use[use.lastindex or 0], use[0]), script)
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;<>")
        lexer.whitespace_split = True
        words: list[str] = []
        with contextlib.suppress(ValueError):  # A quotation that goes on in the next line.
            for word in (*lexer, ";"):
                if not _ENDS_A_COMMAND.fullmatch(word):
                    words += filter(None, [word])
                    continue
                if len(words) == 2 and words[0].lstrip("@(") == "cd":
                    # A script that works out where to go most often goes to the project's top.
                    folder = folder if "$" in words[1] else posixpath.join(folder, words[1])
                elif words[-2:-1] == ["-c"] and words[0] in ("sh", "bash"):
                    yield from _shell(words[-1], text, folder)
                else:
                    yield folder, words
                words = []
